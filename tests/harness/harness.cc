#include "tests/harness/harness.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "domain/status_macros.h"
#include "domain/tiling_fields.h"
#include "domain/versions.h"
#include "prometheus/registry.h"

namespace cubeplan::harness {
namespace {

std::vector<std::string> ServerArguments(const std::string& store,
                                         std::vector<std::string> flags) {
  if (std::ranges::count(flags, "--listen") == 0) {
    flags.insert(flags.end(), {"--listen", "127.0.0.1:0"});
  }
  flags.insert(flags.begin(), {CUBEPLAN_SERVER_PROGRAM, "--db", store});
  return flags;
}

Plan FakePlan(const Query& query) {
  Plan plan{
      .tiling = Overlay(
          {.template_name = "fake", .cores = 1, .single_m = query.problem.m},
          query.tiling),
      .predicted_us = 10,
      .effort = query.effort};
  if (plan.tiling->cores > 100) {
    plan.status = PlanStatus::kIllegal;
    plan.message = "too many cores";
  }
  return plan;
}

// Each write has an M of its own, so that nothing lost is made again.
struct Acknowledged {
  static constexpr int64_t kJobRows = 8;
  static Query Planned(int64_t m) { return QueryOf(m, 64, 64, Effort::kFast); }
  static Query Timed(int64_t m) { return QueryOf(m, 64, 128); }
  static Query JobRow(int64_t m, int64_t row) {
    return QueryOf(m, 128 + row, 64, Effort::kFast);
  }

  // Writes one thing of each kind.
  absl::Status Write(AdminClient& client) {
    const int64_t m = ++last_m;
    CUBEPLAN_ASSIGN_OR_RETURN(const Plan plan, client.FindPlan(Planned(m)));
    plans.emplace_back(m, *plan.tiling);
    CUBEPLAN_RETURN_IF_ERROR(
        client.RecordMeasurements({{Timed(m), static_cast<double>(m)}}));
    measurements.push_back(m);
    CUBEPLAN_ASSIGN_OR_RETURN(
        const Job job, client.SubmitJob({}, RowsOf(kJobRows, [m](int64_t row) {
                                          return JobRow(m, row);
                                        })));
    jobs.emplace_back(m, job.id);
    return absl::OkStatus();
  }

  std::vector<std::string> Losses(AdminClient& client) const {
    std::vector<std::string> losses;
    for (const auto& [m, tiling] : plans) {
      const auto found = client.Lookup(Planned(m));
      if (!found.ok() || (*found)[0].tiling != tiling) {
        losses.push_back(absl::StrCat("the plan of m = ", m));
      }
    }
    for (const int64_t m : measurements) {
      const auto found = client.Lookup(Timed(m));
      if (!found.ok() || (*found)[0].measured_us != static_cast<double>(m)) {
        losses.push_back(absl::StrCat("the measurement of m = ", m));
      }
    }
    for (const auto& [m, id] : jobs) {
      Results results;
      bool whole = client.WatchJob(id, nullptr).ok() &&
                   client.ReadJobResults(id, AppendTo(results)).ok() &&
                   std::ssize(results) == kJobRows;
      for (int64_t row = 0; whole && row < kJobRows; ++row) {
        const auto stored = client.Lookup(JobRow(m, row));
        const Answer& answer = results[row].second;
        whole = stored.ok() && answer.status.ok() &&
                answer.plans[0].tiling == (*stored)[0].tiling;
      }
      if (!whole) losses.push_back(absl::StrCat("job ", id));
    }
    for (const std::string& fault : Must(client.CheckStore()))
      losses.push_back(fault);
    return losses;
  }

  int64_t last_m = 0;
  std::vector<std::pair<int64_t, Tiling>> plans;
  std::vector<int64_t> measurements;
  std::vector<std::pair<int64_t, int64_t>> jobs;
};

}  // namespace

bool Eventually(const std::function<bool()>& condition) {
  const absl::Time give_up = absl::Now() + absl::Minutes(1);
  while (!condition()) {
    if (absl::Now() > give_up) return false;
    absl::SleepFor(absl::Milliseconds(2));
  }
  return true;
}

TempFolder::TempFolder()
    : path_(std::filesystem::temp_directory_path() / "cubeplan-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error(path_);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::permissions(path_, std::filesystem::perms::owner_all,
                               ignored);
  std::filesystem::remove_all(path_, ignored);
}

std::string ReadFile(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

std::string WriteFile(const std::string& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

Process::Process(std::vector<std::string> arguments, bool unprivileged) {
  std::vector<char*> pointers(arguments.size() + 1);
  std::ranges::transform(arguments, pointers.begin(),
                         [](std::string& text) { return text.data(); });
  // Opened here, since the other user may not be able to reach them.
  const int program = open(pointers[0], O_RDONLY | O_CLOEXEC);
  if (program < 0) throw std::runtime_error("cannot run " + arguments[0]);
  const int output =
      open((folder_ / "output").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  pid_ = fork();
  if (pid_ == 0) {
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    if (!unprivileged || geteuid() != 0 || setuid(kNobody) == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      fexecve(program, pointers.data(), environ);
    }
    _exit(127);
  }
  close(program);
  close(output);
  if (pid_ < 0) throw std::runtime_error("cannot fork");
}

int Process::Wait() {
  if (int status = 0;
      pid_ > 0 && waitpid(std::exchange(pid_, 0), &status, 0) > 0) {
    exit_code_ =
        WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return exit_code_;
}

int Process::Stop(int signal) {
  if (pid_ > 0) kill(pid_, signal);
  return Wait();
}

std::string Process::Output() const { return ReadFile(folder_ / "output"); }

std::string Process::AwaitLine(const std::string& prefix) const {
  std::string output;
  size_t start = 0;
  if (!Eventually([&] {
        output = Output();
        start = output.find(prefix);
        return output.find('\n', start) != std::string::npos;
      })) {
    throw std::runtime_error(absl::StrCat("no '", prefix, "' in: ", output));
  }
  start += prefix.size();
  return output.substr(start, output.find('\n', start) - start);
}

double Process::PeakMemoryMib() const {
  const std::string status = ReadFile(absl::StrCat("/proc/", pid_, "/status"));
  return std::stod(status.substr(status.find("VmHWM:") + 6)) / 1024;
}

void Process::LimitFileSize(int64_t bytes) const {
  const rlimit limit{static_cast<rlim_t>(bytes), RLIM_INFINITY};
  if (prlimit(pid_, RLIMIT_FSIZE, &limit, nullptr) != 0) {
    throw std::runtime_error("cannot limit the file size");
  }
}

ServerProcess::ServerProcess(const std::string& store,
                             const std::vector<std::string>& flags,
                             bool unprivileged)
    : Process(ServerArguments(store, flags), unprivileged) {}

FakePlanner::FakePlanner() {
  functions.versions = Versions();
  functions.evaluate = FakePlan;
  functions.add_stock_times = [](const Query&, absl::Span<Plan>) {
    return absl::OkStatus();
  };
  functions.find_plan = [this](const Query& query,
                               const ShouldStop& should_stop) {
    ++searches;
    Plan plan = FakePlan(query);
    for (int64_t i = 1; i < query.top; ++i) {
      plan.runners_up.push_back({.tiling = {.cores = 1 + i}});
    }
    while (query.problem.m >= hold_from_m && !plan.cut) {
      plan.cut = should_stop();
      absl::SleepFor(absl::Milliseconds(1));
    }
    if (plan.cut) ++stopped;
    return plan;
  };
}

Query QueryOf(int64_t m, int64_t n, int64_t k, Effort effort) {
  return {.chip = *FindChip("910B1"), .problem = {m, n, k}, .effort = effort};
}

std::unique_ptr<AdminClient> ClientOf(const std::string& address,
                                      ClientOptions options) {
  options.addresses = {address};
  options.cache_entries = 0;
  return Must(AdminClient::Create(std::move(options)));
}

RowSource RowsOf(int64_t count,
                 std::function<absl::StatusOr<Query>(int64_t)> query_of) {
  return [count, query_of = std::move(query_of),
          next = int64_t{0}]() mutable -> std::optional<BatchRow> {
    if (next == count) return std::nullopt;
    const int64_t row = next++;
    return BatchRow{query_of(row), std::to_string(row)};
  };
}

AnswerSink AppendTo(Results& results) {
  return [&results](BatchRow row, Answer answer) {
    results.emplace_back(std::move(row), std::move(answer));
    return absl::OkStatus();
  };
}

double MetricOf(const Server& server, const std::string& name) {
  double sum = 0;
  for (const prometheus::MetricFamily& family : server.metrics()->Collect()) {
    if (family.name != name) continue;
    for (const auto& series : family.metric) {
      sum += series.counter.value + series.gauge.value;
    }
  }
  return sum;
}

KillReport KillAtRandom(int rounds, uint32_t seed) {
  const TempFolder folder;
  const std::string store = folder / "store.db";
  const std::vector<std::string> flags = {"--lease-seconds", "0.02"};
  std::mt19937 random(seed);
  Acknowledged acknowledged;
  absl::Duration start_time = absl::Milliseconds(40);
  for (int round = 0; round < rounds; ++round) {
    const absl::Time started = absl::Now();
    ServerProcess server(store, flags);
    const double moment = std::uniform_real_distribution()(random);
    if (round % 5 == 0) {
      // While it creates the store, or recovers it from the last kill.
      absl::SleepFor(start_time * (0.5 + moment / 2));
      continue;
    }
    std::atomic<bool> killed = false;
    const auto client = ClientOf(
        server.Address(), {.should_stop = [&] { return killed.load(); }});
    start_time = absl::Now() - started;
    // The first writes show how long the next ones will take on this machine.
    Must(acknowledged.Write(*client));
    const absl::Duration write_time = absl::Now() - started - start_time;
    const std::jthread writer([&] {
      while (acknowledged.Write(*client).ok()) {
      }
    });
    absl::SleepFor(write_time * moment);
    server.Stop(Process::kKill);
    killed = true;
  }
  const ServerProcess server(store, flags);
  return {.plans = std::ssize(acknowledged.plans),
          .measurements = std::ssize(acknowledged.measurements),
          .jobs = std::ssize(acknowledged.jobs),
          .losses = acknowledged.Losses(*ClientOf(server.Address()))};
}

}  // namespace cubeplan::harness
