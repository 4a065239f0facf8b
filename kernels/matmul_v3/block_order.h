#ifndef CUBEPLAN_KERNELS_MATMUL_V3_BLOCK_ORDER_H_
#define CUBEPLAN_KERNELS_MATMUL_V3_BLOCK_ORDER_H_

#include <array>
#include <cstdint>

#include "domain/problem.h"
#include "domain/tiling.h"
#include "kernels/matmul_library/block_tasks.h"
#include "kernels/matmul_library/windows.h"

namespace cubeplan::matmul_v3 {

// The order in which the operator deals blocks of single_m x single_n. The
// cores take turns, and turns go through the L2 partitions one by one: row
// after row, and backwards in odd rows. Within a partition the blocks follow
// the diagonals, or each core has a run of them.
class BlockOrder {
 public:
  using BlockIndex = matmul_library::BlockIndex;

  // The values of l2_order.
  enum class Kind : uint8_t { kDiagonal, kRowRuns, kColumnRuns };

  // The L2 partitions along one axis. The last takes all the rest.
  struct Partitions {
    int64_t blocks = 1;  // On the whole axis.
    int64_t count = 1;
    int64_t size = 1;

    int64_t last_size() const { return blocks - (count - 1) * size; }
    int64_t SizeOf(int64_t index) const {
      return index == count - 1 ? last_size() : size;
    }
  };

  BlockOrder(int64_t cores, Kind kind, Partitions m, Partitions n)
      : cores_(cores), kind_(kind), m_(m), n_(n) {}

  // For a legal tiling of any template but the two that split K over cores.
  static BlockOrder Of(const Problem& problem, const Tiling& tiling);

  int64_t blocks() const { return m_.blocks * n_.blocks; }
  matmul_library::BlockSpan all() const {
    return {static_cast<double>(m_.blocks), static_cast<double>(n_.blocks)};
  }

  // Turn t belongs to core t % cores.
  BlockIndex BlockOfTurn(int64_t turn) const;
  // Takes time in proportion to a partition's width, or to the cores.
  int64_t TurnOfBlock(BlockIndex block) const;

  // So many consecutive turns, and how they visit A and B on average.
  struct Stretch {
    double turns = 1;
    matmul_library::Visits visits;
  };

  // The stretches at which reuse changes, shortest first: a wave of one block a
  // core, two within a partition, a partition, and a row of them.
  std::array<Stretch, 5> Stretches() const;

 private:
  struct Partition {
    BlockIndex first;
    int64_t rows = 0;
    int64_t cols = 0;
    int64_t first_turn = 0;
  };

  Partition PartitionAt(int64_t row, int64_t col) const;
  // The blocks of a partition that belong to the cores before `core`.
  int64_t RunStart(const Partition& partition, int64_t core) const;
  double DistinctRunStarts() const;

  int64_t cores_;
  Kind kind_;
  Partitions m_;
  Partitions n_;
};

}  // namespace cubeplan::matmul_v3

#endif  // CUBEPLAN_KERNELS_MATMUL_V3_BLOCK_ORDER_H_
