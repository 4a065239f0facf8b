#include "planner/search.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "domain/tiling_fields.h"
#include "planner/no_plan.h"

namespace cubeplan {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// The neighbours that are emulated for each stage.
constexpr size_t kNeighboursPerStage = 3;
// The width of the beam over all options, where a fast search needs one.
constexpr size_t kLeastFullWidth = 4;
// A round of neighbours must gain this much to earn another.
constexpr double kWorthwhileGain = 1.002;
// Runners-up may be this much slower than the answer.
constexpr double kRunnerUpSlack = 2;
// Of a sweep's thousands of results, the policy sees this many and as many
// structures.
constexpr size_t kSweepResults = 2 * kMaxTop;

class Searcher {
 public:
  Searcher(const BoundQuery& query, const SearchTerms& terms,
           const ShouldStop& should_stop)
      : query_(query),
        terms_(terms),
        budget_(terms.budget),
        explorer_(query, terms.filter, should_stop) {}

  SearchResult Run() && {
    const std::string no_lever = WhyNoLever(query_);
    AddBaseline(/*has_lever=*/no_lever.empty());
    if (!found_.baseline && !ProblemViolations(query_).empty()) return {};
    if (!no_lever.empty()) {
      absl::StrAppend(&found_.warning, found_.warning.empty() ? "" : "; ",
                      "no lever: ", no_lever);
      // Pins may still ask what another tiling would take.
      if (!found_.candidates.empty()) return std::move(found_);
    }
    std::vector<TimedTiling> shortlist = Shortlist();
    if (budget_.shortlist == 0) {
      for (TimedTiling& timed : shortlist) {
        if (!Has(timed.tiling)) found_.candidates.push_back(std::move(timed));
      }
    } else {
      EmulateShortlist(shortlist);
      for (int i = 0; i < budget_.neighbour_rounds && TryNeighbours();) ++i;
      if (budget_.sweep_width > 0 && !shortlist.empty()) Sweep();
    }
    KeepFastest(query_, found_.candidates.size(), false, found_.candidates);
    found_.cut = explorer_.was_stopped();
    return std::move(found_);
  }

 private:
  // Structurally different tilings, by their estimates.
  std::vector<TimedTiling> Shortlist() {
    // One more than asked for, since one is shown as passed over.
    const size_t results = std::max<size_t>(budget_.shortlist, terms_.top + 1);
    const double slack = terms_.top > 1 ? kRunnerUpSlack : 1;
    const auto beam = [&](Breadth breadth, size_t width, double cutoff_us) {
      return explorer_.Beam(
          {.breadth = breadth,
           .width = terms_.top > 1 ? std::max(width, results) : width,
           .results = std::max(width, results),
           .cutoff_us = cutoff_us,
           .slack = slack});
    };
    // Pins can leave none of the common options, or no tiling at all.
    if (!IsBlank(query_.cells) && !explorer_.First()) return {};
    std::vector<TimedTiling> list =
        beam(Breadth::kCommon, budget_.common_width, kInfinity);
    // Even a fast search looks further where it has nothing as good as the
    // baseline, which the rules or the filter may have kept out.
    if (!list.empty() && budget_.full_width == 0 && !TrailsBaseline(list[0]))
      return list;
    if (list.empty()) {
      const std::optional<Tiling> first = explorer_.First();
      if (!first) return list;
      list.push_back(explorer_.Estimate(*first));
    }
    if (explorer_.Stopped()) return list;
    std::ranges::move(
        beam(Breadth::kAll, std::max(budget_.full_width, kLeastFullWidth),
             list.front().timing.task_us * slack),
        std::back_inserter(list));
    KeepFastest(query_, results, true, list);
    return list;
  }

  bool TrailsBaseline(const TimedTiling& best) const {
    return found_.baseline && found_.candidates.empty() &&
           IsBlank(query_.cells) &&
           best.timing.task_us >
               found_.baseline->timing.task_us * kEstimateSlack;
  }

  TimedTiling Time(const Tiling& tiling) const {
    return budget_.shortlist == 0 ? explorer_.Estimate(tiling)
                                  : EmulateTiling(query_, tiling);
  }

  // The vendor's variants, or the user's tiling if that is legal.
  Baseline BaselineToBeat() {
    const Kernel& kernel = *query_.kernel;
    if (terms_.improve && !IsBlank(*terms_.improve)) {
      Tiling given = kernel.Complete(query_.workload, *terms_.improve);
      std::vector<std::string> broken;
      for (const Violation& v : kernel.Check(query_.workload, given)) {
        if (v.severity == Violation::Severity::kIllegal)
          broken.push_back(v.rule);
      }
      if (broken.empty()) {
        return {.variants = {std::move(given)}, .already_runs = true};
      }
      found_.warning = absl::StrCat("the tiling to improve breaks ",
                                    absl::StrJoin(broken, ", "),
                                    ", so the baseline is the vendor's");
      return kernel.VendorBaseline(query_.workload);
    }
    Baseline baseline = kernel.VendorBaseline(query_.workload);
    baseline.already_runs |= terms_.improve.has_value();
    return baseline;
  }

  void AddBaseline(bool has_lever) {
    Baseline baseline = BaselineToBeat();
    // With no lever, a pinned template says which of its schedules the operator
    // ran. A profile can know that better than we do.
    if (const std::string& name = query_.cells.template_name;
        !has_lever && !name.empty() &&
        name != baseline.variants.front().template_name) {
      baseline.variants = {
          query_.kernel->Complete(query_.workload, {.template_name = name})};
    }
    std::optional<TimedTiling>& best = found_.baseline;
    best = FastestVariant(query_, baseline,
                          [&](const Tiling& variant) { return Time(variant); });
    found_.baseline_runs = baseline.already_runs;
    found_.baseline_approximate = baseline.approximate;
    if (!best) return;
    // What already runs may stay even with a tolerated breach: nothing slower
    // should replace it, unless that is more exact. The rows of a range are new
    // code, and may not stay.
    const bool may_stay = baseline.already_runs && !terms_.filter &&
                          Matches(best->tiling, query_.cells) &&
                          !RoundsUnasked(query_, best->tiling);
    if (may_stay || explorer_.Allows(best->tiling)) {
      found_.candidates.push_back(*best);
    }
  }

  bool Has(const Tiling& tiling) const {
    return std::ranges::find(found_.candidates, tiling, &TimedTiling::tiling) !=
           found_.candidates.end();
  }

  const TimedTiling& Winner() const {
    return *std::ranges::min_element(
        found_.candidates, {},
        [](const TimedTiling& timed) { return timed.timing.task_us; });
  }

  void Emulate(const Tiling& tiling) {
    if (!Has(tiling)) found_.candidates.push_back(Time(tiling));
  }

  void EmulateShortlist(const std::vector<TimedTiling>& shortlist) {
    for (const TimedTiling& estimated : shortlist) {
      Emulate(estimated.tiling);
      if (explorer_.Stopped()) return;
    }
  }

  // Whether the winner's neighbours gained enough for another round.
  bool TryNeighbours() {
    if (found_.candidates.empty()) return false;
    const double before_us = Winner().timing.task_us;
    // The last stages are the cheapest to try, and suit any earlier decision.
    for (int stage = explorer_.space().stages() - 1; stage >= 0; --stage) {
      if (explorer_.Stopped()) return false;
      const TimedTiling winner = Winner();
      const double limit_us =
          explorer_.Estimate(winner.tiling).timing.task_us * kEstimateSlack;
      for (const TimedTiling& neighbour : explorer_.Neighbours(
               winner.tiling, stage, limit_us, kNeighboursPerStage)) {
        Emulate(neighbour.tiling);
      }
    }
    return before_us > Winner().timing.task_us * kWorthwhileGain;
  }

  // Emulates all that the bound cannot exclude, the best estimates first.
  void Sweep() {
    double best_us = Winner().timing.task_us;
    const SearchSpace& space = explorer_.space();
    std::vector<TimedTiling> swept;
    for (const TimedTiling& estimated :
         explorer_.Beam({.breadth = Breadth::kAll,
                         .width = budget_.sweep_width,
                         .results = budget_.sweep_width,
                         .distinct = false,
                         .cutoff_us = best_us,
                         .slack = kInfinity})) {
      if (explorer_.Stopped()) break;
      if (explorer_.BoundUs(space.stages() - 1, estimated.tiling) > best_us)
        continue;
      swept.push_back(Time(estimated.tiling));
      best_us = std::min(best_us, swept.back().timing.task_us);
    }
    for (const bool distinct : {false, true}) {
      std::vector<TimedTiling> best = swept;
      KeepFastest(query_, kSweepResults, distinct, best);
      for (TimedTiling& timed : best) {
        if (!Has(timed.tiling)) found_.candidates.push_back(std::move(timed));
      }
    }
  }

  const BoundQuery& query_;
  const SearchTerms& terms_;
  const SearchBudget& budget_;
  Explorer explorer_;
  SearchResult found_;
};

// A search follows the fastest tilings. If those fail their margin over a
// running baseline, a slower one with a lower margin may still clear its own,
// but the search has dropped it. So this searches again among such tilings.
void SearchUnderLowerMargins(const BoundQuery& query, const SearchTerms& terms,
                             const ShouldStop& should_stop,
                             SearchResult& result) {
  if (!result.baseline_runs || !result.baseline) return;
  const TimedTiling& baseline = *result.baseline;
  std::vector<TimedTiling>& candidates = result.candidates;
  const auto has = [&](const Tiling& tiling) {
    return std::ranges::count(candidates, tiling, &TimedTiling::tiling) > 0;
  };
  if (!has(baseline.tiling)) return;
  const Margins margins(query, baseline.tiling, baseline.timing);
  const double least = margins.Of(true, Confidence::kCalibrated);
  for (TimedTiling fastest = candidates.front(); !result.cut;) {
    const double gain = baseline.timing.task_us / fastest.timing.task_us - 1;
    if (gain <= least) break;
    const double margin = margins.Of(fastest.tiling);
    if (gain > margin) break;
    // No tiling that is left gains more, so none with such a margin can win.
    SearchTerms narrower = terms;
    narrower.filter = [&](const Tiling& tiling) {
      return margins.Of(tiling) < gain &&
             (!terms.filter || terms.filter(tiling));
    };
    BoundQuery pinned = query;
    if (margins.Of(false, Confidence::kCalibrated) >= gain)
      pinned.cells.template_name = baseline.tiling.template_name;
    SearchResult more = Searcher(pinned, narrower, should_stop).Run();
    result.cut = more.cut;
    if (more.candidates.empty()) break;
    fastest = more.candidates.front();
    for (TimedTiling& timed : more.candidates) {
      if (!has(timed.tiling)) candidates.push_back(std::move(timed));
    }
  }
  KeepFastest(query, candidates.size(), false, candidates);
}

}  // namespace

bool RoundsUnasked(const BoundQuery& query, const Tiling& tiling) {
  const Kernel& kernel = *query.kernel;
  if (!kernel.CanRound(query.workload)) return false;
  const auto breaches = [&](const Workload& workload) {
    return std::ranges::count(kernel.Check(workload, tiling),
                              Violation::Severity::kTolerated,
                              &Violation::severity);
  };
  Workload freer = query.workload;
  freer.constraints.allow_rounding = true;
  return breaches(freer) < breaches(query.workload);
}

SearchBudget BudgetOf(Effort effort) {
  if (effort == Effort::kFast) return {.common_width = 1};
  return {.common_width = 1,
          .full_width = 8,
          .shortlist = 4,
          .neighbour_rounds = 2,
          .sweep_width = effort == Effort::kExhaustive ? 4096U : 0U};
}

SearchTerms TermsOf(const Query& query, BoundQuery& bound) {
  SearchTerms terms{.budget = BudgetOf(query.effort), .top = query.top};
  if (query.improve) terms.improve = std::exchange(bound.cells, {});
  return terms;
}

SearchResult Search(const BoundQuery& query, const SearchTerms& terms,
                    const ShouldStop& should_stop) {
  SearchTerms for_one = terms;
  for_one.top = 1;
  SearchResult result = Searcher(query, for_one, should_stop).Run();
  SearchUnderLowerMargins(query, for_one, should_stop, result);
  if (terms.top > 1 && !result.candidates.empty()) {
    SearchResult wider = Searcher(query, terms, should_stop).Run();
    result.others = std::move(wider.candidates);
    result.cut |= wider.cut;
  }
  return result;
}

}  // namespace cubeplan
