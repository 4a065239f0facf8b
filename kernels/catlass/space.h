#ifndef CUBEPLAN_KERNELS_CATLASS_SPACE_H_
#define CUBEPLAN_KERNELS_CATLASS_SPACE_H_

#include <memory>

#include "domain/tiling.h"
#include "kernels/kernel.h"
#include "kernels/search_space.h"

namespace cubeplan::catlass {

// Keeps references to both arguments.
std::unique_ptr<SearchSpace> MakeSpace(const Workload& workload,
                                       const PartialTiling& pins);

}  // namespace cubeplan::catlass

#endif  // CUBEPLAN_KERNELS_CATLASS_SPACE_H_
