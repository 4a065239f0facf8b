#ifndef CUBEPLAN_KERNELS_CATLASS_SWIZZLE_H_
#define CUBEPLAN_KERNELS_CATLASS_SWIZZLE_H_

#include <algorithm>
#include <cstdint>

#include "domain/arith.h"
#include "domain/problem.h"
#include "domain/tiling.h"
#include "kernels/matmul_library/block_tasks.h"

namespace cubeplan::catlass {

// CATLASS's order of the blocks of one matrix. Its lines, the rows in direction
// 0 and the columns in direction 1, are grouped in bands. The order crosses a
// band before it moves along it, and runs through odd bands backwards.
struct Swizzle {
  using BlockIndex = matmul_library::BlockIndex;

  int64_t lines = 1;
  int64_t length = 1;  // The blocks of a line.
  int64_t band = 1;    // The lines of a band; the last may have fewer.
  bool by_columns = false;

  int64_t blocks() const { return lines * length; }

  BlockIndex BlockAt(int64_t index) const {
    const int64_t number = index / (band * length);
    const int64_t height = std::min(band, lines - number * band);
    const int64_t inside = index % (band * length);
    const int64_t line = number * band + inside % height;
    const int64_t along = Along(number, inside / height);
    return by_columns ? BlockIndex{along, line} : BlockIndex{line, along};
  }

  int64_t IndexOf(BlockIndex block) const {
    const int64_t line = by_columns ? block.n : block.m;
    const int64_t number = line / band;
    const int64_t height = std::min(band, lines - number * band);
    return number * band * length +
           Along(number, by_columns ? block.m : block.n) * height + line % band;
  }

 private:
  int64_t Along(int64_t band_number, int64_t step) const {
    return band_number % 2 == 0 ? step : length - 1 - step;
  }
};

inline Swizzle SwizzleOf(const Problem& problem, const Tiling& tiling) {
  const int64_t rows = CeilDiv(problem.m, tiling.base_m);
  const int64_t cols = CeilDiv(problem.n, tiling.base_n);
  const bool by_columns = tiling.swizzle_direction == 1;
  const int64_t lines = by_columns ? cols : rows;
  return {lines, by_columns ? rows : cols,
          std::clamp<int64_t>(tiling.swizzle_offset, 1, lines), by_columns};
}

}  // namespace cubeplan::catlass

#endif  // CUBEPLAN_KERNELS_CATLASS_SWIZZLE_H_
