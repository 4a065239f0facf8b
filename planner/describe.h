#ifndef CUBEPLAN_PLANNER_DESCRIBE_H_
#define CUBEPLAN_PLANNER_DESCRIBE_H_

// The one place where a tiling becomes a Plan.

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "domain/plan.h"
#include "domain/tiling.h"
#include "executor/timing/timing.h"
#include "kernels/kernel.h"
#include "kernels/registry.h"

namespace cubeplan {

// A legal tiling, and what its schedule gave.
struct TimedTiling {
  Tiling tiling;
  Timing timing;
  TimeKind time_kind = TimeKind::kEmulated;
  int64_t workspace_bytes = 0;
};

// Builds the schedule of a legal tiling and emulates it.
TimedTiling EmulateTiling(const BoundQuery& query, const Tiling& tiling);

// The fastest legal variant of `baseline`; absent if none is legal.
std::optional<TimedTiling> FastestVariant(const BoundQuery& query,
                                          const Baseline& baseline);
// The same, by the times that `time` gives.
std::optional<TimedTiling> FastestVariant(
    const BoundQuery& query, const Baseline& baseline,
    absl::FunctionRef<TimedTiling(const Tiling&)> time);

// The plan of a legal tiling: warnings, times, bound, buffers and confidence.
// It emulates nothing, and leaves the baseline and the alternatives unset.
Plan DescribeTimed(const BoundQuery& query, TimedTiling timed);

// The plan for `violations`, of which at least one is kIllegal. `tiling` is
// absent where a search found none.
Plan DescribeIllegal(absl::Span<const Violation> violations,
                     std::optional<Tiling> tiling);

// If the query asked for `stock`, names the operator and adds the time of its
// conversions. It is the last step for any plan, even one that is not ok.
void AddStockKernel(const BoundQuery& query, Plan& plan);

// The time of `stock` with the operator's own tiling, estimated or emulated as
// `plan` was; 0 where there is none, or the plan is not ok.
double StockUs(const BoundQuery& query, const Plan& plan);

// Why no user can steer the query's operator, as a clause; empty if one can.
std::string WhyNoLever(const BoundQuery& query);

void AddWarning(absl::string_view warning, Plan& plan);

// Checks any tiling and, if it is legal, emulates it, the vendor's baseline and
// the stock operator.
Plan Describe(const BoundQuery& query, const Tiling& tiling);

// The largest M from `low` to `top` that `is_faulty` holds for, among those at
// which a tiling rule could newly break: all near the ends, and some between.
std::optional<int64_t> FindFaultyM(int64_t low, int64_t top,
                                   absl::FunctionRef<bool(int64_t)> is_faulty);

// The tiling that the query's cells stand for: completed, or for a row with
// none the fastest legal variant of the vendor's. It need not be legal.
Tiling TilingOfRow(const BoundQuery& query);

}  // namespace cubeplan

#endif  // CUBEPLAN_PLANNER_DESCRIBE_H_
