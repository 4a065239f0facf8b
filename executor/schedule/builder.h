#ifndef CUBEPLAN_EXECUTOR_SCHEDULE_BUILDER_H_
#define CUBEPLAN_EXECUTOR_SCHEDULE_BUILDER_H_

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "executor/schedule/schedule.h"

namespace cubeplan {

// Slots that one pipe fills and another drains, like the vendor's TQue: a pair
// of flags, and the four instructions that pass a slot back and forth.
struct Queue {
  int32_t slots = 1;
  FlagId free_flag = kNone;
  NodeId acquire = kNone;  // The producer waits for a free slot,
  NodeId publish = kNone;  // and says that it is full.
  NodeId await = kNone;    // The consumer waits for a full slot,
  NodeId release = kNone;  // and says that it is free.
};

// Assembles a Schedule from the leaves up. kNone is the empty subtree: every
// method takes it, and returns it where there is nothing to run.
class ScheduleBuilder {
 public:
  ScheduleBuilder();

  TensorId AddTensor(const Tensor& tensor);
  FlagId AddFlag(const Flag& flag);
  Queue AddQueue(const char* name, Pipe producer, Pipe consumer, int32_t slots);
  // Places a buffer after the last one in `memory`. It turns with `queue`, or
  // has one slot without. Capacity is not checked here, as on the chip.
  BufferId AddBuffer(const char* name, Memory memory, int64_t slot_bytes,
                     const Queue& queue = {});
  // Lets a later phase place its buffers over those of the earlier ones.
  void ReuseMemory(Memory memory);

  NodeId Add(const Instruction& instruction);
  NodeId InOrder(absl::Span<const NodeId> children);
  NodeId Loop(int64_t count, const Point& stride, NodeId body);
  NodeId StaggeredLoop(int64_t count, const Point& stride, NodeId body);
  NodeId At(const Point& offset, NodeId body);

  void AddPhase(Phase phase);

  const Tensor& tensor(TensorId id) const { return schedule_.tensors[id]; }
  Schedule Finish() && { return std::move(schedule_); }

 private:
  template <typename Kind>
  NodeId Append(Kind&& node);

  Schedule schedule_;
  std::array<int64_t, std::size(EnumNames<Memory>::kNames)> next_address_ = {};
};

// Core i runs `tasks[i]`, or nothing if its routine is kNone. Each round of the
// phase moves every origin by `round_stride`.
std::shared_ptr<const TaskMap> OneTaskPerCore(std::vector<Task> tasks,
                                              const Point& round_stride = {});

}  // namespace cubeplan

#endif  // CUBEPLAN_EXECUTOR_SCHEDULE_BUILDER_H_
