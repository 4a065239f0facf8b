// The MDL template: large packets, from which MTE1 cuts blocks.
//
// A call is a nest of loops, each cutting M, N or K into pieces:
//
//   the whole call
//     the held operand's scale packets, and its groups
//       the swept operand's scale packets, and its groups
//         the swept operand's blocks, then the held one's: a tile
//           K packets, the longest first
//             K steps
//
// Each kind of packet, a Feed, belongs to one loop, which copies it before each
// piece and releases it afterwards. That is a loop over groups if the packet
// covers the call's K, and one of the K loops if not.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/container/inlined_vector.h"
#include "domain/arith.h"
#include "domain/type_facts.h"
#include "kernels/matmul_library/call.h"
#include "kernels/matmul_library/cube_core.h"
#include "kernels/matmul_library/loops.h"

namespace cubeplan::matmul_library {
namespace {

struct Feed {
  L1Matrix matrix;
  int64_t outer = 0;  // The extents of a full packet.
  int64_t k = 0;
  Queue queue;
  bool pinned = false;
};

// In the order in which the library copies them. A mask has a bit for each.
using FeedMask = unsigned;
constexpr size_t kFeedCount = 4;
constexpr size_t DataFeed(Side side) { return side; }
constexpr size_t ScaleFeed(Side side) { return 2 + side; }
constexpr FeedMask Bit(size_t feed) { return 1U << feed; }

struct Level {
  int64_t Extents::* size = nullptr;  // What the loop cuts.
  int64_t unit = 0;
  Point stride;
  FeedMask feeds = 0;
  bool copies_ahead = false;  // The next piece's packets, before this piece.
  bool staggered = false;
};

// The loops above the tile always have these places.
constexpr size_t kBlockLevel = 5;
constexpr size_t kTileLevel = 7;
constexpr size_t kMostLevels = kTileLevel + kFeedCount + 1;

struct Nest {
  absl::InlinedVector<Level, kMostLevels> levels;
  // The feeds that cover K, and those of them that are copied once a call.
  // Together they determine the levels.
  FeedMask resident = 0;
  FeedMask kept = 0;
  size_t a_level = 0;  // The one that copies A.
  Output output;
};

// What a loop hands to the loops inside it.
struct Piece {
  Extents extent;
  StepRole role;
  // Copies that an outer loop owes. The library copies A first, so they wait
  // for the first copy of A.
  NodeId owed = kNone;
};

class MdlCallBuilder final : public CallBuilder {
 public:
  MdlCallBuilder(ScheduleBuilder& builder, const Workload& workload,
                 const Tensors& tensors, const CallSpec& spec)
      : builder_(builder),
        spec_(spec),
        core_(builder, workload, tensors, spec),
        feed_count_(IsMx(workload.problem.a_dtype) ? kFeedCount : 2) {
    for (const Side side : {kSideA, kSideB}) {
      AddFeed(side, /*scales=*/false);
      if (feed_count_ == kFeedCount) AddFeed(side, /*scales=*/true);
    }
  }

  NodeId SetUp() override {
    NodeId set_up = core_.SetUp();
    for (const Feed& feed : feeds()) {
      if (!feed.pinned) continue;
      set_up = builder_.InOrder({set_up, Copy(feed, feed.outer, feed.k),
                                 feed.queue.await, feed.queue.release});
    }
    return set_up;
  }

  NodeId Call(const Extents& extent, const Output& output) override {
    const StepRole role = core_.TileRole(output);
    const Memo<6>::Key key = {extent.m,      extent.n,
                              extent.k,      static_cast<int64_t>(role.start),
                              output.tensor, output.atomic_add};
    return calls_.Get(key, [&] {
      const Nest nest = NestOf(extent, output);
      return builder_.InOrder(
          {core_.Scalar(ScalarTask::kCall), Enter(nest, 0, {extent, role})});
    });
  }

 private:
  absl::Span<const Feed> feeds() const { return {feeds_.data(), feed_count_}; }

  void AddFeed(Side side, bool scales) {
    constexpr const char* kNames[] = {"A packet", "B packet", "A scale packet",
                                      "B scale packet"};
    const OperandSpec& operand = spec_.operands[side];
    const size_t index = scales ? ScaleFeed(side) : DataFeed(side);
    Feed& feed = feeds_[index];
    feed.outer = operand.group * (scales ? operand.scale_factor : 1);
    feed.k = operand.packet_k * (scales ? operand.scale_factor_k : 1);
    feed.pinned = operand.pinned;
    feed.queue = builder_.AddQueue(kNames[index], Pipe::kMte2, Pipe::kMte1,
                                   static_cast<int32_t>(operand.slots));
    feed.matrix = core_.Layout(side, scales, feed.outer, feed.k);
    feed.matrix.at = {builder_.AddBuffer(kNames[index], Memory::kL1,
                                         feed.matrix.bytes, feed.queue),
                      scales ? kScaleOffset[side] : kDataOffset[side]};
    (scales ? sources_[side].scales : sources_[side].data) = feed.matrix;
  }

  // Appends a loop along K, or along the outer axis of `side`. It moves through
  // the packets that are already in L1.
  Level& AddLevel(Nest& nest, FeedMask& in_l1, bool along_k, Side side,
                  int64_t unit, FeedMask own) const {
    Level& level = nest.levels.emplace_back();
    level.size = along_k          ? &Extents::k
                 : side == kSideA ? &Extents::m
                                  : &Extents::n;
    level.unit = unit;
    level.feeds = own;
    level.stride.*(along_k ? &Point::k : OuterAxis(side)) = unit;
    for (size_t f = 0; f < feed_count_; ++f) {
      const L1Matrix& matrix = feeds_[f].matrix;
      if ((in_l1 & Bit(f)) == 0 || (!along_k && matrix.side != side)) continue;
      level.stride.*matrix.at.offset_axis =
          along_k ? matrix.BytesAlongK(unit) : matrix.BytesAlongOuter(unit);
    }
    if ((own & Bit(DataFeed(kSideA))) != 0) {
      nest.a_level = nest.levels.size() - 1;
    }
    in_l1 |= own;
    return level;
  }

  // The K length of each feed that streams, or 0. Loops can only nest if the
  // lengths divide one another. The rules see to that for the data; scale
  // packets are shortened until it holds.
  std::array<int64_t, kFeedCount> StreamLengths(FeedMask resident) const {
    std::array<int64_t, kFeedCount> lengths = {};
    for (size_t f = 0; f < feed_count_; ++f) {
      if ((resident & Bit(f)) == 0) lengths[f] = feeds_[f].k;
    }
    const int64_t longest_data =
        std::max(lengths[DataFeed(kSideA)], lengths[DataFeed(kSideB)]);
    for (const Side side : {kSideA, kSideB}) {
      int64_t& length = lengths[ScaleFeed(side)];
      if (length == 0) continue;
      length = length >= longest_data ? RoundDown(length, longest_data)
                                      : lengths[DataFeed(side)];
    }
    int64_t& a = lengths[ScaleFeed(kSideA)];
    int64_t& b = lengths[ScaleFeed(kSideB)];
    if (a > 0 && b > 0) {
      (a > b ? a : b) = RoundDown(std::max(a, b), std::min(a, b));
    }
    return lengths;
  }

  void AddKLevels(Nest& nest, FeedMask in_l1) const {
    std::array<int64_t, kFeedCount> lengths = StreamLengths(nest.resident);
    while (const int64_t longest = std::ranges::max(lengths)) {
      FeedMask own = 0;
      for (size_t f = 0; f < kFeedCount; ++f) {
        if (lengths[f] != longest) continue;
        own |= Bit(f);
        lengths[f] = 0;
      }
      const bool outermost = nest.levels.size() == kTileLevel;
      Level& level = AddLevel(nest, in_l1, true, kSideA, longest, own);
      level.staggered = outermost && spec_.k_shift;
      level.copies_ahead = spec_.prefetch && AreDoubleBuffered(own);
    }
    AddLevel(nest, in_l1, true, kSideA, spec_.base_k, 0);
  }

  Nest NestOf(const Extents& call, const Output& output) const {
    const Side held = spec_.held;
    const Side swept = Other(held);
    Nest nest;
    nest.output = output;
    FeedMask in_l1 = 0;
    for (size_t f = 0; f < feed_count_; ++f) {
      const Feed& feed = feeds_[f];
      if (feed.k < call.k) continue;
      nest.resident |= Bit(f);
      if (feed.pinned) {
        in_l1 |= Bit(f);
      } else if (feed.matrix.side == swept && !spec_.operands[swept].reloads &&
                 feed.outer >= call.outer(swept)) {
        nest.kept |= Bit(f);
      }
    }
    const FeedMask by_group = nest.resident & ~nest.kept & ~in_l1;

    AddLevel(nest, in_l1, false, swept, kMaxDimension, nest.kept);
    for (const Side side : {held, swept}) {
      const OperandSpec& operand = spec_.operands[side];
      const FeedMask scales = by_group & Bit(ScaleFeed(side));
      FeedMask data = by_group & Bit(DataFeed(side));
      if (spec_.operands[held].reloads) data = side == swept ? by_group : 0;
      AddLevel(nest, in_l1, false, side,
               scales != 0 ? feeds_[ScaleFeed(side)].outer : kMaxDimension,
               scales);
      AddLevel(nest, in_l1, false, side, operand.group, data).copies_ahead =
          operand.preload && data != 0 && AreDoubleBuffered(data);
    }
    for (const Side side : {swept, held}) {
      AddLevel(nest, in_l1, false, side, spec_.operands[side].base, 0);
    }
    AddKLevels(nest, in_l1);
    return nest;
  }

  bool AreDoubleBuffered(FeedMask mask) const {
    for (size_t f = 0; f < feed_count_; ++f) {
      if ((mask & Bit(f)) != 0 && feeds_[f].queue.slots < 2) return false;
    }
    return true;
  }

  NodeId Copy(const Feed& feed, int64_t outer, int64_t k) {
    return copies_.Get({outer, k, feed.matrix.at.buffer}, [&] {
      L1Matrix slot = feed.matrix;
      slot.at.offset_axis = nullptr;
      return builder_.InOrder(
          {core_.Copy(slot, outer, k, feed.queue.acquire), feed.queue.publish});
    });
  }

  using Nodes = absl::InlinedVector<NodeId, 16>;

  void AppendCopies(FeedMask mask, const Extents& extent, Nodes& nodes) {
    for (size_t f = 0; f < feed_count_; ++f) {
      if ((mask & Bit(f)) == 0) continue;
      const Feed& feed = feeds_[f];
      nodes.push_back(Copy(feed, extent.outer(feed.matrix.side), extent.k));
    }
  }

  void AppendFlags(FeedMask mask, NodeId Queue::* which, Nodes& nodes) const {
    for (size_t f = 0; f < feed_count_; ++f) {
      if ((mask & Bit(f)) != 0) nodes.push_back(feeds_[f].queue.*which);
    }
  }

  // The loop at `depth`, with all inside it.
  NodeId Enter(const Nest& nest, size_t depth, const Piece& piece) {
    const Extents& extent = piece.extent;
    if (depth == nest.levels.size()) {
      return core_.Step(extent, piece.role, sources_);
    }
    const Level& level = nest.levels[depth];
    if (depth != kTileLevel && level.feeds == 0 &&
        extent.*level.size <= level.unit) {
      return Enter(nest, depth + 1, piece);
    }
    const bool writes = depth <= kTileLevel;
    const Memo<8>::Key key = {
        extent.m, extent.n, extent.k, piece.owed,
        2 * static_cast<int64_t>(piece.role.start) + piece.role.flips_unit_flag,
        writes ? 2 * nest.output.tensor + nest.output.atomic_add : 0,
        nest.resident,
        // Inside the groups it only matters whether copies are owed.
        depth < kBlockLevel ? nest.kept : 0};
    return loops_[depth].Get(key, [&] {
      const NodeId loop = Loop(nest, depth, piece);
      return depth == kTileLevel
                 ? core_.Tile(extent.m, extent.n, nest.output, loop)
                 : loop;
    });
  }

  NodeId Loop(const Nest& nest, size_t depth, const Piece& whole) {
    const Level& level = nest.levels[depth];
    const Split split = {whole.extent.*level.size, level.unit, level.stride,
                         level.staggered};
    const int64_t last = split.count() - 1;
    const bool along_k = depth >= kTileLevel;
    const bool ahead = level.copies_ahead;
    const bool first_differs =
        ahead || whole.owed != kNone ||
        (along_k && whole.role.start != MmadStart::kAccumulate);
    const bool last_differs = ahead || (along_k && whole.role.flips_unit_flag);
    const bool copies_tail = ahead && split.SizeOf(last) < split.unit;

    const auto body = [&](int64_t index, int64_t size) {
      Piece piece = {whole.extent, whole.role};
      piece.extent.*level.size = size;
      if (along_k) {
        piece.role = RoleOfPart(whole.role, index == 0, index == last);
      }
      Nodes nodes;
      if (!ahead || index == 0) AppendCopies(level.feeds, piece.extent, nodes);
      if (index == 0) nodes.push_back(whole.owed);
      AppendFlags(level.feeds, &Queue::await, nodes);
      if (ahead && index < last) {
        Extents next = piece.extent;
        next.*level.size = split.SizeOf(index + 1);
        Nodes copies;
        AppendCopies(level.feeds, next, copies);
        nodes.push_back(builder_.At(level.stride, builder_.InOrder(copies)));
      }
      if (depth < nest.a_level) {
        piece.owed = Owed(nodes);
        nodes.clear();
      }
      nodes.push_back(Enter(nest, depth + 1, piece));
      AppendFlags(level.feeds, &Queue::release, nodes);
      return builder_.InOrder(nodes);
    };
    return ForEachPiece(builder_, split,
                        {first_differs ? 1 : 0, copies_tail ? last - 1 : 0,
                         last_differs ? last : 0},
                        body);
  }

  // Owed copies are part of a key, so equal ones must share a node too.
  NodeId Owed(const Nodes& nodes) {
    Memo<6>::Key key = {};
    if (nodes.size() > key.size()) return builder_.InOrder(nodes);
    key.fill(kNone);
    std::ranges::copy(nodes, key.begin());
    return owed_.Get(key, [&] { return builder_.InOrder(nodes); });
  }

  ScheduleBuilder& builder_;
  CallSpec spec_;
  CubeCore core_;
  size_t feed_count_;
  std::array<Feed, kFeedCount> feeds_;
  PerSide<BlockSource> sources_;

  Memo<6> calls_;
  Memo<3> copies_;
  Memo<6> owed_;
  std::array<Memo<8>, kMostLevels> loops_;
};

}  // namespace

std::unique_ptr<CallBuilder> MdlCalls(ScheduleBuilder& builder,
                                      const Workload& workload,
                                      const Tensors& tensors,
                                      const CallSpec& spec) {
  return std::make_unique<MdlCallBuilder>(builder, workload, tensors, spec);
}

}  // namespace cubeplan::matmul_library
