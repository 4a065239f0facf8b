#include "kernels/matmul_library/core_model.h"

#include <algorithm>
#include <array>

#include "domain/arith.h"
#include "executor/timing/hardware_constants.h"
#include "executor/timing/prices.h"
#include "kernels/matmul_library/tensors.h"

namespace cubeplan::matmul_library {
namespace {

constexpr Side kSides[] = {kSideA, kSideB};
// Mmads of fewer fractals wait for one another.
constexpr int64_t kLeastPipelinedFractals = 10;
// What a K step puts in MTE1's queue, two loads and two flags, and a copy.
constexpr double kQueuedPerStep = 4;
constexpr double kQueuedPerCopy = 2;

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
  // Of a streamed operand's first and last packet: the copy, and the share of
  // K.
  double first_cycles = 0;
  double last_cycles = 0;
  double first_share = 0;
  double last_share = 0;
  // Norm refills a cache as a whole: the share of tiles in which that happens,
  // and what MTE2 does in such a tile beyond its mean.
  double refill_share = 0;
  double refill_cycles = 0;

  double cycles() const { return copies * copy_cycles; }
};

// How long the cube waits for MTE2 in one tile.
struct Waits {
  double at_start = 0;     // If both operands need a packet there,
  double start_share = 0;  // as they do in this share of the tiles.
  double for_one = 0;      // If only one of them needs a packet.
  double all = 0;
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
        reads_{Reads(work.call, kSideA), Reads(work.call, kSideB)},
        copies_{CopiesPerTile(kSideA), CopiesPerTile(kSideB)} {
    PriceSteps();
    PriceScalar();
  }

  PhaseDemand Demand(int64_t cores) const {
    PhaseDemand demand;
    const Extents& call = work_.call;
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
    demand.atomic_bytes[output_.stream] =
        work_.atomic_share * demand.written_bytes[output_.stream];
    demand.compute_cycles =
        work_.calls * std::max({busy_[Pipe::kCube], busy_[Pipe::kMte1],
                                busy_[Pipe::kScalar]});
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
    const double slowed = 1 + ConflictShare();
    busy_[Pipe::kMte1] *= slowed;
    for (auto& row : steps_) {
      for (Steps& steps : row) steps.mte1_cycles *= slowed;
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
  double Reads(const Extents& call, Side side) const {
    return spec_.operands[side].pinned ? 1 / work_.calls
                                       : ReadsOf(spec_, call, side);
  }

  double TileCount() const {
    return tiles_[kSideA].count() * tiles_[kSideB].count();
  }

  double CopiesPerTile(Side side) const {
    const OperandSpec& operand = spec_.operands[side];
    const int64_t rows = spec_.norm ? operand.base : operand.group;
    return reads_[side] * CeilDiv(work_.call.outer(side), rows) *
           CeilDiv(work_.call.k, operand.packet_k) / TileCount();
  }

  // How often all cores together read an operand.
  double ChipReads(Side side) const {
    const Side other = Other(side);
    const Cut calls(other == kSideA ? MatrixRows(p_) : p_.n,
                    work_.call.outer(other));
    double reads = calls[0].count * reads_[side];
    if (calls.kinds() > 1) {
      Extents last = work_.call;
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

  void PriceScalar() {
    const double copies = copies_[kSideA] + copies_[kSideB];
    const double steps = k_steps_.count();
    const double step_scalar = steps * scalar_[ScalarTask::kStep];
    tile_scalar_cycles_ =
        scalar_[ScalarTask::kTile] + scalar_[ScalarTask::kCall] / TileCount();
    busy_[Pipe::kScalar] =
        TileCount() * (tile_scalar_cycles_ + step_scalar +
                       copies * scalar_[ScalarTask::kPacket]);
    // Scalar runs ahead of the cube by as many steps as MTE1's queue holds.
    const double tile_cycles =
        std::max(std::max(busy_[Pipe::kCube], busy_[Pipe::kMte1]) / TileCount(),
                 step_scalar);
    ahead_cycles_ = machine_.constants().queue_depth_instructions *
                        tile_cycles /
                        (kQueuedPerStep * steps + kQueuedPerCopy * copies) -
                    scalar_[ScalarTask::kPacket];
  }

  // The share that MTE1's time grows by, as MTE2 writes to L1 beside it.
  double ConflictShare() const {
    double bytes = 0;
    for (const Side side : kSides) {
      if (spec_.operands[side].slots < 2 || spec_.operands[side].pinned)
        continue;
      bytes +=
          reads_[side] * Bytes(inputs_[side].type,
                               1.0 * work_.call.outer(side) * work_.call.k);
    }
    return L1ConflictCycles(machine_, bytes) / busy_[Pipe::kMte1];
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
    if (!spec_.norm && operand.group > operand.base) {
      outer = std::min(operand.group, work_.call.outer(side));
    }
    const Cut packets(work_.call.k, operand.packet_k);
    const bool down = KRunsDownRows(p_, side);
    const bool packed = inputs_[side].format == Format::kNz;
    double cycles = IsMx(p_.a_dtype) ? ScaleCycles(prices, side, outer) : 0;
    std::array<double, 2> each = {};
    for (size_t kind = 0; kind < packets.kinds(); ++kind) {
      const auto [k, count] = packets[kind];
      const Load load = {
          .kind = packed ? CopyKind::kFractals : CopyKind::kNdToNz,
          .rows = down ? k : outer,
          .cols = down ? outer : k};
      each[kind] = prices.Cycles(load, inputs_[side], Memory::kL1);
      cycles += count * each[kind];
    }
    const double across = tiles_[Other(side)].count();
    Feed feed = {
        .copies = copies_[side],
        .copy_cycles = cycles / packets.count(),
        .slots = static_cast<double>(operand.slots + operand.cache_blocks),
        .issued_early = operand.preload || spec_.prefetch};
    if (packets.count() > 1 && feed.slots == 2) {
      const size_t last = packets.kinds() - 1;
      feed.first_cycles = each[0];
      feed.last_cycles = each[last];
      feed.first_share = 1.0 * packets[0].size / work_.call.k;
      feed.last_share = 1.0 * packets[last].size / work_.call.k;
    }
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

  // `inner` is the time of the tile's K steps.
  Waits WaitsOf(const Feed& a, const Feed& b, double inner,
                double latency) const {
    const auto stall = [&](double cycles, const Feed& feed, double delay) {
      return StallCycles(cycles + latency, feed, inner / feed.copies,
                         ahead_cycles_ - delay);
    };
    // Where both operands need a packet, A's goes first.
    const auto for_both = [&](double delay) {
      return std::max(
          stall(a.copy_cycles + b.copy_cycles, a, delay),
          stall(b.copy_cycles, b, delay + scalar_[ScalarTask::kPacket]));
    };
    const Feed& oftener = a.copies > b.copies ? a : b;
    const double both = std::min(a.copies, b.copies);
    Waits waits = {.at_start = for_both(tile_scalar_cycles_),
                   .start_share = std::min(both, 1.0),
                   .for_one = stall(oftener.copy_cycles, oftener, 0)};
    waits.all = waits.start_share * waits.at_start +
                (both - waits.start_share) * for_both(0) +
                (oftener.copies - both) * waits.for_one;
    return waits;
  }

  // A tile takes at least this, as its first packet gets the slot of the last
  // but one: only the last, which may be short, hides it.
  static double ShortTailCycles(const Feed& a, const Feed& b, double inner,
                                double latency) {
    const double loads =
        a.cycles() + b.cycles() - a.last_cycles - b.last_cycles;
    double cycles = 0;
    for (const Feed* feed : {&a, &b}) {
      if (feed->first_share == 0) continue;
      cycles = std::max(
          {cycles, latency + loads + inner * feed->first_share,
           latency + feed->first_cycles + inner * (1 - feed->last_share)});
    }
    return cycles;
  }

  // And at least this, as MTE2 works in order: a long packet waits behind the
  // other operand's short ones, which wait for their slots.
  static double UnequalStepsCycles(const Feed& a, const Feed& b, double inner,
                                   double latency) {
    const bool a_is_short = a.copies > b.copies;
    const Feed& brief = a_is_short ? a : b;
    const double rounds = std::min(a.copies, b.copies);
    const double waited = brief.copies / rounds - (a_is_short ? 1 : 2);
    if (brief.first_share == 0 || waited <= 0) return 0;
    return rounds * (a.copy_cycles + b.copy_cycles + latency +
                     waited * inner / brief.copies);
  }

  // How long the cube waits for FixPipe to free L0C between two tiles.
  double DrainCycles(const PhasePrices& prices, double fixpipe, double mmad,
                     double inner) const {
    const double to_fixpipe = fixpipe + prices.LatencyCycles(Pipe::kCube);
    if (spec_.unit_flag) {
      return std::max(0.0, to_fixpipe - std::min(k_steps_.count(), 2.0) * mmad);
    }
    const double round_trip = to_fixpipe + prices.LatencyCycles(Pipe::kFixpipe);
    return spec_.l0c_slots == 1 ? round_trip
                                : std::max(0.0, (round_trip - inner) / 2);
  }

  // All tiles of the i-th height and the j-th width in one call.
  double TileCycles(const PhasePrices& prices, size_t i, size_t j,
                    const Feed& a, const Feed& b) {
    const Cut::Piece& m = tiles_[kSideA][i];
    const Cut::Piece& n = tiles_[kSideB][j];
    const double steps = k_steps_.count();
    const double inner =
        std::max(InnerCycles(prices, i, j), steps * scalar_[ScalarTask::kStep]);
    const double latency =
        prices.LatencyCycles(Pipe::kMte2) + prices.LatencyCycles(Pipe::kMte1);
    const Waits waits = WaitsOf(a, b, inner, latency);
    const double fixpipe = FixpipeCycles(prices, m.size, n.size);
    const double mmad = steps_[i][j].cube_cycles / steps;
    // The next tile's first copies run while the cube waits for L0C.
    double drain = DrainCycles(prices, fixpipe, mmad, inner);
    const double one_share =
        std::min(std::max(a.copies, b.copies), 1.0) - waits.start_share;
    drain -= waits.start_share * std::min(drain, waits.at_start) +
             one_share * std::min(drain, waits.for_one);

    const double paced = inner + waits.all + drain;
    const double loads = a.cycles() + b.cycles();
    double cycles =
        std::max({paced, loads, busy_[Pipe::kScalar] / TileCount(), fixpipe});
    const double repeats = 1 - 1 / std::max(1.0, work_.calls * TileCount());
    cycles = std::max(
        {cycles,
         cycles + repeats * (ShortTailCycles(a, b, inner, latency) - cycles),
         UnequalStepsCycles(a, b, inner, latency)});
    // A refill starts only when the cube is done with the cache.
    for (const Feed* feed : {&a, &b}) {
      if (feed->refill_share == 0) continue;
      cycles += feed->refill_share *
                (feed->copy_cycles + latency +
                 std::max(loads + feed->refill_cycles - cycles, 0.0));
    }

    if (i == 0 && j == 0) {
      // The first packets hide behind nothing; where MTE2 sets the pace, it is
      // the last ones' steps that show instead.
      const double first = a.copy_cycles + b.copy_cycles + latency;
      const double last = inner / std::max({a.copies, b.copies, 1.0}) + latency;
      head_cycles_ = scalar_[ScalarTask::kTile] + scalar_[ScalarTask::kPacket] +
                     steps_[0][0].mte1_cycles / steps +
                     (loads >= paced ? std::min(first, last)
                                     : std::max(first - waits.at_start, 0.0));
    }
    // Nor does the last tile's drain, beyond what `cycles` has of it.
    const double counted = std::clamp(paced - loads, 0.0, drain);
    tail_cycles_ = prices.LatencyCycles(Pipe::kCube) +
                   prices.LatencyCycles(Pipe::kFixpipe) +
                   std::max(fixpipe - (spec_.unit_flag ? mmad : 0), 0.0) -
                   counted;
    if (cycles == fixpipe) tail_cycles_ += std::min(inner, fixpipe) - fixpipe;

    const double count = m.count * n.count;
    busy_[Pipe::kMte2] += count * loads;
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
  PerSide<double> reads_;          // Of its slice, by one call.
  PerSide<double> copies_;         // For each tile.
  double tile_scalar_cycles_ = 0;  // Between two tiles.
  double ahead_cycles_ = 0;  // From issuing a copy until the cube needs it.
  std::array<std::array<Steps, 2>, 2> steps_ = {};
  PerPipe busy_;
  double head_cycles_ = 0;
  double tail_cycles_ = 0;
};

}  // namespace

CubePhase EstimateCubes(const Workload& workload,
                        const ScalarCosts& scalar_costs, int64_t cores,
                        const CubeWork& work, const Traffic& traffic) {
  CoreModel core(workload, scalar_costs, work);
  const PhaseDemand demand = core.Demand(cores);
  const PhasePrices prices(workload.machine, traffic, demand);
  CubePhase phase = {.cycles = prices.PhaseCycles(core.Cycles(prices)),
                     .memory_bytes = prices.memory_bytes()};
  const double mean_calls = work.calls * demand.cube_cores / cores;
  for (const Pipe pipe : kAllPipes)
    phase.busy_cycles[pipe] = mean_calls * core.busy_cycles()[pipe];
  return phase;
}

}  // namespace cubeplan::matmul_library
