#include <atomic>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "proto/snapshot.h"
#include "server/store/store_files.h"
#include "tests/harness/service_fixture.h"

namespace cubeplan::harness {
namespace {

using Code = absl::StatusCode;

class ClientTest : public ServiceFixture {
 protected:
  std::unique_ptr<Client> Remembering(int64_t entries) {
    return Must(Client::Create(
        {.addresses = {server->address()}, .cache_entries = entries}));
  }
  double Calls() { return MetricOf(*server, "cubeplan_calls_total"); }
};

TEST_F(ClientTest, BatchKeepsOrderAndReadsOnlyALittleAhead) {
  Start();
  int64_t read = 0;
  int64_t most_ahead = 0;
  Results results;
  Must(client->RunBatch(Operation::kPlan,
                        RowsOf(4000,
                               [&](int64_t row) {
                                 most_ahead = std::max(
                                     most_ahead, ++read - std::ssize(results));
                                 return RowQuery(row);
                               }),
                        AppendTo(results)));
  EXPECT_TRUE(AreRowsInOrder(results, 4000));
  EXPECT_LT(most_ahead, 2000);
}

TEST_F(ClientTest, BadRowsCostNoOther) {
  Start();
  std::vector<absl::StatusOr<Query>> rows(5, QueryOf(9));
  rows[0] = absl::InvalidArgumentError("unreadable");
  rows[1]->problem.k = 0;
  rows[2]->kernel = std::string(size_t{5} << 20, 'x');
  rows[3]->tiling.template_name = "\xd6\xd0";  // Not UTF-8.
  Results results;
  Must(client->RunBatch(Operation::kPlan,
                        RowsOf(5, [&](int64_t row) { return rows[row]; }),
                        AppendTo(results)));
  ASSERT_EQ(results.size(), 5);
  EXPECT_TRUE(IsInvalid(results[0].second.status, "unreadable"));
  EXPECT_TRUE(IsInvalid(results[1].second.status, "k is 0"));
  EXPECT_TRUE(IsInvalid(results[2].second.status, "limit"));
  EXPECT_EQ(results[3].second.plans[0].tiling->template_name, "\\xd6\\xd0");
  EXPECT_EQ(results[4].second.plans[0].tiling->single_m, 9);
}

TEST_F(ClientTest, SinkMayCallTheClientAndEndTheBatch) {
  Start();
  const absl::Status status =
      client->RunBatch(Operation::kPlan, RowsOf(100'000, RowQuery),
                       [&](const BatchRow& row, const Answer&) {
                         Must(client->Evaluate(*row.query));
                         return absl::UnavailableError("pipe closed");
                       });
  EXPECT_EQ(status, absl::UnavailableError("pipe closed"));
  EXPECT_LT(planner.searches, 100);
}

TEST_F(ClientTest, CacheIsBoundedAndIsDroppedByAMeasurement) {
  Start();
  const auto cached = Remembering(2);
  for (const int64_t m : {1, 2, 1, 2}) Must(cached->FindPlan(QueryOf(m)));
  EXPECT_EQ(Calls(), 2);
  for (const int64_t m : {3, 1}) Must(cached->FindPlan(QueryOf(m)));
  EXPECT_EQ(Calls(), 4);

  Query query = QueryOf(1, 256, 256, Effort::kFast);
  query.problem.lda = 256;
  EXPECT_TRUE(Must(cached->FindPlan(query)).from_store);
  EXPECT_EQ(Calls(), 4);
  query.top = 0;
  EXPECT_TRUE(IsInvalid(cached->FindPlan(query).status(), "top"));
  EXPECT_FALSE(Must(cached->FindPlan(QueryOf(1, 256, 256, Effort::kExhaustive)))
                   .from_store);
  Must(cached->RecordMeasurements({{QueryOf(1), 3.0}}));
  EXPECT_EQ(Must(cached->FindPlan(QueryOf(1))).measured_us, 3);
}

TEST_F(ClientTest, ThreadsShareOneCache) {
  Start();
  const auto cached = Remembering(8);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int64_t i = 0; i < 200; ++i) {
        const int64_t m = 1 + i * i % 23;
        EXPECT_EQ(Must(cached->TilingFor(QueryOf(m))).single_m, m);
      }
    });
  }
}

TEST_F(ClientTest, HookNeverGivesAnIllegalTiling) {
  Start();
  Query query = QueryOf(1);
  query.tiling.cores = 101;
  const auto cached = Remembering(8);
  for (int i = 0; i < 2; ++i) {
    EXPECT_TRUE(FailsWith(cached->TilingFor(query).status(),
                          Code::kFailedPrecondition, "too many cores"));
  }
}

TEST_F(ClientTest, CacheAndSnapshotAdaptARangeAsTheServerDoes) {
  StartWithRealPlanner();
  const auto cached = Remembering(8);
  Query query = QueryOf(700, 1024, 512, Effort::kFast);
  query.m_min = 1;
  const size_t intervals = Must(cached->FindRangePlans(query)).size();
  Must(client->RecordMeasurements({{QueryOf(64), 4.0}}));
  Must(ExportSnapshot(store, folder / "snapshot"));
  const auto offline =
      Must(Client::Create({.snapshot_file = folder / "snapshot"}));
  EXPECT_EQ(Must(offline->FindRangePlans(query)).size(), intervals);
  EXPECT_EQ(Must(offline->FindPlan(QueryOf(64))).measured_us, 4);

  query.m_min = 0;
  for (query.problem.m = 1; query.problem.m <= 700; query.problem.m += 37) {
    const Tiling tiling = *Must(client->Lookup(query))[0].tiling;
    const double calls = Calls();
    EXPECT_EQ(Must(cached->TilingFor(query)), tiling);
    EXPECT_EQ(Must(offline->TilingFor(query)), tiling);
    EXPECT_EQ(Must(offline->Lookup(query))[0].tiling, tiling);
    EXPECT_EQ(Calls(), calls);
  }
  EXPECT_EQ(offline->TilingFor(query).status().code(), Code::kNotFound);
  query.problem.m = 5;
  EXPECT_EQ(offline->FindPlan(query).status().code(), Code::kNotFound);
  query.chip.l1_bytes /= 2;
  EXPECT_EQ(offline->TilingFor(query).status().code(), Code::kNotFound);
  EXPECT_EQ(offline->Evaluate(query).status().code(),
            Code::kFailedPrecondition);
}

TEST_F(ClientTest, HookGivesAMeasuredWinnerInsideARange) {
  StartWithRealPlanner();
  const Query plain = QueryOf(37, 256, 256, Effort::kFast);
  std::vector<Query> kinds(6, plain);
  kinds[1].top = 2;
  kinds[2].tiling.base_k = 16;
  kinds[3].calibration = {{{"2201.launch_cycles", 9000}}};
  const size_t winning_kinds = 4;
  kinds[4].tiling.base_k = 32;
  kinds[5].problem.trans_b = true;
  const Tiling winner = *Must(client->Evaluate(kinds[2])).tiling;
  Must(client->RecordMeasurements({{kinds[2], 500.0}}));

  const auto online = Remembering(8);
  const auto range_of = [&](int64_t kind) {
    Query range = kinds[kind];
    range.m_min = 1;
    range.problem.m = 64;
    return range;
  };
  Must(online->FindRangePlans(range_of(0)));
  Results results;
  Must(online->RunBatch(Operation::kPlan, RowsOf(std::ssize(kinds), range_of),
                        AppendTo(results)));
  Must(ExportSnapshot(store, folder / "snapshot"));
  const auto offline =
      Must(Client::Create({.snapshot_file = folder / "snapshot"}));
  const double calls = Calls();
  for (Client* hook : {online.get(), offline.get()}) {
    for (size_t i = 0; i < kinds.size(); ++i)
      EXPECT_EQ(Must(hook->TilingFor(kinds[i])) == winner, i < winning_kinds)
          << i;
    EXPECT_NE(Must(hook->TilingFor(QueryOf(38, 256, 256, Effort::kFast))),
              winner);
  }
  EXPECT_EQ(Calls(), calls);
}

TEST_F(ClientTest, HookGivesTheWinnerOfTheOperatorThatStockPicks) {
  StartWithRealPlanner();
  Query one = QueryOf(1000, 1024, 32768, Effort::kFast);
  one.kernel = "stock";
  const Plan usual = Must(client->Evaluate(one));
  Query own = one;
  own.kernel = usual.stock_kernel;
  own.tiling.base_k = 32;
  const Tiling winner = *Must(client->Evaluate(own)).tiling;
  ASSERT_NE(winner, usual.tiling);
  const auto online = Remembering(8);
  Must(online->RecordMeasurements({{own, 500.0}}));
  Query range = one;
  range.m_min = 990;
  range.problem.m = 1024;
  Must(online->FindRangePlans(range));
  Must(ExportSnapshot(store, folder / "snapshot"));
  EXPECT_EQ(Must(online->TilingFor(one)), winner);
  EXPECT_EQ(Must(Must(Client::Create({.snapshot_file = folder / "snapshot"}))
                     ->TilingFor(one)),
            winner);
}

TEST_F(ClientTest, ASnapshotWithALaterReleasesTypeStillServesTheRest) {
  StartWithRealPlanner();
  Must(client->FindPlan(QueryOf(64)));
  Must(ExportSnapshot(store, folder / "now"));
  ASSERT_TRUE(
      WriteSnapshot(folder / "later", [&](const RecordSink& write) {
        return ReadSnapshot(folder / "now", [&](const v1::Record& record) {
          v1::Record later = record;
          later.mutable_plan()->mutable_query()->mutable_problem()->set_a_dtype(
              static_cast<v1::DataType>(99));
          absl::Status status = write(later);
          status.Update(write(record));
          return status;
        });
      }).ok());
  EXPECT_TRUE(Must(Client::Create({.snapshot_file = folder / "later"}))
                  ->FindPlan(QueryOf(64))
                  .ok());
}

TEST_F(ClientTest, AnOlderReleasesSnapshotWarnsAndServesOnlyWithoutAServer) {
  StartWithRealPlanner();
  const Plan current = Must(client->FindPlan(QueryOf(64)));
  Must(ExportSnapshot(store, folder / "now"));
  ASSERT_TRUE(WriteSnapshot(folder / "old", [&](const RecordSink& write) {
                return ReadSnapshot(folder / "now", [&](v1::Record record) {
                  if (record.has_plan())
                    record.mutable_plan()->set_rules_version(1);
                  return write(record);
                });
              }).ok());

  std::vector<std::string> warnings;
  const auto plan_from = [&](ClientOptions options) {
    options.warn = [&](const std::string& text) { warnings.push_back(text); };
    return Must(
        Must(Client::Create(std::move(options)))->FindPlan(QueryOf(64)));
  };
  EXPECT_FALSE(plan_from({.snapshot_file = folder / "now"}).stale);
  EXPECT_TRUE(warnings.empty());

  const Plan old = plan_from({.snapshot_file = folder / "old"});
  EXPECT_TRUE(old.stale);
  EXPECT_EQ(old.tiling, current.tiling);
  EXPECT_FALSE(plan_from({.addresses = {server->address()},
                          .snapshot_file = folder / "old"})
                   .stale);
  ASSERT_EQ(warnings.size(), 2);
  EXPECT_TRUE(absl::StrContains(warnings[0], "is stale"));
  EXPECT_TRUE(absl::StrContains(warnings[1], "server is asked instead"));
}

TEST_F(ClientTest, BadOptionsAreRefusedAtOnce) {
  const auto status_of = [](ClientOptions options) {
    return Client::Create(std::move(options)).status();
  };
  EXPECT_TRUE(IsInvalid(status_of({}), "address or a snapshot"));
  EXPECT_TRUE(IsInvalid(status_of({.addresses = {"localhost"}}), "HOST:PORT"));
  EXPECT_TRUE(IsInvalid(
      status_of({.snapshot_file = WriteFile(folder / "csv", "m,n,k\n")}),
      "not a cubeplan snapshot"));
  EXPECT_TRUE(IsInvalid(
      status_of({.addresses = {"unix:" + (folder / "socket")},
                 .token_file = WriteFile(folder / "token", "\xef\xbb\xbfx")}),
      "ASCII"));
  EXPECT_TRUE(IsInvalid(
      status_of(
          {.addresses = {"unix:" + (folder / "socket")},
           .token_file = WriteFile(folder / "token", std::string(9000, 'x'))}),
      "up to 4096"));
}

TEST_F(ClientTest, AddressesThatGrpcWouldMisreadAreRefused) {
  for (const char* address : {"unix:a?b", "unix:a#b", "unix:a%20b", "unix:a,b",
                              "unix://relative", "::1:7910", "[::1:7910"}) {
    EXPECT_EQ(Client::Create({.addresses = {address}}).status().code(),
              absl::StatusCode::kInvalidArgument)
        << address;
  }
  ServerOptions options = Options();
  options.listen = "unix://" + (folder / "a b");
  Start(options);
  EXPECT_TRUE(Must(Client::Create({.addresses = {options.listen}}))
                  ->FindPlan(QueryOf(1))
                  .ok());
}

TEST_F(ClientTest, ServerThatIsDownIsNamedOrWaitedFor) {
  ServerOptions options = Options();
  options.listen = "unix:" + (folder / "socket");
  auto waiting = std::async(std::launch::async, [&] {
    return ClientOf(options.listen, {.wait_for_server = true})
        ->FindPlan(QueryOf(1));
  });
  Results results;
  EXPECT_TRUE(FailsWith(
      ClientOf(options.listen)
          ->RunBatch(Operation::kPlan, RowsOf(1, RowQuery), AppendTo(results)),
      Code::kUnavailable, options.listen));
  Start(options);
  EXPECT_TRUE(IsOk(waiting.get().status()));
}

// As a stopping server does with the calls that it has not taken up.
TEST_F(ClientTest, CallThatTheServerCancelsIsSentAgain) {
  std::atomic<int> attempts = 0;
  planner.functions.evaluate = [&](const Query&) -> absl::StatusOr<Plan> {
    if (++attempts == 1) return absl::CancelledError();
    return Plan{.status = PlanStatus::kOk};
  };
  Start();
  EXPECT_TRUE(IsOk(client->Evaluate(QueryOf(1)).status()));
  EXPECT_EQ(attempts, 2);
}

TEST(ReplicaTest, BatchIsSpreadAndFinishesWhenAServerDies) {
  const TempFolder folder;
  ServerProcess doomed(folder / "a.db");
  const ServerProcess survivor(folder / "b.db");
  const auto client =
      Must(Client::Create({.addresses = {doomed.Address(), survivor.Address()},
                           .cache_entries = 0}));
  const auto query_of = [](int64_t row) {
    return QueryOf(row + 1, 512, 512, Effort::kFast);
  };
  Must(client->RecordMeasurements({{QueryOf(1), 2.0}}));
  int64_t next = 0;
  Must(client->RunBatch(
      Operation::kPlan, RowsOf(600, query_of),
      [&](const BatchRow& row, const Answer& answer) {
        EXPECT_EQ(row.tag, std::to_string(next));
        EXPECT_EQ(answer.plans.at(0).tiling, Must(FindPlan(*row.query)).tiling);
        if (++next == 200) {
          for (const std::string& address :
               {doomed.Address(), survivor.Address()}) {
            const StoreStats stats = Must(ClientOf(address)->GetStoreStats());
            EXPECT_GT(stats.plans, 0);
            EXPECT_EQ(stats.measurements, 1);
          }
          doomed.Stop(Process::kKill);
        }
        return absl::OkStatus();
      }));
  EXPECT_EQ(next, 600);
  for (int64_t row = 0; row < 10; ++row) Must(client->FindPlan(query_of(row)));
}

TEST(ExampleTest, TilingHookRuns) {
  const TempFolder folder;
  const ServerProcess server(folder / "store.db");
  Process example({CUBEPLAN_EXAMPLE, server.Address()});
  EXPECT_EQ(example.Wait(), 0);
  EXPECT_TRUE(absl::StrContains(example.Output(), "m=500: "))
      << example.Output();
}

}  // namespace
}  // namespace cubeplan::harness
