#ifndef CUBEPLAN_KERNELS_CATLASS_TRAFFIC_H_
#define CUBEPLAN_KERNELS_CATLASS_TRAFFIC_H_

#include "domain/tiling.h"
#include "executor/schedule/traffic.h"
#include "kernels/kernel.h"

namespace cubeplan::catlass {

// How the phase in which the cubes multiply reuses global memory, for a legal
// tiling. It is a closed form that allocates nothing, for quick estimates too.
Traffic MatmulTraffic(const Workload& workload, const Tiling& tiling);

}  // namespace cubeplan::catlass

#endif  // CUBEPLAN_KERNELS_CATLASS_TRAFFIC_H_
