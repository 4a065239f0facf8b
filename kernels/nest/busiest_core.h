#ifndef CUBEPLAN_KERNELS_NEST_BUSIEST_CORE_H_
#define CUBEPLAN_KERNELS_NEST_BUSIEST_CORE_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "domain/problem.h"
#include "kernels/nest/loop_nest.h"
#include "kernels/nest/stages.h"

namespace cubeplan::nest {

// Blocks of one size.
struct Blocks {
  Extents size;
  int64_t count = 0;
  bool first_slice = true;
  bool is_part = false;  // Of a last wave that is cut along K.
};
using BlockList = absl::InlinedVector<Blocks, 4>;

// The blocks of the cube core that has the most to do, under any order but a
// StripOrder. Where cores take blocks in turn, it is found by a sample.
BlockList BusiestCore(const Problem& problem, const LoopNest& nest);

// The last row of blocks (kSideA), or the last column, can be slower than the
// others, though it is smaller: MTE2 and FixPipe move an odd length in several
// pieces, and a small Mmad needs a barrier. Where that may be, this gives the
// blocks of a core that has such a block; otherwise nothing.
BlockList CoreOfAwkwardEdge(const Problem& problem, const LoopNest& nest,
                            const Stages& stages, Side side);

}  // namespace cubeplan::nest

#endif  // CUBEPLAN_KERNELS_NEST_BUSIEST_CORE_H_
