#ifndef CUBEPLAN_KERNELS_MATMUL_V3_SPACE_H_
#define CUBEPLAN_KERNELS_MATMUL_V3_SPACE_H_

#include <memory>

#include "domain/tiling.h"
#include "kernels/kernel.h"
#include "kernels/search_space.h"

namespace cubeplan::matmul_v3 {

// Keeps references to both arguments.
std::unique_ptr<SearchSpace> MakeSpace(const Workload& workload,
                                       const PartialTiling& pins);

}  // namespace cubeplan::matmul_v3

#endif  // CUBEPLAN_KERNELS_MATMUL_V3_SPACE_H_
