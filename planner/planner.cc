#include "planner/planner.h"

#include "domain/status_macros.h"
#include "planner/canonical_planner.h"

namespace cubeplan {

absl::StatusOr<Plan> FindPlan(const Query& query,
                              const ShouldStop& should_stop) {
  CUBEPLAN_ASSIGN_OR_RETURN(const CanonicalQuery asked, Canonicalise(query));
  CUBEPLAN_ASSIGN_OR_RETURN(Plan plan, canonical::FindPlan(asked, should_stop));
  CUBEPLAN_RETURN_IF_ERROR(canonical::AddStockTimes(asked, {&plan, 1}));
  return plan;
}

absl::StatusOr<std::vector<Plan>> FindRangePlans(
    const Query& query, const ShouldStop& should_stop) {
  CUBEPLAN_ASSIGN_OR_RETURN(const CanonicalQuery asked, Canonicalise(query));
  CUBEPLAN_ASSIGN_OR_RETURN(std::vector<Plan> plans,
                            canonical::FindRangePlans(asked, should_stop));
  CUBEPLAN_RETURN_IF_ERROR(
      canonical::AddStockTimes(asked, absl::MakeSpan(plans)));
  return plans;
}

absl::StatusOr<Plan> Evaluate(const Query& query) {
  CUBEPLAN_ASSIGN_OR_RETURN(const CanonicalQuery asked, Canonicalise(query));
  return canonical::Evaluate(asked);
}

absl::StatusOr<Plan> Verify(const Query& query, int threads,
                            const ShouldStop& should_stop) {
  CUBEPLAN_ASSIGN_OR_RETURN(const CanonicalQuery asked, Canonicalise(query));
  return canonical::Verify(asked, threads, should_stop);
}

absl::StatusOr<Explanation> Explain(const Query& query, const Plan& plan,
                                    int64_t trace_events,
                                    const ShouldStop& should_stop) {
  CUBEPLAN_ASSIGN_OR_RETURN(const CanonicalQuery asked, Canonicalise(query));
  return canonical::Explain(asked, plan, trace_events, should_stop);
}

}  // namespace cubeplan
