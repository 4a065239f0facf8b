#ifndef CUBEPLAN_TESTS_PLANNER_QUERIES_H_
#define CUBEPLAN_TESTS_PLANNER_QUERIES_H_

#include <cstdint>
#include <string>

#include "absl/strings/match.h"
#include "domain/query.h"
#include "kernels/registry.h"
#include "planner/planner.h"
#include "tests/random/random_case.h"
#include "tests/support/status_matchers.h"

namespace cubeplan {

// fp16, with B stored as a weight is.
inline Query QueryOf(int64_t m, int64_t n, int64_t k,
                     const std::string& kernel = "matmul_api",
                     absl::string_view chip = "910B1") {
  return {.chip = ValueOrFail(FindChip(chip)),
          .kernel = kernel,
          .problem = {.m = m, .n = n, .k = k, .trans_b = true}};
}

inline bool Obeys(const Query& query, const Tiling& tiling) {
  const BoundQuery bound = ValueOrFail(Bind(query));
  return BreaksNoRule(bound.kernel->Check(bound.workload, tiling));
}

inline Plan PlanFor(Query query, Effort effort = Effort::kNormal) {
  query.effort = effort;
  return ValueOrFail(FindPlan(query));
}

inline bool Says(const Plan& plan, absl::string_view text) {
  return absl::StrContains(plan.message, text);
}

// The operator's own tiling may have a breach that silicon tolerates.
inline bool ObeysOrAlreadyRuns(const Query& query, const Plan& plan) {
  return Obeys(query, *plan.tiling) ||
         (query.kernel == "matmul_v3" && plan.baseline &&
          plan.tiling == plan.baseline->tiling);
}

}  // namespace cubeplan

#endif  // CUBEPLAN_TESTS_PLANNER_QUERIES_H_
