#include <algorithm>
#include <deque>
#include <limits>

#include "executor/timing/pipes.h"

namespace cubeplan {
namespace {

constexpr double kIdle = -std::numeric_limits<double>::infinity();

class Walker {
 public:
  Walker(const Schedule& schedule, const PricedCores& cores,
         const PerPipe& latency_cycles, WalkObserver observer)
      : schedule_(schedule),
        prices_(cores.nodes),
        latency_(latency_cycles),
        run_ahead_cycles_(cores.run_ahead_cycles),
        observer_(observer) {
    free_at_.values.fill(kIdle);
    free_at_[Pipe::kScalar] = 0;
    for (const Flag& flag : schedule.flags) {
      raised_at_.emplace_back(flag.starts_raised ? flag.ids : 0, 0.0);
    }
  }

  double Cycles(const std::vector<TaskRun>& program) {
    for (const TaskRun& run : program) RunTimes(run.routine, run.count);
    Drain();
    return free_at_[Pipe::kScalar];
  }

 private:
  void RunTimes(NodeId id, int64_t count) {
    for (int64_t i = 0; i < count && wanted_; ++i) Run(id);
  }

  void Run(NodeId id) {
    const Node& node = schedule_.nodes[id];
    if (const auto* sequence = std::get_if<Sequence>(&node)) {
      for (const NodeId child : sequence->children) RunTimes(child, 1);
    } else if (const auto* repeat = std::get_if<Repeat>(&node)) {
      RunTimes(repeat->body, repeat->count);
    } else if (const auto* shift = std::get_if<Shift>(&node)) {
      Run(shift->body);
    } else {
      RunInstruction(std::get<Instruction>(node), prices_[id]);
    }
  }

  void RunInstruction(const Instruction& instruction, const NodePrice& price) {
    const Pipe pipe = PipeOf(schedule_, instruction);
    double& free_at = free_at_[pipe];
    if (const auto* set = std::get_if<SetFlag>(&instruction)) {
      raised_at_[set->flag].push_back(
          std::max(free_at + latency_[pipe], free_at_[Pipe::kScalar]));
    } else if (const auto* wait = std::get_if<WaitFlag>(&instruction)) {
      free_at = std::max(free_at, raised_at_[wait->flag].front());
      raised_at_[wait->flag].pop_front();
    } else if (const auto* barrier = std::get_if<PipeBarrier>(&instruction)) {
      if (barrier->all_pipes) return Drain();
      free_at += latency_[pipe];
    } else {
      Occupy(instruction, price, free_at);
    }
  }

  void Occupy(const Instruction& instruction, const NodePrice& price,
              double& free_at) {
    double& issued_at = free_at_[Pipe::kScalar];
    double end = std::max(free_at, issued_at) + price.cycles;
    if (const auto* mmad = std::get_if<Mmad>(&instruction)) {
      // Under the unit flag a tile's first Mmad follows the drain of the last
      // tile through L0C, and the drain follows that tile's last Mmad.
      if (mmad->unit_flag != UnitFlag::kOff &&
          mmad->start != MmadStart::kAccumulate) {
        end = std::max(end, free_at_[Pipe::kFixpipe]);
      }
      if (mmad->unit_flag == UnitFlag::kFlip) handover_at_ = end - price.cycles;
      issued_at = std::max(issued_at, end - run_ahead_cycles_);
    } else if (const auto* out = std::get_if<Fixpipe>(&instruction);
               out != nullptr && out->unit_flag) {
      const double lag = latency_[Pipe::kCube];
      end = std::max({end, handover_at_ + lag + price.cycles,
                      free_at_[Pipe::kCube] + lag});
    }
    free_at = end;
    wanted_ = observer_(instruction, end - price.cycles, end);
  }

  void Drain() {
    double& scalar = free_at_[Pipe::kScalar];
    for (const Pipe pipe : kAllPipes) {
      if (pipe == Pipe::kScalar) continue;
      scalar = std::max(scalar, free_at_[pipe] + latency_[pipe]);
    }
  }

  const Schedule& schedule_;
  const std::vector<NodePrice>& prices_;
  PerPipe latency_;
  double run_ahead_cycles_;
  WalkObserver observer_;
  bool wanted_ = true;

  PerPipe free_at_;  // kIdle until a pipe's first instruction.
  double handover_at_ = 0;
  std::vector<std::deque<double>> raised_at_;  // By flag, oldest first.
};

}  // namespace

double WalkProgram(const Schedule& schedule, const PricedCores& cores,
                   const PerPipe& latency_cycles,
                   const std::vector<TaskRun>& program, WalkObserver observer) {
  if (program.empty()) return 0;
  return Walker(schedule, cores, latency_cycles, observer).Cycles(program);
}

}  // namespace cubeplan
