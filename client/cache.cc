#include "client/cache.h"

#include <algorithm>
#include <mutex>
#include <tuple>

#include "domain/canonical.h"
#include "domain/reuse.h"
#include "domain/status_macros.h"
#include "domain/stock.h"
#include "domain/tiling_fields.h"
#include "domain/versions.h"
#include "proto/convert.h"
#include "proto/snapshot.h"

namespace cubeplan {
namespace {

size_t SlotOf(const Query& query, bool is_range) {
  return HashOfQuestion(query) + (is_range ? 0 : query.problem.m);
}

std::vector<Plan> Reused(std::vector<Plan> plans, const Query& query) {
  for (Plan& plan : plans) MarkReused(query.top, plan);
  return plans;
}

}  // namespace

absl::StatusOr<int64_t> PlanCache::LoadSnapshot(const std::string& path,
                                                bool keep_stale) {
  const std::lock_guard lock(mutex_);
  int64_t stale_entries = 0;
  const RecordSink add = [&](const v1::Record& record) {
    if (!record.has_plan() && !record.has_measured_plan())
      return absl::OkStatus();
    absl::StatusOr<StoredPlan> stored =
        FromProto(record.has_plan() ? record.plan() : record.measured_plan());
    // A later release may store types and chips that this one cannot ask for.
    if (!stored.ok()) return absl::OkStatus();
    if (stored->rules_version < Versions().rules ||
        stored->model_version < Versions().model) {
      ++stale_entries;
      if (!keep_stale) return absl::OkStatus();
      for (Plan& plan : stored->plans) plan.stale = true;
    }
    const size_t slot = SlotOf(stored->query, stored->query.m_min > 0);
    entries_.emplace(slot,
                     Entry{std::move(stored->query), std::move(stored->plans)});
    return absl::OkStatus();
  };
  CUBEPLAN_RETURN_IF_ERROR(ReadSnapshot(path, add));
  return stale_entries;
}

void PlanCache::Remember(
    const Query& query, const std::vector<Plan>& plans,
    absl::FunctionRef<absl::StatusOr<Winners>()> find_winners) {
  if (capacity_ <= 0 || plans.empty() ||
      std::ranges::any_of(plans, &Plan::cut)) {
    return;
  }
  const absl::StatusOr<CanonicalQuery> canonical = Canonicalise(query);
  if (!canonical.ok()) return;
  absl::StatusOr<Winners> winners = Winners();
  if (query.m_min > 0) {
    if (!FindExact(*canonical).empty()) return;
    winners = find_winners();
  }
  if (!winners.ok()) return;
  const size_t slot = SlotOf(*canonical, query.m_min > 0);
  const std::lock_guard lock(mutex_);
  if (Best(*canonical, Match::kExact) != nullptr) return;
  if (std::ssize(remembered_) >= capacity_) DropOldest();
  const auto added =
      entries_.emplace(slot, Entry{**canonical, plans, *std::move(winners)});
  remembered_.emplace_back(slot, &added->second);
}

void PlanCache::Forget() {
  const std::lock_guard lock(mutex_);
  while (!remembered_.empty()) DropOldest();
}

void PlanCache::DropOldest() {
  const auto [slot, entry] = remembered_.front();
  remembered_.pop_front();
  auto place = entries_.equal_range(slot).first;
  while (&place->second != entry) ++place;
  entries_.erase(place);
}

const PlanCache::Entry* PlanCache::Best(const Query& query, Match match) const {
  return Best(entries_.equal_range(
                  SlotOf(query, match == Match::kInRange || query.m_min > 0)),
              query, match);
}

const PlanCache::Entry* PlanCache::Best(Slot slot, const Query& query,
                                        Match match) {
  // A measurement first; then as the store ranks them.
  const auto rank = [](const Entry& entry) {
    const Query& done = entry.query;
    return std::tuple(entry.plans[0].time_kind == TimeKind::kMeasured,
                      done.effort, done.m_min - done.problem.m, done.m_min,
                      done.top);
  };
  const Entry* best = nullptr;
  for (auto [place, end] = slot; place != end; ++place) {
    const Query& done = place->second.query;
    const bool fits =
        match == Match::kInRange
            ? RangeAnswers(done, place->second.plans, query)
            : done.m_min == query.m_min && done.problem.m == query.problem.m;
    if (fits && CoversEffortAndTop(done, query) && SameQuestion(done, query) &&
        done.calibration == query.calibration &&
        (best == nullptr || rank(place->second) > rank(*best))) {
      best = &place->second;
    }
  }
  return best;
}

const Tiling* PlanCache::WinnerIn(Slot ranges, const Query& query) {
  for (auto [place, end] = ranges; place != end; ++place) {
    const Entry& range = place->second;
    const auto winner = range.winners.find(query.problem.m);
    if (winner != range.winners.end() && SameQuestion(range.query, query))
      return &winner->second;
  }
  return nullptr;
}

// A problem's fastest tiling wins under any search whose pins it keeps.
const Tiling* PlanCache::MeasuredIn(Slot singles, const Query& query,
                                    absl::string_view kernel) {
  for (auto [place, end] = singles; place != end; ++place) {
    const Query& done = place->second.query;
    const Plan& plan = place->second.plans[0];
    if (plan.time_kind == TimeKind::kMeasured && plan.tiling.has_value() &&
        done.kernel == kernel && done.problem == query.problem &&
        done.chip == query.chip && done.constraints == query.constraints &&
        IsBlank(done.tiling) &&
        (query.improve || Matches(*plan.tiling, query.tiling))) {
      return &*plan.tiling;
    }
  }
  return nullptr;
}

std::optional<Tiling> PlanCache::TilingOf(const Query& query) const {
  const int64_t m = query.problem.m;
  const size_t question = SlotOf(query, /*is_range=*/true);
  const Slot singles = entries_.equal_range(question + m);
  const Entry* exact = Best(singles, query, Match::kExact);
  const Plan* plan = exact != nullptr ? exact->plans.data() : nullptr;
  if (plan != nullptr && plan->time_kind == TimeKind::kMeasured)
    return plan->tiling;

  const Slot ranges = entries_.equal_range(question);
  if (const Tiling* winner = WinnerIn(ranges, query)) return *winner;
  if (const Entry* range =
          exact == nullptr ? Best(ranges, query, Match::kInRange) : nullptr) {
    const auto interval = std::ranges::find_if(
        range->plans,
        [&](const Plan& each) { return each.m_min <= m && m <= each.m_max; });
    if (interval != range->plans.end()) plan = &*interval;
  }
  // Times are recorded under the family that `stock` picks.
  const absl::string_view kernel =
      plan != nullptr ? KernelOfAnswer(query, *plan) : query.kernel;
  if (const Tiling* measured = MeasuredIn(singles, query, kernel))
    return *measured;
  if (plan == nullptr || plan->status != PlanStatus::kOk ||
      !plan->tiling.has_value())
    return std::nullopt;
  if (exact != nullptr) return plan->tiling;
  return TilingAtM(*plan, query);
}

std::optional<Tiling> PlanCache::FindTiling(const Query& query) const {
  const std::shared_lock lock(mutex_);
  // Most queries are canonical already, and making sure would double the cost.
  std::optional<Tiling> tiling = TilingOf(query);
  if (!tiling.has_value()) {
    const absl::StatusOr<CanonicalQuery> canonical = Canonicalise(query);
    if (canonical.ok()) tiling = TilingOf(*canonical);
  }
  return tiling;
}

std::vector<Plan> PlanCache::FindExact(const Query& query) const {
  const std::shared_lock lock(mutex_);
  if (entries_.empty() || query.top < 1) return {};
  const Entry* entry = Best(query, Match::kExact);
  return entry == nullptr ? std::vector<Plan>() : Reused(entry->plans, query);
}

bool PlanCache::FindOne(const Query& query, absl::StatusOr<Plan>& plan) const {
  if (query.m_min != 0 || query.top < 1) return false;
  const std::shared_lock lock(mutex_);
  const Entry* entry = Best(query, Match::kExact);
  if (entry != nullptr) MarkReused(query.top, plan.emplace(entry->plans[0]));
  return entry != nullptr;
}

bool PlanCache::empty() const {
  const std::shared_lock lock(mutex_);
  return entries_.empty();
}

std::vector<Plan> PlanCache::FindInRange(const CanonicalQuery& query) const {
  const std::shared_lock lock(mutex_);
  const Entry* entry = Best(query, Match::kInRange);
  if (entry == nullptr) return {};
  const auto shorten = [&](const Plan& interval) {
    return Plan{.status = interval.status,
                .message = "adapted from a range by the client, without times",
                .tiling = TilingAtM(interval, query),
                .workspace_bytes = interval.workspace_bytes,
                .deployable = interval.deployable,
                .other_operator_likely = interval.other_operator_likely,
                .stock_kernel = interval.stock_kernel,
                .stock_reason = interval.stock_reason};
  };
  return Reused(*NarrowRange(entry->plans, query, shorten), query);
}

}  // namespace cubeplan
