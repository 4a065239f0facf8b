#ifndef CUBEPLAN_PLANNER_PLANNER_H_
#define CUBEPLAN_PLANNER_PLANNER_H_

// The planner's whole interface. These functions do no I/O, read no clock and
// may be called from any thread; the same query always gets the same answer.
//
// A malformed or unsupported query is InvalidArgument. A tiling that breaks a
// rule, or a problem with no legal tiling, is a Plan with the status kIllegal.

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "domain/explanation.h"
#include "domain/measurement.h"
#include "domain/plan.h"
#include "domain/query.h"

namespace cubeplan {

// Polled during long work, for deadlines and cancellation. May be empty.
using ShouldStop = std::function<bool()>;

// Searches for the best tiling of one M. If stopped, it returns the best plan
// so far, marked as cut.
absl::StatusOr<Plan> FindPlan(const Query& query,
                              const ShouldStop& should_stop = {});

// Covers M from `query.m_min` to `query.problem.m` with a few intervals, in
// ascending order.
absl::StatusOr<std::vector<Plan>> FindRangePlans(
    const Query& query, const ShouldStop& should_stop = {});

// Completes the query's tiling, checks it and emulates it.
absl::StatusOr<Plan> Evaluate(const Query& query);

// Evaluates, then runs real numbers through the emulated buffers on `threads`
// threads. A fault or a wrong result gives the status kError; being stopped
// gives Cancelled.
absl::StatusOr<Plan> Verify(const Query& query, int threads,
                            const ShouldStop& should_stop = {});

// Explains `plan`, an answer to `query`, with a trace of at most
// `trace_events` events.
absl::StatusOr<Explanation> Explain(const Query& query, const Plan& plan,
                                    int64_t trace_events,
                                    const ShouldStop& should_stop = {});

// Fits the timing model's constants to measurements, on `threads` threads.
absl::StatusOr<CalibrationResult> Calibrate(const CalibrationRequest& request,
                                            int threads,
                                            const ShouldStop& should_stop = {});

// A stored plan holds only under the versions that it was found with.
struct PlannerVersions {
  int64_t rules = 0;
  int64_t model =
      0;  // The timing mechanisms, the shipped constants, the search.
};
PlannerVersions Versions();

}  // namespace cubeplan

#endif  // CUBEPLAN_PLANNER_PLANNER_H_
