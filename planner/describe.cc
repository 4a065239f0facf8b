#include "planner/describe.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "domain/stock.h"
#include "domain/tiling_fields.h"
#include "executor/schedule/schedule.h"
#include "kernels/evidence.h"
#include "kernels/search_space.h"
#include "kernels/spread.h"
#include "planner/bound.h"

namespace cubeplan {
namespace {

// The violations that are illegal, or those that are not, as one line.
std::string MessageOf(absl::Span<const Violation> violations, bool illegal) {
  std::string message;
  for (const Violation& violation : violations) {
    if ((violation.severity == Violation::Severity::kIllegal) != illegal) {
      continue;
    }
    absl::StrAppend(&message, message.empty() ? "" : ". ", violation.rule, ": ",
                    violation.detail);
  }
  return message;
}

// The names of those rules, each once.
std::vector<std::string> RulesOf(absl::Span<const Violation> violations,
                                 bool illegal) {
  std::vector<std::string> rules;
  for (const Violation& violation : violations) {
    if ((violation.severity == Violation::Severity::kIllegal) == illegal &&
        std::ranges::count(rules, violation.rule) == 0) {
      rules.push_back(violation.rule);
    }
  }
  return rules;
}

// Given the plan's time, bound and confidence.
void SetInterval(const BoundQuery& query, Regime regime, Plan& plan) {
  plan.expected_error =
      TimeSpread({query.kernel, plan.confidence, regime},
                 query.workload.chip().arch, query.calibration);
  plan.low_us =
      std::max(plan.predicted_us / (1 + plan.expected_error), plan.bound_us);
  plan.high_us = plan.predicted_us * (1 + plan.expected_error);
}

}  // namespace

double StockUs(const BoundQuery& query, const Plan& plan) {
  if (plan.status != PlanStatus::kOk) return 0;
  const std::optional<BoundQuery> stock = BindStock(query);
  if (!stock) return 0;
  const bool shares_baseline =
      plan.baseline && stock->kernel == query.kernel &&
      stock->workload.constraints == query.workload.constraints &&
      stock->workload.problem == query.workload.problem &&
      query.Conversions().empty();
  const auto time = [&](const Tiling& tiling) -> TimedTiling {
    if (shares_baseline && plan.baseline->tiling == tiling) {
      return {.timing = {.task_us = plan.baseline->predicted_us}};
    }
    if (plan.time_kind != TimeKind::kEstimated) {
      return EmulateTiling(*stock, tiling);
    }
    return {.timing = stock->kernel->Estimate(stock->workload, tiling)};
  };
  const std::optional<TimedTiling> timed = FastestVariant(
      *stock, stock->kernel->VendorBaseline(stock->workload), time);
  return timed ? timed->timing.task_us + TotalUs(stock->Conversions()) : 0;
}

TimedTiling EmulateTiling(const BoundQuery& query, const Tiling& tiling) {
  const Schedule schedule = query.kernel->BuildSchedule(query.workload, tiling);
  return {
      .tiling = tiling,
      .timing = Emulate(query.workload.machine, schedule,
                        query.kernel->ScalarCostsOf(query.workload, tiling)),
      .workspace_bytes = WorkspaceBytes(schedule)};
}

std::optional<TimedTiling> FastestVariant(
    const BoundQuery& query, const Baseline& baseline,
    absl::FunctionRef<TimedTiling(const Tiling&)> time) {
  std::optional<TimedTiling> best;
  for (const Tiling& variant : baseline.variants) {
    if (!IsLegal(query.kernel->Check(query.workload, variant))) continue;
    TimedTiling timed = time(variant);
    if (!best || timed.timing.task_us < best->timing.task_us) {
      best = std::move(timed);
    }
  }
  return best;
}

std::optional<TimedTiling> FastestVariant(const BoundQuery& query,
                                          const Baseline& baseline) {
  return FastestVariant(query, baseline, [&](const Tiling& variant) {
    return EmulateTiling(query, variant);
  });
}

Plan DescribeTimed(const BoundQuery& query, TimedTiling timed) {
  const Kernel& kernel = *query.kernel;
  const Workload& workload = query.workload;
  Evidence evidence = kernel.EvidenceFor(workload, timed.tiling);
  const std::vector<Violation> warnings = kernel.Check(workload, timed.tiling);
  const bool can_deploy =
      kernel.Deployable(workload, timed.tiling) && WhyNoLever(query).empty();
  const bool runs = kernel.LikelyRuns(workload);
  Plan plan = {.message = MessageOf(warnings, false),
               .predicted_us = timed.timing.task_us,
               .pipe_us = timed.timing.pipe_us,
               .time_kind = timed.time_kind,
               .bound_us = BoundUs(workload),
               .bottleneck = timed.timing.bottleneck,
               .confidence = evidence.confidence,
               .confidence_reason = std::move(evidence.reason),
               .buffers = kernel.Buffers(workload, timed.tiling),
               .workspace_bytes = timed.workspace_bytes,
               .deployable = can_deploy && runs,
               .warned_rules = RulesOf(warnings, false),
               .other_operator_likely = can_deploy && !runs};
  // An estimate is a closed form, and can fall a little short of the bound.
  if (plan.time_kind == TimeKind::kEstimated) {
    plan.predicted_us = std::max(plan.predicted_us, plan.bound_us);
  }
  SetInterval(query, RegimeOf(workload, timed.tiling, timed.timing), plan);
  plan.tiling = std::move(timed.tiling);
  return plan;
}

Plan DescribeIllegal(absl::Span<const Violation> violations,
                     std::optional<Tiling> tiling) {
  return {.status = PlanStatus::kIllegal,
          .message = MessageOf(violations, true),
          .broken_rules = RulesOf(violations, true),
          .tiling = std::move(tiling)};
}

std::string WhyNoLever(const BoundQuery& query) {
  std::string why = query.kernel->WhyNoLever(query.workload);
  if (!why.empty() || query.Conversions().empty()) return why;
  return absl::StrCat(
      "the operator gets converted tensors; to tune it, plan "
      "those with --kernel ",
      query.kernel->name());
}

void AddStockKernel(const BoundQuery& query, Plan& plan) {
  if (!query.stock) return;
  const Claim& claim = query.stock->claim;
  plan.stock_kernel = std::string(query.kernel->name());
  plan.stock_reason = absl::StrCat(NameOf(claim.sureness), ": ", claim.reason);
  const stock::Conversions conversions = query.Conversions();
  if (conversions.empty()) return;
  plan.warned_rules.emplace_back(kConversionRule);
  if (plan.status != PlanStatus::kOk) return;
  const double us = TotalUs(conversions);
  std::string steps;
  for (const stock::Conversion& step : conversions) {
    const char* separator = &step == &conversions.back() ? " and " : ", ";
    absl::StrAppend(&steps, steps.empty() ? "" : separator, step.what);
  }
  AddWarning(absl::StrFormat("%s: the framework also %s, which adds %.3g us",
                             kConversionRule, steps, us),
             plan);
  plan.predicted_us += us;
  plan.bound_us += us;
  if (plan.baseline) plan.baseline->predicted_us += us;
  if (plan.passed_over) plan.passed_over->predicted_us += us;
  for (Alternative& other : plan.runners_up) other.predicted_us += us;
  const Evidence unknown = NoEvidence("no timing covers the conversions");
  plan.confidence = unknown.confidence;
  plan.confidence_reason = unknown.reason;
  SetInterval(query, Regime::kSteady, plan);
}

void AddWarning(absl::string_view warning, Plan& plan) {
  if (warning.empty()) return;
  absl::StrAppend(&plan.message, plan.message.empty() ? "" : "; ", warning);
}

Plan Describe(const BoundQuery& query, const Tiling& tiling) {
  const std::vector<Violation> violations =
      query.kernel->Check(query.workload, tiling);
  if (!IsLegal(violations)) {
    Plan illegal = DescribeIllegal(violations, tiling);
    AddStockKernel(query, illegal);
    return illegal;
  }
  TimedTiling timed = EmulateTiling(query, tiling);
  const Baseline baseline = query.kernel->VendorBaseline(query.workload);
  const std::optional<TimedTiling> vendors =
      FastestVariant(query, baseline, [&](const Tiling& variant) {
        return variant == tiling ? timed : EmulateTiling(query, variant);
      });
  Plan plan = DescribeTimed(query, std::move(timed));
  if (vendors) {
    plan.baseline = {.tiling = vendors->tiling,
                     .predicted_us = vendors->timing.task_us};
    plan.baseline_approximate = baseline.approximate;
  }
  AddStockKernel(query, plan);
  plan.stock_us = StockUs(query, plan);
  return plan;
}

std::optional<int64_t> FindFaultyM(int64_t low, int64_t top,
                                   absl::FunctionRef<bool(int64_t)> is_faulty) {
  // Rules depend on M through thresholds, and through its remainder by at most
  // a quarter of this.
  constexpr int64_t kCheckedEnds = 2048;
  for (int64_t m = top; m >= low;) {
    if (is_faulty(m)) return m;
    // Between the ends, an odd stride meets every remainder.
    const bool near_end = top - m < kCheckedEnds || m - low <= kCheckedEnds;
    m = near_end ? m - 1 : std::max(m - (m / 256 | 1), low + kCheckedEnds);
  }
  return std::nullopt;
}

Tiling TilingOfRow(const BoundQuery& query) {
  if (!IsBlank(query.cells)) {
    return query.kernel->Complete(query.workload, query.cells);
  }
  Baseline baseline = query.kernel->VendorBaseline(query.workload);
  if (baseline.variants.size() > 1) {
    if (std::optional<TimedTiling> best = FastestVariant(query, baseline)) {
      return std::move(best->tiling);
    }
  }
  return std::move(baseline.variants.front());
}

}  // namespace cubeplan
