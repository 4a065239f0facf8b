#ifndef CUBEPLAN_KERNELS_MATMUL_V3_ESTIMATE_H_
#define CUBEPLAN_KERNELS_MATMUL_V3_ESTIMATE_H_

#include "domain/tiling.h"
#include "executor/timing/timing.h"
#include "kernels/kernel.h"

namespace cubeplan::matmul_v3 {

// As SearchSpace::Estimate.
Timing EstimateTiming(const Workload& workload, const Tiling& tiling);

// No tiling with the template, cores, block and tile of `tiling` is emulated
// faster; `base` and `base_k_shift` count as one template.
double OutlineBoundUs(const Workload& workload, const Tiling& tiling);

}  // namespace cubeplan::matmul_v3

#endif  // CUBEPLAN_KERNELS_MATMUL_V3_ESTIMATE_H_
