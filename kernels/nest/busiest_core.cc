#include "kernels/nest/busiest_core.h"

#include <algorithm>
#include <cmath>
#include <variant>
#include <vector>

#include "domain/operands.h"
#include "executor/timing/priced_phase.h"
#include "executor/timing/runs.h"
#include "kernels/nest/block_order.h"
#include "kernels/nest/group_turns.h"
#include "kernels/nest/last_wave.h"
#include "kernels/nest/program/cube_program.h"

namespace cubeplan::nest {
namespace {

// The turns of one core that are looked at.
constexpr int64_t kSampledTurns = 16;
// Where short blocks save the mean core less than this, it stands for all.
constexpr double kNotableSaving = 0.02;

// The blocks of one core of a grid.
BlockList InGrid(const Problem& p, const LoopNest& nest, const GridOrder& grid,
                 int64_t row, int64_t column) {
  const int64_t matrices = CeilDiv(MatrixCount(p), grid.teams);
  if (nest.m.count() <= grid.m_cores && nest.n.count() <= grid.n_cores) {
    return {{{nest.m.SizeOf(row), nest.n.SizeOf(column), nest.k.longest()},
             matrices}};
  }
  const auto runs = [](const AxisCut& cut, int64_t cores, int64_t index) {
    return AxisCut(GridShare(cut.extent(), cut.unit(), cores, index),
                   cut.unit())
        .AllRuns();
  };
  BlockList list;
  for (const AxisCut::Run& n : runs(nest.n, grid.n_cores, column)) {
    for (const AxisCut::Run& m : runs(nest.m, grid.m_cores, row)) {
      list.push_back(
          {{m.size, n.size, nest.k.longest()}, m.count * n.count * matrices});
    }
  }
  return list;
}

// A block's time over the first block's, roughly: the cube's work follows its
// area, and the copies its sides.
double WeightOf(const Extents& size, const Extents& first) {
  return (1.0 * size.m * size.n / (first.m * first.n) +
          1.0 * (size.m + size.n) / (first.m + first.n)) /
         2 * size.k / first.k;
}

// Counts the blocks of cores that take them in turn, by size. It leaves out a
// last wave that is cut.
class Census {
 public:
  // How often a core gets each size, and what that weighs.
  struct Load {
    absl::InlinedVector<double, 8> counts;
    double weight = 0;
  };

  Census(const Problem& p, const LoopNest& nest)
      : turns_(nest, p.batch),
        count_(turns_.count() - LastWave(p, nest).blocks()),
        cores_(nest.cores),
        m_(nest.m.AllRuns()),
        n_(nest.n.AllRuns()),
        k_(nest.k.AllRuns(p.bias)) {
    const double share = 1.0 * TurnsOf(0) * p.batch / turns_.count();
    for (const AxisCut::Run& k : k_) {
      for (const AxisCut::Run& m : m_) {
        for (const AxisCut::Run& n : n_) {
          sizes_.push_back({{m.size, n.size, k.size}, 0, k.first == 0});
          weights_.push_back(WeightOf(sizes_.back().size, sizes_[0].size));
          mean_.counts.push_back(share * m.count * n.count * k.count);
          mean_.weight += mean_.counts.back() * weights_.back();
        }
      }
    }
  }

  const Turns& turns() const { return turns_; }
  int64_t TurnsOf(int64_t core) const { return CeilDiv(count_ - core, cores_); }
  // As many turns as core 0 has, each with the average mix of sizes.
  const Load& mean() const { return mean_; }

  Load SampleOf(int64_t core) const {
    const int64_t own = TurnsOf(core);
    const int64_t sampled = std::min(own, kSampledTurns);
    Load load;
    load.counts.resize(sizes_.size());
    for (int64_t i = 0; i < sampled; ++i) {
      // Uneven gaps keep the sample from falling in step with the order.
      const int64_t jitter = i * i * 7 % sampled * (own - sampled) / sampled;
      const BlockIndex block =
          turns_.BlockOf(core + (i * own + jitter) / sampled * cores_);
      const size_t size =
          (RunOf(k_, block.k) * m_.size() + RunOf(m_, block.m)) * n_.size() +
          RunOf(n_, block.n);
      load.counts[size] += 1.0 * own / sampled;
      load.weight += weights_[size] * own / sampled;
    }
    return load;
  }

  // Rounds the running total, so that no turn is lost.
  BlockList ListOf(const Load& load) const {
    BlockList list;
    double total = 0;
    for (size_t i = 0; i < sizes_.size(); ++i) {
      Blocks blocks = sizes_[i];
      blocks.count = std::llround(total + load.counts[i]) - std::llround(total);
      total += load.counts[i];
      if (blocks.count > 0) list.push_back(blocks);
    }
    return list;
  }

 private:
  Turns turns_;
  int64_t count_;
  int64_t cores_;
  AxisCut::Runs m_;
  AxisCut::Runs n_;
  AxisCut::Runs k_;
  BlockList sizes_;
  absl::InlinedVector<double, 8> weights_;
  Load mean_;
};

// The core that has the most to do, with the last wave cut into parts.
BlockList BusiestWithPart(const Problem& p, const LoopNest& nest,
                          const LastWave& wave) {
  const Census census(p, nest);
  const std::vector<WavePiece> parts = wave.Parts();
  const bool is_exact = census.TurnsOf(0) <= kSampledTurns;
  Census::Load busiest;
  const WavePiece* its_part = nullptr;
  double most = 0;
  for (int64_t core = 0; core < nest.cores; ++core) {
    Census::Load load = is_exact ? census.SampleOf(core) : census.mean();
    const WavePiece* part = core < std::ssize(parts) ? &parts[core] : nullptr;
    const double weight =
        load.weight + (part ? WeightOf(part->size, nest.first_block()) : 0);
    if (weight <= most) continue;
    most = weight;
    busiest = std::move(load);
    its_part = part;
  }
  BlockList list = census.ListOf(busiest);
  if (its_part != nullptr)
    list.push_back({its_part->size, 1, its_part->origin.k == 0, wave.cuts_k()});
  return list;
}

BlockList BusiestInTurn(const Problem& p, const LoopNest& nest) {
  if (const LastWave wave(p, nest); wave.blocks() > 0) {
    return BusiestWithPart(p, nest, wave);
  }
  const int64_t turns =
      p.batch * nest.m.count() * nest.n.count() * nest.k.count();
  if (turns <= nest.cores) return {{nest.first_block(), 1}};
  const Census census(p, nest);
  const int64_t most = census.TurnsOf(0);
  Census::Load busiest = census.mean();
  // The emulator too takes the mean of a very long list.
  if (turns > kMaxListedTasks || busiest.weight > (1 - kNotableSaving) * most) {
    return census.ListOf(busiest);
  }
  if (most <= kSampledTurns) busiest.weight = 0;  // A sample is then exact.
  // The first cores may have a turn more than the others.
  const int64_t with_most = (turns - 1) % nest.cores + 1;
  for (const int64_t core :
       {int64_t{0}, int64_t{1}, with_most - 1, with_most / 2, with_most}) {
    if (core >= nest.cores || census.TurnsOf(core) <= busiest.weight) continue;
    Census::Load load = census.SampleOf(core);
    if (load.weight > busiest.weight) busiest = std::move(load);
  }
  return census.ListOf(busiest);
}

// The blocks of the core for which `weigh` has the largest sum.
BlockList HeaviestCore(const GroupTurns& turns, int64_t cores,
                       const auto& weigh) {
  std::vector<double> weights(cores);
  for (int64_t turn = 0; turn < turns.count(); ++turn) {
    weights[turn % cores] += weigh(turns.BlockOf(turn).size);
  }
  BlockList list;
  for (int64_t turn = std::ranges::max_element(weights) - weights.begin();
       turn < turns.count(); turn += cores) {
    const Extents size = turns.BlockOf(turn).size;
    auto* same = std::ranges::find_if(list, [&](const Blocks& blocks) {
      return blocks.size.m == size.m && blocks.size.n == size.n;
    });
    if (same == list.end()) same = &list.emplace_back(Blocks{size});
    ++same->count;
  }
  return list;
}

// A block that is narrow, or so small as to need barriers, may be the slowest.
BlockList AwkwardInGroups(const Problem& p, const LoopNest& nest) {
  const GroupTurns turns(p, nest);
  if (turns.count() > kMaxListedTasks) return {};
  const Extents first = nest.first_block();
  bool has_awkward = false;
  BlockList list = HeaviestCore(turns, nest.cores, [&](const Extents& size) {
    const bool is_narrow = size.n < first.n;
    const bool is_low = size.m < first.m && NeedsCubeBarrier(size.m, size.n);
    has_awkward |= is_narrow || is_low;
    return WeightOf({size.m, first.n, size.k}, first) * (is_narrow ? 2 : 1) +
           (is_low && !is_narrow ? 1 : 0);
  });
  return has_awkward ? list : BlockList();
}

BlockList BusiestInGroups(const Problem& p, const LoopNest& nest) {
  const GroupTurns turns(p, nest);
  if (turns.count() > kMaxListedTasks) {
    BlockList list;
    // As many turns as core 0 has, with the average mix of sizes.
    const double share =
        1.0 * CeilDiv(turns.count(), nest.cores) / turns.count();
    double total = 0;
    for (const AxisCut::Run& n : nest.n.AllRuns()) {
      for (const auto& [height, rows] : turns.heights()) {
        const int64_t before = std::llround(total);
        total += share * rows * n.count;
        if (std::llround(total) == before) continue;
        list.push_back({{height, n.size, p.k}, std::llround(total) - before});
      }
    }
    return list;
  }
  return HeaviestCore(turns, nest.cores, [&](const Extents& size) {
    return WeightOf(size, nest.first_block());
  });
}

// The pieces in which FixPipe writes one row of a block.
double WritePieces(const Tensor& sums, int64_t block_cols, int64_t tile_cols) {
  double pieces = 0;
  for (const AxisCut::Run& tiles : AxisCut(block_cols, tile_cols).AllRuns()) {
    const Runs row = RunsOf(sums, 1, tiles.size);
    pieces += tiles.count * (row.UnitsTouched(kLineBytes) +
                             row.FurtherEqualPieces() + row.PartialSectors());
  }
  return pieces;
}

// Likewise for MTE2, where a block's length runs along the rows of an input.
double ReadPieces(const Tensor& input, int64_t block, int64_t packet) {
  double pieces = 0;
  for (const AxisCut::Run& packets : AxisCut(block, packet).AllRuns()) {
    const Runs row = RunsOf(input, 1, packets.size);
    pieces +=
        packets.count * (row.UnitsTouched(kLineBytes) + row.FurtherPieces());
  }
  return pieces;
}

// Whether a block that is `tail` long on `side` may take longer than a full
// one.
bool IsAwkward(const Problem& p, const LoopNest& nest, const Stages& stages,
               Side side, int64_t tail) {
  const Extents first = nest.first_block();
  const int64_t full = first.outer(side);
  Extents edge = first;
  edge.outer(side) = tail;
  const auto& [a, b] = nest.call.operands;
  const auto has_barriers = [&](const Extents& block) {
    return NeedsCubeBarrier(std::min(block.m, a.base),
                            std::min(block.n, b.base));
  };
  // With two slots in L0, the loads hide a barrier.
  if (nest.call.l0_slots == 1 && (side == kSideB || p.groups == 1) &&
      has_barriers(edge) && !has_barriers(first))
    return true;
  const Tensor& sums = stages.tensors[stages.sums];
  if (side == kSideB &&
      WritePieces(sums, tail, b.base) > WritePieces(sums, full, b.base))
    return true;
  const Tensor& input = stages.tensors[stages.inputs[side]];
  const OperandSpec& own = nest.call.operands[side];
  const int64_t packet = nest.call.norm ? own.base : own.group;
  return input.format == Format::kNd && input.row_axis == &Point::k &&
         ReadPieces(input, tail, packet) > ReadPieces(input, full, packet);
}

}  // namespace

BlockList BusiestCore(const Problem& problem, const LoopNest& nest) {
  if (std::holds_alternative<GroupOrder>(nest.order)) {
    return BusiestInGroups(problem, nest);
  }
  const auto* grid = std::get_if<GridOrder>(&nest.order);
  return grid != nullptr ? InGrid(problem, nest, *grid, 0, 0)
                         : BusiestInTurn(problem, nest);
}

BlockList CoreOfAwkwardEdge(const Problem& problem, const LoopNest& nest,
                            const Stages& stages, Side side) {
  if (std::holds_alternative<GroupOrder>(nest.order)) {
    return side == kSideB ? AwkwardInGroups(problem, nest) : BlockList();
  }
  const AxisCut& cut = side == kSideA ? nest.m : nest.n;
  const int64_t last = cut.count() - 1;
  const int64_t tail = cut.SizeOf(last);
  if (tail >= cut.longest() || !IsAwkward(problem, nest, stages, side, tail))
    return {};
  BlockIndex edge;
  (side == kSideA ? edge.m : edge.n) = last;
  if (const auto* grid = std::get_if<GridOrder>(&nest.order)) {
    return InGrid(problem, nest, *grid, edge.m % grid->m_cores,
                  edge.n % grid->n_cores);
  }
  const Census census(problem, nest);
  // With many turns, every core has its share of the edge.
  if (census.TurnsOf(0) > kSampledTurns) return {};
  return census.ListOf(
      census.SampleOf(census.turns().TurnOf(edge) % nest.cores));
}

}  // namespace cubeplan::nest
