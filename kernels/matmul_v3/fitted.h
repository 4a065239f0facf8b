#ifndef CUBEPLAN_KERNELS_MATMUL_V3_FITTED_H_
#define CUBEPLAN_KERNELS_MATMUL_V3_FITTED_H_

// What measurements say of this family: its overheads, and how far they reach.

#include "absl/types/span.h"
#include "kernels/kernel.h"

namespace cubeplan::matmul_v3 {

absl::Span<const Constant> Overheads();

ScalarCosts ScalarCostsOf(const Workload& workload, const Tiling& tiling);

Evidence EvidenceFor(const Workload& workload, const Tiling& tiling);

}  // namespace cubeplan::matmul_v3

#endif  // CUBEPLAN_KERNELS_MATMUL_V3_FITTED_H_
