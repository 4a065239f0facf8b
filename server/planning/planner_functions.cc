#include "server/planning/planner_functions.h"

namespace cubeplan {

PlannerFunctions RealPlanner() {
  return {canonical::FindPlan,
          canonical::FindRangePlans,
          canonical::AddStockTimes,
          canonical::Evaluate,
          canonical::Verify,
          canonical::Explain,
          Calibrate,
          Versions()};
}

}  // namespace cubeplan
