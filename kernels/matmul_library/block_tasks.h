#ifndef CUBEPLAN_KERNELS_MATMUL_LIBRARY_BLOCK_TASKS_H_
#define CUBEPLAN_KERNELS_MATMUL_LIBRARY_BLOCK_TASKS_H_

// What the task maps that deal blocks of C to cores have in common.

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "domain/arith.h"
#include "executor/schedule/schedule.h"

namespace cubeplan::matmul_library {

struct BlockIndex {
  int64_t m = 0;
  int64_t n = 0;

  bool operator==(const BlockIndex&) const = default;
};

// The routines for a matrix's blocks, of which the last row and the last column
// may be short.
class BlockRoutines {
 public:
  // `routine(m, n)` gives the one for a block of that size.
  template <typename Routine>
  BlockRoutines(int64_t m, int64_t n, int64_t block_m, int64_t block_n,
                const Routine& routine)
      : whole_{m / block_m, n / block_n} {
    const std::array<int64_t, 2> rows = {m < block_m ? 0 : block_m,
                                         m % block_m};
    const std::array<int64_t, 2> cols = {n < block_n ? 0 : block_n,
                                         n % block_n};
    for (size_t i = 0; i < routines_.size(); ++i) {
      const bool exists = rows[i / 2] > 0 && cols[i % 2] > 0;
      routines_[i] = exists ? routine(rows[i / 2], cols[i % 2]) : kNone;
    }
  }

  NodeId At(BlockIndex block) const {
    return routines_[2 * (block.m == whole_.m) + (block.n == whole_.n)];
  }

  // Counts every block `times` times.
  void AddTo(std::vector<TaskRun>& census, int64_t times) const {
    const std::array<int64_t, 4> counts = {whole_.m * whole_.n, whole_.m,
                                           whole_.n, 1};
    for (size_t i = 0; i < routines_.size(); ++i) {
      if (routines_[i] == kNone) continue;
      const auto run =
          std::ranges::find(census, routines_[i], &TaskRun::routine);
      if (run == census.end()) {
        census.push_back({routines_[i], counts[i] * times});
      } else {
        run->count += counts[i] * times;
      }
    }
  }

 private:
  BlockIndex whole_;  // The blocks of full size, along each axis.
  std::array<NodeId, 4> routines_ = {};
};

// Deals `blocks` tasks to the cores in turn: a core has the turns `core`,
// `core` + `cores` and so on. A core with any runs `set_up` before them.
class DealtTasks : public TaskMap {
 public:
  DealtTasks(int64_t cores, int64_t blocks, NodeId set_up)
      : cores_(cores), blocks_(blocks), set_up_(set_up) {}

  int64_t cores() const final { return cores_; }

  int64_t TaskCount(int64_t core) const final {
    return core < blocks_ ? 1 + CeilDiv(blocks_ - core, cores_) : 0;
  }

  Task TaskAt(int64_t /*round*/, int64_t core, int64_t index) const final {
    if (index == 0) return {set_up_};
    Task task = TaskOfTurn(core + (index - 1) * cores_);
    task.origin.stagger = core;
    return task;
  }

  std::vector<TaskRun> Census() const final {
    std::vector<TaskRun> census = {{set_up_, std::min(cores_, blocks_)}};
    CountBlocks(census);
    return census;
  }

 protected:
  TaskPosition PositionOfTurn(int64_t turn) const {
    return {.core = turn % cores_, .index = 1 + turn / cores_};
  }

 private:
  virtual Task TaskOfTurn(int64_t turn) const = 0;
  virtual void CountBlocks(std::vector<TaskRun>& census) const = 0;

  int64_t cores_;
  int64_t blocks_;
  NodeId set_up_;
};

}  // namespace cubeplan::matmul_library

#endif  // CUBEPLAN_KERNELS_MATMUL_LIBRARY_BLOCK_TASKS_H_
