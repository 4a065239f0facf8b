#include "domain/reuse.h"

#include <iterator>

#include "absl/hash/hash.h"
#include "domain/m_range.h"
#include "domain/status_macros.h"

namespace cubeplan {

bool SameQuestion(const Query& a, const Query& b) {
  Problem at_one_m = a.problem;
  at_one_m.m = b.problem.m;
  return at_one_m == b.problem && a.chip == b.chip && a.kernel == b.kernel &&
         a.constraints == b.constraints && a.improve == b.improve &&
         a.tiling == b.tiling;
}

size_t HashOfQuestion(const Query& query) {
  const Problem& p = query.problem;
  return absl::HashOf(p.n, p.k, p.batch, p.groups, p.a_dtype, p.trans_a,
                      p.trans_b, query.chip.name);
}

absl::StatusOr<std::vector<Plan>> NarrowRange(
    std::vector<Plan> intervals, const Query& asked,
    absl::FunctionRef<absl::StatusOr<Plan>(const Plan& interval)> shorten) {
  const int64_t most = asked.problem.m;
  const int64_t least = asked.m_min > 0 ? asked.m_min : most;
  std::erase_if(intervals, [&](const Plan& plan) {
    return plan.m_max < least || plan.m_min > most;
  });
  if (intervals.empty()) return intervals;
  Plan& last = intervals.back();
  if (last.m_max > most && last.tiling.has_value()) {
    CUBEPLAN_ASSIGN_OR_RETURN(Plan shorter, shorten(last));
    shorter.m_min = last.m_min;
    shorter.effort = last.effort;
    shorter.stale = last.stale;
    last = std::move(shorter);
  }
  intervals.front().m_min = asked.m_min;
  last.m_max = asked.m_min > 0 ? most : 0;
  return intervals;
}

Tiling TilingAtM(const Plan& interval, const Query& asked) {
  Problem at_m_max = asked.problem;
  at_m_max.m = interval.m_max;
  return AdaptToM(at_m_max, *interval.tiling, asked.problem.m);
}

void MarkReused(int64_t top, Plan& plan) {
  plan.from_store = true;
  plan.search_us = 0;
  if (std::ssize(plan.runners_up) >= top) plan.runners_up.resize(top - 1);
}

}  // namespace cubeplan
