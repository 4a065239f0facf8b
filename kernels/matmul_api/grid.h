#ifndef CUBEPLAN_KERNELS_MATMUL_API_GRID_H_
#define CUBEPLAN_KERNELS_MATMUL_API_GRID_H_

#include <cstdint>

#include "domain/arith.h"
#include "domain/operands.h"
#include "domain/problem.h"
#include "domain/tiling.h"

namespace cubeplan::matmul_api {

// How cores map to blocks. A core's number counts through M fastest, then N, K
// and the batch. The same grid is laid over each L2 pass, with M varying
// fastest, and a core makes one call a pass. Core group g of the batch takes
// the matrices g, g + batch_cores, and so on, each with all its passes.
struct Grid {
  int64_t m_blocks = 1;  // Blocks of single_m x single_n in one matrix.
  int64_t n_blocks = 1;
  int64_t m_cores = 1;
  int64_t n_cores = 1;
  int64_t k_cores = 1;
  int64_t batch_cores = 1;

  int64_t m_passes() const { return CeilDiv(m_blocks, m_cores); }
  int64_t n_passes() const { return CeilDiv(n_blocks, n_cores); }
  int64_t cores() const {
    return SaturatingProduct(m_cores, n_cores, k_cores, batch_cores);
  }
};

// The sizes and counts of `tiling` must be positive.
inline Grid GridOf(const Problem& problem, const Tiling& tiling) {
  const int64_t m_blocks = CeilDiv(MatrixRows(problem), tiling.single_m);
  const int64_t n_blocks = CeilDiv(problem.n, tiling.single_n);
  return {.m_blocks = m_blocks,
          .n_blocks = n_blocks,
          .m_cores = CeilDiv(m_blocks, tiling.l2_m_tiles),
          .n_cores = CeilDiv(n_blocks, tiling.l2_n_tiles),
          .k_cores = CeilDiv(problem.k, tiling.single_k),
          .batch_cores = tiling.batch_cores};
}

}  // namespace cubeplan::matmul_api

#endif  // CUBEPLAN_KERNELS_MATMUL_API_GRID_H_
