#ifndef CUBEPLAN_PLANNER_SEARCH_H_
#define CUBEPLAN_PLANNER_SEARCH_H_

// The search for one M, which gathers timed candidates. answer.h makes a plan
// of them. The planner of ranges uses both.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "domain/plan.h"
#include "domain/query.h"
#include "kernels/registry.h"
#include "planner/describe.h"
#include "planner/explorer.h"
#include "planner/planner.h"
#include "planner/policy.h"

namespace cubeplan {

// The estimate cannot tell times apart whose ratio is below this.
inline constexpr double kEstimateSlack = 1.02;

// How much work a search does, in evaluations and never in seconds.
struct SearchBudget {
  size_t common_width = 1;  // Of the beam over the common options.
  size_t full_width = 0;    // Of the beam over all options; 0 skips it.
  size_t shortlist = 0;     // Structures to emulate; 0 emulates nothing.
  int neighbour_rounds = 0;
  // The tilings kept at each stage of the last sweep, and then emulated.
  size_t sweep_width = 0;
};

SearchBudget BudgetOf(Effort effort);

struct SearchTerms {
  SearchBudget budget;
  int64_t top = 1;
  // The baseline to beat, in place of the vendor's. Blank cells are derived.
  std::optional<PartialTiling> improve;
  TilingFilter filter;
};

// The terms of `query`. With `improve`, takes the cells out of `bound`, so that
// what remains there are the pins.
SearchTerms TermsOf(const Query& query, BoundQuery& bound);

struct SearchResult {
  // The tilings that may be the answer, the fastest first; all estimated or all
  // emulated. Empty if the space has none.
  std::vector<TimedTiling> candidates;
  // Where `top` is above 1, those of a wider search, for the runners-up. They
  // cannot win, so that the answer does not depend on `top`.
  std::vector<TimedTiling> others;
  // Also among the candidates, unless the pins or the rules keep it out.
  std::optional<TimedTiling> baseline;
  bool baseline_runs = false;
  bool baseline_approximate = false;
  std::string warning;
  bool cut = false;
};

SearchResult Search(const BoundQuery& query, const SearchTerms& terms,
                    const ShouldStop& should_stop);

// Whether the tiling rounds C more than once, and the query does not allow
// that.
bool RoundsUnasked(const BoundQuery& query, const Tiling& tiling);

}  // namespace cubeplan

#endif  // CUBEPLAN_PLANNER_SEARCH_H_
