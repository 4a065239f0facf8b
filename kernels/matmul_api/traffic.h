#ifndef CUBEPLAN_KERNELS_MATMUL_API_TRAFFIC_H_
#define CUBEPLAN_KERNELS_MATMUL_API_TRAFFIC_H_

#include "domain/tiling.h"
#include "executor/schedule/traffic.h"
#include "kernels/kernel.h"
#include "kernels/matmul_library/call_spec.h"

namespace cubeplan::matmul_api {

// How a legal tiling tiles each call of the library.
matmul_library::CallSpec CallSpecOf(const Tiling& tiling);

// How the phase in which the cubes multiply reuses global memory, for a legal
// tiling. It is a closed form that allocates nothing, for quick estimates too.
Traffic MatmulTraffic(const Workload& workload, const Tiling& tiling);

}  // namespace cubeplan::matmul_api

#endif  // CUBEPLAN_KERNELS_MATMUL_API_TRAFFIC_H_
