// Prints many plans with every bit of their times, for comparing two builds.

#include <cstdint>
#include <exception>
#include <vector>

#include "absl/strings/str_format.h"
#include "planner/planner.h"
#include "tests/random/random_case.h"
#include "tests/support/shared_rows.h"

namespace cubeplan {
namespace {

absl::StatusOr<std::vector<Plan>> PlansOf(const Query& query) {
  if (query.m_min > 0) return FindRangePlans(query);
  const absl::StatusOr<Plan> plan = FindPlan(query);
  if (!plan.ok()) return plan.status();
  return std::vector{*plan};
}

void Print(const Query& query) {
  const absl::StatusOr<std::vector<Plan>> plans = PlansOf(query);
  if (!plans.ok()) {
    absl::PrintF("%s: %s\n", Label(query), plans.status().ToString());
    return;
  }
  for (const Plan& plan : *plans) {
    absl::PrintF("%s from m=%d: %s %a us, bound %a us\n",
                 Label(query, plan.tiling.value_or(Tiling())), plan.m_min,
                 NameOf(plan.status), plan.predicted_us, plan.bound_us);
  }
}

void PrintPublishedShapes() {
  for (const char* chip : {"910B1", "910B4", "950PR_9589"}) {
    for (const char* kernel : {"matmul_api", "matmul_v3", "catlass"}) {
      for (const formats::Row& row :
           SharedRows("shapes.csv", {{"chip", chip}, {"kernel", kernel}})) {
        Print(formats::ToQuery(row).value());
      }
    }
  }
}

void PrintRandomProblems() {
  for (uint64_t seed = 0; seed < 600; ++seed) {
    Query query = RandomQuery(seed);
    if (seed % 25 == 0) query.m_min = query.problem.groups;
    query.effort = seed % 2 == 0 ? Effort::kNormal : Effort::kFast;
    Print(query);
  }
}

}  // namespace
}  // namespace cubeplan

int main() try {
  if (cubeplan::HasSharedData()) {
    cubeplan::PrintPublishedShapes();
  } else {
    absl::FPrintF(stderr, "no published shapes in %s: only random problems\n",
                  cubeplan::SharedDataPath(""));
  }
  cubeplan::PrintRandomProblems();
} catch (const std::exception& error) {
  absl::FPrintF(stderr, "%s\n", error.what());
  return 1;
}
