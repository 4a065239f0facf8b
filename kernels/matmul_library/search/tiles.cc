// The stages that choose the base block.

#include <tuple>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "kernels/matmul_library/search/stages.h"

namespace cubeplan::matmul_library {
namespace {

// Tiles of less than this part of the largest possible area are left out.
constexpr int64_t kLeastAreaShare = 8;
// The sides that are tried beside those that cut a call evenly.
constexpr int64_t kRoundSides[] = {16,  32,  64,  128, 192,  256,
                                   320, 384, 512, 768, 1024, 2048};

using Tiles = absl::InlinedVector<std::pair<int64_t, int64_t>, 8>;

// Under so few rows the time goes into reading B, and a tile's area says
// little. A narrow tile reads a transposed B in long rows, which memory gives
// fastest.
bool PrefersLongRows(const Options& o, const TileRequest& request) {
  constexpr int64_t kFewRows = 32;
  return request.call.m <= kFewRows && o.p.trans_b && !request.whole_chip;
}

// The shortest side that needs no more tiles than `most` would.
int64_t EvenSide(int64_t extent, int64_t most, int64_t unit) {
  return RoundUp(CeilDiv(extent, CeilDiv(extent, std::max(most, unit))), unit);
}

Values SidesOf(const TileRequest& request, Side axis) {
  const int64_t extent = request.call.outer(axis);
  const int64_t unit = request.units.outer(axis);
  const int64_t whole = RoundUp(extent, unit);
  Values sides;
  for (const int64_t side : kRoundSides) {
    if (side < unit || side > 2 * whole) continue;
    if (side <= whole) sides.Add(side);
    sides.Add(EvenSide(extent, side, unit));
  }
  for (int64_t side = unit; side <= whole && side <= 256; side += unit) {
    // Over the whole chip it is the count of tiles that must come out even.
    sides.Add(request.whole_chip ? side : EvenSide(extent, side, unit));
  }
  return sides;
}

// The elements of the largest tile.
int64_t MostArea(const Options& o) {
  const int64_t area = o.workload.chip().l0c_bytes / kAccumulatorBytes;
  return std::min(o.PinOf(o.t.db_l0c) == 2 ? area / 2 : area,
                  MostTileElements(o.workload.chip(), o.p));
}

// For the draft's tile, with `l1_slots` blocks of each operand in L1, or as
// many as are pinned.
int64_t LargestBaseK(const Options& o, int64_t l0_slots, int64_t l1_slots) {
  const Tiling& t = o.t;
  const Chip& chip = o.workload.chip();
  const auto l1_rows = [&](Side side) {
    const auto own = CellsOf(t, side);
    const int64_t blocks = o.PinOf(own.depth).value_or(
        SaturatingProduct(o.PinOf(own.step).value_or(1),
                          o.PinOf(own.step_k).value_or(1), l1_slots));
    return own.base * std::min(blocks, kMaxDimension);
  };
  const auto packet_k = [&](Side side) {
    const auto own = CellsOf(t, side);
    return MostPacketK(chip, o.p, side, own.base) /
           o.PinOf(own.step_k).value_or(1);
  };
  const int64_t l1_bits =
      8 * (o.workload.usable_l1_bytes() - ColumnValueBytes(o.p, t.base_n));
  const int64_t bits = BitsOf(o.p.a_dtype);
  // An MX scale adds a quarter of a bit to each element.
  int64_t quarter_bits = 4 * bits + (IsMx(o.p.a_dtype) ? 1 : 0);
  if (!TraitsOf(chip).has_nd_to_nz_copy)
    quarter_bits += quarter_bits / 16;  // See RoomPerBlock.
  const int64_t most = std::min(
      {8 * chip.l0a_bytes / (t.base_m * bits * l0_slots),
       8 * chip.l0b_bytes / (t.base_n * bits * l0_slots),
       4 * l1_bits / ((l1_rows(kSideA) + l1_rows(kSideB)) * quarter_bits),
       packet_k(kSideA), packet_k(kSideB), kMaxMmadExtent});
  return RoundDown(std::max<int64_t>(most, 0), BaseUnits(o.p).k);
}

// Whether the draft's tile fits, and the later stages can keep their pins.
bool TileFits(const Options& o, const TileRequest& request) {
  const Tiling& t = o.t;
  if (t.base_m > kMaxMmadExtent ||
      t.base_n > WidestTile(o.p, o.workload.chip()) ||
      t.base_m * t.base_n > MostArea(o)) {
    return false;
  }
  int64_t least_k = 1;
  for (const Side side : kSides) {
    const auto own = CellsOf(t, side);
    if (request.only_mdl && o.IsPinned(own.step_k) &&
        (o.PinOf(own.step) > 1 || o.PinOf(t.preload) > 0)) {
      least_k = std::max(least_k, CeilDiv(request.call.k, own.step_k));
    }
  }
  // A pinned base_k and side may fit only once, if L0's buffers are still open.
  const bool one_slot = o.PinOf(t.db_l0a) == 1 || o.PinOf(t.db_l0b) == 1 ||
                        (o.IsPinned(t.base_k) &&
                         !(o.IsPinned(t.db_l0a) && o.IsPinned(t.db_l0b)) &&
                         (o.IsPinned(t.base_m) || o.IsPinned(t.base_n)));
  return LargestBaseK(o, one_slot ? 1 : 2, 1) >=
         o.PinOf(t.base_k).value_or(least_k);
}

// The widest tile, up to 256, for which L1 holds two packets of B with all of
// `k`, beside so many `rows` of A.
int64_t ResidentColumns(const Options& o, int64_t rows, int64_t k) {
  // A packet is a whole number of K steps, which may be this long.
  constexpr int64_t kLongStep = 256;
  const int64_t room_rows = o.workload.usable_l1_bytes() /
                            BytesOf(o.p.a_dtype, RoundUp(k, kLongStep));
  return std::min<int64_t>((room_rows - rows) / 2, 256);
}

// The largest tiles with one side of 128 or 256, cut evenly, and their halves.
Tiles CommonTiles(const Options& o, const TileRequest& request) {
  // A side that runs along rows in global memory should be whole sectors.
  constexpr int64_t kContiguousUnit = 64;
  // Under so short a K, FixPipe's share of the time is large.
  constexpr int64_t kShortKBytes = 4096;
  const Extents& call = request.call;
  const Extents& units = request.units;
  const auto side = [&](int64_t extent, int64_t most, int64_t unit,
                        bool contiguous) {
    if (extent <= RoundDown(most, unit)) return RoundUp(extent, unit);
    if (contiguous && most >= kContiguousUnit) unit = kContiguousUnit;
    return EvenSide(extent, RoundDown(most, unit), unit);
  };
  const auto height = [&](int64_t most) {
    return side(call.m, most, units.m, o.p.trans_a);
  };
  const auto width = [&](int64_t room, int64_t most) {
    const int64_t widest = WidestTile(o.p, o.workload.chip());
    return side(call.n, std::min({room, most, widest}), units.n, true);
  };
  int64_t area = MostArea(o);
  const int64_t tall = height(area / 256);
  if (request.whole_chip) {
    area = std::clamp(call.m * call.n / o.workload.usable_cores(),
                      units.m * units.n, area);
  }
  const int64_t wide = width(area / tall, 256);
  // A narrow call leaves room in L0C for more rows.
  const bool is_narrow = wide >= call.n;
  Tiles tiles = {
      {is_narrow ? height(std::min<int64_t>(area / wide, 256)) : tall, wide}};
  // Half a tile leaves room for a second in L0C, which hides FixPipe. Few rows
  // leave room for a tile twice as wide. A probe takes the likelier, if either.
  const bool is_probe = o.breadth == Breadth::kProbe;
  const bool is_low = call.m <= 64;
  const bool is_short = BytesOf(o.p.a_dtype, call.k) <= kShortKBytes;
  if (!is_probe || (is_low ? o.p.trans_b : is_short)) {
    tiles.emplace_back(height(128), width(area / 256, 256));
  }
  if (!is_probe || (is_low && !o.p.trans_b)) {
    tiles.emplace_back(height(64), width(area / height(64), 512));
  }
  if (is_probe) return tiles;
  if (PrefersLongRows(o, request)) {
    const int64_t rows = RoundUp(call.m, units.m);
    const int64_t most = std::max(ResidentColumns(o, rows, call.k), units.n);
    tiles.emplace_back(rows, side(call.n, most, units.n, false));
  }
  for (const int64_t most : {128, 256, 64}) {
    const int64_t n = width(most, most);
    tiles.emplace_back(height(std::min<int64_t>(area / n, 256)), n);
  }
  return tiles;
}

}  // namespace

Values CoreCounts(int64_t cores, Breadth breadth) {
  // Beyond this many, only counts that leave the least cores over are tried.
  constexpr int64_t kEveryCountUpTo = 8;
  Values counts;
  for (int64_t count = cores; count >= 1; count = cores / (cores / count + 1)) {
    counts.Add(count);
  }
  if (breadth != Breadth::kAll) return counts;
  for (int64_t count = std::min(cores, kEveryCountUpTo); count > 1; --count) {
    counts.Add(count);
  }
  return counts;
}

void ForEachTile(Options& o, const TileRequest& request,
                 absl::FunctionRef<void()> then) {
  Tiling& t = o.t;
  Tiles common;
  const auto set_if_new = [&](int64_t m, int64_t n) {
    o.Set(t.base_m, m);
    o.Set(t.base_n, n);
    return !o.has_ended() &&
           std::ranges::count(common, std::pair(t.base_m, t.base_n)) == 0;
  };
  for (const auto& [m, n] : CommonTiles(o, request)) {
    if (!set_if_new(m, n) || !TileFits(o, request)) continue;
    common.emplace_back(t.base_m, t.base_n);
    then();
  }
  if (o.has_ended() || o.breadth == Breadth::kProbe ||
      (o.breadth == Breadth::kCommon && !common.empty())) {
    return;
  }

  // All others that fit, the largest first.
  absl::InlinedVector<std::tuple<int64_t, int64_t, int64_t>, 128> tiles;
  const Values widths = SidesOf(request, kSideB);
  o.ForEach(t.base_m, SidesOf(request, kSideA), [&] {
    o.ForEach(t.base_n, widths, [&] {
      if (!TileFits(o, request)) return;
      tiles.emplace_back(-t.base_m * t.base_n, t.base_m, t.base_n);
    });
  });
  std::ranges::sort(tiles);
  int64_t largest = tiles.empty() ? 0 : -std::get<0>(tiles.front());
  if (request.whole_chip) {
    largest = std::min(
        largest, request.call.m * request.call.n / o.workload.usable_cores());
  }
  if (PrefersLongRows(o, request)) largest = 0;
  for (const auto& [order, m, n] : tiles) {
    if (m * n * kLeastAreaShare >= largest && set_if_new(m, n)) then();
  }
}

void ListBaseK(Options& o, int64_t k) {
  Tiling& t = o.t;
  const int64_t unit = BaseUnits(o.p).k;
  const int64_t whole = RoundUp(k, unit);
  bool any = false;
  for (const int64_t slots : {2, 1}) {
    o.Set(t.db_l0a, slots);
    o.Set(t.db_l0b, slots);
    if (L0Slots(t) != slots) continue;
    const int64_t room = LargestBaseK(o, slots, 1);
    if (room < o.PinOf(t.base_k).value_or(1)) continue;
    const int64_t roomy = LargestBaseK(o, slots, 2);
    const int64_t most = std::min(roomy > 0 ? roomy : room, whole);
    const int64_t round = PowerOfTwoBelow(most);
    Values lengths = {most == whole ? whole : round};
    if (!any && o.breadth != Breadth::kProbe) {
      for (const int64_t length :
           o.ByBreadth({}, {round / 2},
                       {round, most, EvenSide(k, most, unit),
                        std::min(room, whole), round / 4})) {
        lengths.Add(std::max(length, unit));
      }
    }
    o.OfferEach(t.base_k, lengths);
    // A thin tile leaves the cube idle anyway, so long steps can beat overlap.
    const bool is_thin = std::min(t.base_m, t.base_n) <= 64;
    if (o.breadth < (is_thin ? Breadth::kCommon : Breadth::kAll)) return;
    any = true;
  }
}

}  // namespace cubeplan::matmul_library
