#include "kernels/matmul_api/traffic.h"

#include <algorithm>
#include <utility>

#include "absl/strings/string_view.h"
#include "domain/arith.h"
#include "domain/operands.h"
#include "kernels/matmul_api/grid.h"
#include "kernels/matmul_library/windows.h"

namespace cubeplan::matmul_api {
namespace {

using matmul_library::CallSpec;
using matmul_library::Extents;
using matmul_library::kSideA;
using matmul_library::kSideB;
using matmul_library::Side;
using matmul_library::Visits;

// One outer axis, as the cores walk it side by side.
struct AxisWalk {
  double passes = 1;
  double groups = 1;  // The busiest core's, over all passes.
  double tiles = 1;
  // How often the other operand is read along this axis: by the busiest core,
  // and by all of them.
  double core_reads = 1;
  double all_reads = 1;
};

AxisWalk WalkOf(const CallSpec& spec, Extents call, Side side, int64_t extent,
                int64_t blocks, int64_t cores) {
  const matmul_library::OperandSpec& operand = spec.operands[side];
  const int64_t whole = call.outer(side);
  const int64_t tail = extent - (blocks - 1) * whole;
  const int64_t passes = CeilDiv(blocks, cores);
  // The first core has the last block only if that is alone in its pass.
  const bool owns_tail = blocks - 1 == (passes - 1) * cores;
  const auto pieces = [&](int64_t unit) {
    return static_cast<double>((passes - 1) * CeilDiv(whole, unit) +
                               CeilDiv(owns_tail ? tail : whole, unit));
  };
  const Side other = matmul_library::Other(side);
  const double reads = ReadsOf(spec, call, other);
  call.outer(side) = tail;
  const double tail_reads = tail == whole ? reads : ReadsOf(spec, call, other);
  return {.passes = static_cast<double>(passes),
          .groups = pieces(operand.group),
          .tiles = pieces(operand.base),
          .core_reads = (passes - 1) * reads + (owns_tail ? tail_reads : reads),
          .all_reads = (blocks - 1) * reads + tail_reads};
}

}  // namespace

CallSpec CallSpecOf(const Tiling& tiling) {
  return absl::string_view(tiling.template_name) == "norm"
             ? matmul_library::NormSpecOf(tiling)
             : matmul_library::MdlSpecOf(tiling);
}

Traffic MatmulTraffic(const Workload& workload, const Tiling& tiling) {
  const Problem& p = workload.problem;
  const Grid grid = GridOf(p, tiling);
  const CallSpec spec = CallSpecOf(tiling);
  const int64_t rows = MatrixRows(p);
  const Extents call = {std::min(tiling.single_m, rows),
                        std::min(tiling.single_n, p.n),
                        std::min(tiling.single_k, p.k)};
  const AxisWalk m =
      WalkOf(spec, call, kSideA, rows, grid.m_blocks, grid.m_cores);
  const AxisWalk n =
      WalkOf(spec, call, kSideB, p.n, grid.n_blocks, grid.n_cores);
  const double matrices = CeilDiv(MatrixCount(p), grid.batch_cores);

  const bool adds_residual = p.epilogue == Epilogue::kAdd;
  const double c_bytes = matmul_library::ProblemBytes(p)[Stream::kC];
  auto nest = matmul_library::ProblemNest(p, adds_residual ? c_bytes : 0);
  if (grid.k_cores > 1) {
    nest.SetFirstTouch(adds_residual ? Stream::kPartial : Stream::kC, c_bytes);
  }
  // A window that is one of `m_parts` x `n_parts` of a matrix. An operand that
  // stays in L1 is not touched in all the windows that use it.
  const auto add = [&](double m_parts, double n_parts) {
    nest.Add(matrices * m_parts * n_parts, {std::min(n_parts, n.core_reads),
                                            std::min(m_parts, m.core_reads)});
  };

  const Visits requests = {n.all_reads, m.all_reads,
                           static_cast<double>(grid.k_cores)};
  nest.AddPackets(
      matrices * m.tiles * n.tiles * PacketsPerTile(spec, call.k), requests,
      Staggered(spec, call.k, requests, {n.core_reads, m.core_reads}));
  add(m.tiles, n.tiles);
  // A group of the held operand against one block, then all, of the other.
  if (spec.held == kSideA) {
    add(m.groups, n.tiles);
    add(m.groups, n.passes);
  } else {
    add(m.tiles, n.groups);
    add(m.passes, n.groups);
  }
  add(m.passes, n.passes);
  add(1, n.passes);
  // Matrices share nothing, so one of them needs no window.
  return std::move(nest).Finish();
}

}  // namespace cubeplan::matmul_api
