// Plans one matmul inside this process, with no server, store or gRPC.

#include <cubeplan/planner.h>

#include <iostream>

namespace {

absl::Status Run() {
  const absl::StatusOr<cubeplan::Chip> chip = cubeplan::FindChip("910B1");
  if (!chip.ok()) return chip.status();
  const absl::StatusOr<cubeplan::Plan> plan = cubeplan::FindPlan(
      {.chip = *chip,
       .problem = {.m = 8192, .n = 8192, .k = 8192, .trans_b = true}});
  if (!plan.ok()) return plan.status();
  // A problem with no legal tiling is an answer, not an error.
  if (plan->status != cubeplan::PlanStatus::kOk) {
    return absl::FailedPreconditionError(plan->message);
  }
  const cubeplan::Tiling& tiling = *plan->tiling;
  std::cout << tiling.cores << " cores, base " << tiling.base_m << "x"
            << tiling.base_n << "x" << tiling.base_k << ", "
            << plan->predicted_us << " us emulated\n";
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
