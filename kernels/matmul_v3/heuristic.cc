#include "kernels/matmul_v3/heuristic.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "domain/arith.h"
#include "domain/operands.h"
#include "domain/type_facts.h"
#include "kernels/matmul_v3/rules.h"

// The thresholds below are the operator's own, and have no physical meaning.

namespace cubeplan::matmul_v3 {
namespace {

using matmul_library::Extents;

constexpr int64_t kFullTileElements = int64_t{128} * 256;
constexpr int64_t kStrip = kSplitSteps * kSplitBaseSide;
// From this K on, the operator splits it whatever M and N are.
constexpr int64_t kLongK = 27392;

int64_t ElementBytes(const Problem& p) { return BitsOf(p.a_dtype) / 8; }
bool IsHalf(const Problem& p) { return BitsOf(p.a_dtype) == 16; }
bool IsNt(const Problem& p) { return !p.trans_a && p.trans_b; }
bool IsTn(const Problem& p) { return p.trans_a && !p.trans_b; }
bool IsNd(const Problem& p) {
  return p.a_format == Format::kNd && p.b_format == Format::kNd;
}
bool Within(int64_t value, int64_t least, int64_t most) {
  return value >= least && value <= most;
}
// Whether a row of `elements` is a whole number of 256-byte requests.
bool IsEven(const Problem& p, int64_t elements) {
  return elements * ElementBytes(p) % 256 == 0;
}
bool RowsOfAEven(const Problem& p) { return IsEven(p, StoredA(p).cols); }
bool RowsOfBEven(const Problem& p) { return IsEven(p, StoredB(p).cols); }
int64_t Up16(int64_t value) { return RoundUp(value, kFractalRows); }
int64_t Blocks(const Problem& p, const Extents& base) {
  return CeilDiv(p.m, base.m) * CeilDiv(p.n, base.n);
}

// Here a base block's k counts bytes, until DefaultBaseBlock converts it.
Extents FullBlock(const Problem& p, int64_t cores) {
  constexpr Extents kWide = {128, 256, 128};
  constexpr Extents kTall = {256, 128, 128};
  if (p.trans_a == p.trans_b) return p.trans_a ? kTall : kWide;
  if (p.b_format == Format::kNz) return kWide;
  const bool m_is_long = p.m >= cores / 2 * 256;
  const bool n_is_long = p.n >= cores / 2 * 256;
  if (m_is_long != n_is_long) return m_is_long ? kTall : kWide;
  if (!m_is_long) return p.m > p.n ? kTall : kWide;
  const auto traffic = [&](const Extents& base) {
    return CeilDiv(p.m, base.m) * p.n + CeilDiv(p.n, base.n) * p.m;
  };
  return traffic(kTall) < traffic(kWide) ? kTall : kWide;
}

// The side that spreads `size` over the cores that the other axis leaves.
int64_t Spread(int64_t size, int64_t other_blocks, int64_t most,
               int64_t cores) {
  const int64_t ways = std::max<int64_t>(cores / other_blocks, 1);
  return std::min(most, Up16(std::max<int64_t>(size / ways, 1)));
}

Extents SpreadM(const Problem& p, Extents base, int64_t cores) {
  base.m = Spread(p.m, CeilDiv(p.n, base.n), base.m, cores);
  return base;
}

Extents SpreadN(const Problem& p, Extents base, int64_t cores) {
  base.n = Spread(p.n, CeilDiv(p.m, base.m), base.n, cores);
  return base;
}

Extents SpreadLongerAxis(const Problem& p, Extents base, int64_t cores) {
  base = CeilDiv(p.m, base.m) < CeilDiv(p.n, base.n) ? SpreadN(p, base, cores)
                                                     : SpreadM(p, base, cores);
  return {std::min(base.m, Up16(p.m)), std::min(base.n, Up16(p.n)), base.k};
}

// The first candidate, once spread, with which a core copies least.
Extents LightestOf(const Problem& p, absl::Span<const Extents> candidates,
                   Extents (*spread)(const Problem&, Extents, int64_t),
                   int64_t cores) {
  Extents best;
  int64_t least = std::numeric_limits<int64_t>::max();
  for (const Extents& candidate : candidates) {
    const Extents base = spread(p, candidate, cores);
    const int64_t copied = (base.m + base.n) * CeilDiv(Blocks(p, base), cores);
    if (copied < least) {
      least = copied;
      best = base;
    }
  }
  return best;
}

// The longest K, in bytes, that a half of L0A or L0B holds for `side` rows.
int64_t DeepestK(const Problem& p, int64_t side) {
  return RoundDown(32 * kKiB / side, kFractalRows * ElementBytes(p));
}

// For operands that are both repacked, so that row lengths do not matter.
Extents BalancedBlock(const Problem& p, int64_t cores) {
  if (p.m >= 128) {
    const int64_t ways = std::max<int64_t>(cores / CeilDiv(p.m, 128), 1);
    return {128, std::min<int64_t>(Up16(CeilDiv(p.n, ways)), 256), 128};
  }
  const int64_t m = Up16(p.m);
  const int64_t widest =
      p.bias ? 256 : RoundDown(kFullTileElements / m, kFractalRows);
  int64_t n = std::min(
      std::max<int64_t>(Up16(p.n / cores), p.m >= 64 ? 128 : 1024), widest);
  if (n > 256 && CeilDiv(p.n, n) % cores < CeilDiv(p.n, 256) % cores) n = 256;
  const int64_t k = DeepestK(p, std::max(m, n));
  return k > 0 ? Extents{m, n, k} : Extents{128, 256, 128};
}

Extents SmallShapeBlock(const Problem& p, const Extents& full, int64_t cores) {
  constexpr Extents kPlainCandidates[] = {
      {128, 256, 128}, {128, 128, 256}, {64, 512, 64}};
  constexpr Extents kNtCandidates[] = {
      {64, 64, 512}, {128, 128, 256}, {128, 256, 128}};
  constexpr Extents kWide = kPlainCandidates[0];
  const bool a_even = RowsOfAEven(p);
  const bool b_even = RowsOfBEven(p);
  if (p.trans_a && p.trans_b) {
    if (!a_even && b_even) return BalancedBlock(p, cores);
    if (!a_even) return SpreadLongerAxis(p, kWide, cores);
    return SpreadN(p, {full.m, 256, full.k}, cores);
  }
  if (!a_even && !b_even) return BalancedBlock(p, cores);
  if (IsNt(p)) return LightestOf(p, kNtCandidates, SpreadLongerAxis, cores);
  if (IsTn(p)) {
    if (!a_even) return SpreadM(p, {128, full.n, full.k}, cores);
    return b_even ? full : SpreadN(p, {full.m, 256, full.k}, cores);
  }
  if (!a_even) return SpreadM(p, kWide, cores);
  if (!b_even) return SpreadLongerAxis(p, kWide, cores);
  return LightestOf(p, kPlainCandidates, SpreadM, cores);
}

Extents WithinL0c(const Problem& p, Extents base) {
  if (Within(p.m, 129, 255) && base.n > 128) {
    base.n = 128;
  } else if (Within(p.n, 129, 255)) {
    base.m = std::min<int64_t>(base.m, 128);
  }
  base.m =
      std::min(base.m, RoundDown(kFullTileElements / base.n, kFractalRows));
  return base;
}

// Our stand-in for the closed tiler: all rows in one tile, and as few equal
// rounds over all cores as tiles of 256 columns allow.
Extents DecodeBlock(const Problem& p, int64_t cores) {
  const int64_t rounds = CeilDiv(p.n, 256 * cores);
  Extents base = {Up16(p.m), Up16(CeilDiv(p.n, rounds * cores)), 0};
  const int64_t m_ways = std::max<int64_t>(cores / CeilDiv(p.n, base.n), 1);
  base.m = Up16(CeilDiv(p.m, m_ways));
  base.k = 512;
  while (base.k > DeepestK(p, std::max(base.m, base.n))) base.k /= 2;
  return base;
}

// One axis of the search for an L2 partition.
struct Cut {
  int64_t blocks;   // In a partition.
  int64_t sharers;  // The cores that meet on one block of the last partition.
};

// The distinct cuts of an axis, from the largest pieces down, that keep at most
// `most_sharers` cores on one block.
absl::InlinedVector<Cut, 24> CutsOf(int64_t size, int64_t base,
                                    int64_t most_sharers, int64_t cores) {
  absl::InlinedVector<Cut, 24> cuts;
  const int64_t blocks = CeilDiv(size, base);
  for (int64_t span = cores; span >= std::max<int64_t>(cores / most_sharers, 1);
       --span) {
    const int64_t pieces = std::max<int64_t>(size / (base * span), 1);
    const int64_t piece = CeilDiv(CeilDiv(size, pieces), base);
    const int64_t last = (blocks - 1) % piece + 1;
    if (last * most_sharers < cores) continue;
    if (!cuts.empty() && cuts.back().blocks == piece) continue;
    cuts.push_back({piece, CeilDiv(cores, last)});
  }
  return cuts;
}

std::optional<Partition> PartitionWithin(const Problem& p, int64_t block_m,
                                         int64_t block_n, int64_t cores,
                                         int64_t budget_bytes) {
  const auto bytes = [&](int64_t m, int64_t n) {
    return SaturatingSum(SaturatingProduct(m + n, p.k, ElementBytes(p)),
                         SaturatingProduct(m, n, BitsOf(p.c_dtype) / 8));
  };
  if (bytes(p.m, p.n) <= budget_bytes) {
    return Partition{CeilDiv(p.m, block_m), CeilDiv(p.n, block_n), true};
  }
  const bool n_is_outer = block_n >= block_m;
  const bool inner_is_contiguous = n_is_outer ? p.trans_a : !p.trans_b;
  const int64_t outer_limit = cores == 20 ? 5 : 6;
  const int64_t inner_limit =
      inner_is_contiguous ? (cores == 20 ? 4 : 3) : outer_limit;
  const auto m_cuts =
      CutsOf(p.m, block_m, n_is_outer ? inner_limit : outer_limit, cores);
  const auto n_cuts =
      CutsOf(p.n, block_n, n_is_outer ? outer_limit : inner_limit, cores);
  std::optional<std::pair<Cut, Cut>> best;
  for (const Cut& outer : n_is_outer ? n_cuts : m_cuts) {
    for (const Cut& inner : n_is_outer ? m_cuts : n_cuts) {
      const Cut& m = n_is_outer ? inner : outer;
      const Cut& n = n_is_outer ? outer : inner;
      if (bytes(m.blocks * block_m, n.blocks * block_n) > budget_bytes)
        continue;
      if (!best || (m.sharers <= best->first.sharers &&
                    n.sharers <= best->second.sharers)) {
        best = {m, n};
      }
    }
  }
  if (!best) return std::nullopt;
  return Partition{best->first.blocks, best->second.blocks, true};
}

// The least divisor of `cores` from `count` on; beyond it, a near multiple.
int64_t RaisedToDivisor(int64_t count, int64_t cores) {
  if (count > cores) return (count + (cores - 1) / 2) / cores * cores;
  while (cores % count != 0) ++count;
  return count;
}

bool WritesUnevenRows(const Problem& p, int64_t cores) {
  const int64_t row_bytes = BytesOf(p.c_dtype, p.n);
  const int64_t c0 = C0Of(p.a_dtype);
  if (p.n >= 256 || p.k > 256 || p.m < 512 * cores || row_bytes % 256 == 0 ||
      256 % row_bytes == 0 || (p.n < c0 && p.k < c0)) {
    return false;
  }
  return BitsOf(p.c_dtype) != 16 ||
         (!p.trans_a && (IsEven(p, p.k) || p.k * ElementBytes(p) < 256));
}

bool IsTinyFp32(const Problem& p) {
  return p.a_dtype == DataType::kFp32 && p.m <= 64 && p.n <= 64 && p.k >= 6144;
}

bool LoadsAllOfA(const Problem& p, int64_t cores) {
  return BitsOf(p.a_dtype) == 32 && IsNt(p) && p.m <= 16 &&
         Within(p.n, 17, 16 * cores) && Within(p.k, 4096, 7680) &&
         p.k % 128 == 0 && !(IsTinyFp32(p) && p.m >= 8);
}

bool LoadsChunksOfA(const Problem& p) {
  return IsHalf(p) && IsNd(p) && !p.trans_a && p.m <= 256 && p.n % 128 == 0 &&
         p.k % 128 == 0 && Within(p.n, 6144, 65535) &&
         Within(p.k, 6144, 65535) && (Within(p.k, 9216, 20480) || p.n < 16384);
}

bool LoadsAllOfB(const Problem& p) {
  return p.k <= 256 && p.m > 16 * std::max(p.k, p.n) && p.n % 32 == 0 &&
         (p.n <= 256 || p.n == 384) && !RepackingOf(p).b;
}

// Whether the operator expects rows that lie a power of two apart to collide.
bool FearsPitch(const Problem& p, int64_t cores) {
  if (IsTn(p)) {
    return IsEven(p, p.n) && p.k >= 11000 &&
           ((p.m % 8192 == 0 && p.n >= 6144) ||
            (p.n % 8192 == 0 && p.m >= 6144));
  }
  return IsNt(p) && IsHalf(p) && IsNd(p) && cores == 24 && p.k % 16384 == 0 &&
         Within(p.m, 1280, 8192) && Within(p.n, 1280, 8192) &&
         !RepackingOf(p).b;
}

bool SplitsKOnEachCore(const Problem& p, bool from_budget, int64_t cores) {
  const bool is_large = !from_budget && p.m >= kStrip && p.k >= kStrip &&
                        p.n >= 1024 && p.m * p.k >= 5 * kStrip * kStrip &&
                        p.m * p.n >= 1024 * kStrip * cores;
  if (p.k < kLongK && !is_large && !FearsPitch(p, cores)) return false;
  const Regions regions = DefaultRegions(p, cores);
  const double fill = static_cast<double>(p.m * p.n) /
                      (regions.single_m * regions.single_n * cores);
  if (regions.single_n < 512 || fill < 0.7) return false;
  return !(IsEven(p, p.n) && Within(p.n, 896, 2048) &&
           (regions.single_n <= 640 || fill < 0.85));
}

bool SplitsKOverCores(const Problem& p, int64_t cores) {
  const int64_t m_tiles = CeilDiv(p.m, kSplitBaseSide);
  const int64_t n_tiles = CeilDiv(p.n, kSplitBaseSide);
  const int64_t tiles = m_tiles * n_tiles;
  if ((!IsNt(p) && p.k >= kStrip * cores && tiles < cores / 2) ||
      IsTinyFp32(p) ||
      (IsTn(p) && p.m <= 256 && p.n <= 256 && Within(p.k, 1000, 4608))) {
    return true;
  }
  // Uneven rows of C are slow to write once for each chunk, which tells against
  // the split where the tiles fill the cores anyway.
  const bool reads_slowly =
      BitsOf(p.a_dtype) == 32 && !(RowsOfAEven(p) && RowsOfBEven(p));
  const bool fills_cores =
      m_tiles >= 4 && n_tiles >= 4 && 5 * tiles > 4 * RoundUp(tiles, cores);
  return p.k >= kLongK && (IsEven(p, p.n) || reads_slowly || !fills_cores);
}

}  // namespace

bool TilerIsClosed(const Problem& p) {
  return IsHalf(p) && IsNt(p) && p.m <= 128 && IsNd(p) && !p.bias &&
         !RepackingOf(p).any();
}

Extents DefaultBaseBlock(const Problem& p, int64_t cores) {
  Extents base = FullBlock(p, cores);
  if (TilerIsClosed(p)) {
    base = DecodeBlock(p, cores);
  } else if (CeilDiv(p.m, 128) * CeilDiv(p.n, 256) < cores || p.m < 256 ||
             p.n < 256) {
    base = WithinL0c(p, SmallShapeBlock(p, base, cores));
  }
  // On 24 cores it lowers a full tile to even out the last of a few rounds.
  if (cores == 24 && base.m * base.n == kFullTileElements && base.k == 128 &&
      !p.trans_a && Blocks(p, base) < 4 * cores && !TilerIsClosed(p)) {
    const int64_t m_blocks =
        RoundUp(Blocks(p, base), cores) / CeilDiv(p.n, base.n);
    base.m = Up16(CeilDiv(p.m, m_blocks));
  }
  base.k /= ElementBytes(p);
  return base;
}

Partition DefaultPartition(const Workload& workload, int64_t block_m,
                           int64_t block_n, int64_t cores) {
  const Problem& p = workload.problem;
  const int64_t budget_bytes = workload.chip().l2_bytes * 100 / 192;
  if (const auto partition =
          PartitionWithin(p, block_m, block_n, cores, budget_bytes)) {
    return *partition;
  }
  const int64_t m_blocks = CeilDiv(p.m, block_m);
  const int64_t n_blocks = CeilDiv(p.n, block_n);
  if (p.b_format == Format::kNz) return {m_blocks, n_blocks};
  return {std::min<int64_t>(4, m_blocks),
          std::clamp<int64_t>(cores / 4, 1, n_blocks)};
}

Regions DefaultRegions(const Problem& p, int64_t cores) {
  const int64_t n_panels = CeilDiv(p.n, 3072);
  Regions regions = {.step_m = kSplitSteps, .step_k = kSplitSteps};
  if (!p.bias && std::min(p.m, p.n) < kStrip) {
    regions = {.step_m = 1, .step_k = 4};
  } else if (!p.bias && CeilDiv(p.m, kStrip) * n_panels < cores) {
    regions = {.step_m = 2, .step_k = 4};
  }
  const int64_t m_strips = CeilDiv(p.m, regions.step_m * kSplitBaseSide);
  const int64_t n_unit = 256 / ElementBytes(p);
  const int64_t row_unit = p.a_format == Format::kNz || RepackingOf(p).a
                               ? kFractalRows
                               : C0Of(p.a_dtype);
  const int64_t m_unit = p.trans_a ? n_unit : row_unit;
  int64_t most_regions = 0;
  // Cuts N `n_ways` ways, if that occupies more cores. Returns a region's
  // width.
  const auto consider = [&](int64_t n_ways) {
    const int64_t m_ways = std::max<int64_t>(cores / n_ways, 1);
    const int64_t m = std::min(RoundUp(CeilDiv(p.m, m_ways), m_unit), p.m);
    const int64_t n = RoundUp(CeilDiv(p.n, n_ways), n_unit);
    const int64_t count = CeilDiv(p.m, m) * CeilDiv(p.n, n);
    if (count > most_regions) {
      most_regions = count;
      regions.single_m = m;
      regions.single_n = std::min(n, p.n);
    }
    return n;
  };
  int64_t n_ways = RaisedToDivisor(n_panels, cores);
  if (m_strips * n_ways < cores) n_ways = cores / m_strips;
  // Narrower regions, until all cores have one or they are narrow already.
  for (bool wide = true; wide && most_regions < cores; ++n_ways) {
    n_ways = RaisedToDivisor(n_ways, cores);
    wide = consider(n_ways) >= 1024 && n_ways < cores;
  }
  if (Within(regions.single_m, 257, kStrip) && (IsHalf(p) || IsEven(p, p.n))) {
    regions.step_m = regions.step_k = kSplitSteps;
  }
  return regions;
}

bool KeepsStripOfA(const Problem& p) {
  const int64_t n_bytes = p.n * ElementBytes(p);
  if (p.m <= p.n || p.m < 128 || n_bytes % 32 != 0) return true;
  if (!IsEven(p, p.m) && (IsEven(p, p.n) || n_bytes <= 256)) return true;
  return p.n == 16 && p.m >= 2048;
}

int64_t DefaultPanel(const Workload& workload, bool keeps_a, int64_t cores) {
  const Problem& p = workload.problem;
  const int64_t size = keeps_a ? p.n : p.m;
  const int64_t strip = std::min(kStrip, keeps_a ? p.m : p.n);
  // A core's strip, panel and partial sums share 70% of its part of L2.
  const int64_t chunk_bytes = kSplitSteps * kSplitBaseKBytes;
  const int64_t room =
      workload.chip().l2_bytes * 7 / 10 / cores - strip * chunk_bytes;
  const int64_t longest =
      std::max<int64_t>(room / (chunk_bytes + strip * kAccumulatorBytes), 1);
  if (size <= longest) return size;
  const int64_t panels = CeilDiv(size, RoundUp(longest, kSplitBaseSide));
  return RoundUp(CeilDiv(size, panels), kSplitBaseSide);
}

int64_t DefaultSplitCores(const Problem& p, int64_t cores) {
  if (!IsTinyFp32(p)) return cores;
  return std::min(cores, 8 + (p.k - 6144) / 1024 + CeilDiv(p.m, kFractalRows) +
                             CeilDiv(p.n, kFractalRows));
}

Choice DefaultMode(const Workload& workload, bool from_budget) {
  const Problem& p = workload.problem;
  const int64_t cores = workload.usable_cores();
  if (HasNzOperand(p)) return {};
  if (WritesUnevenRows(p, cores)) return {Mode::kBFullLoad, true};
  if (LoadsAllOfA(p, cores)) return {Mode::kAFullLoad};
  // Its chunks fill L1, so that it streams B once, as `base` does.
  if (LoadsChunksOfA(p)) return {Mode::kBase, true};
  if (LoadsAllOfB(p)) return {Mode::kBFullLoad};
  if (SplitsKOnEachCore(p, from_budget, cores)) {
    const bool copies_by_itself = IsHalf(p) && p.n % 128 == 0 && !p.bias;
    return {Mode::kSingleCoreSplitK, copies_by_itself};
  }
  if (SplitsKOverCores(p, cores)) return {Mode::kDeterministicSplitK};
  return {Mode::kBase, TilerIsClosed(p)};
}

}  // namespace cubeplan::matmul_v3
