#include "planner/baseline_guard.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "domain/arith.h"
#include "domain/m_range.h"
#include "domain/operands.h"
#include "domain/type_facts.h"
#include "planner/describe.h"

namespace cubeplan {
namespace {

// The M to look at below `m`. Times step up where a tile needs another fractal
// of rows, so the two ends of each fractal stand for what lies between them.
// Under a transposed A, M is also the length of a row in memory, and each
// differs. Above 4,096 a step counts for less and less, so the stretches grow,
// until each doubling of M has eight.
int64_t NextChecked(const Problem& problem, int64_t m) {
  constexpr int64_t kEveryUpTo = 64;
  constexpr int64_t kGrowFrom = 4096;
  if (m <= (problem.trans_a ? kGrowFrom : kEveryUpTo)) return m - 1;
  const auto octave =
      static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(m - 1)));
  const int64_t growth = 2 * octave / kGrowFrom;
  const int64_t stretch = std::max(
      kFractalRows, std::min(kFractalRows * growth * growth, octave / 8));
  // An odd stride meets every remainder.
  if (problem.trans_a) return m - stretch / 4 - 1;
  return m % stretch == 1 ? m - 1 : RoundDown(m - 1, stretch) + 1;
}

}  // namespace

bool IsInDoubt(const Problem& problem, double us, double baseline_us) {
  // An estimate follows only a few cores. Where the blocks at the edges of C
  // have odd sizes, another core may be slower, by up to so much.
  constexpr double kRaggedError = 1.25;
  constexpr int64_t kEvenSize = 64;
  const int64_t rows = MatrixRows(problem);
  const bool is_ragged = problem.n % kEvenSize != 0 ||
                         (rows > kFractalRows && rows % kEvenSize != 0);
  return is_ragged && us * kRaggedError > baseline_us;
}

BaselineGuard::Baseline& BaselineGuard::BaselineAt(int64_t m) {
  query_.workload.problem.m = m;
  const auto [at, is_new] = baselines_.try_emplace(m);
  if (!is_new) return at->second;
  const Kernel& kernel = *query_.kernel;
  const std::optional<TimedTiling> fastest = FastestVariant(
      query_, kernel.VendorBaseline(query_.workload),
      [&](const Tiling& variant) {
        return TimedTiling{variant, kernel.Estimate(query_.workload, variant)};
      });
  if (fastest) at->second = {fastest->tiling, fastest->timing.task_us};
  return at->second;
}

double BaselineGuard::LossAt(const Tiling& tiling, int64_t top, int64_t m) {
  Workload& workload = query_.workload;
  workload.problem.m = top;
  const Tiling adapted = AdaptToM(workload.problem, tiling, m);
  Baseline& baseline = BaselineAt(m);
  if (baseline.estimated_us == 0 || adapted == baseline.tiling ||
      !IsLegal(query_.kernel->Check(workload, adapted)))
    return 0;
  const double us = query_.kernel->Estimate(workload, adapted).task_us;
  if (!IsInDoubt(workload.problem, us, baseline.estimated_us))
    return us / baseline.estimated_us - 1;
  if (baseline.emulated_us == 0)
    baseline.emulated_us =
        EmulateTiling(query_, baseline.tiling).timing.task_us;
  return EmulateTiling(query_, adapted).timing.task_us / baseline.emulated_us -
         1;
}

std::optional<Loss> BaselineGuard::FirstLoss(const Tiling& tiling, int64_t top,
                                             int64_t high, int64_t low) {
  for (int64_t m = high, sound_from = high + 1; sound_from > low;) {
    if (should_stop_ && should_stop_()) break;
    const double share = LossAt(tiling, top, m);
    if (share > kToleratedLoss) return Loss{m, share, sound_from};
    sound_from = m;
    m = std::max(NextChecked(query_.workload.problem, m), low);
  }
  return std::nullopt;
}

std::optional<Loss> BaselineGuard::WorstLoss(const Tiling& tiling, int64_t top,
                                             int64_t low) {
  std::optional<Loss> worst;
  for (std::optional<Loss> loss = FirstLoss(tiling, top, top, low); loss;
       loss = FirstLoss(
           tiling, top,
           std::max(NextChecked(query_.workload.problem, loss->m), low), low)) {
    if (!worst || loss->share > worst->share) worst = loss;
    if (loss->m == low) break;
  }
  return worst;
}

}  // namespace cubeplan
