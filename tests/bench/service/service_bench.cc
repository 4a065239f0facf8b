// How soon cubeplan-server answers over loopback, and how it bears a crowd.
//
// usage: service_bench [latency|fairness|herd|overload]

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <future>
#include <latch>
#include <mutex>
#include <random>
#include <thread>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "cubeplan/v1/service.grpc.pb.h"
#include "domain/versions.h"
#include "grpcpp/create_channel.h"
#include "proto/convert.h"
#include "server/store/database.h"
#include "server/store/plan_store.h"
#include "tests/bench/rtt/rtt.h"
#include "tests/bench/targets.h"
#include "tests/harness/harness.h"

namespace cubeplan::harness {
namespace {

using Clock = std::chrono::steady_clock;

double MicrosSince(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start)
      .count();
}

double Quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[(values.size() - 1) * share];
}

// Problems of a real size, each one different.
Query Nth(int64_t index, Effort effort = Effort::kNormal) {
  return QueryOf(1 + index % 1000, 4096 + 16 * (index / 1000), 4096, effort);
}

// One real plan stands under every key: searching a million would take hours,
// and reading an entry does not depend on what it says.
void Fill(const std::string& path, int64_t entries) {
  const auto database = Must(Database::Open(path, Database::Mode::kCreate));
  PlanStore store(*database, Versions());
  std::vector<StoredPlan> some(1000, {.plans = {Must(FindPlan(Nth(500)))},
                                      .rules_version = Versions().rules,
                                      .model_version = Versions().model});
  for (int64_t next = 0; next < entries;) {
    std::vector<const StoredPlan*> added;
    for (StoredPlan& entry : some) {
      entry.query = Nth(next++);
      added.push_back(&entry);
    }
    Must(store.AddPlans(added));
  }
}

std::vector<double> TimeStoredPlans(Client& client, int64_t entries,
                                    int calls) {
  static std::mt19937 random(1);
  std::vector<double> times_us(calls);
  for (double& time_us : times_us) {
    const Query query = Nth(random() % entries);
    const Clock::time_point start = Clock::now();
    const bool is_hit = Must(client.FindPlan(query)).from_store;
    time_us = MicrosSince(start);
    if (!is_hit) throw std::runtime_error("a stored plan was searched for");
  }
  return times_us;
}

// A machine's speed drifts, so the unit is measured beside each round.
template <typename Measure>
void Report(absl::string_view what, double target_rtt,
            const Measure& measure_us) {
  std::vector<double> times_us;
  std::vector<double> ratios;
  for (int round = 0; round < 7; ++round) {
    const double rtt_us = MeasureRttUs(1000);
    times_us.push_back(measure_us());
    ratios.push_back(times_us.back() / rtt_us);
  }
  bench::AtMost(absl::StrFormat("%s (%.3g us)", what, Quantile(times_us, 0.5)),
                Quantile(ratios, 0.5), "RTT", target_rtt);
}

void TimeCache(const std::string& address) {
  const auto client = Must(Client::Create({.addresses = {address}}));
  const auto report = [&](absl::string_view what, Query query,
                          const auto& ask) {
    const auto ask_all = [&] {
      const Clock::time_point start = Clock::now();
      for (query.problem.m = 1; query.problem.m <= 1000; ++query.problem.m) {
        Must(ask(query).status());
      }
      return MicrosSince(start) / 1000;
    };
    Report(what, 0.005, [&] {
      std::vector<double> times_us(21);
      std::ranges::generate(times_us, ask_all);
      return Quantile(times_us, 0.5);
    });
  };
  const auto hook = [&](const Query& query) {
    return client->TilingFor(query);
  };
  report("client's cache, TilingFor", Nth(0), hook);
  Query range = QueryOf(1000, 1024, 1024, Effort::kFast);
  range.m_min = 1;
  Must(client->FindRangePlans(range));
  range.m_min = 0;
  report("client's cache, TilingFor from a range", range, hook);
  report("client's cache, FindPlan (copies the whole plan)", Nth(0),
         [&](const Query& query) { return client->FindPlan(query); });
}

void Latency() {
  // The RTT is taken on one core, and a call that is compared with it must be
  // too.
  const OnOneCore pinned;
  absl::PrintF("RTT: %.1f us\n", MeasureRttUs());
  for (const int64_t entries : {1000, 1'000'000}) {
    const TempFolder folder;
    Fill(folder / "store.db", entries);
    const ServerProcess server(folder / "store.db");
    const auto client = ClientOf(server.Address());
    Report(absl::StrFormat("stored plan of %d, median", entries), 2, [&] {
      return Quantile(TimeStoredPlans(*client, entries, 1000), 0.5);
    });
    {
      // As the unit is measured: both ends share their code and their caches.
      const auto own = Must(Server::Start(
          {.store_path = folder / "store.db", .listen = "127.0.0.1:0"}));
      const auto near = ClientOf(own->address());
      Report("  with the server in the client's process", 2, [&] {
        return Quantile(TimeStoredPlans(*near, entries, 1000), 0.5);
      });
    }
    if (entries == 1000) TimeCache(server.Address());

    const Job job = Must(client->SubmitJob(
        {}, RowsOf(50'000, [&](int64_t row) { return Nth(entries + row); })));
    Report(
        absl::StrFormat("stored plan of %d, 99th percentile in a job", entries),
        20, [&] {
          return Quantile(TimeStoredPlans(*client, entries, 2000), 0.99);
        });
    const Job after = Must(client->CancelJob(job.id));
    absl::PrintF("  the job did %d of %d rows meanwhile\n", after.rows_done,
                 after.rows);
  }
}

// The times of a batch that evaluates three rows, sent now and then.
std::vector<double> TimeSmallBatches(Client& client) {
  std::vector<double> times_us(41);
  for (double& time_us : times_us) {
    absl::SleepFor(absl::Milliseconds(7));
    Results results;
    const Clock::time_point start = Clock::now();
    Must(client.RunBatch(Operation::kEvaluate,
                         RowsOf(3, [](int64_t row) { return Nth(row); }),
                         AppendTo(results)));
    time_us = MicrosSince(start);
    for (const auto& [row, answer] : results) Must(answer.status);
  }
  return times_us;
}

// A small batch may take five times its idle time, plus one search of the job.
void TimeBehindJob(absl::string_view what,
                   const std::function<Query(int64_t)>& query_of) {
  const TempFolder folder;
  const ServerProcess server(folder / "store.db");
  const auto client = ClientOf(server.Address());
  const Query one = query_of(200);
  const Clock::time_point start = Clock::now();
  Must(one.m_min > 0 ? client->FindRangePlans(one).status()
                     : client->FindPlan(one).status());
  const double search_us = MicrosSince(start);
  const double idle_us = Quantile(TimeSmallBatches(*client), 0.5);

  const Job job = Must(client->SubmitJob({}, RowsOf(200, query_of)));
  Eventually(
      [&] { return Must(client->GetJob(job.id)).state != JobState::kQueued; });
  const std::vector<double> times_us = TimeSmallBatches(*client);
  if (Must(client->CancelJob(job.id)).state != JobState::kCancelled) {
    throw std::runtime_error("the job ended before the batches did");
  }
  absl::PrintF(
      "3 rows behind %s: median %.1f ms, worst %.1f ms; idle %.1f ms; one "
      "search %.0f ms\n",
      what, Quantile(times_us, 0.5) / 1000, Quantile(times_us, 1) / 1000,
      idle_us / 1000, search_us / 1000);
  bench::AtMost("  worst, over five idle times and one search",
                Quantile(times_us, 1) / (5 * idle_us + search_us), "", 1);
}

void Fairness() {
  TimeBehindJob("200 ranges", [](int64_t row) {
    Query range = QueryOf(4096, 4096 + 16 * row, 4096);
    range.m_min = 1;
    return range;
  });
  TimeBehindJob("an exhaustive job", [](int64_t row) {
    return QueryOf(4096, 4096 + 16 * row, 4096, Effort::kExhaustive);
  });
}

void Herd() {
  const TempFolder folder;
  const auto server = Must(Server::Start(
      {.store_path = folder / "store.db", .listen = "127.0.0.1:0"}));
  std::latch ready(256);
  std::vector<std::future<Plan>> calls(256);
  for (auto& call : calls) {
    call = std::async(std::launch::async, [&] {
      const auto client = ClientOf(server->address());
      ready.arrive_and_wait();
      return Must(client->FindPlan(QueryOf(8192, 8192, 8192)));
    });
  }
  for (auto& call : calls) call.get();
  bench::AtMost("256 clients on one new shape: searches",
                MetricOf(*server, "cubeplan_searches_total"), "", 1);

  std::deque<ServerProcess> servers;
  for (int i = 0; i < 8; ++i) servers.emplace_back(folder / "new.db");
  const auto served =
      std::ranges::count_if(servers, [](const ServerProcess& each) {
        return ClientOf(each.Address())->FindPlan(Nth(0)).ok();
      });
  bench::AtLeast("8 processes on a new store: successes", served, "", 8);
}

// Sends new problems at a fixed rate, without waiting or retrying.
void Overload() {
  const TempFolder folder;
  const ServerProcess server(folder / "store.db", {"--threads", "1"});
  const auto client = ClientOf(server.Address());
  int64_t next = 0;
  const auto serve_rate = [&] {
    const int64_t first = next;
    const Clock::time_point start = Clock::now();
    while (MicrosSince(start) < 2e6) Must(client->FindPlan(Nth(next++ * 37)));
    return (next - first) / (MicrosSince(start) / 1e6);
  };
  const double capacity = serve_rate();

  struct Call {
    grpc::ClientContext context;
    v1::Query query;
    v1::PlanList plans;
  };
  const auto stub = v1::Planner::NewStub(grpc::CreateChannel(
      server.Address(), grpc::InsecureChannelCredentials()));
  const auto count = static_cast<int64_t>(10 * capacity * 5);
  std::latch ended(count);
  std::mutex mutex;
  std::vector<double> refusals_us;
  int64_t answered = 0;
  const Clock::time_point start = Clock::now();
  for (int64_t i = 0; i < count; ++i) {
    std::this_thread::sleep_until(start + std::chrono::microseconds(5'000'000) *
                                              i / count);
    const auto call = std::make_shared<Call>();
    ToProto(Nth(next++ * 37 % 10'000'019), &call->query);
    stub->async()->FindPlan(
        &call->context, &call->query, &call->plans,
        [&, call, sent = Clock::now()](const grpc::Status& status) {
          {
            const std::lock_guard lock(mutex);
            answered += status.ok() ? 1 : 0;
            if (status.error_code() == grpc::RESOURCE_EXHAUSTED) {
              refusals_us.push_back(MicrosSince(sent));
            }
          }
          ended.count_down();
        });
  }
  const double rate = count / (MicrosSince(start) / 1e6);
  ended.wait();
  absl::PrintF(
      "overload: %.0f searches/s offered to a server of %.0f/s: %d answered, "
      "%d "
      "refused in %.1f ms at the median, %d otherwise\n"
      "  afterwards it serves %.0f/s\n",
      rate, capacity, answered, refusals_us.size(),
      Quantile(refusals_us, 0.5) / 1000,
      count - answered - std::ssize(refusals_us), serve_rate());
  bench::AtMost("  peak memory", server.PeakMemoryMib(), "MiB", 512);
}

}  // namespace
}  // namespace cubeplan::harness

int main(int argc, char** argv) {
  const std::string only = argc > 1 ? argv[1] : "";
  try {
    if (only.empty() || only == "latency") cubeplan::harness::Latency();
    if (only.empty() || only == "fairness") cubeplan::harness::Fairness();
    if (only.empty() || only == "herd") cubeplan::harness::Herd();
    if (only.empty() || only == "overload") cubeplan::harness::Overload();
  } catch (const std::exception& error) {
    absl::FPrintF(stderr, "%s\n", error.what());
    return 1;
  }
  return cubeplan::bench::ExitCode();
}
