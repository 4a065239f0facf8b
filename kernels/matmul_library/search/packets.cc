// The stage that shares L1 between A and B, given the base block.

#include <array>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "executor/schedule/core_facts.h"
#include "kernels/matmul_library/search/stages.h"

namespace cubeplan::matmul_library {
namespace {

// How one operand lies in L1 under MDL.
struct Packets {
  int64_t outer_step = 1;
  int64_t k_step = 1;
  int64_t slots = 2;

  int64_t depth() const { return SaturatingProduct(outer_step, k_step, slots); }
  bool operator==(const Packets&) const = default;
};
using PacketList = absl::InlinedVector<Packets, 24>;
using Layout = PerSide<Packets>;

Layout LayoutWith(Side side, const Packets& own, const Packets& other) {
  return side == kSideA ? Layout{own, other} : Layout{other, own};
}

PerSide<int64_t> TilesOfCall(const Problem& p, const Tiling& t) {
  const Extents call = CallOf(p, t);
  return {CeilDiv(call.m, t.base_m), CeilDiv(call.n, t.base_n)};
}

class MdlLayouts {
 public:
  MdlLayouts(Options& o, absl::FunctionRef<void()> then) : o_(o), then_(then) {}

  void List() {
    const auto is_pinned = [&](Side side) {
      const auto own = CellsOf(t_, side);
      return o_.IsPinned(own.step) || o_.IsPinned(own.step_k) ||
             o_.IsPinned(own.depth);
    };
    std::optional<Layout> streaming;
    absl::InlinedVector<Layout, 3> taken;
    const auto take = [&](const std::optional<Layout>& layout) {
      if (!layout || std::ranges::count(taken, *layout) > 0) return;
      taken.push_back(*layout);
      Take(*layout);
    };
    if (!is_pinned(kSideA) && !is_pinned(kSideB)) {
      streaming = Streaming();
      take(streaming);
      take(Holding());
      if (o_.breadth == Breadth::kProbe || o_.has_ended()) return;
      take(Longest());
    }
    // Single buffers are worth trying only where pins or a budget crowd L1.
    const Values k_steps = KSteps(!streaming || o_.breadth == Breadth::kAll);
    const auto list = [&](Side side) {
      return streaming ? GoodPackets(side, k_steps) : AnyPackets(side, k_steps);
    };
    const PacketList b_list = list(kSideB);
    for (const Packets& a : list(kSideA)) {
      for (const Packets& b : b_list) {
        const Layout layout = {a, b};
        if (!Fits(layout) || std::ranges::count(taken, layout) > 0) continue;
        Take(layout);
        if (o_.breadth == Breadth::kProbe || o_.has_ended()) return;
      }
    }
  }

 private:
  int64_t RoomBlocks(Side side) const {
    return room_bytes_ / block_bytes_[side];
  }

  bool Fits(const Layout& layout) const {
    const auto& [a, b] = layout;
    const auto passes_ub = [&](Side side) {
      const Packets& own = layout[side];
      return own.k_step * t_.base_k <=
             MostPacketK(chip_, o_.p, side,
                         own.outer_step * CellsOf(t_, side).base);
    };
    return a.depth() * block_bytes_[kSideA] +
                   b.depth() * block_bytes_[kSideB] <=
               room_bytes_ &&
           StepsAgree(a.k_step, b.k_step, k_blocks_) && passes_ub(kSideA) &&
           passes_ub(kSideB);
  }

  void Take(const Layout& layout) {
    PerSide<bool> needs_holding = {};
    for (const Side side : kSides) {
      const auto own = CellsOf(t_, side);
      o_.Set(own.step, layout[side].outer_step);
      o_.Set(own.step_k, layout[side].k_step);
      o_.Set(own.depth, layout[side].depth());
      needs_holding[side] = own.step_k >= k_blocks_ && own.step < tiles_[side];
    }
    // The outer loop holds the operand that stays in L1; of two, either.
    Values orders = {needs_holding[kSideA] ? 1 : 0};
    if (needs_holding[kSideB]) orders.Add(0);
    o_.ForEach(t_.iterate_order, orders, then_);
  }

  // The likeliest layout in which both operands stream. The one with the
  // smaller blocks has room for longer packets.
  std::optional<Layout> Streaming() const {
    const Packets usual = {1, step_, 2};
    const Layout unequal = LayoutWith(t_.base_m < t_.base_n ? kSideA : kSideB,
                                      {1, 2 * step_, 2}, usual);
    if (t_.base_m != t_.base_n && k_blocks_ >= 8 * step_ && Fits(unequal))
      return unequal;
    if (Fits({usual, usual})) return Layout{usual, usual};
    return std::nullopt;
  }

  // Streaming packets that fill L1, where that makes them a little longer than
  // usual. It counts most where rows start inside a line of memory.
  std::optional<Layout> Longest() const {
    const int64_t step =
        room_bytes_ / (2 * (block_bytes_[kSideA] + block_bytes_[kSideB]));
    const Packets own = {1, step, 2};
    if (step <= step_ || step >= std::min(2 * step_, k_blocks_) ||
        !Fits({own, own}))
      return std::nullopt;
    return Layout{own, own};
  }

  // The likeliest layout in which one stays in L1, which saves a read of it for
  // each further tile across.
  std::optional<Layout> Holding() const {
    const auto saved = [&](Side side) {
      return 1.0 * block_bytes_[side] * tiles_[side] *
             (tiles_[Other(side)] - 1);
    };
    const Side better = saved(kSideA) > saved(kSideB) ? kSideA : kSideB;
    for (const Side held : {better, Other(better)}) {
      if (saved(held) == 0 || k_blocks_ > RoomBlocks(held)) continue;
      const Packets roomy = tiles_[held] <= 2
                                ? Packets{tiles_[held], k_blocks_, 1}
                                : Packets{1, k_blocks_, 2};
      // If both have all of K in a packet, the next one can be preloaded.
      const Packets whole = {1, k_blocks_, 2};
      for (const Packets& own : {roomy, whole}) {
        const Layout layout = LayoutWith(held, own, whole);
        if (Fits(layout)) return layout;
      }
      for (const int64_t step : {step_, step_ * 3 / 4, step_ / 2}) {
        for (const Packets& own : {roomy, Packets{1, k_blocks_, 1}}) {
          const Layout layout = LayoutWith(held, own, {1, step, 2});
          if (step > 0 && Fits(layout)) return layout;
        }
      }
    }
    return std::nullopt;
  }

  Values KSteps(bool all) const {
    Values steps = {step_, 2 * step_, std::max<int64_t>(step_ / 2, 1)};
    if (!all) return steps;
    steps.Add({1, 2, 3, 4, 5, 6, 8, 12, 16, 32, 64});
    // Equal steps always agree, so each operand tries those that pins imply.
    for (const Side side : kSides) {
      const auto own = CellsOf(t_, side);
      if (o_.IsPinned(own.step_k)) steps.Add(own.step_k);
      const int64_t blocks =
          o_.PinOf(own.depth).value_or(0) / o_.PinOf(own.step).value_or(1);
      steps.Add(
          {std::max<int64_t>(blocks / 2, 1), std::max<int64_t>(blocks, 1)});
    }
    return steps;
  }

  // Double-buffered packets, and resident ones where the operand is reused.
  PacketList GoodPackets(Side side, const Values& k_steps) const {
    const int64_t tiles = tiles_[side];
    const int64_t room = RoomBlocks(side);
    PacketList list;
    const auto add = [&](Packets packets) {
      if (packets.depth() > room || std::ranges::count(list, packets) > 0)
        return;
      list.push_back(packets);
    };
    for (const int64_t step : k_steps) {
      if (step < k_blocks_) add({1, step, 2});
    }
    const bool all = o_.breadth == Breadth::kAll;
    const bool reused = tiles_[Other(side)] > 1;
    if (all || reused || list.empty()) {
      add({1, k_blocks_, 2});
      add({1, k_blocks_, 1});
    }
    if (reused) add({tiles, k_blocks_, 1});
    if (all && reused && tiles > 2) {
      add({2, k_blocks_, 2});
      // Leaves a quarter of L1 to the other operand.
      const int64_t most = room * 3 / 4 / k_blocks_;
      add({std::clamp<int64_t>(most, 1, tiles), k_blocks_, 1});
    }
    return list;
  }

  // All that are legal and keep the pins.
  PacketList AnyPackets(Side side, const Values& usual_steps) {
    const auto own = CellsOf(t_, side);
    const std::optional<int64_t> depth = o_.PinOf(own.depth);
    Values k_steps;
    for (const int64_t step : usual_steps) {
      if (step < k_blocks_ || depth) k_steps.Add(step);
    }
    k_steps.Add(k_blocks_);
    PacketList list;
    o_.ForEach(own.step_k, k_steps, [&] {
      for (const int64_t slots : {2, 1}) {
        const int64_t by_depth = depth.value_or(0) / slots / own.step_k;
        o_.ForEach(own.step, {1, tiles_[side], by_depth}, [&] {
          const Packets packets = {own.step, own.step_k, slots};
          if (packets.depth() >= 1 && packets.depth() <= RoomBlocks(side) &&
              packets.depth() == depth.value_or(packets.depth()) &&
              (own.step == 1 || own.step_k >= k_blocks_)) {
            list.push_back(packets);
          }
        });
      }
    });
    return list;
  }

  Options& o_;
  absl::FunctionRef<void()> then_;
  Tiling& t_ = o_.t;
  const Chip& chip_ = o_.workload.chip();
  int64_t k_blocks_ = KBlocks(t_);
  int64_t step_ = UsualStep(o_, t_.single_k);
  PerSide<int64_t> tiles_ = TilesOfCall(o_.p, t_);
  PerSide<int64_t> block_bytes_ = {RoomPerBlock(chip_, o_.p, t_, kSideA),
                                   RoomPerBlock(chip_, o_.p, t_, kSideB)};
  int64_t room_bytes_ =
      o_.workload.usable_l1_bytes() - ColumnValueBytes(o_.p, t_.base_n);
};

}  // namespace

int64_t UsualStep(const Options& o, int64_t k) {
  // Longer packets save little more, and nothing hides the copy of the first.
  constexpr int64_t kLongEnough = 4;
  const Problem& p = o.p;
  const Tiling& t = o.t;
  const int64_t pair_bytes =
      BlockBytes(p, t, kSideA) + BlockBytes(p, t, kSideB);
  const int64_t room =
      (o.workload.usable_l1_bytes() - ColumnValueBytes(p, t.base_n)) /
      (2 * pair_bytes + (IsMx(p.a_dtype) ? pair_bytes / 8 : 0));
  const int64_t k_blocks = CeilDiv(k, t.base_k);
  const int64_t line = kLineBytes / BytesOf(p.a_dtype, t.base_k);
  int64_t wanted = std::max(line, std::min(kLongEnough, k_blocks / 8));
  for (const Side side : kSides) {
    wanted = std::min(
        wanted, MostPacketK(o.workload.chip(), p, side, CellsOf(t, side).base) /
                    t.base_k);
  }
  return std::min(
      k_blocks, PowerOfTwoBelow(std::max<int64_t>(std::min(room, wanted), 1)));
}

void ForEachMdlLayout(Options& o, absl::FunctionRef<void()> then) {
  MdlLayouts(o, then).List();
}

void ListNormCaches(Options& o) {
  Tiling& t = o.t;
  for (const Side side : kSides) {
    if (ConvertedPacket(o.workload.chip(), o.p, t, side, true).padding_bytes() >
        0)
      return;
  }
  o.Set(t.step_ka, 1);
  o.Set(t.step_kb, 1);
  // Raises a depth towards `wanted`, as far as L1 has room.
  const auto deepen = [&](Side side, int64_t wanted) {
    int64_t block_bytes = BlockBytes(o.p, t, side);
    if (IsMx(o.p.a_dtype)) block_bytes += block_bytes / 16;
    const int64_t spare =
        (o.workload.usable_l1_bytes() - L1Bytes(o.p, t)) / block_bytes;
    int64_t& depth = CellsOf(t, side).depth;
    o.Set(depth, std::max(depth, std::min(wanted, depth + spare)));
  };
  absl::InlinedVector<std::array<int64_t, 5>, 12> offered;
  // The held operand's cache takes `group` rows of blocks, and with several the
  // other's takes what is left. A group of 0 leaves both with a bare ring.
  const auto offer = [&](Side held, int64_t group) {
    o.Set(t.iterate_order, held == kSideA ? 1 : 0);
    for (const Side side : kSides) {
      o.Set(CellsOf(t, side).step, side == held && group > 1 ? group : 1);
      o.Set(CellsOf(t, side).depth, 1);
    }
    if (!FitsL1(o)) return;
    for (const Side side : kSides) deepen(side, 2);
    const auto cache = [&](Side side) {
      deepen(side, CellsOf(t, side).step * KBlocks(t));
    };
    if (group > 0) cache(held);
    if (group > 1) cache(Other(held));
    const std::array cells = {t.iterate_order, t.step_m, t.step_n, t.depth_a1,
                              t.depth_b1};
    if (std::ranges::count(offered, cells) > 0) return;
    offered.push_back(cells);
    o.Offer();
  };
  if (o.breadth != Breadth::kProbe) offer(kSideB, 0);
  for (const Side held : {kSideB, kSideA}) offer(held, 1);
  o.EndProbe();
  for (const Side held : {kSideB, kSideA})
    offer(held, TilesOfCall(o.p, t)[held]);
}

}  // namespace cubeplan::matmul_library
