#include "kernels/matmul_v3/fitted.h"

#include "executor/schedule/schedule.h"

namespace cubeplan::matmul_v3 {
namespace {

// In the order of ScalarTask. The family does not exist on the 950.
constexpr Constant kOverheads[] = {
    {"matmul_v3.set_up_cycles", {1500, 1500}, {1486, 1500}},
    {"matmul_v3.call_cycles", {600, 600}, {325.1, 600}},
    {"matmul_v3.tile_cycles", {300, 300}, {506.4, 300}},
    {"matmul_v3.packet_cycles", {200, 200}, {316.3, 200}},
    {"matmul_v3.step_cycles", {120, 120}, {125.1, 120}},
    {"matmul_v3.vector_chunk_cycles", {1000, 1000}, {1110, 1000}},
};

}  // namespace

absl::Span<const Constant> Overheads() { return kOverheads; }

ScalarCosts ScalarCostsOf(const Workload& workload, const Tiling& /*tiling*/) {
  ScalarCosts costs;
  std::copy_n(workload.overhead_cycles.begin(), kScalarTaskCount,
              costs.cycles.begin());
  return costs;
}

Evidence EvidenceFor(const Workload& /*workload*/, const Tiling& /*tiling*/) {
  return {Confidence::kUncalibrated, "the model is not fitted yet", 0.3, 0.05,
          0.1};
}

}  // namespace cubeplan::matmul_v3
