#ifndef CUBEPLAN_EXECUTOR_TIMING_PIPES_H_
#define CUBEPLAN_EXECUTOR_TIMING_PIPES_H_

// Two ways to run a core's pipes over priced instructions. In both, a pipe ends
// an instruction at max(pipe free, flags raised, issued by Scalar) + its price.

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "domain/pipe.h"
#include "executor/schedule/schedule.h"
#include "executor/timing/priced_phase.h"

namespace cubeplan {

// The cycles of each of `cores.programs`. Repeats are folded by squaring.
std::vector<double> FoldPrograms(const Schedule& schedule,
                                 const PricedCores& cores,
                                 const PerPipe& latency_cycles);

// Told of each instruction that holds a pipe; returns false to end the walk.
using WalkObserver = absl::FunctionRef<bool(
    const Instruction& instruction, double start_cycles, double end_cycles)>;

// The cycles of one program, found by running every instruction in turn.
double WalkProgram(const Schedule& schedule, const PricedCores& cores,
                   const PerPipe& latency_cycles,
                   const std::vector<TaskRun>& program, WalkObserver observer);

}  // namespace cubeplan

#endif  // CUBEPLAN_EXECUTOR_TIMING_PIPES_H_
