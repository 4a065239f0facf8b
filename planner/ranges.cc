// Plans for a range of M. The range is cut into segments; a search at the top
// of each gives a few rows; estimates say how well each row, adapted by
// AdaptToM, serves the segments below it; and a dynamic program picks the rows.
// Where a picked row is slower than the baseline, it pays a penalty and the
// program runs again. Where no row avoids the loss, those M get intervals of
// their own.

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "domain/canonical.h"
#include "domain/m_range.h"
#include "domain/status_macros.h"
#include "domain/tiling_fields.h"
#include "domain/warnings.h"
#include "planner/answer.h"
#include "planner/baseline_guard.h"
#include "planner/canonical_planner.h"
#include "planner/describe.h"
#include "planner/no_plan.h"
#include "planner/range_cover.h"
#include "planner/search.h"
#include "planner/stock_ranges.h"

namespace cubeplan {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr size_t kRowsPerSegment = 3;
// A row that loses to the baseline in a segment costs this share of the mean
// time, and the loss itself on top.
constexpr double kLossPrice = 0.02;
// A range has no more than the usual intervals, unless that would take a row
// that is illegal or slower than the baseline.
constexpr size_t kUsualIntervals = 16;
constexpr size_t kUtmostIntervals = 512;

// A search at each of dozens of M can afford less than a search for one.
SearchBudget SegmentBudget(Effort effort) {
  if (effort == Effort::kFast) return BudgetOf(Effort::kFast);
  SearchBudget budget = BudgetOf(Effort::kNormal);
  if (effort == Effort::kNormal) {
    budget.full_width = 2 * kRowsPerSegment;
    budget.neighbour_rounds = 0;
  }
  return budget;
}

// An interval of the answer. Its row is a candidate of the search at `top`.
struct Stretch {
  int64_t low = 0;
  int64_t top = 0;
  SearchResult found;
  Choice choice;
  bool may_lose = false;  // To the baseline.

  const Tiling& tiling() const {
    return found.candidates[choice.chosen].tiling;
  }
};

// Takes `candidate` in place of the policy's choice, if they differ.
Choice Overrule(const Choice& choice, size_t candidate) {
  if (candidate == choice.chosen) return choice;
  return {candidate, choice.chosen,
          "best at m_max, but slower over the whole interval"};
}

class RangePlanner {
 public:
  RangePlanner(BoundQuery query, SearchTerms terms, int64_t m_min,
               const ShouldStop& should_stop)
      : query_(std::move(query)),
        adapted_(query_.workload),
        terms_(std::move(terms)),
        should_stop_(should_stop),
        segments_(SegmentsOf(query_.workload.problem, m_min)) {
    // Pins may leave nothing as fast as the vendor's tiling.
    if (IsBlank(query_.cells) &&
        IsBlank(terms_.improve.value_or(PartialTiling())))
      guard_.emplace(query_, [this] { return Stopped(); });
  }

  std::vector<Plan> Run() && {
    // The largest M first: it is the likeliest to have no legal plan.
    for (size_t index = segments_.size(); index-- > 0;) {
      if (!SearchSegment(index)) return {NoPlan(segments_[index])};
    }
    std::vector<Stretch> fewest;
    for (size_t most = kUsualIntervals;;) {
      const Segment* unserved = nullptr;
      const std::vector<Interval> intervals = LegalCover(most, unserved);
      if (intervals.empty()) {
        if (fewest.empty()) return {NoPlan(*unserved)};
        break;
      }
      std::vector<Stretch> mended = Mended(intervals);
      const size_t extra =
          mended.empty() ? 0 : mended.size() - intervals.size();
      if (fewest.empty()) {
        fewest = mended.empty() ? StretchesOf(intervals) : std::move(mended);
      } else if (!cut_ && !mended.empty() && mended.size() < fewest.size()) {
        fewest = std::move(mended);
      }
      // With a few intervals less, the mended cover may have the usual number.
      if (fewest.size() <= kUsualIntervals || extra == 0 || cut_ ||
          std::max(extra, kUsualIntervals - most) >= kUsualIntervals / 2)
        break;
      most = std::min(most - 1, kUsualIntervals - extra);
    }
    return PlansOf(fewest);
  }

 private:
  bool Stopped() {
    cut_ = cut_ || (should_stop_ && should_stop_());
    return cut_;
  }

  // Empty if there is none; `unserved` then has an M with no legal tiling.
  std::vector<Interval> LegalCover(size_t most, const Segment*& unserved) {
    for (;;) {
      std::vector<Interval> intervals = CheapestCover(segments_, most);
      unserved = &segments_.front();
      if (PenaliseLosses(intervals)) continue;
      const auto fault = FirstFault(intervals);
      if (!fault) return intervals;
      const auto& [interval, m] = *fault;
      const size_t at = SegmentOf(m);
      if (at < interval.last) {
        RowOf(interval).services[at].cost = kInfinity;
        continue;
      }
      unserved = &segments_[at];
      segments_[at].probes.push_back(m);
      if (!SearchSegment(at)) return {};
    }
  }

  const BoundQuery& At(int64_t m) {
    query_.workload.problem.m = m;
    return query_;
  }

  size_t SegmentOf(int64_t m) const {
    return std::ranges::lower_bound(segments_, m, {}, &Segment::top) -
           segments_.begin();
  }

  // The tiling that the row `tiling` for `top` gives `m`, if that is legal.
  // Leaves `adapted_` at that M.
  std::optional<Tiling> Adapt(const Tiling& tiling, int64_t top, int64_t m) {
    adapted_.problem.m = top;
    Tiling result = AdaptToM(adapted_.problem, tiling, m);
    adapted_.problem.m = m;
    if (!BreaksNoRule(query_.kernel->Check(adapted_, result))) return {};
    return result;
  }

  double EstimateUs(const Tiling& tiling, int64_t top, int64_t m) {
    const std::optional<Tiling> adapted = Adapt(tiling, top, m);
    if (!adapted) return kInfinity;
    return query_.kernel->Estimate(adapted_, *adapted).task_us;
  }

  // Half of the weight is even over M, and half over its logarithm: servers
  // see small batches far more often than their share of the range.
  double WeightOf(const Segment& segment) const {
    const double low = segments_.front().low;
    const double end = segments_.back().top + 1;
    return ((segment.top + 1 - segment.low) / (end - low) +
            std::log((segment.top + 1.0) / segment.low) / std::log(end / low)) /
           2;
  }

  // `row` is one of `own`.
  Service ServiceOf(const Row& row, const Segment& own,
                    const Segment& segment) {
    const TimedTiling& timed = own.found.candidates[row.candidate];
    const int64_t third = (segment.top - segment.low) / 3;
    double us =
        row.correction *
        std::sqrt(EstimateUs(timed.tiling, own.top, segment.top) *
                  EstimateUs(timed.tiling, own.top, segment.low + third));
    // Its own segment is the last resort; FirstFault has the last word.
    if (!std::isfinite(us))
      us = &segment == &own ? timed.timing.task_us : kInfinity;
    return {WeightOf(segment) * std::log(us)};
  }

  void AddRow(size_t index, size_t candidate) {
    Segment& own = segments_[index];
    if (std::ranges::count(own.rows, candidate, &Row::candidate) > 0) return;
    const TimedTiling& timed = own.found.candidates[candidate];
    Row row = {
        candidate,
        timed.timing.task_us / EstimateUs(timed.tiling, own.top, own.top),
        std::vector<Service>(index + 1)};
    for (size_t i = index + 1; i-- > 0;) {
      row.services[i] = ServiceOf(row, own, segments_[i]);
      if (row.services[i].cost == kInfinity) break;
    }
    own.rows.push_back(std::move(row));
  }

  // For tilings at `top` that are also legal as the row for each of `probes`.
  SearchResult SearchAt(int64_t top, absl::Span<const int64_t> probes) {
    SearchTerms terms = terms_;
    if (cut_) terms.budget = BudgetOf(Effort::kFast);
    terms.filter = [&](const Tiling& tiling) {
      return std::ranges::all_of(
          probes, [&](int64_t m) { return Adapt(tiling, top, m).has_value(); });
    };
    SearchResult found = Search(At(top), terms, should_stop_);
    cut_ |= found.cut;
    return found;
  }

  bool SearchSegment(size_t index) {
    Segment& segment = segments_[index];
    segment.found = SearchAt(segment.top, segment.probes);
    segment.rows.clear();
    const SearchResult& found = segment.found;
    if (found.candidates.empty()) return false;
    segment.choice = ChooseConfirmed(query_, segment.found);

    AddRow(index, segment.choice.chosen);
    for (size_t i = 0; i < found.candidates.size(); ++i) {
      // Only the policy's own choice may replace a baseline that runs.
      if ((i < kRowsPerSegment && !found.baseline_runs) ||
          (found.baseline &&
           found.baseline->tiling == found.candidates[i].tiling))
        AddRow(index, i);
    }
    return true;
  }

  Row& RowOf(const Interval& interval) {
    return segments_[interval.last].rows[interval.row];
  }

  const Tiling& TilingOf(const Interval& interval) {
    const Segment& own = segments_[interval.last];
    return own.found.candidates[RowOf(interval).candidate].tiling;
  }

  // Whether a row turns out to lose to the baseline where it had seemed not to.
  bool PenaliseLosses(const std::vector<Interval>& intervals) {
    if (!guard_) return false;
    bool any = false;
    for (const Interval& interval : intervals) {
      for (size_t i = interval.first; i <= interval.last; ++i) {
        Service& service = RowOf(interval).services[i];
        if (std::exchange(service.is_guarded, true)) continue;
        service.loss =
            guard_->FirstLoss(TilingOf(interval), segments_[interval.last].top,
                              segments_[i].top, segments_[i].low);
        if (!service.loss) continue;
        service.cost += kLossPrice + service.loss->share;
        any = true;
      }
    }
    return any;
  }

  // The least M down to which the interval's row is known not to lose.
  int64_t SoundFrom(const Interval& interval) {
    for (size_t i = interval.last + 1; i-- > interval.first;) {
      if (const auto& loss = RowOf(interval).services[i].loss)
        return loss->sound_from;
    }
    return segments_[interval.first].low;
  }

  Stretch StretchOf(const Interval& interval) {
    const Segment& own = segments_[interval.last];
    const int64_t low = segments_[interval.first].low;
    return {low, own.top, own.found,
            Overrule(own.choice, RowOf(interval).candidate),
            SoundFrom(interval) > low};
  }

  std::vector<Stretch> StretchesOf(const std::vector<Interval>& intervals) {
    std::vector<Stretch> stretches;
    stretches.reserve(intervals.size());
    for (const Interval& interval : intervals)
      stretches.push_back(StretchOf(interval));
    return stretches;
  }

  // A new row for `top`, and as much of the way down to `low` as it serves with
  // no loss. The policy's choice stands unless another goes twice as far.
  std::optional<Stretch> StretchBelow(BaselineGuard& guard, int64_t top,
                                      int64_t low) {
    Stretch stretch = {top + 1, top, SearchAt(top, {top})};
    if (stretch.found.candidates.empty()) return std::nullopt;
    const Choice policy = ChooseConfirmed(query_, stretch.found);
    const auto legal_from = [&](size_t candidate, int64_t from) {
      const Tiling& tiling = stretch.found.candidates[candidate].tiling;
      return 1 + FindFaultyM(from, top, [&](int64_t m) {
                   return !Adapt(tiling, top, m);
                 }).value_or(from - 1);
    };
    const auto weigh = [&](size_t candidate) {
      const int64_t sizes = top + 1 - stretch.low;
      if (top + 1 - low <= 2 * sizes) return;
      const std::optional<Loss> loss = guard.FirstLoss(
          stretch.found.candidates[candidate].tiling, top, top, low);
      const int64_t from = legal_from(candidate, loss ? loss->sound_from : low);
      if (top + 1 - from <= 2 * sizes) return;
      stretch.low = from;
      stretch.choice = Overrule(policy, candidate);
    };
    weigh(policy.chosen);
    for (size_t i = 0; i < stretch.found.candidates.size(); ++i) {
      if (i != policy.chosen) weigh(i);
    }
    if (stretch.low <= top) return stretch;
    // Even at `top` all lose: the baseline breaks a rule, and is no candidate.
    stretch.low = legal_from(policy.chosen, low);
    stretch.choice = policy;
    stretch.may_lose = true;
    return stretch;
  }

  // The cover, with new rows for the M at which its own lose. It is empty if
  // that takes too many.
  std::vector<Stretch> Mended(const std::vector<Interval>& intervals) {
    std::vector<Stretch> stretches;  // In descending order, until the end.
    for (size_t i = intervals.size(); i-- > 0;) {
      Stretch whole = StretchOf(intervals[i]);
      const int64_t low = std::exchange(whole.low, SoundFrom(intervals[i]));
      int64_t top = whole.low - 1;
      whole.may_lose = false;
      if (whole.low <= whole.top) stretches.push_back(std::move(whole));
      while (guard_ && top >= low) {
        if (stretches.size() + i >= kUtmostIntervals || Stopped()) return {};
        std::optional<Stretch> next = StretchBelow(*guard_, top, low);
        if (!next) return {};
        top = next->low - 1;
        stretches.push_back(*std::move(next));
      }
    }
    std::ranges::reverse(stretches);
    return stretches;
  }

  // An M for which an interval's row gives no legal tiling.
  std::optional<std::pair<Interval, int64_t>> FirstFault(
      const std::vector<Interval>& intervals) {
    for (const Interval& interval : intervals) {
      const int64_t low = segments_[interval.first].low;
      const int64_t top = segments_[interval.last].top;
      const std::optional<int64_t> faulty = FindFaultyM(
          low, top,
          [&](int64_t m) { return !Adapt(TilingOf(interval), top, m); });
      if (faulty) return std::pair(interval, *faulty);
    }
    return std::nullopt;
  }

  std::vector<Plan> PlansOf(const std::vector<Stretch>& stretches) {
    std::vector<Plan> plans;
    for (const Stretch& stretch : stretches) {
      Plan& plan = plans.emplace_back(
          PlanOf(At(stretch.top), stretch.found, stretch.choice, terms_.top));
      plan.m_min = stretch.low;
      plan.m_max = stretch.top;
      const std::optional<Loss> loss =
          guard_ && stretch.may_lose
              ? guard_->WorstLoss(stretch.tiling(), stretch.top, stretch.low)
              : std::nullopt;
      if (loss && loss->share > kNotableLoss) {
        AddWarning(absl::StrFormat(
                       "at m = %d this row is %.0f%% slower than the baseline",
                       loss->m, 100 * loss->share),
                   plan);
      }
      plan.cut = cut_;
      NoteGainOfRounding(query_, terms_, should_stop_, plan);
      cut_ = plan.cut;
    }
    for (Plan& plan : plans) plan.cut = cut_;
    return plans;
  }

  // One illegal plan for the whole range, naming an M that has no tiling.
  Plan NoPlan(const Segment& segment) {
    std::vector<int64_t> sizes = {segment.top};
    sizes.insert(sizes.end(), segment.probes.begin(), segment.probes.end());
    SearchTerms terms = terms_;
    terms.budget = BudgetOf(Effort::kFast);
    const auto without = std::ranges::find_if(sizes, [&](int64_t m) {
      return Search(At(m), terms, {}).candidates.empty();
    });
    Plan plan = {.status = PlanStatus::kIllegal,
                 .message = absl::StrCat(
                     "no one tiling is legal for every m from ", segment.low,
                     " to ", segment.top, "; lift pins, or plan each m alone")};
    if (without != sizes.end()) {
      plan = ExplainNoPlan(At(*without));
      plan.message = absl::StrCat("at m = ", *without, ", ", plan.message);
    }
    plan.m_min = segments_.front().low;
    plan.m_max = segments_.back().top;
    return plan;
  }

  BoundQuery query_;  // At the M of the latest search.
  Workload adapted_;  // At the M of the latest adaptation.
  SearchTerms terms_;
  const ShouldStop& should_stop_;
  std::vector<Segment> segments_;
  std::optional<BaselineGuard> guard_;
  bool cut_ = false;
};

absl::StatusOr<std::vector<Plan>> PlansOfPart(const CanonicalQuery& part,
                                              const ShouldStop& should_stop) {
  CUBEPLAN_ASSIGN_OR_RETURN(BoundQuery bound, Bind(part));
  SearchTerms terms = TermsOf(*part, bound);
  terms.budget = SegmentBudget(part->effort);
  if (IsBlank(part->tiling) && !WhyNoLever(bound).empty()) {
    return OwnTilingsOver(std::move(bound), terms, part->m_min, should_stop);
  }
  return RangePlanner(std::move(bound), std::move(terms), part->m_min,
                      should_stop)
      .Run();
}

}  // namespace

absl::StatusOr<std::vector<Plan>> canonical::FindRangePlans(
    const CanonicalQuery& asked, const ShouldStop& should_stop) {
  const Query& query = *asked;
  CUBEPLAN_RETURN_IF_ERROR(CheckIsRange(query));
  CUBEPLAN_ASSIGN_OR_RETURN(const auto parts, PartsOfRange(asked));
  std::vector<Plan> plans;
  for (const CanonicalQuery& part : parts) {
    CUBEPLAN_ASSIGN_OR_RETURN(std::vector<Plan> own,
                              PlansOfPart(part, should_stop));
    if (own.front().status != PlanStatus::kOk) {
      plans = std::move(own);
      plans.front().m_min = query.m_min;
      plans.front().m_max = query.problem.m;
      break;
    }
    std::ranges::move(own, std::back_inserter(plans));
  }
  const bool cut = std::ranges::any_of(plans, &Plan::cut);
  for (Plan& plan : plans) {
    plan.effort = query.effort;
    plan.cut = cut;
  }
  return plans;
}

}  // namespace cubeplan
