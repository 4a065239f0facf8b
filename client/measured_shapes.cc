#include "client/measured_shapes.h"

#include <vector>

#include "absl/time/clock.h"
#include "client/unary.h"
#include "domain/status_macros.h"
#include "proto/convert.h"

namespace cubeplan {
namespace {

// A list is kept for so many times as long as it took to read. So a short one
// is always fresh, and a long one is not read again for each of a model's
// layers.
constexpr int kKeepFactor = 10;

}  // namespace

absl::StatusOr<PlanCache::Winners> MeasuredShapes::WinnersIn(
    Link& link, const Query& range) {
  CUBEPLAN_ASSIGN_OR_RETURN(const std::set<int64_t> ms,
                            MsOf(link, range.problem));
  PlanCache::Winners winners;
  Query one = range;
  one.m_min = 0;
  for (const int64_t m : ms) {
    if (m < range.m_min || m > range.problem.m) continue;
    one.problem.m = m;
    const absl::StatusOr<v1::PlanList> list = Unary(
        link, link.any_planner(), &v1::Planner::Stub::Lookup, MessageOf(one));
    if (absl::IsNotFound(list.status())) continue;
    CUBEPLAN_RETURN_IF_ERROR(list.status());
    std::vector<Plan> plans;
    CUBEPLAN_RETURN_IF_ERROR(AllFromProto(list->plans(), "plans", plans));
    for (Plan& plan : plans) {
      if (plan.time_kind == TimeKind::kMeasured && plan.tiling.has_value())
        winners[m] = *std::move(plan.tiling);
    }
  }
  return winners;
}

void MeasuredShapes::Forget() {
  const std::lock_guard lock(mutex_);
  expiry_ = absl::InfinitePast();
}

absl::StatusOr<std::set<int64_t>> MeasuredShapes::MsOf(Link& link,
                                                       const Problem& problem) {
  const std::lock_guard lock(mutex_);
  if (const absl::Time start = absl::Now(); start >= expiry_) {
    ms_.clear();
    v1::ListRecordsRequest request;
    request.set_measurements(true);
    request.set_newer_records(true);
    Link::Call call(link, Link::Call::Span::kTimed);
    CUBEPLAN_RETURN_IF_ERROR(
        call.ReadAll(link.store().ListRecords(call.context(), request),
                     [&](const v1::Record& record) {
                       const v1::Problem& timed =
                           record.measurement().measurement().query().problem();
                       ms_[{timed.n(), timed.k()}].insert(timed.m());
                       return absl::OkStatus();
                     }));
    const absl::Time end = absl::Now();
    expiry_ = end + kKeepFactor * (end - start);
  }
  const auto found = ms_.find({problem.n, problem.k});
  return found == ms_.end() ? std::set<int64_t>() : found->second;
}

}  // namespace cubeplan
