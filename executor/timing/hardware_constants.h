#ifndef CUBEPLAN_EXECUTOR_TIMING_HARDWARE_CONSTANTS_H_
#define CUBEPLAN_EXECUTOR_TIMING_HARDWARE_CONSTANTS_H_

#include "absl/types/span.h"
#include "executor/timing/constant.h"

namespace cubeplan {

// The fitted constants of one architecture, which serve every kernel.
// docs/model.md gives the mechanism and the source of each.
struct HardwareConstants {
  // --- Launch and synchronisation
  // From the start of a task until its cores run.
  double launch_cycles = 0;
  double launch_per_core_cycles = 0;
  // For all cores to meet between phases.
  double barrier_cycles = 0;
  // For a raised flag to reach the waiting pipe.
  double flag_cycles = 0;
  // How far Scalar runs ahead of MTE1.
  double queue_depth_instructions = 0;

  // --- Inside a core
  // An Mmad's start-up; the next Mmad hides it.
  double mmad_latency_cycles = 0;
  // The part of it that nothing hides.
  double mmad_issue_cycles = 0;
  // Each load from L1 to L0.
  double l0_load_setup_cycles = 0;
  // A transposing load of fp32, over a plain one.
  double l0_transpose_32bit_ratio = 0;
  // The cycles that MTE1 loses for each cycle that MTE2 writes to L1.
  double l1_conflict_ratio = 0;
  double vector_bytes_per_cycle = 0;
  double vector_setup_cycles = 0;

  // --- Copies from global memory
  // Each copy into L1 holds MTE2 this long before data flows.
  double copy_setup_cycles = 0;
  // Likewise to or from UB.
  double ub_copy_setup_cycles = 0;
  // From a copy's last request until its data is there; the next copy hides it.
  double read_latency_cycles = 0;
  // What a miss in L2 adds to that.
  double miss_latency_cycles = 0;
  // MTE2 issues one request for each 512-byte line that a row touches.
  double request_cycles = 0;
  // Dense 32-byte rows go one at a time, each to the line that the last one
  // holds.
  double narrow_row_cycles = 0;
  // The most that one cube core reads.
  double port_bytes_per_cycle = 0;
  // The most that one vector core reads or writes.
  double vector_port_bytes_per_cycle = 0;
  // For L2 to serve one request to a line that other cores also want.
  double same_line_cycles = 0;
  // Shared bandwidth that rows off 128-byte boundaries use, over aligned ones.
  double unaligned_ratio = 0;

  // --- L2 and memory
  // The chip's L2 bandwidth over the platform file's.
  double l2_rate_ratio = 0;
  // Likewise for memory.
  double memory_rate_ratio = 0;
  // Reuse within this share of L2's capacity always hits,
  double l2_hit_below_ratio = 0;
  // and over this further share the hits fade to none.
  double l2_fade_ratio = 0;
  // What a copy loses where its two slowest limits are equally slow.
  double queueing_ratio = 0;
  // What a pitch of 64 KiB adds to a copy's memory time, as its rows meet in
  // few channels.
  double pitch_conflict_ratio = 0;
  // The memory time of a byte written back, over that of a byte read.
  double write_back_ratio = 0;

  // --- Writes to global memory
  double fixpipe_setup_cycles = 0;
  double fixpipe_bytes_per_cycle = 0;
  // For each 512-byte line that a row touches.
  double write_request_cycles = 0;
  // For each 128-byte sector that a row covers only in part.
  double partial_write_cycles = 0;
  double write_latency_cycles = 0;
  // The time of an atomic add, over that of a plain write.
  double atomic_ratio = 0;
  // The L2 bandwidth that a written byte takes, over a read one.
  double l2_write_ratio = 0;
};

struct HardwareConstantField {
  Constant constant;
  double HardwareConstants::* value;
};

absl::Span<const HardwareConstantField> HardwareConstantFields();

}  // namespace cubeplan

#endif  // CUBEPLAN_EXECUTOR_TIMING_HARDWARE_CONSTANTS_H_
