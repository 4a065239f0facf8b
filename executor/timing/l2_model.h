#ifndef CUBEPLAN_EXECUTOR_TIMING_L2_MODEL_H_
#define CUBEPLAN_EXECUTOR_TIMING_L2_MODEL_H_

#include "executor/schedule/traffic.h"
#include "executor/timing/machine.h"
#include "executor/timing/prices.h"

namespace cubeplan {

// The share of accesses that miss L2 when `distance_bytes` of other data were
// touched since the last use. It rises smoothly: silicon shows no LRU cliff.
double MissShare(const Machine& machine, double distance_bytes);

// What gets past L2 to memory during a phase.
struct MemoryTraffic {
  PerStream read_bytes;
  PerStream written_bytes;
};

MemoryTraffic TrafficPastL2(const Machine& machine, const Traffic& traffic,
                            const PhaseDemand& demand);

}  // namespace cubeplan

#endif  // CUBEPLAN_EXECUTOR_TIMING_L2_MODEL_H_
