#include "kernels/matmul_api/fitted.h"

#include "executor/schedule/schedule.h"

namespace cubeplan::matmul_api {
namespace {

enum Overhead {
  kSetUp,
  kCall,
  kTile,
  kMdlPacket,
  kMdlStep,
  kNormBlock,
  kNormStep,
  kConstantTiling
};

constexpr Constant kOverheads[] = {
    {"matmul_api.set_up_cycles", {1500, 1500}, {1512, 1499}},
    {"matmul_api.call_cycles", {600, 600}, {602.3, 600}},
    {"matmul_api.tile_cycles", {300, 300}, {301.6, 299.8}},
    {"matmul_api.mdl_packet_cycles", {330, 330}, {277.4, 332.9}},
    {"matmul_api.mdl_step_cycles", {120, 120}, {156.1, 116.5}},
    {"matmul_api.norm_block_cycles", {160, 160}, {158.7, 162.9}},
    {"matmul_api.norm_step_cycles", {130, 130}, {129.6, 131}},
    {"matmul_api.constant_tiling_ratio", {0.6, 0.6}, {0.6421, 0.5919}},
};

}  // namespace

absl::Span<const Constant> Overheads() { return kOverheads; }

ScalarCosts ScalarCostsOf(const Workload& workload, const Tiling& tiling) {
  const std::vector<double>& fitted = workload.overhead_cycles;
  const bool is_norm = tiling.template_name == "norm";
  ScalarCosts costs;
  costs[ScalarTask::kSetUp] = fitted[kSetUp];
  costs[ScalarTask::kCall] = fitted[kCall];
  costs[ScalarTask::kTile] = fitted[kTile];
  costs[ScalarTask::kPacket] = fitted[is_norm ? kNormBlock : kMdlPacket];
  costs[ScalarTask::kStep] = fitted[is_norm ? kNormStep : kMdlStep];
  if (tiling.constant_tiling == 1) {
    for (double& cycles : costs.cycles) cycles *= fitted[kConstantTiling];
  }
  costs[ScalarTask::kVectorChunk] = fitted[kMdlStep];
  return costs;
}

Evidence EvidenceFor(const Workload& /*workload*/, const Tiling& /*tiling*/) {
  return {Confidence::kUncalibrated, "the model is not fitted yet", 0.3, 0.05,
          0.1};
}

}  // namespace cubeplan::matmul_api
