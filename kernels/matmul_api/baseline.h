#ifndef CUBEPLAN_KERNELS_MATMUL_API_BASELINE_H_
#define CUBEPLAN_KERNELS_MATMUL_API_BASELINE_H_

// The tilings that need no search.

#include <vector>

#include "kernels/kernel.h"

namespace cubeplan::matmul_api {

// As the methods of Kernel with the same names.

Baseline VendorBaseline(const Workload& workload);

Tiling Complete(const Workload& workload, const PartialTiling& cells);

std::vector<LadderStep> Ladder(const Workload& workload, const Tiling& tiling);

}  // namespace cubeplan::matmul_api

#endif  // CUBEPLAN_KERNELS_MATMUL_API_BASELINE_H_
