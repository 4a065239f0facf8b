#ifndef CUBEPLAN_KERNELS_MATMUL_V3_HEURISTIC_H_
#define CUBEPLAN_KERNELS_MATMUL_V3_HEURISTIC_H_

// Our reading of the decisions that the operator takes when its bank has no
// entry. Its special cases for particular shapes are left out.

#include <cstdint>

#include "kernels/kernel.h"
#include "kernels/matmul_library/footprint.h"
#include "kernels/matmul_v3/mode.h"

namespace cubeplan::matmul_v3 {

// Whether a closed-source tiler picks the base block; ours is then a guess.
bool TilerIsClosed(const Problem& problem);

// The base block of the template `base`, on `cores` cores.
matmul_library::Extents DefaultBaseBlock(const Problem& problem, int64_t cores);

// The size of an L2 partition, in blocks.
struct Partition {
  int64_t m_blocks = 1;
  int64_t n_blocks = 1;
  bool from_budget = false;  // It fits L2; otherwise it is a fixed pattern.
};

Partition DefaultPartition(const Workload& workload, int64_t block_m,
                           int64_t block_n, int64_t cores);

// How single_core_split_k deals C to the cores, and its packets.
struct Regions {
  int64_t single_m = 0;
  int64_t single_n = 0;
  int64_t step_m = 1;
  int64_t step_k = 1;
};

Regions DefaultRegions(const Problem& problem, int64_t cores);

// Whether deterministic_split_k keeps a strip of A in L1, rather than one of B.
bool KeepsStripOfA(const Problem& problem);

// Its extent across the strips: all of that axis, or a slice that fits L2.
int64_t DefaultPanel(const Workload& workload, bool keeps_a, int64_t cores);

// The cores that it takes.
int64_t DefaultSplitCores(const Problem& problem, int64_t cores);

struct Choice {
  Mode mode = Mode::kBase;
  // The operator runs a variant that no bank can select; `mode` is the nearest.
  bool approximate = false;
};

// `from_budget` is that of the default partition.
Choice DefaultMode(const Workload& workload, bool from_budget);

}  // namespace cubeplan::matmul_v3

#endif  // CUBEPLAN_KERNELS_MATMUL_V3_HEURISTIC_H_
