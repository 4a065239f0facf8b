#ifndef CUBEPLAN_EXECUTOR_TIMING_PRICED_PHASE_H_
#define CUBEPLAN_EXECUTOR_TIMING_PRICED_PHASE_H_

// One phase with a price on every instruction: what the fold and the walk both
// start from. They differ only in how they run the pipes.

#include <cstdint>
#include <vector>

#include "domain/pipe.h"
#include "executor/schedule/schedule.h"
#include "executor/timing/machine.h"
#include "executor/timing/prices.h"

namespace cubeplan {

// Up to this many tasks in a round, each core's are timed in their true order.
// Beyond it they are dealt out evenly by routine, which moves a core's time by
// about one task in 170 or more.
inline constexpr int64_t kMaxListedTasks = 4096;

struct NodePrice {
  double executions = 0;  // In one round, over all cores.
  double cycles = 0;      // For an instruction: how long it holds its pipe.
};

// The cube cores, or the vector cores, in one round of a phase.
struct PricedCores {
  std::vector<NodePrice> nodes;  // By NodeId; empty if these cores are idle.
  // Each distinct sequence of tasks, and which of them each core runs.
  std::vector<std::vector<TaskRun>> programs;
  std::vector<int32_t> program_of_core;
  // Scalar is at most this far ahead of an Mmad's end, because the queues
  // behind it are full: in K steps, and at their mean pace.
  double run_ahead_steps = 0;
  double run_ahead_cycles = 0;
};

struct PricedPhase {
  PricedCores cube;
  PricedCores vector;
  PhasePrices prices;
  PerPipe latency_cycles;
  double requested_bytes = 0;
};

PricedPhase PricePhase(const Machine& machine, const Schedule& schedule,
                       const Phase& phase, const ScalarCosts& scalar_costs);

}  // namespace cubeplan

#endif  // CUBEPLAN_EXECUTOR_TIMING_PRICED_PHASE_H_
