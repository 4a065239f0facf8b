#include "planner/answer.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "domain/canonical.h"
#include "domain/status_macros.h"
#include "domain/tiling_fields.h"
#include "executor/schedule/schedule.h"
#include "planner/baseline_guard.h"
#include "planner/canonical_planner.h"
#include "planner/no_plan.h"

namespace cubeplan {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// A plan that rounds C once says so if it gives up more speed than this.
constexpr double kNotableRoundingGain = 1.05;

// Whether a fast search of `freer` meets a tiling that rounds more than `query`
// allows, and comes close to `plan_us`. Most do not, which spares a full
// search.
bool RoundingLooksGood(const BoundQuery& query, const BoundQuery& freer,
                       SearchTerms terms, double plan_us) {
  terms.budget = BudgetOf(Effort::kFast);
  return std::ranges::any_of(
      Search(freer, terms, {}).candidates, [&](const TimedTiling& timed) {
        return timed.timing.task_us < plan_us * kEstimateSlack &&
               RoundsUnasked(query, timed.tiling);
      });
}

// The cells in which `other` differs, such as "base_m 256, base_n 128".
std::string Differences(const Tiling& answer, const Tiling& other) {
  std::string text;
  if (other.template_name != answer.template_name) {
    text = absl::StrCat("template ", other.template_name);
  }
  for (const TilingField& field : TilingFields()) {
    if (field.Of(other) != field.Of(answer)) {
      absl::StrAppend(&text, text.empty() ? "" : ", ", field.column, " ",
                      field.Of(other));
    }
  }
  return text;
}

std::vector<Alternative> RunnersUp(const BoundQuery& query,
                                   const SearchResult& result,
                                   const Tiling& answer, size_t count) {
  std::vector<Alternative> runners_up;
  if (count == 0) return runners_up;
  std::vector<Structure> seen = {StructureOf(query, answer)};
  for (const TimedTiling& timed : result.others) {
    const Structure structure = StructureOf(query, timed.tiling);
    if (std::ranges::find(seen, structure) != seen.end()) continue;
    seen.push_back(structure);
    runners_up.push_back({timed.tiling, timed.timing.task_us,
                          Differences(answer, timed.tiling)});
    if (runners_up.size() == count) break;
  }
  return runners_up;
}

}  // namespace

Choice ChooseAmong(const BoundQuery& query, const SearchResult& result) {
  using Role = Contender::Role;
  std::vector<Contender> contenders;
  contenders.reserve(result.candidates.size());
  std::optional<Margins> margins;
  if (result.baseline && result.baseline_runs)
    margins.emplace(query, result.baseline->tiling, result.baseline->timing);
  // Warnings only break ties, and are costly to word.
  const double tie_us =
      result.baseline_runs
          ? kInfinity
          : result.candidates.front().timing.task_us * (1 + kTieShare);
  for (const TimedTiling& timed : result.candidates) {
    Role role = Role::kCandidate;
    if (result.baseline && timed.tiling == result.baseline->tiling) {
      role = result.baseline_runs ? Role::kRunningBaseline : Role::kBaseline;
    }
    const Confidence confidence =
        query.kernel->EvidenceFor(query.workload, timed.tiling).confidence;
    contenders.push_back(
        {.cores = timed.tiling.cores,
         .predicted_us = timed.timing.task_us,
         .confidence = confidence,
         .margin = margins
                       ? margins->Of(timed.tiling.template_name ==
                                         result.baseline->tiling.template_name,
                                     confidence)
                       : 0,
         .role = role,
         .has_warning =
             timed.timing.task_us <= tie_us &&
             !query.kernel->Check(query.workload, timed.tiling).empty()});
  }
  return Choose(contenders);
}

Choice ChooseConfirmed(const BoundQuery& query, SearchResult& result) {
  std::vector<TimedTiling>& candidates = result.candidates;
  if (!result.baseline || result.baseline->time_kind != TimeKind::kEstimated ||
      std::ranges::count(candidates, result.baseline->tiling,
                         &TimedTiling::tiling) == 0) {
    return ChooseAmong(query, result);
  }
  const TimedTiling& baseline = *result.baseline;
  const auto emulated_us = [&](const TimedTiling& timed) {
    return EmulateTiling(query, timed.tiling).timing.task_us;
  };
  for (double most_us = 0;;) {
    Choice choice = ChooseAmong(query, result);
    const TimedTiling& winner = candidates[choice.chosen];
    if (winner.tiling == baseline.tiling ||
        !IsInDoubt(query.workload.problem, winner.timing.task_us,
                   baseline.timing.task_us)) {
      return choice;
    }
    if (most_us == 0) most_us = emulated_us(baseline) * (1 + kToleratedLoss);
    if (emulated_us(winner) <= most_us) return choice;
    candidates.erase(candidates.begin() +
                     static_cast<std::ptrdiff_t>(choice.chosen));
  }
}

Plan PlanOf(const BoundQuery& query, const SearchResult& result,
            const Choice& choice, int64_t top) {
  TimedTiling answer = result.candidates[choice.chosen];
  // Only the vector cores need a workspace, and only a schedule knows its size.
  if (answer.time_kind == TimeKind::kEstimated &&
      answer.timing.pipe_us[Pipe::kVector] > 0) {
    answer.workspace_bytes = WorkspaceBytes(
        query.kernel->BuildSchedule(query.workload, answer.tiling));
  }
  Plan plan = DescribeTimed(query, std::move(answer));
  AddWarning(result.warning, plan);
  if (result.baseline) {
    plan.baseline = {result.baseline->tiling, result.baseline->timing.task_us};
    plan.baseline_approximate = result.baseline_approximate;
  }
  if (choice.passed_over) {
    const TimedTiling& other = result.candidates[*choice.passed_over];
    plan.passed_over = {other.tiling, other.timing.task_us,
                        absl::StrCat(choice.why_passed_over, "; it has ",
                                     Differences(*plan.tiling, other.tiling))};
  }
  plan.runners_up = RunnersUp(query, result, *plan.tiling, top - 1);
  AddStockKernel(query, plan);
  plan.cut = result.cut;
  return plan;
}

void NoteGainOfRounding(const BoundQuery& query, SearchTerms terms,
                        const ShouldStop& should_stop, Plan& plan) {
  if (terms.budget.shortlist == 0 || plan.cut || query.cells.single_k ||
      query.workload.constraints.allow_rounding ||
      !query.kernel->CanRound(query.workload) ||
      plan.predicted_us <= kNotableRoundingGain * plan.bound_us) {
    return;
  }
  BoundQuery freer = query;
  freer.workload.constraints.allow_rounding = true;
  terms.top = 1;
  if (!RoundingLooksGood(query, freer, terms, plan.predicted_us)) return;
  const SearchResult result = Search(freer, terms, should_stop);
  plan.cut = result.cut;
  if (result.candidates.empty()) return;
  const TimedTiling& best =
      result.candidates[ChooseAmong(freer, result).chosen];
  const double gain = plan.predicted_us / best.timing.task_us;
  if (!RoundsUnasked(query, best.tiling) || gain <= kNotableRoundingGain)
    return;
  AddWarning(absl::StrFormat("with --allow-rounding it would be %.2fx as fast, "
                             "but would round C once for each slice of K",
                             gain),
             plan);
}

absl::StatusOr<Plan> canonical::FindPlan(const CanonicalQuery& asked,
                                         const ShouldStop& should_stop) {
  const Query& query = *asked;
  CUBEPLAN_RETURN_IF_ERROR(CheckIsOneM(query));
  CUBEPLAN_ASSIGN_OR_RETURN(BoundQuery bound, Bind(asked));
  const SearchTerms terms = TermsOf(query, bound);
  SearchResult result = Search(bound, terms, should_stop);
  Plan plan =
      result.candidates.empty()
          ? ExplainNoPlan(bound)
          : PlanOf(bound, result, ChooseConfirmed(bound, result), terms.top);
  if (plan.status == PlanStatus::kOk) {
    NoteGainOfRounding(bound, terms, should_stop, plan);
  } else {
    AddStockKernel(bound, plan);
  }
  plan.effort = query.effort;
  return plan;
}

absl::Status canonical::AddStockTimes(const CanonicalQuery& asked,
                                      absl::Span<Plan> plans) {
  for (Plan& plan : plans) {
    if (plan.status != PlanStatus::kOk) continue;
    std::optional<CanonicalQuery> interval;
    if (plan.m_max > 0) {
      Query query = *asked;
      query.m_min = plan.m_min;
      query.problem.m = plan.m_max;
      CUBEPLAN_ASSIGN_OR_RETURN(interval, Canonicalise(std::move(query)));
    }
    CUBEPLAN_ASSIGN_OR_RETURN(const BoundQuery bound,
                              Bind(interval ? *interval : asked));
    plan.stock_us = StockUs(bound, plan);
  }
  return absl::OkStatus();
}

}  // namespace cubeplan
