#ifndef CUBEPLAN_PLANNER_PLANNER_H_
#define CUBEPLAN_PLANNER_PLANNER_H_

// The planner, for a program that embeds it. These functions do no I/O, read no
// clock and may be called from any thread; within one release, the same query
// always gets the same answer.
//
// The names in this header and in those that it includes stay source-compatible
// in later releases, except EnumNames and the namespace `internal`. Structs may
// gain fields at their end and enums may gain values. Not promised: the ABI,
// the wording of messages, and which plan or time a query gets.
//
// A malformed or unsupported query is InvalidArgument. A tiling that breaks a
// rule, or a problem with no legal tiling, is a Plan with the status kIllegal.

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "domain/explanation.h"
#include "domain/m_range.h"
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
// ascending order. AdaptToM gives the tiling of each M.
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

}  // namespace cubeplan

#endif  // CUBEPLAN_PLANNER_PLANNER_H_
