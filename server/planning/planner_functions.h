#ifndef CUBEPLAN_SERVER_PLANNING_PLANNER_FUNCTIONS_H_
#define CUBEPLAN_SERVER_PLANNING_PLANNER_FUNCTIONS_H_

#include <functional>

#include "domain/versions.h"
#include "planner/calibrate.h"
#include "planner/canonical_planner.h"

namespace cubeplan {

// The planner as the service calls it, so that a test can count, block or
// replace its parts.
struct PlannerFunctions {
  std::function<decltype(canonical::FindPlan)> find_plan;
  std::function<decltype(canonical::FindRangePlans)> find_range_plans;
  std::function<decltype(canonical::AddStockTimes)> add_stock_times;
  std::function<decltype(canonical::Evaluate)> evaluate;
  std::function<decltype(canonical::Verify)> verify;
  std::function<decltype(canonical::Explain)> explain;
  std::function<decltype(Calibrate)> calibrate;
  PlannerVersions versions;
};

PlannerFunctions RealPlanner();

}  // namespace cubeplan

#endif  // CUBEPLAN_SERVER_PLANNING_PLANNER_FUNCTIONS_H_
