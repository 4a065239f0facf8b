#ifndef CUBEPLAN_EXECUTOR_NUMERIC_PIPES_H_
#define CUBEPLAN_EXECUTOR_NUMERIC_PIPES_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "domain/pipe.h"
#include "executor/schedule/schedule.h"

namespace cubeplan::numeric {

// Counts the instructions of one pipe, from 1.
using Tick = uint32_t;

// The flags of one core, and the order that they force on its pipes.
//
// Instructions run in program order, which is only one of the orders that the
// chip may take. So each pipe keeps a vector clock: how much of every pipe's
// work is sure to be finished when its own next instruction starts.
class Pipes {
 public:
  explicit Pipes(const Schedule& schedule);

  // Starts an instruction. What follows is about it.
  void Issue(Pipe pipe) {
    pipe_ = pipe;
    ++issued_[Index(pipe)];
  }
  Pipe pipe() const { return pipe_; }
  Tick now() const { return issued_[Index(pipe_)]; }
  // Whether an earlier instruction is sure to have finished.
  bool Follows(Pipe pipe, Tick tick) const {
    return finished_[Index(pipe_)][Index(pipe)] >= tick;
  }
  int64_t SlotOf(const Buffer& buffer) const;

  absl::Status Set(FlagId id);
  absl::Status Wait(FlagId id);
  void Barrier();
  void BarrierOverAllPipes();

  // The unit flag: Mmad waits until the ready bits of its bytes of L0C are
  // down, and FixPipe until they are up. `flip` hands them to the other.
  absl::Status AwaitReadyBits(int64_t address, int64_t bytes, bool flip);

  // Faults if a flag or a ready bit is not as the next task expects it.
  absl::Status CheckAtRest() const;

 private:
  using Clock = std::array<Tick, kPipeCount>;

  struct FlagBit {
    bool up = false;
    Clock raised_after = {};
    Tick lowered_at = 0;
  };
  struct FlagState {
    std::vector<FlagBit> bits;
    int64_t sets = 0;
    int64_t waits = 0;
    bool has_ids = false;
  };

  static size_t Index(Pipe pipe) { return static_cast<size_t>(pipe); }
  // What is finished once the current instruction is.
  Clock Completion() const;
  void Learn(const Clock& clock);
  absl::Status ClaimIds(FlagId id);

  const Schedule& schedule_;
  Pipe pipe_ = Pipe::kScalar;
  Clock issued_ = {};
  std::array<Clock, kPipeCount> finished_ = {};
  std::vector<FlagState> flags_;
  std::array<std::array<int32_t, kPipeCount>, kPipeCount> ids_in_use_ = {};
  // One for each 512 bytes of L0C: whether it is up, and who flipped it last.
  std::vector<FlagBit> ready_bits_;
};

}  // namespace cubeplan::numeric

#endif  // CUBEPLAN_EXECUTOR_NUMERIC_PIPES_H_
