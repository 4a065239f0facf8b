#ifndef CUBEPLAN_KERNELS_MATMUL_V3_RULES_H_
#define CUBEPLAN_KERNELS_MATMUL_V3_RULES_H_

#include <vector>

#include "absl/status/status.h"
#include "kernels/kernel.h"

namespace cubeplan::matmul_v3 {

// As the methods of Kernel with the same names.

absl::Status Supports(const Workload& workload);

std::vector<Violation> Check(const Workload& workload, const Tiling& tiling);

std::vector<BufferFill> Buffers(const Workload& workload, const Tiling& tiling);

}  // namespace cubeplan::matmul_v3

#endif  // CUBEPLAN_KERNELS_MATMUL_V3_RULES_H_
