#include "kernels/matmul_api/fitted.h"

#include <algorithm>

#include "executor/schedule/schedule.h"
#include "kernels/evidence.h"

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
    {"matmul_api.set_up_cycles", {1500, 1500}, {1504, 1500}},
    {"matmul_api.call_cycles", {330, 330}, {330.3, 330}},
    {"matmul_api.tile_cycles", {500, 500}, {503.3, 498.6}},
    {"matmul_api.mdl_packet_cycles", {330, 330}, {276.7, 331.8}},
    {"matmul_api.mdl_step_cycles", {120, 120}, {155, 116.2}},
    {"matmul_api.norm_block_cycles", {160, 160}, {158, 162.2}},
    {"matmul_api.norm_step_cycles", {130, 130}, {129.3, 131}},
    {"matmul_api.constant_tiling_ratio", {0.6, 0.6}, {0.6416, 0.5909}},
};

// The vendor's tuning sample: one large shape, on two chips.
constexpr absl::string_view kTimedChips[] = {"Ascend910B1", "Ascend950PR_9589"};
constexpr DataType kTimedTypes[] = {DataType::kFp16, DataType::kBf16};
constexpr Coverage kCoverage = {kTimedChips, kTimedTypes, CacheState::kCold,
                                128, 1024};
// From this size on, a matmul is as much a steady stream of tiles as that one.
constexpr int64_t kLargeDimension = 2048;

absl::string_view Gap(const Workload& workload, const Tiling& t) {
  const Problem& p = workload.problem;
  if (const absl::string_view gap = GapIn(kCoverage, workload, t); !gap.empty())
    return gap;
  if (std::min({p.m, p.n, p.k}) < kLargeDimension)
    return "a dimension under 2048";
  if (t.single_k < p.k) return "split-K";
  if (t.k_shift != 0 || t.preload != 0) return "K stagger or preload";
  if (t.step_m > 1 || t.step_n > 1) return "packets of several rows or columns";
  return "";
}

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

Evidence EvidenceFor(const Workload& workload, const Tiling& tiling) {
  // One shape cannot be cross-validated. These are the errors of the same
  // library's loop inside MatMulV3.
  return EvidenceOf(workload, Gap(workload, tiling),
                    {.time_error = 0.15,
                     .ratio_error = 0.08,
                     .ratio_error_across_templates = 0.19});
}

}  // namespace cubeplan::matmul_api
