#include "kernels/matmul_library/options.h"

#include <bit>
#include <tuple>
#include <utility>

namespace cubeplan::matmul_library {
namespace {

// Global memory serves rows of this length best.
constexpr int64_t kLineBytes = 512;
// Tiles of less than this part of the largest possible area are left out.
constexpr int64_t kLeastAreaShare = 8;
// The sides that are tried beside those that cut a call evenly.
constexpr int64_t kRoundSides[] = {16,  32,  64,  128, 192,  256,
                                   320, 384, 512, 768, 1024, 2048};
constexpr int64_t kPacketSteps[] = {1, 2, 3, 4, 6, 8, 12, 16, 32, 64};

int64_t PowerOfTwoBelow(int64_t value) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(value)));
}

// The shortest side that needs no more tiles than `most` would.
int64_t EvenSide(int64_t extent, int64_t most, int64_t unit) {
  return RoundUp(CeilDiv(extent, CeilDiv(extent, std::max(most, unit))), unit);
}

Values SidesOf(int64_t extent, int64_t unit, bool whole_chip) {
  const int64_t whole = RoundUp(extent, unit);
  Values sides;
  for (const int64_t side : kRoundSides) {
    if (side < unit || side > 2 * whole) continue;
    if (side <= whole) sides.Add(side);
    sides.Add(EvenSide(extent, side, unit));
  }
  for (int64_t side = unit; side <= std::min<int64_t>(whole, 256);
       side += unit) {
    // Over the whole chip it is the count of tiles that must come out even.
    sides.Add(whole_chip ? side : EvenSide(extent, side, unit));
  }
  return sides;
}

// How one operand lies in L1 under MDL.
struct Packets {
  int64_t outer_step = 1;
  int64_t k_step = 1;
  int64_t slots = 2;

  int64_t depth() const { return SaturatingProduct(outer_step, k_step, slots); }
  bool operator==(const Packets&) const = default;
};
using PacketList = absl::InlinedVector<Packets, 24>;

// One operand of a call, and what is pinned of it.
struct Operand {
  int64_t tiles;        // Along its outer axis.
  int64_t other_tiles;  // The tiles that share one row of its blocks.
  int64_t room_blocks;  // L1, were the other operand to take none.
  std::optional<int64_t> outer_step;
  std::optional<int64_t> k_step;
  std::optional<int64_t> depth;
};

PacketList FreePackets(const Operand& x, int64_t k_blocks,
                       const Values& k_steps, Breadth breadth) {
  PacketList list;
  const auto add = [&](Packets packets) {
    if (packets.depth() <= x.room_blocks &&
        std::ranges::find(list, packets) == list.end()) {
      list.push_back(packets);
    }
  };
  for (const int64_t step : k_steps) {
    if (step < k_blocks) add({1, step, 2});
  }
  const bool all = breadth == Breadth::kAll;
  if (!all && x.other_tiles == 1) return list;
  add({1, k_blocks, 2});
  add({1, k_blocks, 1});
  if (x.other_tiles == 1) return list;
  add({x.tiles, k_blocks, 1});
  if (all && x.tiles > 2) {
    add({2, k_blocks, 2});
    // Leaves a quarter of L1 to the other operand.
    add({std::clamp<int64_t>(x.room_blocks * 3 / 4 / k_blocks, 1, x.tiles),
         k_blocks, 1});
  }
  return list;
}

PacketList PinnedPackets(const Operand& x, int64_t k_blocks, Values k_steps) {
  k_steps.Add(k_blocks);
  Values outer_steps = {1, x.tiles};
  for (const int64_t slots : {2, 1}) {
    if (!x.depth) break;
    const int64_t packet = *x.depth / slots;
    k_steps.Add(packet / x.outer_step.value_or(1));
    outer_steps.Add(packet / x.k_step.value_or(k_blocks));
  }
  PacketList list;
  const Values outers = std::move(outer_steps).Pinned(x.outer_step);
  for (const int64_t k_step : std::move(k_steps).Pinned(x.k_step)) {
    for (const int64_t outer_step : outers) {
      for (const int64_t slots : {2, 1}) {
        const Packets packets = {outer_step, k_step, slots};
        if (packets.depth() >= 1 && packets.depth() <= x.room_blocks &&
            packets.depth() == x.depth.value_or(packets.depth()) &&
            (outer_step == 1 || k_step >= k_blocks)) {
          list.push_back(packets);
        }
      }
    }
  }
  return list;
}

// `mdl-step-k` and `mdl-iter-k`.
bool StepsAgree(int64_t a, int64_t b, int64_t k_blocks) {
  const auto [least, most] = std::minmax(a, b);
  return least == most || most >= k_blocks ||
         (most % least == 0 &&
          CeilDiv(k_blocks, least) % CeilDiv(k_blocks, most) == 0);
}

}  // namespace

bool ArePlausible(const PartialTiling& pins) {
  const auto is_in_range = [&](const TilingField& field) {
    const int64_t pin = (pins.*field.cell).value_or(0);
    return pin >= 0 && pin <= kMaxLeadingDimension;
  };
  const auto& c = pins;
  return std::ranges::all_of(kTilingFields, is_in_range) &&
         std::ranges::none_of(
             std::initializer_list<std::optional<int64_t>>{
                 c.cores, c.batch_cores, c.single_m, c.single_n, c.single_k,
                 c.base_m, c.base_n, c.base_k, c.depth_a1, c.depth_b1, c.step_m,
                 c.step_n, c.step_ka, c.step_kb, c.db_l0a, c.db_l0b, c.db_l0c,
                 c.l2_m_tiles, c.l2_n_tiles},
             [](const std::optional<int64_t>& pin) { return pin == 0; });
}

Values Slices(int64_t size, int64_t ways,
              std::initializer_list<int64_t> units) {
  if (ways == 1) return {size};
  Values slices;
  for (const int64_t unit : units) {
    slices.Add(std::min(size, RoundUp(CeilDiv(size, ways), unit)));
  }
  return slices;
}

Values CoreCounts(int64_t cores, Breadth breadth) {
  // Beyond this many, only counts that leave the least cores over are tried.
  constexpr int64_t kEveryCountUpTo = 8;
  Values counts;
  for (int64_t count = cores; count >= 1; count = cores / (cores / count + 1)) {
    counts.Add(count);
  }
  if (breadth == Breadth::kAll) {
    for (int64_t count = std::min(cores, kEveryCountUpTo); count > 1; --count) {
      counts.Add(count);
    }
  }
  return counts;
}

BlockOptions::BlockOptions(const Workload& workload, const PartialTiling& pins,
                           Extents units)
    : workload_(workload),
      pins_(pins),
      units_(units),
      most_area_(workload.chip().l0c_bytes / kAccumulatorBytes /
                 (pins.db_l0c == 2 ? 2 : 1)),
      most_base_n_(workload.problem.bias
                       ? workload.chip().bt_bytes / kAccumulatorBytes
                       : kMaxMmadExtent) {}

// With `l1_slots` blocks of each operand in L1, or as many as are pinned.
int64_t BlockOptions::LargestBaseK(int64_t base_m, int64_t base_n,
                                   int64_t l0_slots, int64_t l1_slots) const {
  const Problem& p = workload_.problem;
  const Chip& chip = workload_.chip();
  const auto blocks = [&](const auto& depth, const auto& outer, const auto& k) {
    return std::min(kMaxDimension,
                    depth.value_or(SaturatingProduct(outer.value_or(1),
                                                     k.value_or(1), l1_slots)));
  };
  const int64_t l1_rows =
      base_m * blocks(pins_.depth_a1, pins_.step_m, pins_.step_ka) +
      base_n * blocks(pins_.depth_b1, pins_.step_n, pins_.step_kb);
  const int64_t l1_bits =
      8 * (workload_.usable_l1_bytes() - ColumnValueBytes(p, base_n));
  const int64_t bits = BitsOf(p.a_dtype);
  // An MX scale adds a quarter of a bit to each element.
  const int64_t quarter_bits = 4 * bits + (IsMx(p.a_dtype) ? 1 : 0);
  const int64_t most =
      std::min({8 * chip.l0a_bytes / (base_m * bits * l0_slots),
                8 * chip.l0b_bytes / (base_n * bits * l0_slots),
                4 * l1_bits / (l1_rows * quarter_bits), kMaxMmadExtent});
  return RoundDown(std::max<int64_t>(most, 0), units_.k);
}

// Whether the later stages can keep their pins with this tile.
bool BlockOptions::TileFits(int64_t base_m, int64_t base_n, int64_t k) const {
  if (base_m > kMaxMmadExtent || base_n > most_base_n_ ||
      base_m * base_n > most_area_) {
    return false;
  }
  // A group of several tiles needs all of K in one packet.
  const auto least_k = [&](const auto& outer_step, const auto& k_step) {
    const bool resident = outer_step > 1 || pins_.preload > 0;
    return resident && k_step && pins_.template_name != "norm"
               ? CeilDiv(k, *k_step)
               : 1;
  };
  const int64_t base_k =
      pins_.base_k.value_or(std::max(least_k(pins_.step_m, pins_.step_ka),
                                     least_k(pins_.step_n, pins_.step_kb)));
  const bool one_slot = pins_.db_l0a == 1 || pins_.db_l0b == 1 ||
                        (pins_.base_k && !(pins_.db_l0a && pins_.db_l0b) &&
                         (pins_.base_m || pins_.base_n));
  return LargestBaseK(base_m, base_n, one_slot ? 1 : 2, 1) >= base_k;
}

// The largest tiles with one side of 128 or 256, cut evenly, and their halves.
bool BlockOptions::VisitCommonTiles(
    const Extents& call, bool whole_chip,
    absl::FunctionRef<bool(int64_t, int64_t)> offer) const {
  const Problem& p = workload_.problem;
  // A side that runs along rows in global memory should be whole sectors.
  constexpr int64_t kContiguousUnit = 64;
  const auto side = [&](int64_t extent, int64_t most, int64_t unit,
                        bool contiguous) {
    if (extent <= RoundDown(most, unit)) return RoundUp(extent, unit);
    if (contiguous && most >= kContiguousUnit) unit = kContiguousUnit;
    return EvenSide(extent, RoundDown(most, unit), unit);
  };
  const auto height = [&](int64_t most) {
    return side(call.m, most, units_.m, p.trans_a);
  };
  const auto width = [&](int64_t most) {
    return side(call.n, std::min(most, most_base_n_), units_.n, true);
  };
  int64_t area = most_area_;
  if (whole_chip) {
    area = std::clamp(call.m * call.n / workload_.usable_cores(),
                      units_.m * units_.n, area);
  }
  for (const int64_t most : {most_area_ / 256, int64_t{64}}) {
    const int64_t m = height(most);
    if (offer(m, width(std::min<int64_t>(area / m, most > 64 ? 256 : 512)))) {
      return true;
    }
  }
  for (const int64_t most : {128, 256, 64}) {
    const int64_t n = width(most);
    if (offer(height(std::min<int64_t>(area / n, 256)), n)) return true;
  }
  return offer(height(128), width(128));
}

bool BlockOptions::VisitTiles(Tiling t, const Extents& call, Breadth breadth,
                              bool whole_chip, OptionVisitor visit) const {
  absl::InlinedVector<std::pair<int64_t, int64_t>, 8> common;
  const auto is_common = [&] {
    return std::ranges::find(common, std::pair(t.base_m, t.base_n)) !=
           common.end();
  };
  if (VisitCommonTiles(call, whole_chip, [&](int64_t m, int64_t n) {
        t.base_m = pins_.base_m.value_or(m);
        t.base_n = pins_.base_n.value_or(n);
        if (is_common() || !TileFits(t.base_m, t.base_n, call.k)) return false;
        common.emplace_back(t.base_m, t.base_n);
        return visit(t);
      })) {
    return true;
  }
  if (breadth == Breadth::kCommon && !common.empty()) return false;

  const Values widths =
      SidesOf(call.n, units_.n, whole_chip).Pinned(pins_.base_n);
  absl::InlinedVector<std::tuple<int64_t, int64_t, int64_t>, 128> tiles;
  for (const int64_t m :
       SidesOf(call.m, units_.m, whole_chip).Pinned(pins_.base_m)) {
    for (const int64_t n : widths) {
      if (TileFits(m, n, call.k)) tiles.emplace_back(-m * n, m, n);
    }
  }
  std::ranges::sort(tiles);
  int64_t largest = tiles.empty() ? 0 : -std::get<0>(tiles.front());
  if (whole_chip) {
    largest = std::min(largest, call.m * call.n / workload_.usable_cores());
  }
  for (const auto& [order, m, n] : tiles) {
    if (m * n * kLeastAreaShare < largest) break;
    t.base_m = m;
    t.base_n = n;
    if (!is_common() && visit(t)) return true;
  }
  return false;
}

bool BlockOptions::VisitBaseK(Tiling t, int64_t k, Breadth breadth,
                              OptionVisitor visit) const {
  const int64_t whole = RoundUp(k, units_.k);
  bool any = false;
  for (const int64_t slots : {2, 1}) {
    t.db_l0a = pins_.db_l0a.value_or(slots);
    t.db_l0b = pins_.db_l0b.value_or(slots);
    if (L0Slots(t) != slots) continue;
    const int64_t room = LargestBaseK(t.base_m, t.base_n, slots, 1);
    if (room < pins_.base_k.value_or(1)) continue;
    const int64_t roomy = LargestBaseK(t.base_m, t.base_n, slots, 2);
    const int64_t most = std::min(roomy > 0 ? roomy : room, whole);
    const int64_t round = PowerOfTwoBelow(most);
    Values depths = {most == whole ? whole : round};
    if (!any) depths.Add(std::max(round / 2, units_.k));
    if (!any && breadth == Breadth::kAll) {
      for (const int64_t depth : {round, most, EvenSide(k, most, units_.k),
                                  std::min(room, whole), round / 4}) {
        depths.Add(std::max(depth, units_.k));
      }
    }
    for (const int64_t depth : std::move(depths).Pinned(pins_.base_k)) {
      t.base_k = depth;
      if (visit(t)) return true;
    }
    if (breadth == Breadth::kCommon) break;
    any = true;
  }
  return false;
}

int64_t BlockOptions::UsualStep(const Tiling& t, int64_t k) const {
  // Longer packets save little more, and the first one hides behind nothing.
  constexpr int64_t kLongEnough = 4;
  const Problem& p = workload_.problem;
  const int64_t pair_bytes =
      BlockBytesA(p, t.base_m, t.base_k) + BlockBytesB(p, t.base_n, t.base_k);
  const int64_t room =
      (workload_.usable_l1_bytes() - ColumnValueBytes(p, t.base_n)) /
      (2 * pair_bytes + (IsMx(p.a_dtype) ? pair_bytes / 8 : 0));
  const int64_t k_blocks = CeilDiv(k, t.base_k);
  const int64_t line = kLineBytes / BytesOf(p.a_dtype, t.base_k);
  const int64_t wanted = std::max(line, std::min(kLongEnough, k_blocks / 8));
  return std::min(
      k_blocks, PowerOfTwoBelow(std::max<int64_t>(std::min(room, wanted), 1)));
}

bool BlockOptions::VisitMdlPackets(Tiling t, const Extents& call,
                                   Breadth breadth, OptionVisitor visit) const {
  const Problem& p = workload_.problem;
  const int64_t k_blocks = CeilDiv(t.single_k, t.base_k);
  const int64_t m_tiles = CeilDiv(call.m, t.base_m);
  const int64_t n_tiles = CeilDiv(call.n, t.base_n);
  const auto offer = [&](const Packets& a, const Packets& b) {
    std::tie(t.step_m, t.step_ka, t.depth_a1) =
        std::tuple(a.outer_step, a.k_step, a.depth());
    std::tie(t.step_n, t.step_kb, t.depth_b1) =
        std::tuple(b.outer_step, b.k_step, b.depth());
    if (!FitsL1(t) || !StepsAgree(a.k_step, b.k_step, k_blocks)) return false;
    // The outer loop holds the operand that stays in L1; of two, either.
    const bool holds_a = a.k_step >= k_blocks && a.outer_step < m_tiles;
    const bool holds_b = b.k_step >= k_blocks && b.outer_step < n_tiles;
    t.iterate_order = pins_.iterate_order.value_or(holds_a ? 1 : 0);
    if (visit(t)) return true;
    if (!holds_a || !holds_b || pins_.iterate_order) return false;
    t.iterate_order = 0;
    return visit(t);
  };

  const bool a_pinned = pins_.step_m || pins_.step_ka || pins_.depth_a1;
  const bool b_pinned = pins_.step_n || pins_.step_kb || pins_.depth_b1;
  const int64_t step = UsualStep(t, t.single_k);
  const Packets usual = {1, step, 2};
  if (!a_pinned && !b_pinned && offer(usual, usual)) return true;

  Values k_steps = {step, 2 * step, std::max<int64_t>(step / 2, 1)};
  if (breadth == Breadth::kAll || a_pinned || b_pinned) {
    for (const int64_t other : kPacketSteps) k_steps.Add(other);
    // Equal steps always agree.
    for (const auto& pin :
         {pins_.step_ka, pins_.step_kb, pins_.depth_a1, pins_.depth_b1}) {
      if (!pin) continue;
      k_steps.Add(*pin);
      k_steps.Add(std::max<int64_t>(*pin / 2, 1));
    }
  }
  const int64_t l1_bytes = workload_.usable_l1_bytes();
  const Operand a = {m_tiles,
                     n_tiles,
                     l1_bytes / BlockBytesA(p, t.base_m, t.base_k),
                     pins_.step_m,
                     pins_.step_ka,
                     pins_.depth_a1};
  const Operand b = {n_tiles,
                     m_tiles,
                     l1_bytes / BlockBytesB(p, t.base_n, t.base_k),
                     pins_.step_n,
                     pins_.step_kb,
                     pins_.depth_b1};
  // Single buffers are worth trying only where pins or a budget crowd L1.
  const bool crowded =
      a_pinned || b_pinned || a.room_blocks < 4 || b.room_blocks < 4;
  const auto list = [&](const Operand& x) {
    return crowded ? PinnedPackets(x, k_blocks, k_steps)
                   : FreePackets(x, k_blocks, k_steps, breadth);
  };
  const PacketList b_list = list(b);
  for (const Packets& a_packets : list(a)) {
    for (const Packets& b_packets : b_list) {
      const bool offered =
          !a_pinned && !b_pinned && a_packets == usual && b_packets == usual;
      if (!offered && offer(a_packets, b_packets)) return true;
    }
  }
  return false;
}

bool BlockOptions::VisitNormCaches(Tiling t, const Extents& call,
                                   OptionVisitor visit) const {
  const Problem& p = workload_.problem;
  const int64_t k_blocks = CeilDiv(t.single_k, t.base_k);
  const int64_t m_tiles = CeilDiv(call.m, t.base_m);
  const int64_t n_tiles = CeilDiv(call.n, t.base_n);
  t.step_ka = pins_.step_ka.value_or(1);
  t.step_kb = pins_.step_kb.value_or(1);
  absl::InlinedVector<std::array<int64_t, 5>, 12> offered;

  // Raises a depth towards `wanted`, as far as L1 has room.
  const auto deepen = [&](int64_t& depth, const std::optional<int64_t>& pin,
                          int64_t block_bytes, int64_t wanted) {
    if (IsMx(p.a_dtype)) block_bytes += block_bytes / 16;
    const int64_t spare =
        (workload_.usable_l1_bytes() - L1Bytes(p, t)) / block_bytes;
    if (!pin) depth = std::max(depth, std::min(wanted, depth + spare));
  };
  const auto deepen_a = [&](int64_t wanted) {
    deepen(t.depth_a1, pins_.depth_a1, BlockBytesA(p, t.base_m, t.base_k),
           wanted);
  };
  const auto deepen_b = [&](int64_t wanted) {
    deepen(t.depth_b1, pins_.depth_b1, BlockBytesB(p, t.base_n, t.base_k),
           wanted);
  };
  // The held operand's cache takes `group` rows of blocks, and the other's what
  // is left; a group of 0 leaves both with a bare ring.
  const auto offer = [&](int64_t order, int64_t group) {
    t.iterate_order = pins_.iterate_order.value_or(order);
    t.step_m = pins_.step_m.value_or(order == 1 && group > 1 ? group : 1);
    t.step_n = pins_.step_n.value_or(order == 0 && group > 1 ? group : 1);
    t.depth_a1 = pins_.depth_a1.value_or(1);
    t.depth_b1 = pins_.depth_b1.value_or(1);
    if (!FitsL1(t)) return false;
    deepen_a(2);
    deepen_b(2);
    if (order == 1) deepen_a(group * k_blocks);
    if (group > 0 && (order == 0 || group > 1)) deepen_b(t.step_n * k_blocks);
    if (order == 0 && group > 1) deepen_a(k_blocks);
    const std::array cells = {t.iterate_order, t.step_m, t.step_n, t.depth_a1,
                              t.depth_b1};
    if (std::ranges::find(offered, cells) != offered.end()) return false;
    offered.push_back(cells);
    return visit(t);
  };
  return offer(0, 0) || offer(0, 1) || offer(1, 1) || offer(0, n_tiles) ||
         offer(1, m_tiles);
}

}  // namespace cubeplan::matmul_library
