#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "domain/status_macros.h"
#include "executor/numeric/fault.h"
#include "executor/numeric/verifier.h"
#include "executor/schedule/schedule.h"
#include "kernels/matmul_library/geometry.h"
#include "kernels/registry.h"
#include "planner/planner.h"

namespace cubeplan {

absl::StatusOr<Plan> Verify(const Query& query, int threads,
                            const ShouldStop& should_stop) {
  CUBEPLAN_ASSIGN_OR_RETURN(Plan plan, Evaluate(query));
  if (plan.status != PlanStatus::kOk) return plan;
  CUBEPLAN_ASSIGN_OR_RETURN(const BoundQuery bound, Bind(query));
  const Workload& workload = bound.workload;
  Problem problem = workload.problem;
  problem.quant = matmul_library::QuantOf(problem);
  absl::StatusOr<std::string> checked = numeric::VerifySchedule(
      workload.chip(), problem,
      bound.kernel->BuildSchedule(workload, *plan.tiling),
      {.threads = threads, .should_stop = should_stop});
  if (numeric::IsFault(checked.status())) {
    Plan failed = ErrorPlan(
        absl::StrCat("verification failed: ", checked.status().message()));
    failed.tiling = std::move(plan.tiling);
    return failed;
  }
  CUBEPLAN_ASSIGN_OR_RETURN(plan.verification, std::move(checked));
  plan.verified = true;
  return plan;
}

}  // namespace cubeplan
