#include "executor/numeric/pipes.h"

#include <algorithm>
#include <string>

#include "absl/types/span.h"
#include "domain/arith.h"
#include "domain/status_macros.h"
#include "executor/numeric/fault.h"

namespace cubeplan::numeric {
namespace {

constexpr int32_t kIdsPerPipePair = 8;
constexpr int64_t kReadyBitBytes = 512;

std::string Describe(const Flag& flag) {
  return absl::StrCat("flag '", flag.name, "' from ", NameOf(flag.from), " to ",
                      NameOf(flag.to));
}

}  // namespace

Pipes::Pipes(const Schedule& schedule) : schedule_(schedule) {
  for (const Flag& flag : schedule.flags) {
    flags_.push_back({std::vector(flag.ids, FlagBit{flag.starts_raised})});
  }
}

int64_t Pipes::SlotOf(const Buffer& buffer) const {
  if (buffer.free_flag == kNone) return 0;
  const FlagState& state = flags_[buffer.free_flag];
  const bool fills = schedule_.flags[buffer.free_flag].to == pipe_;
  return (fills ? state.waits + buffer.slots - 1 : state.sets) % buffer.slots;
}

Pipes::Clock Pipes::Completion() const {
  Clock clock = finished_[Index(pipe_)];
  clock[Index(pipe_)] = now();
  return clock;
}

void Pipes::Learn(const Clock& clock) {
  const auto learn = [&](Clock& known) {
    for (size_t i = 0; i < kPipeCount; ++i) {
      known[i] = std::max(known[i], clock[i]);
    }
  };
  // Scalar issues for every pipe, so what holds it up holds up all.
  if (pipe_ == Pipe::kScalar) {
    std::ranges::for_each(finished_, learn);
  } else {
    learn(finished_[Index(pipe_)]);
  }
}

absl::Status Pipes::ClaimIds(FlagId id) {
  if (flags_[id].has_ids) return absl::OkStatus();
  flags_[id].has_ids = true;
  const Flag& flag = schedule_.flags[id];
  int32_t& in_use = ids_in_use_[Index(flag.from)][Index(flag.to)];
  in_use += flag.ids;
  if (in_use <= kIdsPerPipePair) return absl::OkStatus();
  return Fault("too many flag ids: with ", Describe(flag), " they are ", in_use,
               ", and a pair of pipes has ", kIdsPerPipePair);
}

absl::Status Pipes::Set(FlagId id) {
  CUBEPLAN_RETURN_IF_ERROR(ClaimIds(id));
  const Flag& flag = schedule_.flags[id];
  FlagState& state = flags_[id];
  FlagBit& bit = state.bits[state.sets++ % flag.ids];
  if (bit.up) {
    return Fault("raised twice: ", Describe(flag), " is still up");
  }
  if (!Follows(flag.to, bit.lowered_at)) {
    return Fault("raised twice: nothing makes sure that ", Describe(flag),
                 " is down again by now");
  }
  bit.up = true;
  bit.raised_after = Completion();
  return absl::OkStatus();
}

absl::Status Pipes::Wait(FlagId id) {
  CUBEPLAN_RETURN_IF_ERROR(ClaimIds(id));
  const Flag& flag = schedule_.flags[id];
  FlagState& state = flags_[id];
  FlagBit& bit = state.bits[state.waits++ % flag.ids];
  if (!bit.up) {
    return Fault("deadlock: nothing has raised ", Describe(flag));
  }
  bit.up = false;
  bit.lowered_at = now();
  Learn(bit.raised_after);
  return absl::OkStatus();
}

void Pipes::Barrier() { finished_[Index(pipe_)] = Completion(); }

void Pipes::BarrierOverAllPipes() { finished_.fill(issued_); }

absl::Status Pipes::AwaitReadyBits(int64_t address, int64_t bytes, bool flip) {
  const size_t end = CeilDiv(address + bytes, kReadyBitBytes);
  if (ready_bits_.size() < end) ready_bits_.resize(end);
  const auto bits =
      absl::MakeSpan(ready_bits_).first(end).subspan(address / kReadyBitBytes);
  const bool drains = pipe_ == Pipe::kFixpipe;
  const Pipe other = drains ? Pipe::kCube : Pipe::kFixpipe;
  for (const FlagBit& bit : bits) {
    if (bit.up != drains) {
      return Fault("deadlock: under the unit flag it waits for a part of L0C ",
                   drains ? "that no Mmad has handed over"
                          : "that FixPipe has not drained");
    }
    if (!Follows(other, bit.raised_after[Index(other)])) {
      Learn(bit.raised_after);
    }
  }
  if (flip) std::ranges::fill(bits, FlagBit{!drains, Completion()});
  return absl::OkStatus();
}

absl::Status Pipes::CheckAtRest() const {
  for (size_t id = 0; id < flags_.size(); ++id) {
    const FlagState& state = flags_[id];
    if (state.sets == state.waits) continue;
    return Fault(state.sets > state.waits ? "raised twice" : "deadlock",
                 " in the next task or launch: ", Describe(schedule_.flags[id]),
                 " was set ", state.sets, " times and awaited ", state.waits);
  }
  if (std::ranges::any_of(ready_bits_, &FlagBit::up)) {
    return Fault(
        "deadlock in the next task or launch: under the unit flag, FixPipe "
        "never drained a part of L0C");
  }
  return absl::OkStatus();
}

}  // namespace cubeplan::numeric
