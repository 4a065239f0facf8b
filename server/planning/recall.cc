#include "server/planning/recall.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "domain/canonical.h"
#include "domain/figure.h"
#include "domain/reuse.h"
#include "domain/status_macros.h"
#include "domain/stock.h"
#include "domain/tiling_fields.h"
#include "domain/warnings.h"
#include "kernels/registry.h"
#include "proto/convert.h"

namespace cubeplan {
namespace {

// Whether `asked` allows nothing that `timed_under` forbade.
bool IsWithin(const Constraints& asked, const Constraints& timed_under) {
  const auto within = [](int64_t limit, int64_t wider) {
    return wider == 0 || (limit > 0 && limit <= wider);
  };
  return within(asked.max_cores, timed_under.max_cores) &&
         within(asked.l1_budget_bytes, timed_under.l1_budget_bytes) &&
         (asked.deterministic || !timed_under.deterministic) &&
         (!asked.allow_rounding || timed_under.allow_rounding);
}

bool Rounds(const Plan& plan) { return WarnsOf(plan, kRoundingRule); }

// The bound is the model's, so a card may beat it, but not tenfold. Such a time
// is in another unit, or of a kernel that did not run.
bool IsCredible(const Measurement& timed, const Plan& plan) {
  return timed.duration_us >= plan.bound_us / 10;
}

// A time from a card shows that a tiling runs. It does not show that the tiling
// gives the numbers asked for, or is safe for the other problems of its key.
bool Suits(const Plan& plan, const Query& query) {
  const bool pins_split = !query.improve && query.tiling.single_k.has_value();
  return (!Rounds(plan) || query.constraints.allow_rounding || pins_split) &&
         (!WarnsOf(plan, kDeterministicRule) || pins_split) &&
         !WarnsOfSharedKey(plan) && !WarnsOfRace(plan);
}

}  // namespace

absl::StatusOr<std::vector<Plan>> PlansFromEntry(
    const PlannerFunctions& planner, const CanonicalQuery& query,
    StoredPlan entry) {
  std::vector<Plan> plans = std::move(entry.plans);
  if (entry.query.m_min > 0) {
    CUBEPLAN_ASSIGN_OR_RETURN(
        plans, NarrowRange(std::move(plans), query, [&](const Plan& interval) {
          return planner.evaluate(
              query.ForTiling(AsPartial(TilingAtM(interval, query))));
        }));
  }
  for (Plan& plan : plans) {
    MarkReused(query->top, plan);
    if (plan.stale) Rejudge(planner, query, plan);
  }
  return plans;
}

void Rejudge(const PlannerFunctions& planner, Query query, Plan& plan) {
  if (plan.status != PlanStatus::kOk || !plan.tiling.has_value()) return;
  // The tiling is that family's, whichever one `stock` would pick today.
  query.kernel = std::string(KernelOfAnswer(query, plan));
  query.improve = false;
  query.tiling = AsPartial(*plan.tiling);
  query.m_min = plan.m_min;
  if (plan.m_max > 0) query.problem.m = plan.m_max;
  const absl::StatusOr<CanonicalQuery> asked = Canonicalise(std::move(query));
  Plan today =
      (asked.ok() ? planner.evaluate(*asked) : asked.status())
          .value_or(Plan{
              .status = PlanStatus::kError,
              .message = "this version cannot judge the plan; plan it again"});
  if (today.status == PlanStatus::kOk) {
    plan.message = std::move(today.message);
    plan.warned_rules = std::move(today.warned_rules);
    plan.deployable = today.deployable;
    plan.other_operator_likely = today.other_operator_likely;
    return;
  }
  plan = {.status = today.status,
          .message = std::move(today.message),
          .broken_rules = std::move(today.broken_rules),
          .tiling = std::move(plan.tiling),
          .m_min = plan.m_min,
          .m_max = plan.m_max,
          .effort = plan.effort,
          .from_store = plan.from_store,
          .stale = true,
          .stock_kernel = std::move(plan.stock_kernel)};
}

void MarkStale(const PlannerFunctions& planner, const v1::Query& query,
               v1::Plan& message) {
  message.set_stale(true);
  absl::StatusOr<Query> asked = FromProto(query);
  absl::StatusOr<Plan> plan = FromProto(message);
  // What this version cannot read is a newer one's, and stays as it is.
  if (!asked.ok() || !plan.ok()) return;
  Rejudge(planner, *std::move(asked), *plan);
  message.Clear();
  ToProto(*plan, &message);
}

std::optional<CanonicalQuery> QueryOfOperator(const CanonicalQuery& query) {
  if (query->kernel != kStockKernel || query->m_min > 0) return std::nullopt;
  const absl::StatusOr<BoundQuery> bound = Bind(query);
  if (!bound.ok() || !bound->Conversions().empty()) return std::nullopt;
  Query own = *query;
  own.kernel = std::string(bound->kernel->name());
  return *Canonicalise(std::move(own));
}

std::optional<Plan> MeasuredPlan(const PlannerFunctions& planner,
                                 const CanonicalQuery& query,
                                 absl::Span<const Measurement> measurements) {
  std::optional<Plan> fastest;
  for (const Measurement& timed : measurements) {
    if (!query->improve &&
        !Matches(Overlay({}, timed.query.tiling), query->tiling)) {
      continue;
    }
    absl::StatusOr<Plan> plan =
        planner.evaluate(query.ForTiling(timed.query.tiling));
    if (!plan.ok() || plan->status != PlanStatus::kOk || !Suits(*plan, query) ||
        !IsCredible(timed, *plan)) {
      continue;
    }
    Constraints timed_under = timed.query.constraints;
    timed_under.allow_rounding |= Rounds(*plan);
    if (!fastest.has_value()) {
      fastest = *std::move(plan);
      fastest->time_kind = TimeKind::kMeasured;
      fastest->measured_us = timed.duration_us;
      fastest->effort = query->effort;
      MarkReused(query->top, *fastest);
    }
    // A time taken under max_cores = 2 must not answer a query for the whole
    // chip. So the fastest counts only once some tiling turns up that was timed
    // with as much freedom as the query has.
    if (IsWithin(query->constraints, timed_under)) return fastest;
  }
  return std::nullopt;
}

Plan WithPredictedAlternatives(Plan measured, const Plan& predicted,
                               const Query& query) {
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
  CUBEPLAN_ASSIGN_OR_RETURN(const CanonicalQuery query,
                            Canonicalise(std::move(measurement.query)));
  CUBEPLAN_ASSIGN_OR_RETURN(const Plan plan,
                            planner.evaluate(query.ForTiling(query->tiling)));
  if (plan.status != PlanStatus::kOk) {
    return absl::InvalidArgumentError(
        absl::StrCat("tiling is illegal: ", plan.message));
  }
  if (!IsCredible(measurement, plan)) {
    return absl::InvalidArgumentError(
        absl::StrCat("duration_us is ", Figure(measurement.duration_us),
                     ", under a tenth of the bound of ", Figure(plan.bound_us),
                     " us, which no tiling can beat; give microseconds, and "
                     "check that the kernel ran"));
  }
  measurement.query = {.chip = query->chip,
                       .kernel = std::string(KernelOfAnswer(*query, plan)),
                       .problem = query->problem,
                       .constraints = query->constraints,
                       .tiling = AsPartial(*plan.tiling)};
  return measurement;
}

}  // namespace cubeplan
