#ifndef CUBEPLAN_PLANNER_ANSWER_H_
#define CUBEPLAN_PLANNER_ANSWER_H_

// From a search's result to a plan: ChooseAmong() applies the policy, and
// PlanOf() writes the answer.

#include <cstdint>

#include "domain/plan.h"
#include "planner/policy.h"
#include "planner/search.h"

namespace cubeplan {

// These take a result with at least one candidate.

Choice ChooseAmong(const BoundQuery& query, const SearchResult& result);

// Likewise, but where a winner by estimates is in doubt, it is emulated. One
// that is then slower than the baseline is taken out of the candidates.
Choice ChooseConfirmed(const BoundQuery& query, SearchResult& result);

// Leaves `effort` and `stock_us` to the caller.
Plan PlanOf(const BoundQuery& query, const SearchResult& result,
            const Choice& choice, int64_t top);

// Searches again with `allow_rounding`, and tells in the plan's message of a
// notable gain. A search that only estimates goes without.
void NoteGainOfRounding(const BoundQuery& query, SearchTerms terms,
                        const ShouldStop& should_stop, Plan& plan);

}  // namespace cubeplan

#endif  // CUBEPLAN_PLANNER_ANSWER_H_
