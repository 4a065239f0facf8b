#include "planner/calibration/transfers.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "domain/canonical.h"
#include "domain/status_macros.h"
#include "executor/schedule/builder.h"
#include "executor/timing/timing.h"

namespace cubeplan {
namespace {

using Pattern = TransferMeasurement::Pattern;

// A slope is taken over this many copies.
constexpr int64_t kSlopeCopies = 1024;

bool IsSerial(Pattern pattern) {
  return pattern == Pattern::kSerialCopies || pattern == Pattern::kSerialSlope;
}

Traffic TrafficOf(Pattern pattern, double total_bytes) {
  const auto window = [](double count, double bytes) {
    Window made{.count = count};
    made.bytes[Stream::kA] = bytes;
    return made;
  };
  Traffic traffic;
  traffic.first_touch_distance_bytes[Stream::kA] =
      IsSerial(pattern) ? 0 : kNeverTouched;
  if (pattern == Pattern::kWholeX4) {
    traffic.windows = {window(4, total_bytes / 4), window(1, total_bytes / 4)};
  } else if (pattern == Pattern::kQuartersX4) {
    traffic.windows = {window(16, total_bytes / 16),
                       window(1, total_bytes / 4)};
  } else {
    traffic.windows = {window(1, total_bytes)};
  }
  return traffic;
}

}  // namespace

absl::StatusOr<Schedule> TransferSchedule(const TransferMeasurement& transfer) {
  CUBEPLAN_RETURN_IF_ERROR(ValidateChip(transfer.chip));
  if (transfer.pattern == Pattern::kAllSameOrder ||
      transfer.pattern == Pattern::kAllRotated) {
    return absl::InvalidArgumentError(
        "the copies bypass L2, which is not modelled");
  }
  const int64_t copies = transfer.pattern == Pattern::kSerialSlope
                             ? kSlopeCopies
                             : transfer.copies_per_core;
  const int64_t pitch_bytes =
      std::max(transfer.pitch_bytes, transfer.row_bytes);
  const int64_t most_cores =
      transfer.to_l1 ? transfer.chip.cube_cores : transfer.chip.vector_cores;
  if (std::min({copies, transfer.cores, transfer.rows_per_copy,
                transfer.row_bytes}) < 1 ||
      std::max({copies, transfer.rows_per_copy, pitch_bytes}) > kMaxDimension ||
      transfer.cores > most_cores) {
    return absl::InvalidArgumentError(
        "cores, copies, rows or row bytes are out of range");
  }

  ScheduleBuilder builder;
  const TensorId source = builder.AddTensor({.name = "source",
                                             .role = TensorRole::kA,
                                             .stream = Stream::kA,
                                             .type = DataType::kInt8,
                                             .rows = transfer.rows_per_copy,
                                             .cols = pitch_bytes,
                                             .pitch = pitch_bytes});
  const int64_t copy_bytes = transfer.rows_per_copy * transfer.row_bytes;
  const BufferId buffer = builder.AddBuffer(
      "copy", transfer.to_l1 ? Memory::kL1 : Memory::kUb, copy_bytes);
  const NodeId copy = builder.InOrder(
      {builder.Add(
           Load{.kind = transfer.to_l1 ? CopyKind::kNdToNz : CopyKind::kPadded,
                .tensor = source,
                .rows = transfer.rows_per_copy,
                .cols = transfer.row_bytes,
                .to = {buffer}}),
       IsSerial(transfer.pattern) ? builder.Add(PipeBarrier{Pipe::kMte2})
                                  : kNone});
  Phase phase{
      .name = "copies",
      .traffic = TrafficOf(transfer.pattern, static_cast<double>(copy_bytes) *
                                                 copies * transfer.cores)};
  (transfer.to_l1 ? phase.cube_tasks : phase.vector_tasks) = OneTaskPerCore(
      std::vector<Task>(transfer.cores, {builder.Loop(copies, {}, copy)}));
  builder.AddPhase(std::move(phase));
  return std::move(builder).Finish();
}

double TransferUs(const Machine& machine, const TransferMeasurement& transfer,
                  const Schedule& schedule) {
  const double task_us = Emulate(machine, schedule, {}).task_us;
  if (transfer.pattern == Pattern::kSerialCopies) return task_us;
  // The others were timed inside the cores.
  const double copies_us = task_us - machine.Microseconds(machine.LaunchCycles(
                                         transfer.to_l1 ? transfer.cores : 1));
  return transfer.pattern == Pattern::kSerialSlope ? copies_us / kSlopeCopies
                                                   : copies_us;
}

}  // namespace cubeplan
