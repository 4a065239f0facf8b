#include "executor/timing/timing.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "executor/timing/pipes.h"
#include "executor/timing/priced_phase.h"

namespace cubeplan {
namespace {

using RunPrograms = std::vector<double> (*)(const Schedule&, const PricedCores&,
                                            const PerPipe&);

std::vector<double> WalkPrograms(const Schedule& schedule,
                                 const PricedCores& cores,
                                 const PerPipe& latency_cycles) {
  std::vector<double> cycles;
  cycles.reserve(cores.programs.size());
  for (const std::vector<TaskRun>& program : cores.programs) {
    cycles.push_back(
        WalkProgram(schedule, cores, latency_cycles, program,
                    [](const Instruction&, double, double) { return true; }));
  }
  return cycles;
}

// One round on one kind of core.
struct Round {
  double longest_cycles = 0;
  double core_cycles = 0;  // Summed over the cores, as are the next.
  PerPipe held_cycles;     // The prices of each pipe's instructions.
  PerPipe busy_cycles;     // As the profiler counts them.
};

// The profiler also counts a pipe as busy while it waits out a latency that no
// later instruction hides, and while FixPipe waits for the unit flag.
void AddBusyCycles(const Schedule& schedule, const PricedCores& cores,
                   const PerPipe& latency_cycles, Round& round) {
  PerPipe bursts;  // The most flags of one kind that a pipe raises.
  double steps = 0;
  double unit_flag_tiles = 0;
  for (size_t id = 0; id < cores.nodes.size(); ++id) {
    const NodePrice& price = cores.nodes[id];
    const auto* instruction = std::get_if<Instruction>(&schedule.nodes[id]);
    if (instruction == nullptr || price.executions == 0) continue;
    const Pipe pipe = PipeOf(schedule, *instruction);
    round.held_cycles[pipe] += price.executions * price.cycles;
    if (std::holds_alternative<SetFlag>(*instruction)) {
      bursts[pipe] = std::max(bursts[pipe], price.executions);
    }
    if (std::holds_alternative<Mmad>(*instruction)) steps += price.executions;
    const auto* out = std::get_if<Fixpipe>(instruction);
    if (out != nullptr && out->unit_flag) unit_flag_tiles += price.executions;
  }
  for (const Pipe pipe : kAllPipes) {
    const double latency = latency_cycles[pipe] - latency_cycles[Pipe::kScalar];
    double busy = round.held_cycles[pipe] + bursts[pipe] * latency;
    if (pipe == Pipe::kFixpipe && steps > 0) {
      busy +=
          unit_flag_tiles * cores.run_ahead_steps * round.core_cycles / steps;
    }
    round.busy_cycles[pipe] = std::min(busy, round.core_cycles);
  }
}

Round TimeRound(const Schedule& schedule, const PricedCores& cores,
                const PerPipe& latency_cycles, RunPrograms run) {
  Round round;
  const std::vector<double> cycles = run(schedule, cores, latency_cycles);
  for (const int32_t program : cores.program_of_core) {
    round.longest_cycles = std::max(round.longest_cycles, cycles[program]);
    round.core_cycles += cycles[program];
  }
  AddBusyCycles(schedule, cores, latency_cycles, round);
  return round;
}

struct TimedPhase {
  Round cube;
  Round vector;
  double cycles = 0;  // All rounds, without their barriers.
};

TimedPhase TimePhase(const Schedule& schedule, const Phase& phase,
                     const PricedPhase& priced, RunPrograms run) {
  TimedPhase timed{
      TimeRound(schedule, priced.cube, priced.latency_cycles, run),
      TimeRound(schedule, priced.vector, priced.latency_cycles, run)};
  timed.cycles = priced.prices.PhaseCycles(
      phase.rounds *
      std::max(timed.cube.longest_cycles, timed.vector.longest_cycles));
  return timed;
}

const char* BottleneckOf(const Machine& machine, const PricedPhase& priced,
                         const TimedPhase& timed) {
  // Memory is the limit where it is busy for most of the phase, whichever pipe
  // then waits for it.
  constexpr double kSaturated = 0.8;
  if (priced.prices.memory_bytes() / machine.MemoryBytesPerCycle() >
      kSaturated * timed.cycles) {
    return "memory";
  }
  if (timed.vector.longest_cycles > timed.cube.longest_cycles) return "vector";
  constexpr const char* kNames[kPipeCount] = {
      "scalar", "mte2", "mte1", "cube", "fixpipe", "vector", "vector"};
  const auto& held = timed.cube.held_cycles.values;
  return kNames[std::ranges::max_element(held) - held.begin()];
}

int64_t MostCores(const Schedule& schedule,
                  std::shared_ptr<const TaskMap> Phase::* tasks) {
  int64_t cores = 1;
  for (const Phase& phase : schedule.phases) {
    if (phase.*tasks != nullptr)
      cores = std::max(cores, (phase.*tasks)->cores());
  }
  return cores;
}

Timing TimeSchedule(const Machine& machine, const Schedule& schedule,
                    const ScalarCosts& scalar_costs, RunPrograms run) {
  const int64_t cube_cores = MostCores(schedule, &Phase::cube_tasks);
  const int64_t vector_cores = MostCores(schedule, &Phase::vector_tasks);
  Timing timing{.bottleneck = "launch"};
  double longest_cycles = machine.LaunchCycles(cube_cores);
  double cycles = longest_cycles;
  if (!schedule.phases.empty()) cycles -= machine.BarrierCycles();
  for (const Phase& phase : schedule.phases) {
    const PricedPhase priced =
        PricePhase(machine, schedule, phase, scalar_costs);
    const TimedPhase timed = TimePhase(schedule, phase, priced, run);
    cycles += timed.cycles + phase.rounds * machine.BarrierCycles();
    if (timed.cycles > longest_cycles) {
      longest_cycles = timed.cycles;
      timing.bottleneck = BottleneckOf(machine, priced, timed);
    }
    timing.mean_core_us += machine.Microseconds(
        phase.rounds * timed.cube.core_cycles / cube_cores);
    for (const Pipe pipe : kAllPipes) {
      const bool on_vector_core = pipe == Pipe::kVector || pipe == Pipe::kMte3;
      timing.pipe_us[pipe] += machine.Microseconds(
          phase.rounds * (on_vector_core
                              ? timed.vector.busy_cycles[pipe] / vector_cores
                              : timed.cube.busy_cycles[pipe] / cube_cores));
    }
    timing.requested_bytes += priced.requested_bytes;
    timing.memory_bytes += priced.prices.memory_bytes();
  }
  timing.task_us = machine.Microseconds(cycles);
  return timing;
}

std::string EventName(const Schedule& schedule,
                      const Instruction& instruction) {
  std::string name = MnemonicOf(instruction);
  std::visit(
      [&](const auto& op) {
        if constexpr (requires { op.tensor; }) {
          absl::StrAppend(&name, " ", schedule.tensors[op.tensor].name, " ",
                          op.rows, "x", op.cols);
        } else if constexpr (requires { op.outer; }) {
          absl::StrAppend(&name, " ",
                          NameOf(schedule.buffers[op.to.buffer].memory));
        } else if constexpr (requires { op.m; }) {
          absl::StrAppend(&name, " ", op.m, "x", op.n, "x", op.k);
        }
      },
      instruction);
  return name;
}

}  // namespace

Timing Emulate(const Machine& machine, const Schedule& schedule,
               const ScalarCosts& scalar_costs) {
  return TimeSchedule(machine, schedule, scalar_costs, FoldPrograms);
}

Timing Walk(const Machine& machine, const Schedule& schedule,
            const ScalarCosts& scalar_costs) {
  return TimeSchedule(machine, schedule, scalar_costs, WalkPrograms);
}

Trace TraceOf(const Machine& machine, const Schedule& schedule,
              const ScalarCosts& scalar_costs, int64_t max_events) {
  int64_t tracks = 0;
  for (const Phase& phase : schedule.phases) {
    if (phase.cube_tasks != nullptr) tracks += phase.cube_tasks->cores();
    if (phase.vector_tasks != nullptr) tracks += phase.vector_tasks->cores();
  }
  Trace trace;
  double start_cycles =
      machine.LaunchCycles(MostCores(schedule, &Phase::cube_tasks));
  for (const Phase& phase : schedule.phases) {
    const PricedPhase priced =
        PricePhase(machine, schedule, phase, scalar_costs);
    trace.truncated |= phase.rounds > 1;  // Only the first round is shown.
    for (const PricedCores* cores : {&priced.cube, &priced.vector}) {
      for (int64_t core = 0; core < std::ssize(cores->program_of_core);
           ++core) {
        // What one core leaves of its share goes to the later ones.
        int64_t left = (max_events - std::ssize(trace.events)) / tracks--;
        WalkProgram(
            schedule, *cores, priced.latency_cycles,
            cores->programs[cores->program_of_core[core]],
            [&](const Instruction& instruction, double start, double end) {
              if (left-- <= 0) {
                trace.truncated = true;
                return false;
              }
              trace.events.push_back(
                  {EventName(schedule, instruction), core,
                   cores == &priced.vector, PipeOf(schedule, instruction),
                   machine.Microseconds(start_cycles + start),
                   machine.Microseconds(end - start)});
              return true;
            });
      }
    }
    start_cycles += TimePhase(schedule, phase, priced, FoldPrograms).cycles +
                    phase.rounds * machine.BarrierCycles();
  }
  return trace;
}

}  // namespace cubeplan
