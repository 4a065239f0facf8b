// Plans for a range of M. The range is cut into segments; a search at the top
// of each gives a few rows; estimates say how well each row, adapted by
// AdaptToM, serves the segments below it; and a dynamic program picks the rows.
// Where a picked row is slower than the baseline, it pays a penalty and the
// program runs again. If no row avoids that, the segment is cut in two.

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "domain/canonical.h"
#include "domain/m_range.h"
#include "domain/status_macros.h"
#include "domain/tiling_fields.h"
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
constexpr int kRoundsOfCuts = 4;
// A row says so if it is this much slower than the baseline at some M.
constexpr double kNotableLoss = 0.03;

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
      guard_.emplace(query_);
  }

  std::vector<Plan> Run() && {
    // The largest M first: it is the likeliest to have no legal plan.
    for (size_t index = segments_.size(); index-- > 0;) {
      if (!SearchSegment(index)) return {NoPlan(segments_[index])};
    }
    for (;;) {
      const std::vector<Interval> intervals =
          CheapestCover(segments_, most_intervals_);
      if (intervals.empty()) return {NoPlan(segments_.front())};
      if (PenaliseLosses(intervals)) continue;
      const auto fault = FirstFault(intervals);
      if (!fault) {
        if (!MakeRoomAtLosses(intervals)) return PlansOf(intervals);
        continue;
      }
      const auto& [interval, m] = *fault;
      const size_t at = SegmentOf(m);
      if (at < interval.last) {
        RowOf(interval).services[at].cost = kInfinity;
      } else {
        segments_[at].probes.push_back(m);
        if (!SearchSegment(at)) return {NoPlan(segments_[at])};
      }
    }
  }

 private:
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

  bool SearchSegment(size_t index) {
    Segment& segment = segments_[index];
    SearchTerms terms = terms_;
    if (cut_) terms.budget = BudgetOf(Effort::kFast);
    terms.filter = [&](const Tiling& tiling) {
      return std::ranges::all_of(segment.probes, [&](int64_t m) {
        return Adapt(tiling, segment.top, m).has_value();
      });
    };
    segment.found = Search(At(segment.top), terms, should_stop_);
    cut_ |= segment.found.cut;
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
    cut_ = cut_ || (should_stop_ && should_stop_());
    if (!guard_ || cut_) return false;
    bool any = false;
    for (const Interval& interval : intervals) {
      for (size_t i = interval.first; i <= interval.last; ++i) {
        Service& service = RowOf(interval).services[i];
        if (service.loss) continue;
        service.loss =
            guard_->WorstLoss(TilingOf(interval), segments_[interval.last].top,
                              segments_[i].low, segments_[i].top);
        if (service.loss->share <= kToleratedLoss) continue;
        service.cost += kLossPrice + service.loss->share;
        any = true;
      }
    }
    return any;
  }

  Loss WorstLossOf(const Interval& interval) {
    Loss worst;
    for (size_t i = interval.first; i <= interval.last; ++i) {
      const Loss loss = RowOf(interval).services[i].loss.value_or(Loss());
      if (loss.share > worst.share) worst = loss;
    }
    return worst;
  }

  // Gives the program more to choose from where the cover still loses: first
  // finer segments, then more intervals. Returns whether there was more to
  // give.
  bool MakeRoomAtLosses(const std::vector<Interval>& intervals) {
    if (cut_ || gave_up_) return false;
    std::set<int64_t> tops;
    double worst = 0;
    for (const Interval& interval : intervals) {
      for (size_t i = interval.first; i <= interval.last; ++i) {
        const Loss loss = RowOf(interval).services[i].loss.value_or(Loss());
        worst = std::max(worst, loss.share);
        if (loss.share > kToleratedLoss)
          tops.merge(TopsNear(loss.m, segments_[i]));
      }
    }
    if (!tops.empty() && rounds_of_cuts_++ < kRoundsOfCuts) {
      for (const int64_t top : tops) CutAt(top);
      return true;
    }
    if (worst <= kNotableLoss) return false;
    // Many intervals are worth having only if they end every notable loss.
    if (most_intervals_ == kUtmostIntervals) {
      most_intervals_ = kUsualIntervals;
      gave_up_ = true;
    } else {
      most_intervals_ = kUtmostIntervals;
      rounds_of_cuts_ = 0;
    }
    return true;
  }

  // Makes `top`, which lies inside a segment, the top of a new one.
  void CutAt(int64_t top) {
    const size_t lower = SegmentOf(top);
    const auto offset = static_cast<std::ptrdiff_t>(lower);
    const int64_t low = std::exchange(segments_[lower].low, top + 1);
    std::erase_if(segments_[lower].probes, [&](int64_t m) { return m <= top; });
    segments_.insert(segments_.begin() + offset, SegmentOver(low, top));
    for (size_t index = lower + 1; index < segments_.size(); ++index) {
      Segment& own = segments_[index];
      for (Row& row : own.rows) {
        const Service whole = row.services[lower];
        row.services.insert(row.services.begin() + offset, whole);
        if (whole.cost == kInfinity) continue;
        for (const size_t i : {lower, lower + 1})
          row.services[i] = ServiceOf(row, own, segments_[i]);
      }
    }
    // If it has no rows of its own, those from above still serve it.
    SearchSegment(lower);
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

  std::vector<Plan> PlansOf(const std::vector<Interval>& intervals) {
    std::vector<Plan> plans;
    for (const Interval& interval : intervals) {
      const Segment& segment = segments_[interval.last];
      Choice choice = segment.choice;
      if (interval.row > 0) {
        choice = {RowOf(interval).candidate, choice.chosen,
                  "best at m_max, but slower over the whole interval"};
      }
      Plan& plan = plans.emplace_back(
          PlanOf(At(segment.top), segment.found, choice, terms_.top));
      plan.m_min = segments_[interval.first].low;
      plan.m_max = segment.top;
      if (const Loss loss = WorstLossOf(interval); loss.share > kNotableLoss) {
        AddWarning(absl::StrFormat("at m = %d this row is %.0f%% slower than "
                                   "the baseline; plan that M alone",
                                   loss.m, 100 * loss.share),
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
  size_t most_intervals_ = kUsualIntervals;
  int rounds_of_cuts_ = 0;
  bool gave_up_ = false;  // On avoiding every loss.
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
