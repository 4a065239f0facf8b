#ifndef CUBEPLAN_TESTS_HARNESS_SERVICE_FIXTURE_H_
#define CUBEPLAN_TESTS_HARNESS_SERVICE_FIXTURE_H_

#include <future>
#include <memory>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "tests/harness/harness.h"
#include "tests/support/status_matchers.h"

namespace cubeplan::harness {

// A server on loopback with a fake planner, and a client of it.
class ServiceFixture : public testing::Test {
 protected:
  void TearDown() override { planner.LetGo(); }

  ServerOptions Options() {
    return {.store_path = store,
            .threads = 2,
            .listen = "127.0.0.1:0",
            .run_jobs = true,
            .job_lease = absl::Milliseconds(500),
            .planner = &planner.functions};
  }

  // Stops the server, if one runs, and starts another on the same store.
  void Start(ServerOptions options) {
    client.reset();
    server.reset();
    server = Must(Server::Start(std::move(options)));
    client = ClientOf(server->address());
  }
  void Start() { Start(Options()); }
  void StartWithRealPlanner() {
    ServerOptions options = Options();
    options.planner = nullptr;
    Start(options);
  }

  std::future<absl::StatusOr<Plan>> PlanLater(int64_t m) {
    return std::async(std::launch::async,
                      [this, m] { return client->FindPlan(QueryOf(m)); });
  }

  bool MetricReaches(const std::string& name, double value) {
    return Eventually([&] { return MetricOf(*server, name) == value; });
  }

  TempFolder folder;
  std::string store = folder / "store.db";
  FakePlanner planner;
  std::unique_ptr<Server> server;
  std::unique_ptr<AdminClient> client;
};

inline absl::StatusOr<Query> RowQuery(int64_t row) { return QueryOf(row + 1); }

// Whether the results are those of RowsOf(count, RowQuery), in order.
inline testing::AssertionResult AreRowsInOrder(const Results& results,
                                               int64_t count) {
  if (std::ssize(results) != count) {
    return testing::AssertionFailure() << results.size() << " rows";
  }
  for (int64_t i = 0; i < count; ++i) {
    const auto& [row, answer] = results[i];
    if (row.tag != std::to_string(i) || !answer.status.ok() ||
        answer.plans[0].tiling->single_m != i + 1) {
      return testing::AssertionFailure()
             << "row " << i << ": " << answer.status;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace cubeplan::harness

#endif  // CUBEPLAN_TESTS_HARNESS_SERVICE_FIXTURE_H_
