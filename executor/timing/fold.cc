#include <algorithm>
#include <deque>
#include <type_traits>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "executor/timing/max_plus.h"
#include "executor/timing/pipes.h"

namespace cubeplan {
namespace {

using max_plus::Map;
using max_plus::Matrix;
using max_plus::Times;

// Running a subtree of up to this many instructions costs no more than
// applying its map.
constexpr double kInlineInstructions = 40;
// Likewise for applying a map this often to times, against squaring it.
constexpr int64_t kUnsquaredRepeats = 24;

// The state of a core is a vector of times: when each pipe is free, when the
// Mmad that hands L0C to FixPipe began, and when each flag was last raised,
// newest first. Which of those a WaitFlag meets depends on how many are up.
class Folder {
 public:
  Folder(const Schedule& schedule, const PricedCores& cores,
         const PerPipe& latency_cycles)
      : schedule_(schedule),
        prices_(cores.nodes),
        latency_(latency_cycles),
        run_ahead_cycles_(static_cast<float>(cores.run_ahead_cycles)),
        first_id_(schedule.flags.size(), kNone),
        nodes_(schedule.nodes.size()) {
    pipe_variable_.fill(kNone);
    Use(Pipe::kScalar);
    for (size_t id = 0; id < prices_.size(); ++id) {
      if (prices_[id].executions > 0) Survey(static_cast<NodeId>(id));
    }
  }

  double Cycles(const std::vector<TaskRun>& program) {
    raised_.clear();
    for (const Flag& flag : schedule_.flags) {
      raised_.push_back(
          static_cast<uint8_t>(flag.starts_raised ? flag.ids : 0));
    }
    Times times(variables_);
    // A pipe that has had no instruction has no latency to wait for either.
    for (const Pipe pipe : kAllPipes) {
      if (pipe != Pipe::kScalar && Variable(pipe) != kNone)
        times.Assign(Variable(pipe), {});
    }
    for (const TaskRun& run : program) {
      // Tasks recur, on this core and on others, so their maps pay off.
      if (run.count == 1 && prices_[run.routine].executions == 1) {
        Run(run.routine, times);
      } else {
        ApplyRepeatedly(MapOf(run.routine), run.count, times);
      }
    }
    Drain(times);
    return times[Variable(Pipe::kScalar)];
  }

 private:
  using Raised = absl::InlinedVector<uint8_t, 32>;  // The ids up, by flag.

  struct Folded {
    Raised before;
    Raised after;
    Map map;
    const Folded* other = nullptr;  // The same node under other flags.
  };

  struct NodeFacts {
    double instructions = 0;  // When unrolled.
    int32_t parents = 0;
    const Folded* folded = nullptr;
  };

  int Variable(Pipe pipe) const {
    return pipe_variable_[static_cast<size_t>(pipe)];
  }
  float Latency(Pipe pipe) const { return static_cast<float>(latency_[pipe]); }

  void Use(Pipe pipe) {
    int& variable = pipe_variable_[static_cast<size_t>(pipe)];
    if (variable == kNone) variable = variables_++;
  }

  void UseFlag(FlagId flag) {
    if (first_id_[flag] != kNone) return;
    first_id_[flag] = variables_;
    variables_ += schedule_.flags[flag].ids;
  }

  // Gives variables to what a node uses, and measures it.
  void Survey(NodeId id) {
    double& size = nodes_[id].instructions;
    const auto add_child = [&](NodeId child, double times) {
      size += times * nodes_[child].instructions;
      ++nodes_[child].parents;
    };
    const Node& node = schedule_.nodes[id];
    if (const auto* sequence = std::get_if<Sequence>(&node)) {
      for (const NodeId child : sequence->children) add_child(child, 1);
    } else if (const auto* repeat = std::get_if<Repeat>(&node)) {
      add_child(repeat->body, repeat->count);
    } else if (const auto* shift = std::get_if<Shift>(&node)) {
      add_child(shift->body, 1);
    } else {
      const auto& instruction = std::get<Instruction>(node);
      size = 1;
      Use(PipeOf(schedule_, instruction));
      if (const auto* set = std::get_if<SetFlag>(&instruction))
        UseFlag(set->flag);
      if (const auto* wait = std::get_if<WaitFlag>(&instruction))
        UseFlag(wait->flag);
      const auto* mmad = std::get_if<Mmad>(&instruction);
      const auto* out = std::get_if<Fixpipe>(&instruction);
      if ((mmad != nullptr && mmad->unit_flag != UnitFlag::kOff) ||
          (out != nullptr && out->unit_flag)) {
        Use(Pipe::kCube);
        Use(Pipe::kFixpipe);
        if (handover_ == kNone) handover_ = variables_++;
      }
    }
  }

  template <typename State>
  void Drain(State& state) const {
    const int scalar = Variable(Pipe::kScalar);
    for (const Pipe pipe : kAllPipes) {
      if (pipe == Pipe::kScalar || Variable(pipe) == kNone) continue;
      state.Assign(scalar, {{scalar, 0}, {Variable(pipe), Latency(pipe)}});
    }
  }

  template <typename State>
  void RunMmad(const Mmad& mmad, const NodePrice& price, State& state) const {
    const int scalar = Variable(Pipe::kScalar);
    const int cube = Variable(Pipe::kCube);
    const auto cycles = static_cast<float>(price.cycles);
    if (mmad.unit_flag != UnitFlag::kOff &&
        mmad.start != MmadStart::kAccumulate) {
      state.Assign(
          cube,
          {{cube, cycles}, {scalar, cycles}, {Variable(Pipe::kFixpipe), 0}});
    } else {
      state.Assign(cube, {{cube, cycles}, {scalar, cycles}});
    }
    if (mmad.unit_flag == UnitFlag::kFlip)
      state.Assign(handover_, {{cube, -cycles}});
    state.Assign(scalar, {{scalar, 0}, {cube, -run_ahead_cycles_}});
  }

  template <typename State>
  void RunInstruction(const Instruction& instruction, const NodePrice& price,
                      State& state) {
    const int scalar = Variable(Pipe::kScalar);
    if (const auto* wait = std::get_if<WaitFlag>(&instruction)) {
      const int own = Variable(schedule_.flags[wait->flag].to);
      const int oldest = first_id_[wait->flag] + --raised_[wait->flag];
      state.Assign(own, {{own, 0}, {oldest, 0}});
      return;
    }
    if (const auto* set = std::get_if<SetFlag>(&instruction)) {
      const Pipe pipe = schedule_.flags[set->flag].from;
      const int newest = first_id_[set->flag];
      for (int age = raised_[set->flag]++; age > 0; --age) {
        state.Assign(newest + age, {{newest + age - 1, 0}});
      }
      state.Assign(newest, {{Variable(pipe), Latency(pipe)}, {scalar, 0}});
      return;
    }
    if (const auto* mmad = std::get_if<Mmad>(&instruction)) {
      return RunMmad(*mmad, price, state);
    }
    const Pipe pipe = PipeOf(schedule_, instruction);
    const int own = Variable(pipe);
    const auto cycles = static_cast<float>(price.cycles);
    const auto* out = std::get_if<Fixpipe>(&instruction);
    if (const auto* barrier = std::get_if<PipeBarrier>(&instruction)) {
      if (barrier->all_pipes) return Drain(state);
      state.Assign(own, {{own, Latency(pipe)}});
    } else if (out != nullptr && out->unit_flag) {
      const float lag = Latency(Pipe::kCube);
      state.Assign(own, {{own, cycles},
                         {scalar, cycles},
                         {handover_, lag + cycles},
                         {Variable(Pipe::kCube), lag}});
    } else {
      state.Assign(own, {{own, cycles}, {scalar, cycles}});
    }
  }

  // Runs a node by its map where that is shared and worth having.
  template <typename State>
  void Run(NodeId id, State& state) {
    const NodeFacts& facts = nodes_[id];
    if (facts.parents > 1 && facts.instructions > kInlineInstructions) {
      state.Apply(MapOf(id));
    } else {
      RunParts(id, state);
    }
  }

  template <typename State>
  void RunParts(NodeId id, State& state) {
    const Node& node = schedule_.nodes[id];
    if (const auto* instruction = std::get_if<Instruction>(&node)) {
      RunInstruction(*instruction, prices_[id], state);
    } else if (const auto* sequence = std::get_if<Sequence>(&node)) {
      for (const NodeId child : sequence->children) Run(child, state);
    } else if (const auto* shift = std::get_if<Shift>(&node)) {
      Run(shift->body, state);
    } else if (const auto& repeat = std::get<Repeat>(node);
               nodes_[id].instructions <= 2 * kInlineInstructions) {
      for (int64_t i = 0; i < repeat.count; ++i) Run(repeat.body, state);
    } else {
      ApplyRepeatedly(MapOf(repeat.body), repeat.count, state);
    }
  }

  template <typename State>
  void ApplyRepeatedly(const Map& once, int64_t count, State& state) {
    const int64_t unsquared =
        std::is_same_v<State, Times> ? kUnsquaredRepeats : 4;
    const Map* power = &once;
    Map squared;
    for (; count > unsquared; count /= 2) {
      if (count % 2 == 1) state.Apply(*power);
      Matrix& matrix = PushMatrix();
      matrix.Load(*power);
      matrix.Apply(*power);
      squared = matrix.ToMap();
      power = &squared;
      --depth_;
    }
    for (; count > 0; --count) state.Apply(*power);
  }

  // The map of a node under the flags that are up now, which it then updates.
  const Map& MapOf(NodeId id) {
    for (const Folded* known = nodes_[id].folded; known != nullptr;
         known = known->other) {
      if (known->before == raised_) {
        raised_ = known->after;
        return known->map;
      }
    }
    Raised before = raised_;
    Matrix& matrix = PushMatrix();
    RunParts(id, matrix);
    --depth_;
    for (size_t flag = 0; flag < raised_.size(); ++flag) {
      if (first_id_[flag] == kNone) continue;
      for (int age = raised_[flag]; age < schedule_.flags[flag].ids; ++age) {
        matrix.Forget(first_id_[flag] + age);
      }
    }
    folded_.push_back(
        {std::move(before), raised_, matrix.ToMap(), nodes_[id].folded});
    nodes_[id].folded = &folded_.back();
    return folded_.back().map;
  }

  // An identity matrix that is the caller's until it lowers `depth_`.
  Matrix& PushMatrix() {
    if (depth_ == matrices_.size()) matrices_.emplace_back(variables_);
    Matrix& matrix = matrices_[depth_++];
    matrix.ResetToIdentity();
    return matrix;
  }

  const Schedule& schedule_;
  const std::vector<NodePrice>& prices_;
  PerPipe latency_;
  float run_ahead_cycles_;

  int variables_ = 0;
  std::array<int, kPipeCount> pipe_variable_ = {};
  int handover_ = kNone;
  std::vector<int> first_id_;  // By flag.

  std::vector<NodeFacts> nodes_;
  Raised raised_;
  std::deque<Folded> folded_;
  std::deque<Matrix> matrices_;
  size_t depth_ = 0;
};

}  // namespace

std::vector<double> FoldPrograms(const Schedule& schedule,
                                 const PricedCores& cores,
                                 const PerPipe& latency_cycles) {
  std::vector<double> cycles;
  if (cores.programs.empty()) return cycles;
  Folder folder(schedule, cores, latency_cycles);
  cycles.reserve(cores.programs.size());
  for (const std::vector<TaskRun>& program : cores.programs) {
    cycles.push_back(program.empty() ? 0 : folder.Cycles(program));
  }
  return cycles;
}

}  // namespace cubeplan
