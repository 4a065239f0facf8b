#ifndef CUBEPLAN_KERNELS_MATMUL_API_RULES_H_
#define CUBEPLAN_KERNELS_MATMUL_API_RULES_H_

#include <vector>

#include "absl/status/status.h"
#include "kernels/kernel.h"

namespace cubeplan::matmul_api {

// As the methods of Kernel with the same names.

absl::Status Supports(const Workload& workload);

std::vector<Violation> Check(const Workload& workload, const Tiling& tiling);

std::vector<BufferFill> Buffers(const Workload& workload, const Tiling& tiling);

}  // namespace cubeplan::matmul_api

#endif  // CUBEPLAN_KERNELS_MATMUL_API_RULES_H_
