#include "server/recall.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "domain/canonical.h"
#include "domain/reuse.h"
#include "domain/status_macros.h"
#include "domain/tiling_fields.h"

namespace cubeplan {
namespace {

absl::StatusOr<Plan> EvaluateTiling(const PlannerFunctions& planner,
                                    Query query, PartialTiling cells) {
  query.m_min = 0;
  query.improve = false;
  query.tiling = std::move(cells);
  return planner.evaluate(query);
}

bool IsWithin(const Constraints& asked, const Constraints& timed_under) {
  const auto within = [](int64_t limit, int64_t wider) {
    return wider == 0 || (limit > 0 && limit <= wider);
  };
  return within(asked.max_cores, timed_under.max_cores) &&
         within(asked.l1_budget_bytes, timed_under.l1_budget_bytes) &&
         (asked.deterministic || !timed_under.deterministic);
}

}  // namespace

absl::StatusOr<std::vector<Plan>> PlansFromEntry(
    const PlannerFunctions& planner, const Query& query, StoredPlan entry) {
  std::vector<Plan> plans = std::move(entry.plans);
  if (entry.query.m_min > 0) {
    CUBEPLAN_ASSIGN_OR_RETURN(
        plans, NarrowRange(std::move(plans), query, [&](const Plan& interval) {
          return EvaluateTiling(planner, query,
                                AsPartial(TilingAtM(interval, query)));
        }));
  }
  for (Plan& plan : plans) MarkReused(query.top, plan);
  return plans;
}

std::optional<Plan> MeasuredPlan(const PlannerFunctions& planner,
                                 const Query& query,
                                 absl::Span<const Measurement> measurements) {
  std::optional<Plan> fastest;
  for (const Measurement& timed : measurements) {
    if (!query.improve &&
        !Matches(Overlay({}, timed.query.tiling), query.tiling)) {
      continue;
    }
    absl::StatusOr<Plan> plan =
        EvaluateTiling(planner, query, timed.query.tiling);
    if (!plan.ok() || plan->status != PlanStatus::kOk) continue;
    if (!fastest.has_value()) {
      fastest = *std::move(plan);
      fastest->time_kind = TimeKind::kMeasured;
      fastest->measured_us = timed.duration_us;
      fastest->effort = query.effort;
      MarkReused(query.top, *fastest);
    }
    // The best on two cores is no answer for the whole chip, unless it beats
    // a tiling that was timed with as much freedom as the query has.
    if (IsWithin(query.constraints, timed.query.constraints)) return fastest;
  }
  return std::nullopt;
}

Plan Outranking(Plan measured, const Plan& predicted, const Query& query) {
  if (predicted.status != PlanStatus::kOk || predicted.stale) return measured;
  measured.baseline = predicted.baseline;
  measured.baseline_approximate = predicted.baseline_approximate;
  measured.passed_over = predicted.passed_over;
  measured.runners_up = predicted.runners_up;
  if (predicted.tiling != measured.tiling) {
    measured.passed_over = {
        .tiling = *predicted.tiling,
        .predicted_us = predicted.predicted_us,
        .note = "predicted best, but a measurement outranks it"};
    std::erase_if(measured.runners_up, [&](const Alternative& other) {
      return other.tiling == measured.tiling;
    });
    measured.runners_up.insert(measured.runners_up.begin(),
                               *measured.passed_over);
  }
  MarkReused(query.top, measured);
  measured.from_store = predicted.from_store;
  measured.search_us = predicted.search_us;
  return measured;
}

absl::StatusOr<Measurement> CompleteMeasurement(const PlannerFunctions& planner,
                                                Measurement measurement) {
  CUBEPLAN_ASSIGN_OR_RETURN(const Query query,
                            CanonicalQuery(std::move(measurement.query)));
  CUBEPLAN_ASSIGN_OR_RETURN(const Plan plan,
                            EvaluateTiling(planner, query, query.tiling));
  if (plan.status != PlanStatus::kOk) {
    return absl::InvalidArgumentError(
        absl::StrCat("tiling is illegal: ", plan.message));
  }
  measurement.query = {.chip = query.chip,
                       .kernel = query.kernel,
                       .problem = query.problem,
                       .constraints = query.constraints,
                       .tiling = AsPartial(*plan.tiling)};
  return measurement;
}

}  // namespace cubeplan
