#ifndef CUBEPLAN_KERNELS_MATMUL_LIBRARY_PACKETS_H_
#define CUBEPLAN_KERNELS_MATMUL_LIBRARY_PACKETS_H_

// The stage of a search that shares L1 between A and B, given the base block.

#include <cstdint>

#include "kernels/kernel.h"
#include "kernels/matmul_library/footprint.h"
#include "kernels/search_space.h"

namespace cubeplan::matmul_library {

inline bool FitsL1(const Workload& workload, const Tiling& tiling) {
  return L1Bytes(workload.problem, tiling) <= workload.usable_l1_bytes();
}

// The K blocks in a packet that usually do best, with two of each in L1.
int64_t UsualStep(const Workload& workload, const Tiling& draft, int64_t k);

// These set the depths, the steps and iterate_order for calls of the extent
// `call`. The pins must be plausible.

bool VisitMdlPackets(const Workload& workload, const PartialTiling& pins,
                     const Tiling& draft, const Extents& call, Breadth breadth,
                     OptionVisitor visit);

bool VisitNormCaches(const Workload& workload, const PartialTiling& pins,
                     Tiling draft, const Extents& call, Breadth breadth,
                     OptionVisitor visit);

}  // namespace cubeplan::matmul_library

#endif  // CUBEPLAN_KERNELS_MATMUL_LIBRARY_PACKETS_H_
