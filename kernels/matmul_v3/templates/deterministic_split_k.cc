// All cores work on one block of C at a time. Each has a run of the chunks of
// K, and sums them into its own plane of a workspace, which the vector cores
// add up. A block is a strip of the held operand times a panel of the other.

#include <algorithm>

#include "kernels/matmul_v3/templates/template.h"

namespace cubeplan::matmul_v3 {
namespace {

using library::Other;

// The widest row of partial sums that a vector core adds in one piece.
constexpr int64_t kWidestSumRow = 12288;
// The longest panel that is known to run rightly.
constexpr int64_t kLongestPanel = 8192;

// The panel that is nearest to `wanted` and right for the problem's whole key.
// `wanted` is all of that axis or a multiple of 128.
int64_t SafePanel(const Problem& p, Side held, int64_t wanted) {
  const int64_t size = library::SizesOf(p).outer(Other(held));
  if (std::min(wanted, size) > kLongestPanel) {
    return RoundUp(CeilDiv(size, CeilDiv(size, kLongestPanel)), kSplitBaseSide);
  }
  if (wanted < size) return wanted;
  if (!KeyHasSeveralN(p)) return Up16(size);
  // A ragged N needs the sliced way, so the panel must differ from every size.
  return held == kSideA ? RoundUp(size, kWorkspaceRowUnit) : Up16(size + 1);
}

class DeterministicSplit final : public Template {
  void Describe(const Config& c, nest::LoopNest& nest) const override {
    const Tiling& t = c.t;
    const bool holds_a = nest.call.held == kSideA;
    const bool dense = t.single_n < c.p.n || (holds_a && t.single_n == c.p.n);
    nest.k = {c.p.k, t.single_k, t.cores};
    nest.order = nest::StripOrder{.m_fastest = holds_a};
    nest.loops[0] = {&Extents::k, t.single_k};
    nest.sums = {.merge = nest::Sums::Merge::kPlanes,
                 .wide = true,
                 .row_unit = dense ? 1 : kWorkspaceRowUnit};
    // There is a kernel for each order, which preloads what streams.
    nest.call.operands[Other(nest.call.held)].preload = true;
  }

  void Fill(const Workload& workload, PartialTiling cells,
            Tiling& t) const override {
    const Problem& p = workload.problem;
    // Any cell that tells the tiling from its mirror image decides.
    bool holds_a = DefaultHeldSide(p) == kSideA;
    if (cells.single_m && cells.single_m != kSplitStrip) holds_a = false;
    if (cells.single_n && cells.single_n != kSplitStrip) holds_a = true;
    if (cells.depth_a1) holds_a = *cells.depth_a1 == kSplitSteps * kSplitSteps;
    if (cells.depth_b1) holds_a = *cells.depth_b1 != kSplitSteps * kSplitSteps;
    if (cells.step_m) holds_a = *cells.step_m > 1;
    if (cells.step_n) holds_a = *cells.step_n == 1;
    if (cells.iterate_order) holds_a = *cells.iterate_order == 1;
    const Side held = holds_a ? kSideA : kSideB;

    SetThreeByThree(p, held, t, cells.step_ka.value_or(kSplitSteps));
    CellsOf(t, held).single = kSplitStrip;
    CellsOf(t, Other(held)).single =
        SafePanel(p, held, DefaultPanel(workload, held, t.cores));
    t.single_k = cells.single_k.value_or(t.single_k);
    t.cores = DefaultSplitCores(p, t);
    t.db_l0c = library::MostL0cSlots(workload.chip(), t);
  }

  void CheckCells(const Config& c, Findings& findings) const override {
    const Tiling& t = c.t;
    CheckChunk(t, findings);
    const Extents base = SplitBase(c.p);
    if (t.base_m != base.m || t.base_n != base.n || t.base_k != base.k) {
      findings.Illegal("mmv3-chunk", {"base_m", "base_n", "base_k"},
                       "the kernel has its base block compiled in; set base_m "
                       "and base_n to ",
                       base.m, " and base_k to ", base.k);
    }
    const Side side = library::HeldSide(t);
    const auto held = CellsOf(t, side);
    const auto streamed = CellsOf(t, Other(side));
    if (held.single != kSplitStrip || held.step != kSplitSteps ||
        streamed.step != 1 || held.depth != kSplitSteps * t.step_ka ||
        streamed.depth != 2 * t.step_ka || t.step_ka > kSplitSteps) {
      findings.Illegal(
          "mmv3-chunk",
          {"iterate_order", "single_m", "single_n", "step_m", "step_n",
           "step_ka", "depth_a1", "depth_b1"},
          side == kSideA ? "iterate_order 1 needs single_m 384, step_m 3, "
                           "step_n 1, K steps of 3, depth_a1 9 and depth_b1 6"
                         : "iterate_order 0 needs single_n 384, step_m 1, "
                           "step_n 3, K steps of 3, depth_a1 6 and depth_b1 9");
    } else if (t.step_ka < kSplitSteps) {
      findings.Tolerated(
          "mmv3-chunk", {"step_ka", "step_kb", "single_k"}, "the K steps are ",
          t.step_ka, "; it runs, but the kernel is built for ", kSplitSteps);
    }
  }

  void CheckSizes(const Config& c, Findings& findings) const override {
    const int64_t chunks = CeilDiv(c.p.k, c.t.single_k);
    if (c.t.cores <= chunks) return;
    findings.Illegal(
        "mmv3-chunk", {"cores", "single_k"}, "K has ", chunks,
        " chunks and cores is ", c.t.cores,
        ", so a workspace is summed but never written; lower cores to ",
        chunks);
  }

  // The kernel sums in one of two ways. It takes the sliced way whenever the
  // panel differs from the matrix's size, even if it is larger.
  void CheckEntry(const Config& c, Findings& findings) const override {
    const Problem& p = c.p;
    const Tiling& t = c.t;
    const int64_t unit = C0Of(p.c_dtype);
    const bool holds_a = library::HeldSide(t) == kSideA;
    if (holds_a ? t.single_n == p.n : t.single_m == p.m) {
      if (holds_a || p.n % unit == 0) return;
      return findings.Illegal(
          "mmv3-sum-rows", {"iterate_order", "single_m"},
          "with iterate_order 0 and single_m equal to m, the vector cores sum "
          "the last strip rightly only if n is a multiple of ",
          unit, "; raise single_m to ", Up16(p.m + 1));
    }
    const auto refuse = [&](const auto&... words) {
      findings.Illegal("mmv3-slice", {"single_n"}, words...);
    };
    const int64_t padded = RoundUp(t.single_n, kWorkspaceRowUnit);
    const int64_t last = RoundUp((p.n - 1) % t.single_n + 1, kWorkspaceRowUnit);
    const int64_t widest = t.single_n < p.n ? std::max(t.single_n, last) : last;
    if (widest > kWidestSumRow) {
      refuse("a slice of N is ", widest,
             " wide, and a vector core sums at most ", kWidestSumRow,
             "; lower single_n");
    } else if (t.single_n < p.n && t.single_n % unit != 0) {
      refuse("single_n is ", t.single_n, " and n ", p.n,
             ", and a slice whose rows are not a multiple of 32 bytes is "
             "written askew; take ",
             padded);
    } else if (std::min(p.m, t.single_m) * last > t.single_m * t.single_n) {
      refuse("the last slice of N is padded to ", last,
             " columns, and overruns a workspace of single_n, ", t.single_n,
             "; take ", padded);
    }
  }

  void CheckKnownCells(const Config& c, Findings& findings) const override {
    CheckKnownLimit("single_m", c.t.single_m, kLongestPanel + kFractalRows,
                    findings);
    CheckKnownLimit("single_n", c.t.single_n, kLongestPanel, findings);
    if (c.t.cores > 1) return;
    // Cards have run this, so it is no more than a breach.
    findings.Tolerated(
        "mmv3-race", {"cores", "template"},
        "a vector core waits for the sums only when it adds a second core's, "
        "so on one core it may write C before they arrive; take more cores, or "
        "the template base");
  }

  void ListOutlines(Options& o) const override {
    const Problem& p = o.p;
    const int64_t chunks = CeilDiv(p.k, kSplitSteps * SplitBase(p).k);
    if (chunks == 1 && !o.has_pins()) return;
    // The fewest cores that need no more chunks each than `most` cores would.
    const auto even = [&](int64_t most) {
      return CeilDiv(chunks, CeilDiv(chunks, std::max<int64_t>(most, 1)));
    };
    const Values counts =
        o.ByBreadth({even(o.cores())}, {},
                    {std::min(o.cores(), chunks), even(o.cores() / 2)});
    for (const Side held : library::kSides) {
      SetThreeByThree(p, held, o.t);
      CellsOf(o.t, held).single = kSplitStrip;
      o.t.db_l0c = library::MostL0cSlots(o.workload.chip(), o.t);
      o.Restart(std::move(o.t));  // Puts back any pin that those overwrote.
      // A shorter panel keeps the cores' workspaces within L2.
      const int64_t size = library::SizesOf(p).outer(Other(held));
      Values panels;
      for (const int64_t most : o.ByBreadth({size, 1024}, {}, {2048, 512})) {
        const int64_t ways = CeilDiv(size, most);
        panels.Add(
            SafePanel(p, held, library::SliceOf(size, ways, kSliceUnit)));
      }
      o.ForEach(CellsOf(o.t, Other(held)).single, panels,
                [&] { o.OfferEach(o.t.cores, counts); });
    }
  }

  // The outline has decided these.
  void ListBaseK(Options& o) const override { o.Offer(); }
  void ListPackets(Options& o) const override { o.Offer(); }
};

constexpr DeterministicSplit kInstance;

}  // namespace

const Template* const kDeterministicSplitTemplate = &kInstance;

}  // namespace cubeplan::matmul_v3
