#ifndef CUBEPLAN_KERNELS_CATLASS_TRAFFIC_H_
#define CUBEPLAN_KERNELS_CATLASS_TRAFFIC_H_

#include <cstdint>

#include "domain/tiling.h"
#include "executor/schedule/traffic.h"
#include "kernels/kernel.h"
#include "kernels/matmul_library/call_spec.h"

namespace cubeplan::catlass {

// A block's loop is that of MDL for one tile, with equal packets for A and B.
matmul_library::CallSpec CallSpecOf(const Tiling& tiling);

// The slices that K is split into: at most one for each L1 tile.
int64_t SliceCount(const Problem& problem, const Tiling& tiling);

// How the phase in which the cubes multiply reuses global memory, for a legal
// tiling. It is a closed form that allocates nothing, for quick estimates too.
Traffic MatmulTraffic(const Workload& workload, const Tiling& tiling);

}  // namespace cubeplan::catlass

#endif  // CUBEPLAN_KERNELS_CATLASS_TRAFFIC_H_
