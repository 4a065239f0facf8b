#ifndef CUBEPLAN_KERNELS_VECTOR_PASSES_H_
#define CUBEPLAN_KERNELS_VECTOR_PASSES_H_

// What the vector cores do before, beside and after the cubes. A pass cuts a
// tensor into one share for each core, and a share into chunks that fit UB.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "executor/schedule/builder.h"
#include "kernels/kernel.h"
#include "kernels/matmul_library/loops.h"

namespace cubeplan::vector_passes {

// The vector cores that are launched with so many cube cores.
inline int64_t VectorCoresFor(const Chip& chip, int64_t cube_cores) {
  return std::max<int64_t>(1, chip.vector_cores * cube_cores / chip.cube_cores);
}

// target = cast(relu?(the sum of `partials`' planes) + residual).
struct Sum {
  TensorId partials = kNone;
  // Consecutive values of Point::plane; each matrix of a batch has its own.
  int64_t planes = 1;
  bool relu = false;
  TensorId residual = kNone;
  TensorId target = kNone;
};

// Writes a Sum over parts of its target, all on one set of buffers.
class SumPass {
 public:
  // Keeps a reference to `builder`.
  SumPass(ScheduleBuilder& builder, const Chip& chip, const Sum& sum);

  // A task for each of `cores` cores, for `rows` x `cols` of every matrix.
  std::vector<Task> Tasks(int64_t rows, int64_t cols, int64_t cores);

 private:
  NodeId Chunk(int64_t rows, int64_t cols);
  NodeId Term(TensorId tensor, VectorOp op, bool first);

  ScheduleBuilder& builder_;
  Sum sum_;
  DataType sum_type_;
  int64_t chunk_elements_ = 0;
  Queue in_queue_;
  Queue out_queue_;
  BufferId in_ = kNone;
  BufferId widened_ = kNone;
  BufferId total_ = kNone;
  BufferId out_ = kNone;
  NodeId barrier_;
  matmul_library::Memo<2> chunks_;
};

// Each of these adds a phase for the vector cores that belong to `cube_cores`.

// `partials_distance_bytes` is the footprint of the work that wrote them.
void AddSumPhase(ScheduleBuilder& builder, const Workload& workload,
                 int64_t cube_cores, const char* name, const Sum& sum,
                 double partials_distance_bytes);

// Clears a tensor for atomic adds.
void AddZeroPhase(ScheduleBuilder& builder, const Workload& workload,
                  int64_t cube_cores, TensorId tensor);

// Rewrites the ND tensor A or B as NZ, and returns the workspace that has it.
TensorId AddRepackPhase(ScheduleBuilder& builder, const Workload& workload,
                        int64_t cube_cores, TensorId source);

}  // namespace cubeplan::vector_passes

#endif  // CUBEPLAN_KERNELS_VECTOR_PASSES_H_
