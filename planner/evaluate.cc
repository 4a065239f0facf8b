#include "domain/status_macros.h"
#include "kernels/registry.h"
#include "planner/describe.h"
#include "planner/planner.h"

namespace cubeplan {

absl::StatusOr<Plan> Evaluate(const Query& query) {
  CUBEPLAN_ASSIGN_OR_RETURN(const BoundQuery bound, Bind(query));
  Plan plan = Describe(bound, TilingOfRow(bound));
  if (query.m_min > 0) {
    plan.m_min = query.m_min;
    plan.m_max = query.problem.m;
  }
  return plan;
}

}  // namespace cubeplan
