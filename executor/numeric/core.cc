#include "executor/numeric/core.h"

#include <variant>

#include "domain/status_macros.h"

namespace cubeplan::numeric {
namespace {

bool HasPipe(CoreId core, Pipe pipe) {
  if (pipe == Pipe::kMte1 || pipe == Pipe::kCube || pipe == Pipe::kFixpipe) {
    return !core.is_vector;
  }
  return pipe != Pipe::kVector || core.is_vector;
}

}  // namespace

Core::Core(const Chip& chip, const Schedule& schedule,
           const GlobalMemory& global, CoreId id)
    : chip_(chip),
      schedule_(schedule),
      global_(global),
      pipes_(schedule),
      local_(chip, schedule, pipes_),
      journal_{id} {}

absl::Status Core::Execute(NodeId node, const Point& at, Effect effect) {
  const auto& instruction = std::get<Instruction>(schedule_.nodes[node]);
  const Pipe pipe = PipeOf(schedule_, instruction);
  node_ = node;
  at_ = at;
  effect_ = effect;
  overlaps_own_pipe_ = pipe == Pipe::kVector;
  pipes_.Issue(pipe);
  const absl::Status status =
      HasPipe(id(), pipe)
          ? std::visit([&](const auto& kind) { return Run(kind); }, instruction)
          : Fault("not on this core: it has no such pipe");
  return status.ok() ? status : FaultAt(schedule_, id(), node, at, status);
}

absl::Status Core::FinishTask() const {
  const absl::Status status = pipes_.CheckAtRest();
  return status.ok() ? status : Fault(id().Name(), ": ", status.message());
}

Journal Core::FinishRound() {
  pipes_.BarrierOverAllPipes();
  return std::exchange(journal_, {id()});
}

absl::Status Core::Run(const PipeBarrier& barrier) {
  if (barrier.all_pipes) {
    pipes_.BarrierOverAllPipes();
  } else {
    pipes_.Barrier();
  }
  return absl::OkStatus();
}

Memory Core::MemoryOf(const LocalRef& ref) const {
  return ref.buffer == kNone ? Memory::kL1
                             : schedule_.buffers[ref.buffer].memory;
}

absl::Status Core::Expect(const LocalRef& ref, Memory memory) const {
  if (ref.buffer == kNone || MemoryOf(ref) != memory) {
    return Fault("no such path: it needs an operand in ", NameOf(memory));
  }
  if ((memory == Memory::kUb) != id().is_vector) {
    return Fault("not on this core: it has no ", NameOf(memory));
  }
  return absl::OkStatus();
}

absl::StatusOr<const uint8_t*> Core::Read(Memory memory, const Region& region) {
  CUBEPLAN_RETURN_IF_ERROR(Expect(region.start, memory));
  return local_.Access(region, at_, moves_data() ? Use::kRead : Use::kPeek,
                       overlaps_own_pipe_);
}

absl::StatusOr<uint8_t*> Core::Write(Memory memory, const Region& region) {
  CUBEPLAN_RETURN_IF_ERROR(Expect(region.start, memory));
  return local_.Access(region, at_, Use::kWrite, overlaps_own_pipe_);
}

}  // namespace cubeplan::numeric
