#ifndef CUBEPLAN_PLANNER_BASELINE_GUARD_H_
#define CUBEPLAN_PLANNER_BASELINE_GUARD_H_

// A plan should never be much slower than its baseline. Two kinds could be: one
// that was chosen by estimates, and the row of a range, which is adapted to
// sizes at which the vendor picks a tiling afresh.

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "domain/tiling.h"
#include "kernels/registry.h"
#include "planner/planner.h"

namespace cubeplan {

// A search avoids a tiling that is slower than the baseline by more than this.
// It leaves a little of the 3% that we promise to the sizes that go unchecked.
inline constexpr double kToleratedLoss = 0.02;

// Whether a tiling that is estimated at `us` may be slower than a baseline that
// is estimated at `baseline_us`, so that only emulating both can tell.
bool IsInDoubt(const Problem& problem, double us, double baseline_us);

// Where a row is slower than the baseline.
struct Loss {
  int64_t m = 0;
  double share = 0;  // 0.1 is 10% slower.
  // The least M that was seen to be no loss, as were all above it.
  int64_t sound_from = 0;
};

// Compares the rows of a range with the baseline. A row is a `tiling` for M =
// `top`. An M at which the row or the baseline is illegal counts as no loss.
class BaselineGuard {
 public:
  // Once `should_stop` is true, the guard sees no more losses.
  BaselineGuard(BoundQuery query, ShouldStop should_stop)
      : query_(std::move(query)), should_stop_(std::move(should_stop)) {}

  // The first loss that is not tolerated, from `high` down to `low`.
  std::optional<Loss> FirstLoss(const Tiling& tiling, int64_t top, int64_t high,
                                int64_t low);
  // The greatest of those, from `top` down to `low`.
  std::optional<Loss> WorstLoss(const Tiling& tiling, int64_t top, int64_t low);

 private:
  struct Baseline {
    Tiling tiling;
    double estimated_us = 0;  // 0 where there is none.
    double emulated_us = 0;   // 0 until it is needed.
  };

  Baseline& BaselineAt(int64_t m);
  double LossAt(const Tiling& tiling, int64_t top, int64_t m);

  BoundQuery query_;  // At the latest M.
  ShouldStop should_stop_;
  absl::flat_hash_map<int64_t, Baseline> baselines_;
};

}  // namespace cubeplan

#endif  // CUBEPLAN_PLANNER_BASELINE_GUARD_H_
