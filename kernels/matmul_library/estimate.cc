#include "kernels/matmul_library/estimate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "domain/arith.h"
#include "domain/type_facts.h"
#include "executor/timing/prices.h"
#include "kernels/vector/passes.h"

namespace cubeplan::matmul_library {
namespace {

constexpr int64_t kVectorChunkBytes = 32 * kKiB;

}  // namespace

void Estimator::AddPhase(double cycles, const char* bottleneck) {
  cycles_ += cycles;
  ++barriers_;
  if (cycles > longest_phase_cycles_) {
    longest_phase_cycles_ = cycles;
    bottleneck_ = bottleneck;
  }
}

void Estimator::Add(const CubeWork& work, const Traffic& traffic) {
  const CubePhase phase =
      EstimateCubes(workload_, scalar_costs_, cores_, work, traffic);
  for (const Pipe pipe : kAllPipes)
    pipe_cycles_[pipe] += phase.busy_cycles[pipe];
  barriers_ += work.rounds - 1;

  constexpr double kSaturated = 0.8;
  constexpr const char* kNames[] = {"scalar", "mte2", "mte1", "cube",
                                    "fixpipe"};
  const auto& busy = phase.busy_cycles.values;
  const bool memory_bound =
      phase.memory_bytes >
      kSaturated * phase.cycles * workload_.machine.MemoryBytesPerCycle();
  AddPhase(phase.cycles,
           memory_bound
               ? "memory"
               : kNames[std::ranges::max_element(busy) - busy.begin()]);
}

void Estimator::Add(const VectorPass& pass) {
  const double cores = vector_passes::VectorCoresFor(workload_.chip(), cores_);
  PhaseDemand demand{.vector_cores = cores};
  Traffic traffic{.windows = {Window()}};
  traffic.windows[0].bytes[Stream::kA] = demand.read_bytes[Stream::kA] =
      pass.read_bytes;
  traffic.windows[0].bytes[Stream::kC] = demand.written_bytes[Stream::kC] =
      pass.written_bytes;
  traffic.first_touch_distance_bytes[Stream::kA] = pass.distance_bytes;
  const PhasePrices prices(workload_.machine, traffic, demand);

  // Each core moves its even share in contiguous chunks.
  const double most_bytes = std::max(pass.read_bytes, pass.written_bytes);
  const double chunks = pass.terms * std::ceil(most_bytes / pass.terms / cores /
                                               kVectorChunkBytes);
  const auto chunk = [&](Stream stream, double bytes) {
    const int64_t cols = RoundUp(
        static_cast<int64_t>(bytes / cores / chunks) + 1, kFractalRowBytes);
    return Tensor{.stream = stream,
                  .type = DataType::kInt8,
                  .rows = 1,
                  .cols = cols,
                  .pitch = cols};
  };
  const Tensor in = chunk(Stream::kA, pass.read_bytes);
  const Tensor out = chunk(Stream::kC, pass.written_bytes);
  const double load =
      pass.read_bytes == 0
          ? 0
          : prices.Cycles(
                Load{.kind = CopyKind::kPadded, .rows = 1, .cols = in.cols}, in,
                Memory::kUb);
  const double store = prices.Cycles(Store{.rows = 1, .cols = out.cols}, out);
  double pace =
      std::max({load, store, scalar_costs_[ScalarTask::kVectorChunk]});
  if (pass.terms > 1) {
    // A term is added before the next is fetched.
    const VectorOp add = {.rows = 1, .cols = in.cols / kAccumulatorBytes};
    pace = std::max(pace, load + prices.LatencyCycles(Pipe::kMte2) +
                              VectorCycles(workload_.machine, add));
  }
  pipe_cycles_[Pipe::kMte3] += chunks * store;
  const double cycles = prices.PhaseCycles(
      scalar_costs_[ScalarTask::kVectorChunk] + load + store +
      (chunks - 1) * pace + prices.LatencyCycles(Pipe::kMte3));
  AddPhase(
      cycles - std::min(cycles * pass.concurrent_share, longest_phase_cycles_),
      "vector");
}

void Estimator::AddResidual() {
  const Problem& p = workload_.problem;
  if (p.epilogue != Epilogue::kAdd) return;
  const double bytes = ResultBytes(p, p.c_dtype);
  Add(VectorPass{2 * bytes, bytes, 2 * bytes});
}

Timing Estimator::Finish() const {
  const Machine& machine = workload_.machine;
  const double launch = machine.LaunchCycles(cores_);
  Timing timing{
      .task_us = machine.Microseconds(launch + cycles_ +
                                      barriers_ * machine.BarrierCycles()),
      .bottleneck = launch > longest_phase_cycles_ ? "launch" : bottleneck_};
  const double us_per_cycle = machine.Microseconds(1);
  for (const Pipe pipe : kAllPipes) {
    timing.pipe_us[pipe] = pipe_cycles_[pipe] * us_per_cycle;
  }
  return timing;
}

double BusiestBlocks(const Problem& p, const Tiling& t, int64_t layers) {
  const int64_t m_blocks = CeilDiv(p.m, t.single_m);
  const int64_t n_blocks = CeilDiv(p.n, t.single_n);
  // What the `count` blocks on a ragged edge save each core. Only their own
  // operand's part of the copies shrinks.
  const auto saved = [&](int64_t size, int64_t side, int64_t count) {
    if (size <= side || size % side == 0) return 0.0;
    const int64_t each = count * layers / t.cores;
    return 1.0 * each * (side - size % side) / (t.single_m + t.single_n);
  };
  // Rows are dealt fastest, so a common factor keeps some cores off the last.
  const bool mixed = t.l2_m_tiles > 1 || std::gcd(m_blocks, t.cores) == 1;
  return std::max(1.0, CeilDiv(m_blocks * n_blocks * layers, t.cores) -
                           (mixed ? saved(p.m, t.single_m, n_blocks) : 0) -
                           saved(p.n, t.single_n, m_blocks));
}

LeastWork LeastDealtWork(const Problem& p, const Tiling& t, int64_t layers) {
  const Extents block = {std::min(t.single_m, p.m), std::min(t.single_n, p.n),
                         p.k};
  const int64_t whole = (p.m / block.m) * (p.n / block.n) * layers;
  const double mean = static_cast<double>(p.m) /
                      RoundUp(block.m, kFractalRows) * p.n /
                      RoundUp(block.n, kFractalRows) * layers / t.cores;
  return {.cores = t.cores,
          .share = block,
          .times = std::max<double>(CeilDiv(whole, t.cores), mean),
          .base = {t.base_m, t.base_n},
          .readers = {CeilDiv(p.n, t.single_n), CeilDiv(p.m, t.single_m)}};
}

double BoundUs(const Workload& workload, const LeastWork& work) {
  const Problem& p = workload.problem;
  const Machine& machine = workload.machine;
  const Extents& share = work.share;
  const double k_bytes = Bytes(p.a_dtype, share.k);
  const double padded_k = RoundUp(share.k, C0Of(p.a_dtype));
  const double m_fractals = CeilDiv(share.m, kFractalRows);
  const double n_fractals = CeilDiv(share.n, kFractalRows);
  const double m_tiles = work.base.m > 0 ? CeilDiv(share.m, work.base.m) : 1;
  const double n_tiles = work.base.n > 0 ? CeilDiv(share.n, work.base.n) : 1;

  const double cube =
      m_fractals * n_fractals * padded_k / machine.CubeDepthPerCycle(p.a_dtype);
  const double mte1 =
      Bytes(p.a_dtype, kFractalRows * padded_k) *
      (m_fractals * n_tiles / workload.chip().l0a_load_bytes_per_cycle +
       n_fractals * m_tiles / workload.chip().l0b_load_bytes_per_cycle);
  // Each tile needs its rows and columns, and finds at most L1's fill there.
  const double read_bytes =
      std::max(k_bytes * (share.m * (work.streamed[kSideA] ? n_tiles : 1) +
                          share.n * (work.streamed[kSideB] ? m_tiles : 1)),
               k_bytes * (share.m * n_tiles + share.n * m_tiles) -
                   (m_tiles * n_tiles - 1) * workload.usable_l1_bytes());
  const double core_cycles =
      work.times *
      std::max({cube, mte1, read_bytes / machine.PortBytesPerCycle(),
                Bytes(p.c_dtype, 1.0 * share.m * share.n) /
                    machine.FixpipeBytesPerCycle()});

  const double a_bytes = OperandBytes(p, kSideA);
  const double b_bytes = OperandBytes(p, kSideB);
  const double cached_bytes =
      p.cache == CacheState::kWarm ? workload.chip().l2_bytes : 0;
  const double chip_cycles = std::max(
      (a_bytes + b_bytes - cached_bytes) / machine.MemoryBytesPerCycle(),
      (a_bytes * work.readers[kSideA] + b_bytes * work.readers[kSideB]) /
          machine.L2BytesPerCycle());
  return machine.Microseconds(machine.LaunchCycles(work.cores) +
                              work.barriers * machine.BarrierCycles() +
                              std::max(core_cycles, chip_cycles));
}

}  // namespace cubeplan::matmul_library
