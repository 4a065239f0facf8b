#ifndef CUBEPLAN_PLANNER_CANONICAL_PLANNER_H_
#define CUBEPLAN_PLANNER_CANONICAL_PLANNER_H_

// The functions of planner.h, for a caller whose query is canonical already.

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "domain/canonical.h"
#include "planner/planner.h"

namespace cubeplan::canonical {

// These two only search. They leave `stock_us` to AddStockTimes, so that a
// caller can time the search alone.
absl::StatusOr<Plan> FindPlan(const CanonicalQuery& asked,
                              const ShouldStop& should_stop);
absl::StatusOr<std::vector<Plan>> FindRangePlans(const CanonicalQuery& asked,
                                                 const ShouldStop& should_stop);
absl::Status AddStockTimes(const CanonicalQuery& asked, absl::Span<Plan> plans);

absl::StatusOr<Plan> Evaluate(const CanonicalQuery& asked);
absl::StatusOr<Plan> Verify(const CanonicalQuery& asked, int threads,
                            const ShouldStop& should_stop);
absl::StatusOr<Explanation> Explain(const CanonicalQuery& query,
                                    const Plan& plan, int64_t trace_events,
                                    const ShouldStop& should_stop);

}  // namespace cubeplan::canonical

#endif  // CUBEPLAN_PLANNER_CANONICAL_PLANNER_H_
