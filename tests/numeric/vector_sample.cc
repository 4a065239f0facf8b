#include "tests/numeric/vector_sample.h"

#include <utility>
#include <vector>

#include "domain/type_facts.h"
#include "executor/schedule/builder.h"

namespace cubeplan::vector_sample {
namespace {

// A tensor names the loop variables that index it. An instruction on it then
// needs no address: it starts at the core's current m and n.
TensorId AddMatrix(ScheduleBuilder& builder, const char* name,
                   TensorRole role) {
  return builder.AddTensor({.name = name,
                            .role = role,
                            .type = DataType::kFp32,
                            .rows = kRows,
                            .cols = kCols,
                            .pitch = kCols,
                            .row_axis = &Point::m,
                            .col_axis = &Point::n});
}

// The work on `length` elements of a row, not yet ordered between the pipes.
struct Stages {
  NodeId copy_in;   // MTE2
  NodeId add;       // Vector
  NodeId copy_out;  // MTE3
};

// A buffer has as many slots as its queue, and turns with it.
Stages AddStages(ScheduleBuilder& builder, int64_t length, const Queue& in = {},
                 const Queue& out = {}) {
  const TensorId a = AddMatrix(builder, "A", TensorRole::kA);
  const TensorId b = AddMatrix(builder, "B", TensorRole::kB);
  const TensorId c = AddMatrix(builder, "C", TensorRole::kC);
  const int64_t bytes = BytesOf(DataType::kFp32, length);
  const LocalRef x = {builder.AddBuffer("x", Memory::kUb, bytes, in)};
  const LocalRef y = {builder.AddBuffer("y", Memory::kUb, bytes, in)};
  const LocalRef z = {builder.AddBuffer("z", Memory::kUb, bytes, out)};
  return {.copy_in = builder.InOrder(
              {builder.Add(Load{CopyKind::kBlocks, a, /*rows=*/1, length, x}),
               builder.Add(Load{CopyKind::kBlocks, b, /*rows=*/1, length, y})}),
          .add = builder.Add(VectorOp{.kind = VectorOp::Kind::kAdd,
                                      .rows = 1,
                                      .cols = length,
                                      .a = x,
                                      .b = y,
                                      .to = z}),
          .copy_out =
              builder.Add(Store{CopyKind::kBlocks, c, /*rows=*/1, length, z})};
}

// All cores run the same routine, each from its own row.
Schedule RunOnEveryRow(ScheduleBuilder builder, NodeId routine) {
  std::vector<Task> tasks;
  tasks.reserve(kRows);
  for (int64_t row = 0; row < kRows; ++row) {
    tasks.push_back({routine, {.m = row}});
  }
  builder.AddPhase(
      {.name = "add", .vector_tasks = OneTaskPerCore(std::move(tasks))});
  return std::move(builder).Finish();
}

}  // namespace

Schedule WithBarriers() {
  ScheduleBuilder builder;
  const Stages stages = AddStages(builder, kCols);
  const NodeId barrier = builder.Add(PipeBarrier{.all_pipes = true});
  const NodeId routine = builder.InOrder(
      {stages.copy_in, barrier, stages.add, barrier, stages.copy_out, barrier});
  return RunOnEveryRow(std::move(builder), routine);
}

Schedule WithQueues() {
  constexpr int64_t kPieces = 16;
  constexpr int64_t kLength = kCols / kPieces;
  ScheduleBuilder builder;
  const Queue in = builder.AddQueue("in", Pipe::kMte2, Pipe::kVector, 2);
  const Queue out = builder.AddQueue("out", Pipe::kVector, Pipe::kMte3, 2);
  const Stages stages = AddStages(builder, kLength, in, out);
  // In the vendor's words, acquire is AllocTensor, publish is EnQue, await is
  // DeQue and release is FreeTensor.
  const NodeId copy_in =
      builder.InOrder({in.acquire, stages.copy_in, in.publish});
  const NodeId add = builder.InOrder(
      {in.await, out.acquire, stages.add, out.publish, in.release});
  const NodeId copy_out =
      builder.InOrder({out.await, stages.copy_out, out.release});
  const NodeId routine = builder.Loop(
      kPieces, {.n = kLength}, builder.InOrder({copy_in, add, copy_out}));
  return RunOnEveryRow(std::move(builder), routine);
}

}  // namespace cubeplan::vector_sample
