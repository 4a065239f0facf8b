#include "kernels/matmul_library/estimate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "absl/types/span.h"
#include "executor/timing/hardware_constants.h"
#include "executor/timing/prices.h"
#include "kernels/matmul_library/tensors.h"
#include "kernels/vector/passes.h"

namespace cubeplan::matmul_library {
namespace {

constexpr Side kSides[] = {kSideA, kSideB};
// Mmads of fewer fractals wait for one another.
constexpr int64_t kLeastPipelinedFractals = 10;
// What a K step puts in MTE1's queue, two loads and two flags, and a copy.
constexpr double kQueuedPerStep = 4;
constexpr double kQueuedPerCopy = 2;
constexpr int64_t kVectorChunkBytes = 32 * kKiB;

// An extent cut into pieces of one size, and a shorter tail.
class Cut {
 public:
  struct Piece {
    int64_t size;
    double count;
  };

  Cut(int64_t extent, int64_t unit) {
    const int64_t whole = extent / unit;
    if (whole > 0) pieces_[kinds_++] = {unit, static_cast<double>(whole)};
    if (extent > whole * unit) pieces_[kinds_++] = {extent - whole * unit, 1};
    count_ = pieces_[0].count + pieces_[1].count;
  }

  double count() const { return count_; }
  size_t kinds() const { return kinds_; }
  const Piece& operator[](size_t kind) const { return pieces_[kind]; }
  const Piece* begin() const { return pieces_.data(); }
  const Piece* end() const { return pieces_.data() + kinds_; }

 private:
  std::array<Piece, 2> pieces_ = {};
  size_t kinds_ = 0;
  double count_ = 0;
};

double Bytes(DataType type, double elements) {
  return elements * static_cast<double>(BitsOf(type)) / 8;
}

bool KRunsDownRows(const Problem& p, Side side) {
  return side == kSideA ? p.trans_a : !p.trans_b;
}

Tensor InputOf(const Problem& p, Side side, bool repacked) {
  const bool is_a = side == kSideA;
  const StoredMatrix stored = is_a ? StoredA(p) : StoredB(p);
  const Stream plain = is_a ? Stream::kA : Stream::kB;
  const Stream packed = is_a ? Stream::kPackedA : Stream::kPackedB;
  const Format format = is_a ? p.a_format : p.b_format;
  return {.role = is_a ? TensorRole::kA : TensorRole::kB,
          .stream = repacked ? packed : plain,
          .type = is_a ? p.a_dtype : p.b_dtype,
          .format = repacked ? Format::kNz : format,
          .rows = stored.rows,
          .cols = stored.cols,
          .pitch = stored.pitch};
}

Tensor OutputOf(const Problem& p, bool to_workspace) {
  return {.role = TensorRole::kC,
          .stream = to_workspace ? Stream::kPartial : Stream::kC,
          .type = to_workspace ? AccumulatorOf(p.a_dtype) : p.c_dtype,
          .rows = p.m,
          .cols = p.n,
          .pitch = to_workspace ? p.n : StoredC(p).pitch};
}

// One tile's K steps, with their data in L1.
struct Steps {
  double cube_cycles = 0;
  double mte1_cycles = 0;
};

// What MTE2 does for one operand of one tile.
struct Feed {
  double copies = 0;  // Below 1 where tiles share a packet.
  double copy_cycles = 0;
  double slots = 2;
  bool issued_early = false;  // Scalar does not have to run ahead to it.
  // Norm refills a cache as a whole: the share of tiles in which that happens,
  // and what MTE2 does in such a tile beyond its mean.
  double refill_share = 0;
  double refill_cycles = 0;

  double cycles() const { return copies * copy_cycles; }
};

// The time of the busiest core in a CubeWork.
class CoreModel {
 public:
  CoreModel(const Workload& workload, const ScalarCosts& scalar,
            const CubeWork& work)
      : p_(workload.problem),
        machine_(workload.machine),
        scalar_(scalar),
        work_(work),
        spec_(work.spec),
        tiles_{Cut(work.call.m, spec_.operands[kSideA].base),
               Cut(work.call.n, spec_.operands[kSideB].base)},
        k_steps_(work.call.k, spec_.base_k),
        inputs_{InputOf(p_, kSideA, work.repacked[kSideA]),
                InputOf(p_, kSideB, work.repacked[kSideB])},
        output_(OutputOf(p_, work.to_workspace)),
        reads_{Reads(work.call, kSideA), Reads(work.call, kSideB)} {
    PriceSteps();
  }

  PhaseDemand Demand(int64_t cores) const {
    PhaseDemand demand;
    const Extent& call = work_.call;
    double core_bytes = Bytes(output_.type, 1.0 * call.m * call.n);
    double all_bytes = demand.written_bytes[output_.stream] =
        ResultBytes(p_, output_.type) * CeilDiv(p_.k, call.k);
    for (const Side side : kSides) {
      const double bytes =
          OperandBytes(p_, side) *
          (spec_.operands[side].pinned ? cores : ChipReads(side));
      all_bytes += demand.read_bytes[inputs_[side].stream] = bytes;
      core_bytes += reads_[side] *
                    Bytes(inputs_[side].type, 1.0 * call.outer(side) * call.k);
    }
    demand.cube_cores =
        std::min<double>(cores, all_bytes / (core_bytes * work_.calls));
    demand.compute_cycles =
        work_.calls * std::max(busy_[Pipe::kCube], busy_[Pipe::kMte1]);
    return demand;
  }

  double Cycles(const PhasePrices& prices) {
    std::array<PerSide<Feed>, 2> feeds;  // By kind of tile, then by side.
    for (const Side side : kSides) {
      for (size_t kind = 0; kind < tiles_[side].kinds(); ++kind) {
        const bool same =
            kind > 0 && spec_.operands[side].group > spec_.operands[side].base;
        feeds[kind][side] = same
                                ? feeds[0][side]
                                : FeedOf(prices, side, tiles_[side][kind].size);
      }
    }
    double call_cycles = 0;
    for (size_t i = 0; i < tiles_[kSideA].kinds(); ++i) {
      for (size_t j = 0; j < tiles_[kSideB].kinds(); ++j) {
        call_cycles +=
            TileCycles(prices, i, j, feeds[i][kSideA], feeds[j][kSideB]);
      }
    }
    return scalar_[ScalarTask::kSetUp] + work_.calls * call_cycles +
           work_.rounds *
               (scalar_[ScalarTask::kCall] + head_cycles_ + tail_cycles_);
  }

  // Of one call, once Cycles() has run.
  const PerPipe& busy_cycles() const { return busy_; }

 private:
  double Reads(const Extent& call, Side side) const {
    return spec_.operands[side].pinned ? 1 / work_.calls
                                       : ReadsOf(spec_, call, side);
  }

  // How often all cores together read an operand.
  double ChipReads(Side side) const {
    const Side other = Other(side);
    const Cut calls(other == kSideA ? MatrixRows(p_) : p_.n,
                    work_.call.outer(other));
    double reads = calls[0].count * reads_[side];
    if (calls.kinds() > 1) {
      Extent last = work_.call;
      last.outer(other) = calls[1].size;
      reads += Reads(last, side);
    }
    return reads;
  }

  double LoadCycles(Side side, int64_t outer) const {
    double cycles = 0;
    for (const auto& [k, count] : k_steps_) {
      cycles +=
          count * LoadBlockCycles(machine_,
                                  {.type = inputs_[side].type,
                                   .outer = outer,
                                   .k = k,
                                   .transpose = KRunsDownRows(p_, side)},
                                  side == kSideA ? Memory::kL0a : Memory::kL0b);
      if (IsMx(p_.a_dtype)) {
        cycles += count * SideLoadCycles(machine_, outer * MxScaleCount(k));
      }
    }
    return cycles;
  }

  void PriceSteps() {
    std::array<double, 2> b_cycles = {};
    for (size_t j = 0; j < tiles_[kSideB].kinds(); ++j) {
      b_cycles[j] = LoadCycles(kSideB, tiles_[kSideB][j].size);
    }
    for (size_t i = 0; i < tiles_[kSideA].kinds(); ++i) {
      const Cut::Piece& m = tiles_[kSideA][i];
      const double a_cycles = LoadCycles(kSideA, m.size);
      for (size_t j = 0; j < tiles_[kSideB].kinds(); ++j) {
        const Cut::Piece& n = tiles_[kSideB][j];
        Steps& steps = steps_[i][j];
        steps.mte1_cycles = a_cycles + b_cycles[j];
        for (const auto& [k, count] : k_steps_) {
          steps.cube_cycles +=
              count * MmadCycles(machine_, {.a_type = p_.a_dtype,
                                            .b_type = p_.b_dtype,
                                            .m = m.size,
                                            .n = n.size,
                                            .k = k});
        }
        busy_[Pipe::kCube] += m.count * n.count * steps.cube_cycles;
        busy_[Pipe::kMte1] += m.count * n.count * steps.mte1_cycles;
      }
    }
  }

  // The MX scales that go with one tile's rows, or columns, over all of K.
  double ScaleCycles(const PhasePrices& prices, Side side,
                     int64_t outer) const {
    const OperandSpec& operand = spec_.operands[side];
    const int64_t k =
        std::min(work_.call.k, operand.packet_k * operand.scale_factor_k);
    const int64_t pitch = MxScaleCount(p_.k);
    const Tensor scales = {.role = TensorRole::kScaleA,
                           .rows = inputs_[side].rows,
                           .cols = pitch,
                           .pitch = pitch};
    const Load load = {
        .kind = CopyKind::kPadded, .rows = outer, .cols = MxScaleCount(k)};
    return CeilDiv(work_.call.k, k) * prices.Cycles(load, scales, Memory::kL1);
  }

  Feed FeedOf(const PhasePrices& prices, Side side, int64_t outer) const {
    const OperandSpec& operand = spec_.operands[side];
    double packets_per_tile_row = 1;
    if (!spec_.norm && operand.group > operand.base) {
      outer = std::min(operand.group, work_.call.outer(side));
      packets_per_tile_row =
          CeilDiv(work_.call.outer(side), operand.group) / tiles_[side].count();
    }
    const Cut packets(work_.call.k, operand.packet_k);
    const bool down = KRunsDownRows(p_, side);
    const bool packed = inputs_[side].format == Format::kNz;
    double cycles = IsMx(p_.a_dtype) ? ScaleCycles(prices, side, outer) : 0;
    for (const auto& [k, count] : packets) {
      const Load load = {
          .kind = packed ? CopyKind::kFractals : CopyKind::kNdToNz,
          .rows = down ? k : outer,
          .cols = down ? outer : k};
      cycles += count * prices.Cycles(load, inputs_[side], Memory::kL1);
    }
    const double across = tiles_[Other(side)].count();
    Feed feed = {
        .copies =
            packets.count() * packets_per_tile_row * reads_[side] / across,
        .copy_cycles = cycles / packets.count(),
        .slots = static_cast<double>(operand.slots + operand.cache_blocks),
        .issued_early = operand.preload || spec_.prefetch};
    // A preload waits for the slot just used up, and so does all behind it.
    if (operand.pinned || (operand.preload && reads_[Other(side)] > 1)) {
      feed.slots = 1;
    }
    if (operand.cache_blocks > 0) {
      const OperandSpec& other = spec_.operands[Other(side)];
      const double sharing = CeilDiv(other.group, other.base);
      feed.refill_share =
          1 / (side == spec_.held ? across : std::min(across, sharing));
      feed.refill_cycles = cycles - feed.cycles();
    }
    return feed;
  }

  // How long the cube waits for copies that take `cycles` to arrive, if a
  // packet of `feed` lasts `packet_cycles`. A copy needs a free slot, and it
  // must be issued, which is `ahead_cycles` before it is needed.
  static double StallCycles(double cycles, const Feed& feed,
                            double packet_cycles, double ahead_cycles) {
    const double for_issue =
        cycles - ahead_cycles - (feed.issued_early ? packet_cycles : 0);
    const double for_slot =
        (cycles - (feed.slots - 1) * packet_cycles) / feed.slots;
    return std::max({for_slot, for_issue, 0.0});
  }

  // The K steps of one tile, were MTE2 and FixPipe never late.
  double InnerCycles(const PhasePrices& prices, size_t i, size_t j) const {
    const Steps& steps = steps_[i][j];
    const double count = k_steps_.count();
    const double cube_latency = prices.LatencyCycles(Pipe::kCube);
    const bool tiny = (tiles_[kSideA][i].size / kFractalRows) *
                          (tiles_[kSideB][j].size / kFractalRows) <
                      kLeastPipelinedFractals;
    const double cube = steps.cube_cycles + (tiny ? count * cube_latency : 0);
    const double round_trip =
        cube + steps.mte1_cycles +
        count * (cube_latency + prices.LatencyCycles(Pipe::kMte1));
    return std::max({cube, steps.mte1_cycles, round_trip / spec_.l0_slots});
  }

  double FixpipeCycles(const PhasePrices& prices, int64_t m, int64_t n) const {
    Fixpipe out = {.rows = m,
                   .cols = n,
                   .accumulator = AccumulatorOf(p_.a_dtype),
                   .quant = p_.quant,
                   .unit_flag = spec_.unit_flag};
    const double share = work_.atomic_share;
    const double stored = share < 1 ? prices.Cycles(out, output_) : 0;
    out.atomic_add = true;
    const double added = share > 0 ? prices.Cycles(out, output_) : 0;
    return (1 - share) * stored + share * added;
  }

  // All tiles of the i-th height and the j-th width in one call.
  double TileCycles(const PhasePrices& prices, size_t i, size_t j,
                    const Feed& a, const Feed& b) {
    const Cut::Piece& m = tiles_[kSideA][i];
    const Cut::Piece& n = tiles_[kSideB][j];
    const double steps = k_steps_.count();
    const double step_scalar = steps * scalar_[ScalarTask::kStep];
    const double inner = std::max(InnerCycles(prices, i, j), step_scalar);
    const double tile_scalar =
        scalar_[ScalarTask::kTile] +
        scalar_[ScalarTask::kCall] /
            (tiles_[kSideA].count() * tiles_[kSideB].count());
    const double scalar = tile_scalar + step_scalar +
                          (a.copies + b.copies) * scalar_[ScalarTask::kPacket];
    // Scalar runs ahead of the cube by as many steps as MTE1's queue holds.
    const double ahead =
        machine_.constants().queue_depth_instructions *
            std::max({steps_[i][j].cube_cycles, steps_[i][j].mte1_cycles,
                      step_scalar}) /
            (kQueuedPerStep * steps + kQueuedPerCopy * (a.copies + b.copies)) -
        scalar_[ScalarTask::kPacket];

    // Where both operands need a packet, A's goes first.
    const double latency =
        prices.LatencyCycles(Pipe::kMte2) + prices.LatencyCycles(Pipe::kMte1);
    const auto stall = [&](double cycles, const Feed& feed, double delay) {
      return StallCycles(cycles + latency, feed, inner / feed.copies,
                         ahead - delay);
    };
    const double both_cycles = a.copy_cycles + b.copy_cycles;
    const auto stall_for_both = [&](double delay) {
      return std::max(
          stall(both_cycles, a, delay),
          stall(b.copy_cycles, b, delay + scalar_[ScalarTask::kPacket]));
    };
    const Feed& oftener = a.copies > b.copies ? a : b;
    const double both = std::min(a.copies, b.copies);
    const double at_start = std::min(both, 1.0);
    const double both_stall = stall_for_both(tile_scalar);
    const double stalls =
        at_start * both_stall + (both - at_start) * stall_for_both(0) +
        (oftener.copies - both) * stall(oftener.copy_cycles, oftener, 0);

    const double fixpipe = FixpipeCycles(prices, m.size, n.size);
    const double handover = prices.LatencyCycles(Pipe::kCube) +
                            prices.LatencyCycles(Pipe::kFixpipe);
    const double mmad = steps_[i][j].cube_cycles / steps;
    double drain = fixpipe + handover;  // The cube's wait for L0C.
    if (spec_.unit_flag) {
      drain = std::max(0.0, fixpipe + prices.LatencyCycles(Pipe::kCube) -
                                std::min(steps, 2.0) * mmad);
    } else if (spec_.l0c_slots == 2) {
      drain = std::max(0.0, (fixpipe + handover - inner) / 2);
    }
    // The next tile's first copies run while the cube waits for L0C.
    const double paced =
        inner + stalls + drain - at_start * std::min(drain, both_stall);
    const double loads = a.cycles() + b.cycles();
    double cycles = std::max({paced, loads, scalar, fixpipe});
    // A refill starts only when the cube is done with the cache.
    for (const Feed* feed : {&a, &b}) {
      if (feed->refill_share == 0) continue;
      cycles += feed->refill_share *
                (feed->copy_cycles + latency +
                 std::max(loads + feed->refill_cycles - cycles, 0.0));
    }

    if (i == 0 && j == 0) {
      // The first packets wait for nothing but hide behind nothing; where MTE2
      // sets the pace, it is the last ones' steps that show instead.
      const double idle = (cycles - inner - drain) / std::max(both, 1.0);
      const double last = std::min(inner, inner / oftener.copies) + latency;
      const double first = both_cycles + latency - std::max(both_stall, idle);
      head_cycles_ = scalar_[ScalarTask::kTile] + scalar_[ScalarTask::kPacket] +
                     steps_[0][0].mte1_cycles / steps +
                     (loads >= paced ? std::min(last, both_cycles + latency)
                                     : std::max(first, 0.0));
    }
    // The last tile's drain hides behind nothing either.
    tail_cycles_ = std::max(fixpipe - (spec_.unit_flag ? mmad : 0), 0.0) +
                   handover -
                   std::clamp(paced - loads, 0.0, paced - inner - stalls);

    const double count = m.count * n.count;
    busy_[Pipe::kMte2] += count * loads;
    busy_[Pipe::kScalar] += count * scalar;
    busy_[Pipe::kFixpipe] += count * fixpipe;
    return count * cycles;
  }

  const Problem& p_;
  const Machine& machine_;
  const ScalarCosts& scalar_;
  const CubeWork& work_;
  const CallSpec& spec_;
  PerSide<Cut> tiles_;
  Cut k_steps_;
  PerSide<Tensor> inputs_;
  Tensor output_;
  PerSide<double> reads_;  // Of its slice, by one call.
  std::array<std::array<Steps, 2>, 2> steps_ = {};
  PerPipe busy_;
  double head_cycles_ = 0;
  double tail_cycles_ = 0;
};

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
  const Machine& machine = workload_.machine;
  CoreModel core(workload_, scalar_costs_, work);
  const PhaseDemand demand = core.Demand(cores_);
  const PhasePrices prices(machine, traffic, demand);
  const double cycles = prices.PhaseCycles(core.Cycles(prices));

  barriers_ += work.rounds - 1;
  const auto& busy = core.busy_cycles().values;
  for (size_t i = 0; i < kPipeCount; ++i) {
    pipe_cycles_.values[i] += busy[i] * work.calls * demand.cube_cores / cores_;
  }
  constexpr double kSaturated = 0.8;
  constexpr const char* kNames[] = {"scalar", "mte2", "mte1", "cube",
                                    "fixpipe"};
  const bool memory_bound = prices.memory_bytes() >
                            kSaturated * cycles * machine.MemoryBytesPerCycle();
  AddPhase(cycles, memory_bound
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
  const double chunks =
      std::ceil(std::max(pass.read_bytes, pass.written_bytes) / cores /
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
  const double pace =
      std::max({load, store, scalar_costs_[ScalarTask::kVectorChunk]});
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

double OperandBytes(const Problem& p, Side side) {
  return side == kSideA ? Bytes(p.a_dtype, 1.0 * p.batch * p.m * p.k)
                        : Bytes(p.b_dtype, 1.0 * MatrixCount(p) * p.n * p.k);
}

double ResultBytes(const Problem& p, DataType type) {
  return Bytes(type, 1.0 * p.batch * p.m * p.n);
}

double BusiestBlocks(const Problem& p, const Tiling& t, int64_t layers) {
  const int64_t m_blocks = CeilDiv(p.m, t.single_m);
  const int64_t n_blocks = CeilDiv(p.n, t.single_n);
  // What the `count` blocks on a ragged edge save each core. A block's time
  // falls more slowly than its side, as the other operand is read all the same.
  const auto saved = [&](int64_t size, int64_t side, int64_t count) {
    constexpr double kPartThatShrinks = 0.7;
    if (size <= side || size % side == 0) return 0.0;
    const int64_t each = count * layers / t.cores;
    return kPartThatShrinks * each * (side - size % side) / side;
  };
  // Rows are dealt fastest, so a common factor keeps some cores off the last.
const bool mixed = t.l2_m_tiles > 1 || std::gcd(m_blocks, t.cores) == 1;
return std::max(1.0, CeilDiv(m_blocks * n_blocks * layers, t.cores) -
                           (mixed ? saved(p.m, t.single_m, n_blocks) : 0) -
                           saved(p.n, t.single_n, m_blocks));
}

LeastWork LeastDealtWork(const Problem& p, const Tiling& t, int64_t layers) {
  const Extent block = {std::min(t.single_m, p.m), std::min(t.single_n, p.n),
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
  const Extent& share = work.share;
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
