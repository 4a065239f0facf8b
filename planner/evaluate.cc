#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "domain/m_range.h"
#include "domain/status_macros.h"
#include "kernels/registry.h"
#include "planner/canonical_planner.h"
#include "planner/describe.h"

namespace cubeplan {
namespace {

// An interval's row is legal only if it gives every M in it a legal tiling.
Plan DescribeInterval(const BoundQuery& query, const Tiling& tiling,
                      int64_t m_min) {
  Plan plan = Describe(query, tiling);
  if (plan.status != PlanStatus::kOk) return plan;
  const Problem& top = query.workload.problem;
  Workload smaller = query.workload;
  std::vector<Violation> violations;
  const std::optional<int64_t> faulty =
      FindFaultyM(m_min, top.m, [&](int64_t m) {
        smaller.problem.m = m;
        violations = query.kernel->Check(smaller, AdaptToM(top, tiling, m));
        return !IsLegal(violations);
      });
  if (!faulty) return plan;
  plan = DescribeIllegal(violations, tiling);
  plan.message = absl::StrCat("at m = ", *faulty, ", ", plan.message);
  AddStockKernel(query, plan);
  return plan;
}

}  // namespace

absl::StatusOr<Plan> canonical::Evaluate(const CanonicalQuery& asked) {
  const Query& query = *asked;
  CUBEPLAN_ASSIGN_OR_RETURN(const BoundQuery bound, BindRow(asked));
  const Tiling tiling = TilingOfRow(bound);
  if (query.m_min == 0) return Describe(bound, tiling);
  Plan plan = DescribeInterval(bound, tiling, query.m_min);
  plan.m_min = query.m_min;
  plan.m_max = query.problem.m;
  return plan;
}

}  // namespace cubeplan
