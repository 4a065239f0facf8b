#include "kernels/catlass/fitted.h"

#include <algorithm>

#include "executor/schedule/schedule.h"
#include "kernels/evidence.h"

namespace cubeplan::catlass {
namespace {

// In the order of ScalarTask. They are not fitted: CATLASS knows its tiling
// when it is compiled, and the vendor's hand-written kernels of that kind spend
// about this much.
constexpr Constant kOverheads[] = {
    {"catlass.set_up_cycles", {500, 500}, {500, 500}},
    {"catlass.call_cycles", {100, 100}, {100, 100}},
    {"catlass.tile_cycles", {100, 100}, {100, 100}},
    {"catlass.packet_cycles", {50, 50}, {50, 50}},
    {"catlass.step_cycles", {40, 40}, {40, 40}},
    {"catlass.vector_chunk_cycles", {150, 150}, {150, 150}},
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
  return NoEvidence("no timing of a CATLASS kernel went into the model");
}

}  // namespace cubeplan::catlass
