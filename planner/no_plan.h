#ifndef CUBEPLAN_PLANNER_NO_PLAN_H_
#define CUBEPLAN_PLANNER_NO_PLAN_H_

// Why a search has no answer. The query's cells are the pins.

#include <vector>

#include "domain/plan.h"
#include "kernels/kernel.h"
#include "kernels/registry.h"

namespace cubeplan {

// The rules that the problem breaks under every tiling.
std::vector<Violation> ProblemViolations(const BoundQuery& query);

// The illegal plan of a query for which a search found nothing. It names the
// rules, and the fewest pins that break them together.
Plan ExplainNoPlan(const BoundQuery& query);

}  // namespace cubeplan

#endif  // CUBEPLAN_PLANNER_NO_PLAN_H_
