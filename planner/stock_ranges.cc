#include "planner/stock_ranges.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "domain/m_range.h"
#include "domain/status_macros.h"
#include "kernels/stock/choice.h"
#include "planner/answer.h"
#include "planner/no_plan.h"

namespace cubeplan {
namespace {

constexpr double kMostTimeError = 0.01;
// Each M is looked at, and each interval is a plan to store and to send.
constexpr int64_t kMostSizes = 65536;
constexpr size_t kMostIntervals = 2048;

// What must stay the same within a part.
struct Dispatch {
  const Kernel* kernel = nullptr;  // Null if no operator takes that M.
  Problem problem;                 // As the operator gets it, without its M.
  size_t conversions = 0;
  bool has_lever = false;

  bool operator==(const Dispatch&) const = default;
};

Dispatch DispatchOf(const BoundQuery& query) {
  Dispatch dispatch = {query.kernel, query.workload.problem,
                       query.Conversions().size(), WhyNoLever(query).empty()};
  dispatch.problem.m = 0;
  return dispatch;
}

absl::Status TooLong(const BoundQuery& query, absl::string_view limit) {
  return absl::InvalidArgumentError(absl::StrCat(
      query.kernel->name(),
      " has no lever here and tiles each M anew, and the range is past the "
      "limit of ",
      limit, "; shorten it, or list the sizes that you need"));
}

// Whether `row`, the tiling for `top`, stands for the operator at the query's
// M.
bool StandsFor(const BoundQuery& query, const Tiling& row, const Problem& top) {
  const Kernel& kernel = *query.kernel;
  const Workload& workload = query.workload;
  const Tiling adapted = AdaptToM(top, row, workload.problem.m);
  const Tiling own = TilingOfRow(query);
  if (adapted.template_name != own.template_name ||
      !IsLegal(kernel.Check(workload, adapted))) {
    return false;
  }
  if (adapted == own) return true;
  if (!IsLegal(kernel.Check(workload, own))) return false;
  const double ratio = kernel.Estimate(workload, adapted).task_us /
                       kernel.Estimate(workload, own).task_us;
  return std::abs(ratio - 1) <= kMostTimeError;
}

}  // namespace

absl::StatusOr<std::vector<CanonicalQuery>> PartsOfRange(
    const CanonicalQuery& asked) {
  CUBEPLAN_ASSIGN_OR_RETURN(BoundQuery bound, Bind(asked.ForOneM()));
  if (!stock::IsStock(*bound.kernel)) return std::vector{asked};
  const auto dispatch_at = [&](int64_t m) {
    bound.workload.problem.m = m;
    if (!bound.stock) return DispatchOf(bound);
    std::optional<BoundQuery> picked = BindStock(bound);
    if (!picked) return Dispatch();
    picked->workload.constraints = bound.workload.constraints;
    return DispatchOf(*picked);
  };
  std::vector<CanonicalQuery> parts;
  for (int64_t top = asked->problem.m; top >= asked->m_min;) {
    if (parts.size() == kMostIntervals)
      return TooLong(bound, absl::StrCat(kMostIntervals, " intervals"));
    const Dispatch dispatch = dispatch_at(top);
    const auto differs = [&](int64_t m) { return dispatch_at(m) != dispatch; };
    int64_t below =
        FindFaultyM(asked->m_min, top, differs).value_or(asked->m_min - 1);
    // That search skips some M, so the change may lie a little higher.
    while (differs(below + 1)) ++below;
    Query part = *asked;
    part.m_min = below + 1;
    part.problem.m = top;
    CUBEPLAN_ASSIGN_OR_RETURN(CanonicalQuery canonical,
                              Canonicalise(std::move(part)));
    parts.push_back(std::move(canonical));
    top = below;
  }
  std::ranges::reverse(parts);
  return parts;
}

absl::StatusOr<std::vector<Plan>> OwnTilingsOver(
    BoundQuery query, const SearchTerms& terms, int64_t m_min,
    const ShouldStop& should_stop) {
  int64_t& m = query.workload.problem.m;
  if (m - m_min >= kMostSizes)
    return TooLong(query, absl::StrCat(kMostSizes, " sizes"));
  std::vector<Plan> plans;
  while (m >= m_min) {
    if (plans.size() == kMostIntervals)
      return TooLong(query, absl::StrCat(kMostIntervals, " intervals"));
    const Problem top = query.workload.problem;
    const SearchResult found = Search(query, terms, {});
    if (found.candidates.empty()) {
      Plan none = ExplainNoPlan(query);
      none.message = absl::StrCat("at m = ", m, ", ", none.message);
      return std::vector{std::move(none)};
    }
    Plan& plan = plans.emplace_back(
        PlanOf(query, found, ChooseAmong(query, found), terms.top));
    do {
      // No row is true before all its M have been looked at.
      if (m % 64 == 0 && should_stop && should_stop()) {
        return absl::DeadlineExceededError(
            "the time ran out before each M of the range had the operator's "
            "tiling; allow more, or shorten the range");
      }
      --m;
    } while (m >= m_min && StandsFor(query, *plan.tiling, top));
    plan.m_min = m + 1;
    plan.m_max = top.m;
  }
  std::ranges::reverse(plans);
  return plans;
}

}  // namespace cubeplan
