#ifndef CUBEPLAN_DOMAIN_M_RANGE_H_
#define CUBEPLAN_DOMAIN_M_RANGE_H_

// The rule that turns an interval's row into the tiling of one M inside it. It
// is the same for every kernel, and the Python client and exported headers
// restate it. All arithmetic is on 64-bit integers, cd(a, b) = (a + b - 1) / b,
// and a name without a prime is the row's cell.
//
// M = m_max gets the row as it is. For any other M:
//
//   matrices(M) = batch if groups = 1, else min(M, active_groups or groups)
//   rows(M)     = M     if groups = 1, else cd(M, matrices(M))
//
//   blocks       = cd(rows(m_max), single_m)
//   unit         = 64 if trans_a, else 16
//   share        = cd(rows(M), blocks * unit) * unit
//   single_m'    = min(single_m, max(share, step_m * base_m))
//   blocks'      = cd(rows(M), single_m')
//
//   partition    = l2_m_blocks if l2_m_blocks > 0 and l2_n_blocks > 0,
//                  else cd(blocks, l2_m_tiles)
//   l2_m_tiles'  = min(l2_m_tiles, cd(blocks', partition))
//
//   batch_cores' = min(batch_cores, matrices(M))
//   cores'       = min(cores, matrices(M) * blocks' * cd(n, single_n)
//                                                   * cd(k, single_k))
//
// Every other cell stays. In words: the blocks along M shrink evenly until each
// is one packet high, and after that there are fewer of them; partitions or
// passes keep their size; and no core is launched without a block. Nothing
// grows, so every buffer still fits, and the base block, which a kernel may
// have compiled in, never changes.

#include <cstdint>

#include "domain/problem.h"
#include "domain/tiling.h"

namespace cubeplan {

// `tiling` is a legal one for `problem`, whose `m` is the interval's m_max, and
// `m` lies in the interval. A problem or row that the rule would divide by zero
// for comes back as it is.
Tiling AdaptToM(const Problem& problem, Tiling tiling, int64_t m);

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_M_RANGE_H_
