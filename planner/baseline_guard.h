#ifndef CUBEPLAN_PLANNER_BASELINE_GUARD_H_
#define CUBEPLAN_PLANNER_BASELINE_GUARD_H_

// A plan should never be much slower than its baseline. Two kinds could be: one
// that was chosen by estimates, and the row of a range, which is adapted to
// sizes at which the vendor picks a tiling afresh.

#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "domain/tiling.h"
#include "kernels/registry.h"

namespace cubeplan {

// A search avoids a tiling that is slower than the baseline by more than this.
// It leaves a little of the 3% that we promise to the sizes that go unchecked.
inline constexpr double kToleratedLoss = 0.02;

// Whether a tiling that is estimated at `us` may be slower than a baseline that
// is estimated at `baseline_us`, so that only emulating both can tell.
bool IsInDoubt(const Problem& problem, double us, double baseline_us);

// How much slower a row is than the baseline, where that is most.
struct Loss {
  int64_t m = 0;
  double share = 0;  // 0.1 is 10% slower. It is 0 if the row is nowhere slower.
};

class BaselineGuard {
 public:
  explicit BaselineGuard(BoundQuery query) : query_(std::move(query)) {}

  // For M from `low` to `high`, of the row that has `tiling` at M = `top`. It
  // passes over an M for which the row or the baseline is illegal.
  Loss WorstLoss(const Tiling& tiling, int64_t top, int64_t low, int64_t high);

 private:
  struct Baseline {
    Tiling tiling;
    double estimated_us = 0;  // 0 where there is none.
    double emulated_us = 0;   // 0 until it is needed.
  };

  Baseline& BaselineAt(int64_t m);
  double LossAt(const Tiling& tiling, int64_t top, int64_t m);

  BoundQuery query_;  // At the latest M.
  absl::flat_hash_map<int64_t, Baseline> baselines_;
};

}  // namespace cubeplan

#endif  // CUBEPLAN_PLANNER_BASELINE_GUARD_H_
