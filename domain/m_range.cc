#include "domain/m_range.h"

#include <algorithm>

#include "domain/arith.h"
#include "domain/operands.h"
#include "domain/type_facts.h"

namespace cubeplan {
namespace {

// Where M is the contiguous axis, a block of any type starts on a whole fractal
// at multiples of this.
constexpr int64_t kContiguousUnit = C0Of(DataType::kMxFp4);

bool IsCount(int64_t cell) { return cell >= 1 && cell <= kMaxLeadingDimension; }

}  // namespace

Tiling AdaptToM(const Problem& problem, Tiling tiling, int64_t m) {
  Tiling& t = tiling;
  const int64_t counts[] = {problem.m,     problem.n,      problem.k,
                            problem.batch, problem.groups, t.single_m,
                            t.single_n,    t.single_k,     t.step_m,
                            t.base_m,      t.l2_m_tiles};
  if (m < 1 || m >= problem.m || !std::ranges::all_of(counts, IsCount))
    return tiling;
  Problem smaller = problem;
  smaller.m = m;
  const int64_t rows = MatrixRows(smaller);
  const int64_t matrices = MatrixCount(smaller);

  const int64_t blocks = CeilDiv(MatrixRows(problem), t.single_m);
  const int64_t unit = problem.trans_a ? kContiguousUnit : kFractalRows;
  const int64_t share = CeilDiv(rows, blocks * unit) * unit;
  t.single_m = std::min(t.single_m, std::max(share, t.step_m * t.base_m));
  const int64_t blocks_left = CeilDiv(rows, t.single_m);

  const int64_t partition = IsCount(t.l2_m_blocks) && t.l2_n_blocks > 0
                                ? t.l2_m_blocks
                                : CeilDiv(blocks, t.l2_m_tiles);
  t.l2_m_tiles = std::min(t.l2_m_tiles, CeilDiv(blocks_left, partition));

  t.batch_cores = std::min(t.batch_cores, matrices);
  t.cores =
      std::min(t.cores, SaturatingProduct(matrices, blocks_left,
                                          CeilDiv(problem.n, t.single_n),
                                          CeilDiv(problem.k, t.single_k)));
  return tiling;
}

}  // namespace cubeplan
