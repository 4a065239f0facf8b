// Reading guide. An estimate runs the same programs as the emulator, at the
// same prices, but takes three short cuts:
//
//   1. It times one core of each phase, the busiest (busiest_core.h).
//   2. It skips most turns of each loop (program/player.h).
//   3. Prices depend on what all cores ask of memory. The emulator counts that
//      in the schedule; here it is a closed form (cube_work.h).

#include "kernels/nest/estimate.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <variant>
#include <vector>

#include "domain/bottleneck.h"
#include "kernels/nest/busiest_core.h"
#include "kernels/nest/conversion.h"
#include "kernels/nest/cube_work.h"
#include "kernels/nest/last_wave.h"
#include "kernels/nest/program/cube_program.h"
#include "kernels/nest/program/pass_program.h"
#include "kernels/nest/program/player.h"
#include "kernels/nest/strips.h"
#include "kernels/nest/traffic.h"

namespace cubeplan::nest {
namespace {

// One round of a phase on one kind of core.
struct Round {
  double cycles = 0;
  PerPipe busy_cycles;  // Of the busiest core.
};

class Estimator {
 public:
  Estimator(const Workload& workload, const LoopNest& nest,
            const ScalarCosts& scalar_costs, double cutoff_us, double margin)
      : workload_(workload, nest.conversion),
        machine_(workload.machine),
        asked_(workload.problem),
        p_(workload_->problem),
        nest_(nest),
        scalar_costs_(scalar_costs),
        stages_(StagesOf(asked_, nest)),
        vector_cores_(VectorCoresFor(workload.chip(), nest.cores)),
        cutoff_cycles_(cutoff_us / machine_.Microseconds(1)),
        margin_(margin),
        longest_cycles_(machine_.LaunchCycles(nest.cores)),
        cycles_(longest_cycles_ - machine_.BarrierCycles()) {}

  Timing Run() && {
    for (const Pass& pass : stages_.before)
      AddPass(pass, PassTraffic(asked_, stages_, pass));
    if (std::holds_alternative<StripOrder>(nest_.order)) {
      AddStrips();
    } else if (stages_.beside) {
      AddWidening();
    } else {
      const auto [traffic, requests] = MultiplyTraffic(p_, nest_, stages_);
      AddPhase(traffic, 1,
               CubeJob{BusiestCore(p_, nest_),
                       {p_.batch * UsedRows(p_), p_.n},
                       requests},
               {});
      if (stages_.last_wave) AddLastWave(*stages_.last_wave);
      if (stages_.after)
        AddPass(*stages_.after,
                LastPassTraffic(asked_, nest_, stages_, traffic));
    }
    timing_.task_us = machine_.Microseconds(cycles_);
    return timing_;
  }

 private:
  // What the cubes do in one round.
  struct CubeJob {
    BlockList busiest;
    Extents covered;  // The rows and columns of C, by all cores.
    Visits requests;
    bool sets_up = true;
  };
  // Likewise the vector cores.
  struct VectorJob {
    const Pass* pass = nullptr;
    int64_t rows = 0;
    int64_t cols = 0;
    int64_t pieces = 1;  // Of that size. They split the cores evenly.
  };

  Shares SharesOf(const VectorJob& job) const {
    return SharesOfPass(machine_.chip(), stages_, *job.pass, job.rows, job.cols,
                        std::max<int64_t>(vector_cores_ / job.pieces, 1));
  }

  // The largest block stands for all.
  void AddLastWave(const Pass& pass) {
    const std::vector<WavePiece> blocks = LastWave(p_, nest_).Blocks();
    const Extents size = std::ranges::max(blocks, {}, [](const WavePiece& x) {
                           return x.size.m * x.size.n;
                         }).size;
    AddPhase(LastWaveTraffic(stages_, pass), 1, {},
             VectorJob{&pass, size.m, size.n, std::ssize(blocks)});
  }

  void AddPass(const Pass& pass, const Traffic& traffic) {
    const Tensor& whole = stages_.tensors[pass.shared_out()];
    AddPhase(traffic, 1, {}, VectorJob{&pass, whole.rows, whole.cols});
  }

  void AddWidening() {
    for (const WideningPhase& phase : WideningPhases(nest_)) {
      const auto [traffic, requests] =
          WideningTraffic(p_, nest_, stages_, phase);
      std::optional<CubeJob> multiply;
      std::optional<VectorJob> widen;
      if (const int64_t cols = phase.multiplied_cols; cols > 0) {
        multiply = {
            BusiestCore(ProblemOfStrip(p_, cols), NestOfStrip(nest_, cols)),
            {p_.m, cols},
            requests,
            phase.strip == 0};
      }
      if (phase.widened_cols > 0) {
        const auto [rows, cols] = WeightsOfColumns(stages_, phase.widened_cols);
        widen = {&stages_.beside.value(), rows, cols};
      }
      AddPhase(traffic, phase.rounds, multiply, widen);
    }
  }

  void AddStrips() {
    for (const StripPhase& phase : StripPhases(nest_)) {
      std::optional<CubeJob> fill;
      std::optional<VectorJob> sum;
      if (phase.summed.in_rectangle() > 0) {
        sum = {&stages_.after.value(), phase.summed.m.size,
               phase.summed.n.size};
      }
      if (phase.filled.in_rectangle() > 0) {
        const Extents block = {phase.filled.m.size, phase.filled.n.size,
                               nest_.k.longest()};
        const Extents call = nest_.FirstCall(block);
        fill = {{{block, 1}},
                block,
                {ReadsOf(nest_.call, call, kSideA),
                 ReadsOf(nest_.call, call, kSideB),
                 1.0 * CeilDiv(p_.k, call.k) / nest_.k.count()},
                !sum};
      }
      AddPhase(StripTraffic(p_, nest_, stages_, phase), phase.rounds, fill,
               sum);
    }
  }

  double ElementBytes(TensorId tensor) const {
    return ElementBits(stages_.tensors[tensor]) / 8.0;
  }
  Stream StreamOf(TensorId tensor) const {
    return stages_.tensors[tensor].stream;
  }

  void AddDemand(const CubeJob& job, const CubeWork& work, double rounds,
                 PhaseDemand& demand) const {
    const bool has_planes = nest_.sums.merge == Sums::Merge::kPlanes;
    const double written = job.requests.c * (has_planes ? nest_.k.count() : 1) *
                           job.covered.m * job.covered.n *
                           ElementBytes(stages_.sums);
    demand.written_bytes[StreamOf(stages_.sums)] += rounds * written;
    if (stages_.last_wave) {
      // The last wave's share goes to its workspace, once for each slice.
      const LastWave wave(p_, nest_);
      const double moved = wave.share() * written;
      demand.written_bytes[StreamOf(stages_.sums)] -= moved;
      demand.written_bytes[Stream::kPartial] +=
          moved / ElementBytes(stages_.sums) * wave.cuts().k *
          kAccumulatorBytes;
    }
    // Along a loop over K, all calls but the first add.
    const bool all_add = nest_.sums.merge == Sums::Merge::kAtomic;
    demand.atomic_bytes[StreamOf(stages_.sums)] +=
        rounds * written * (all_add ? 1 : 1 - 1 / job.requests.c);

    const PerSide<double> read_elements = {
        job.requests.a * job.covered.m * p_.k,
        job.requests.b * MatrixCount(p_) * job.covered.n * p_.k};
    double all_bytes = written;
    double own_bytes = work.written_elements * ElementBytes(stages_.sums);
    for (const Side side : {kSideA, kSideB}) {
      const TensorId input = stages_.Fetched(side);
      demand.read_bytes[StreamOf(input)] +=
          rounds * read_elements[side] * ElementBytes(input);
      if (IsMx(p_.a_dtype)) {
        demand.read_bytes[Stream::kOther] +=
            rounds * read_elements[side] / kMxBlockElements;
      }
      if (stages_.IsFed(side)) continue;
      all_bytes += read_elements[side] * ElementBytes(input);
      own_bytes += work.copied_elements[side] * ElementBytes(input);
    }
    demand.cube_cores = std::min<double>(nest_.cores, all_bytes / own_bytes);
    if (nest_.scaling.slots > 0) {
      demand.read_bytes[Stream::kPartial] += written;
      demand.written_bytes[Stream::kC] +=
          written / ElementBytes(stages_.sums) * ElementBytes(stages_.c);
      demand.vector_cores = demand.cube_cores * nest_.scaling.vector_cores;
    }
    demand.compute_cycles =
        rounds * std::max({work.cube_cycles, work.mte1_cycles,
                           SetUpCycles(job) + work.scalar_cycles});
    if (stages_.IsFed(kSideB)) AddFeeding(read_elements[kSideB], work, demand);
  }

  // The vector cores' part, where they make the cubes' packets of B.
  void AddFeeding(double all_elements, const CubeWork& work,
                  PhaseDemand& demand) const {
    const OperandSpec& b = nest_.call.operands[kSideB];
    const int64_t n = std::min(b.group, nest_.n.longest());
    const int64_t k = std::min(b.packet_k, p_.k);
    Player player(machine_, scalar_costs_, stages_.tensors, {});
    PacketFeeder feeder(player, machine_.chip(), stages_);
    feeder.Fill(n, k);
    const double own_elements = work.copied_elements[kSideB];
    demand.vector_cores =
        feeder.BusyCores(n, k) *
        std::min<double>(nest_.cores, all_elements / own_elements);
    demand.compute_cycles =
        std::max(demand.compute_cycles,
                 player.busy_cycles()[Pipe::kVector] * own_elements / (n * k));
  }

  double SetUpCycles(const CubeJob& job) const {
    return job.sets_up ? scalar_costs_[ScalarTask::kSetUp] : 0;
  }

  void AddDemand(const VectorJob& job, double rounds,
                 PhaseDemand& demand) const {
    const Pass& pass = *job.pass;
    const Shares shares = SharesOf(job);
    const double elements =
        1.0 * job.pieces * shares.matrices.extent() * job.rows * job.cols;
    const auto add = [&](TensorId tensor, double planes, PerStream& bytes) {
      if (tensor != kNone)
        bytes[StreamOf(tensor)] +=
            rounds * planes * elements * ElementBytes(tensor);
    };
    const bool expands = pass.kind == Pass::Kind::kExpand;
    add(pass.source, expands ? 1 : pass.planes * pass.terms, demand.read_bytes);
    add(pass.residual, 1, demand.read_bytes);
    add(pass.target, expands ? pass.terms : 1, demand.written_bytes);
    demand.vector_cores = elements / shares.matrices.longest() /
                          shares.rows.longest() / shares.cols.longest();
    demand.compute_cycles = std::max(
        demand.compute_cycles,
        rounds * std::ranges::max(Play(job, nullptr).busy_cycles.values));
  }

  Round Play(const BlockList& list, bool sets_up, const CubeWork& work,
             const PhasePrices& prices) const {
    Player player(
        machine_, scalar_costs_, stages_.tensors,
        {&prices, work.run_ahead_cycles, work.l1_conflict_cycles_per_byte});
    CubeProgram program(player, *workload_, nest_, stages_);
    if (sets_up) program.SetUp();
    for (const Blocks& blocks : list) {
      player.Repeat({.count = blocks.count}, [&] {
        program.Block(blocks.size, blocks.first_slice, blocks.is_part);
      });
    }
    return {player.Cycles(), player.busy_cycles()};
  }

  Round Play(const CubeJob& job, const CubeWork& work,
             const PhasePrices& prices) const {
    Round round = Play(job.busiest, job.sets_up, work, prices);
    if (std::holds_alternative<StripOrder>(nest_.order) || stages_.beside ||
        cycles_ + round.cycles > cutoff_cycles_) {
      return round;
    }
    for (const Side side : {kSideA, kSideB}) {
      const BlockList edge = CoreOfAwkwardEdge(p_, nest_, stages_, side);
      if (edge.empty()) continue;
      round.cycles =
          std::max(round.cycles, Play(edge, true, work, prices).cycles);
    }
    return round;
  }

  Round Play(const VectorJob& job, const PhasePrices* prices) const {
    Player player(machine_, scalar_costs_, stages_.tensors,
                  {.prices = prices, .main_pipe = Pipe::kVector});
    const Shares shares = SharesOf(job);
    PassProgram(player, machine_.chip(), stages_, *job.pass)
        .Share(shares, shares.matrices.longest(), shares.rows.longest(),
               shares.cols.longest());
    return {player.Cycles(), player.busy_cycles()};
  }

  void AddPhase(const Traffic& traffic, double rounds,
                const std::optional<CubeJob>& cube_job,
                const std::optional<VectorJob>& vector_job) {
    cycles_ += rounds * machine_.BarrierCycles();
    if (cycles_ > cutoff_cycles_) return;
    PhaseDemand demand;
    CubeWork work;
    if (cube_job) {
      work = CubeWorkOf(*workload_, nest_, scalar_costs_, cube_job->busiest);
      AddDemand(*cube_job, work, rounds, demand);
    }
    if (vector_job) AddDemand(*vector_job, rounds, demand);
    if (EndsPastCutoff(demand.compute_cycles)) return;
    const PhasePrices prices(machine_, traffic, demand);
    const ArchTraits& traits = TraitsOf(machine_.chip());
    if (cube_job && std::isfinite(cutoff_cycles_) && traits.has_fixpipe) {
      const double least =
          SetUpCycles(*cube_job) +
          LeastCycles(work, nest_, cube_job->busiest[0].size, stages_, prices);
      if (EndsPastCutoff(prices.PhaseCycles(rounds * least))) return;
    }

    const Round cube = cube_job ? Play(*cube_job, work, prices) : Round();
    Round vector = vector_job ? Play(*vector_job, &prices) : Round();
    // The player counts a cube core's own vector cores as one of its pipes.
    const bool is_one_core = cube_job && traits.cube_has_vector_unit;
    vector.busy_cycles[Pipe::kVector] += cube.busy_cycles[Pipe::kVector];
    vector.busy_cycles[Pipe::kMte3] += cube.busy_cycles[Pipe::kMte3];
    const double busy_vector_cores =
        is_one_core ? demand.cube_cores : demand.vector_cores;
    const double cycles =
        prices.PhaseCycles(rounds * std::max(cube.cycles, vector.cycles));
    cycles_ += cycles;
    timing_.memory_bytes += prices.memory_bytes();
    if (cycles > longest_cycles_) {
      longest_cycles_ = cycles;
      timing_.bottleneck =
          BottleneckOf(machine_, prices, cycles, vector.cycles > cube.cycles,
                       cube.busy_cycles);
    }
    for (const Pipe pipe : kAllPipes) {
      const bool on_vector_core = pipe == Pipe::kVector || pipe == Pipe::kMte3;
      timing_.pipe_us[pipe] += machine_.Microseconds(
          rounds *
          (on_vector_core
               ? vector.busy_cycles[pipe] * busy_vector_cores / vector_cores_
               : cube.busy_cycles[pipe] * demand.cube_cores / nest_.cores));
    }
    // The profiler counts FixPipe as busy while it waits for the unit flag.
    if (nest_.call.unit_flag) {
      const double waiting_cycles = std::min(
          work.tiles * work.run_ahead_cycles,
          std::max(cube.cycles - cube.busy_cycles[Pipe::kFixpipe], 0.0));
      timing_.pipe_us[Pipe::kFixpipe] += machine_.Microseconds(
          rounds * waiting_cycles * demand.cube_cores / nest_.cores);
    }
  }

  // If a phase of so many cycles ends past the cutoff, counts it.
  bool EndsPastCutoff(double least_cycles) {
    const double end_cycles = (cycles_ + least_cycles) * margin_;
    if (end_cycles <= cutoff_cycles_) return false;
    cycles_ = end_cycles;
    return true;
  }

  CubeWorkload workload_;
  const Machine& machine_;
  const Problem& asked_;
  const Problem& p_;  // As the cubes see it.
  const LoopNest& nest_;
  const ScalarCosts& scalar_costs_;
  Stages stages_;
  int64_t vector_cores_;
  double cutoff_cycles_;
  double margin_;
  double longest_cycles_;  // Of the launch and the phases so far.
  double cycles_;
  Timing timing_ = {.bottleneck = kLaunchBottleneck};
};

}  // namespace

Timing Estimate(const Workload& workload, const LoopNest& nest,
                const ScalarCosts& scalar_costs, double cutoff_us,
                double margin) {
  return Estimator(workload, nest, scalar_costs, cutoff_us, margin).Run();
}

}  // namespace cubeplan::nest
