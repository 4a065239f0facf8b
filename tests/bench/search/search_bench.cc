// The planner's speed and quality over shapes.csv. All NPU times are emulated.
//
//   search_bench [CHIP [KERNEL [STRIDE]]]
//
// STRIDE takes every n-th shape. Times are taken on one thread; the quality
// figures do not depend on time, and use two. Where a baseline already runs, as
// matmul_v3's does, the losses include gains that the policy declines.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "domain/arith.h"
#include "domain/canonical.h"
#include "domain/m_range.h"
#include "domain/type_facts.h"
#include "domain/warnings.h"
#include "planner/canonical_planner.h"
#include "planner/describe.h"
#include "planner/planner.h"
#include "tests/bench/rtt/rtt.h"
#include "tests/bench/targets.h"
#include "tests/random/random_case.h"
#include "tests/support/shared_rows.h"

namespace cubeplan {
namespace {

struct Shape {
  std::string id;
  std::string kind;
  Query query;
  Plan normal;
};

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double Mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / values.size();
}

double GeometricMean(std::vector<double> values) {
  for (double& value : values) value = std::log(value);
  return std::exp(Mean(values));
}

double TimeUs(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(
             std::chrono::steady_clock::now() - start)
      .count();
}

void OnThreads(int threads, size_t count,
               const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> pool;
  pool.reserve(threads);
  for (int i = 0; i < threads; ++i) {
    pool.emplace_back([&] {
      for (size_t index = next++; index < count; index = next++) work(index);
    });
  }
}

Plan PlanAt(Query query, Effort effort) {
  query.effort = effort;
  return FindPlan(query).value();
}

double EmulatedUs(const Query& query, const Tiling& tiling) {
  return EmulateTiling(Bind(query).value(), tiling).timing.task_us;
}

// As the column `search_us` has it: without timing the stock operator.
double SearchUs(Query query, Effort effort) {
  query.effort = effort;
  const CanonicalQuery asked = Canonicalise(query).value();
  std::vector<double> times(5);
  for (double& us : times) {
    us = TimeUs([&] { (void)canonical::FindPlan(asked, {}).value(); });
  }
  return Median(times);
}

// In per cent, emulated. `query` is for the M of `tiling`.
double LossToBaseline(const BoundQuery& query, const Tiling& tiling,
                      const TimedTiling& baseline) {
  return 100 * (EmulateTiling(query, tiling).timing.task_us /
                    baseline.timing.task_us -
                1);
}

std::optional<TimedTiling> BaselineOf(const BoundQuery& query) {
  return FastestVariant(query, query.kernel->VendorBaseline(query.workload));
}

// Those that the kernel supports and that have a legal plan.
std::vector<Shape> LoadShapes(const std::string& chip,
                              const std::string& kernel, size_t stride) {
  std::vector<Shape> shapes;
  const auto rows =
      SharedRows("shapes.csv", {{"chip", chip}, {"kernel", kernel}});
  for (size_t i = 0; i < rows.size(); i += stride) {
    const Query query = formats::ToQuery(rows[i]).value();
    const absl::StatusOr<Plan> plan = FindPlan(query);
    if (!plan.ok() || plan->status != PlanStatus::kOk) continue;
    shapes.push_back({std::string(rows[i].Get("id")),
                      std::string(rows[i].Get("class")), query, *plan});
  }
  return shapes;
}

void BenchSpeed(const std::vector<Shape>& shapes) {
  // The speed of a shared core drifts, so each few shapes have their own RTT.
  constexpr size_t kShapesPerRtt = 10;
  const OnOneCore pinned;
  for (const auto& [effort, most] :
       {std::pair(Effort::kFast, 1.5), std::pair(Effort::kNormal, 60.0)}) {
    std::vector<double> rtts;
    std::vector<double> times;
    std::vector<double> ratios;
    for (const Shape& shape : shapes) {
      if (times.size() % kShapesPerRtt == 0) rtts.push_back(MeasureRttUs(500));
      times.push_back(SearchUs(shape.query, effort));
      ratios.push_back(times.back() / rtts.back());
    }
    bench::AtMost(
        absl::StrFormat("%s search (%.0f us; slowest %.0f us; RTT %.0f us)",
                        NameOf(effort), Median(times), std::ranges::max(times),
                        Median(rtts)),
        Median(ratios), "RTT", most);
  }
  const auto cube_us = [&](int64_t size) {
    Query query = shapes.front().query;
    query.problem = {.m = size, .n = size, .k = size, .trans_b = true};
    return SearchUs(query, Effort::kNormal);
  };
  bench::AtMost("search cost of 40,960^3 against 4,096^3",
                cube_us(40960) / cube_us(4096), "x", 3);
}

void BenchThreads(const std::vector<Shape>& shapes) {
  constexpr size_t kProblems = 1000;
  const auto tune = [&](int threads, std::vector<Plan>& plans) {
    plans.resize(kProblems);
    return TimeUs([&] {
      OnThreads(threads, kProblems, [&](size_t i) {
        Query query = shapes[i % shapes.size()].query;
        query.problem.m += static_cast<int64_t>(i / shapes.size());
        plans[i] = PlanAt(query, Effort::kNormal);
      });
    });
  };
  std::vector<Plan> one;
  std::vector<Plan> two;
  const double speed_up = tune(1, one) / tune(2, two);
  bench::AtLeast("1,000 problems on 2 threads against 1", speed_up, "x", 1.7);
  double differing = 0;
  for (size_t i = 0; i < kProblems; ++i) differing += one[i] == two[i] ? 0 : 1;
  bench::AtMost("  plans that differ", differing, "", 0);
}

void BenchEfforts(const std::vector<Shape>& shapes) {
  std::vector<double> fast(shapes.size());
  std::vector<double> normal(shapes.size());
  std::vector<double> times(shapes.size());
  std::vector<double> to_baseline(shapes.size());
  OnThreads(2, shapes.size(), [&](size_t i) {
    const Query& query = shapes[i].query;
    double best_us = 0;
    times[i] = TimeUs(
        [&] { best_us = PlanAt(query, Effort::kExhaustive).predicted_us; });
    const Plan& plan = shapes[i].normal;
    const double fast_us =
        EmulatedUs(query, *PlanAt(query, Effort::kFast).tiling);
    normal[i] = 100 * (plan.predicted_us / best_us - 1);
    fast[i] = 100 * (fast_us / best_us - 1);
    if (!plan.baseline) return;
    to_baseline[i] = 100 * (std::max({fast_us, plan.predicted_us, best_us}) /
                                plan.baseline->predicted_us -
                            1);
  });
  absl::PrintF("exhaustive search takes %.2f s; slowest %.2f s\n",
               Median(times) / 1e6, std::ranges::max(times) / 1e6);
  for (const auto& [name, losses, mean, worst] :
       {std::tuple("normal", normal, 0.3, 5),
        std::tuple("fast", fast, 2.0, 12)}) {
    bench::AtMost(absl::StrFormat("mean loss of %s against exhaustive", name),
                  Mean(losses), "%", mean);
    bench::AtMost("  worst", std::ranges::max(losses), "%", worst);
  }
  bench::AtMost("worst loss of any effort against the baseline",
                std::ranges::max(to_baseline), "%", 3);
}

// On all kernels and chips. Only a baseline that keeps every rule counts, since
// a search may not answer with another.
void BenchRandomProblems() {
  constexpr size_t kProblems = 20'000;
  std::vector<double> losses(kProblems);
  OnThreads(2, kProblems, [&](size_t seed) {
    const Query query = RandomQuery(seed);
    const Plan plan = PlanAt(query, Effort::kFast);
    const BoundQuery bound = Bind(query).value();
    if (plan.baseline && BreaksNoRule(bound.kernel->Check(
                             bound.workload, plan.baseline->tiling))) {
      losses[seed] =
          LossToBaseline(bound, plan.tiling.value(),
                         EmulateTiling(bound, plan.baseline->tiling));
    }
  });
  bench::AtMost("  of fast, on 20,000 random problems",
                std::ranges::max(losses), "%", 3);
}

// Draws a few cells without regard to the search space; the family fills in
// the rest as it would for a user's row.
PartialTiling RandomCells(const BoundQuery& query, std::mt19937_64& engine) {
  const auto between = [&](int64_t least, int64_t most) {
    return least + static_cast<int64_t>(engine() % (most - least + 1));
  };
  const auto side = [&] {
    return engine() % 2 == 0 ? int64_t{16} << between(0, 5)
                             : 16 * between(1, 24);
  };
  const auto templates = query.kernel->templates();
  PartialTiling cells = {
      .template_name = std::string(templates[engine() % templates.size()]),
      .base_m = side(),
      .base_n = side(),
      .base_k = side()};
  if (engine() % 4 != 0) {
    cells.step_ka = int64_t{1} << between(0, 4);
    cells.step_kb =
        engine() % 2 == 0 ? *cells.step_ka : int64_t{1} << between(0, 4);
  }
  cells.db_l0c = between(1, 2);
  if (query.kernel->name() != kDefaultKernel) return cells;

  const Problem& p = query.workload.problem;
  int64_t cores = query.workload.usable_cores();
  const auto slice = [&](int64_t size, int64_t ways) {
    cores /= ways;
    return std::min(size,
                    RoundUp(CeilDiv(size, ways), int64_t{16} << between(0, 4)));
  };
  cells.single_k = slice(p.k, engine() % 3 == 0 ? between(1, cores) : 1);
  cells.single_m = slice(p.m, between(1, std::min(cores, CeilDiv(p.m, 16))));
  cells.single_n = slice(p.n, cores);
  cells.iterate_order = between(0, 1);
  cells.k_shift = cells.template_name == "mdl" ? between(0, 1) : 0;
  cells.unit_flag = cells.db_l0c == 1 ? 1 : 0;
  cells.constant_tiling = 1;
  return cells;
}

void BenchAgainstRandom(const std::vector<Shape>& shapes) {
  constexpr int kTilings = 500;
  std::vector<double> losses(shapes.size());
  OnThreads(2, shapes.size(), [&](size_t i) {
    const BoundQuery query = Bind(shapes[i].query).value();
    std::mt19937_64 engine(i);
    double best_us = std::numeric_limits<double>::infinity();
    for (int found = 0; found < kTilings;) {
      const Tiling tiling =
          query.kernel->Complete(query.workload, RandomCells(query, engine));
      if (!BreaksNoRule(query.kernel->Check(query.workload, tiling))) continue;
      best_us = std::min(best_us, EmulateTiling(query, tiling).timing.task_us);
      ++found;
    }
    losses[i] = 100 * (shapes[i].normal.predicted_us / best_us - 1);
  });
  const auto worst = std::ranges::max_element(losses);
  bench::AtMost("worst loss against the best of 500 random tilings", *worst,
                "%", 2);
  if (*worst > 2) absl::PrintF("  on %s\n", shapes[worst - losses.begin()].id);
}

struct RangeFigures {
  double intervals = 0;
  double illegal = 0;
  double loss_percent = 0;
  double worst_to_baseline_percent = 0;
  double time_us = 0;
};

RangeFigures MeasureRange(Query query, Effort effort) {
  // A prime, so that the M tuned one by one meet every remainder.
  constexpr int64_t kTunedStride = 13;
  query.problem.m = 2048;
  query.m_min = 1;
  query.effort = effort;
  std::vector<Plan> plans;
  RangeFigures figures;
  figures.time_us = TimeUs([&] { plans = FindRangePlans(query).value(); });
  figures.intervals = plans.size();
  query.m_min = 0;
  BoundQuery bound = Bind(query).value();
  std::vector<double> losses;
  for (const Plan& plan : plans) {
    Problem at_top = query.problem;
    at_top.m = plan.m_max;
    for (int64_t m = plan.m_min; m <= plan.m_max; ++m) {
      const Tiling tiling = AdaptToM(at_top, plan.tiling.value(), m);
      bound.workload.problem.m = query.problem.m = m;
      if (!BreaksNoRule(bound.kernel->Check(bound.workload, tiling))) {
        ++figures.illegal;
        continue;
      }
      if (const std::optional<TimedTiling> baseline = BaselineOf(bound)) {
        figures.worst_to_baseline_percent =
            std::max(figures.worst_to_baseline_percent,
                     LossToBaseline(bound, tiling, *baseline));
      }
      if (m % kTunedStride == 1) {
        losses.push_back(EmulateTiling(bound, tiling).timing.task_us /
                             PlanAt(query, effort).predicted_us -
                         1);
      }
    }
  }
  figures.loss_percent = 100 * Mean(losses);
  return figures;
}

// Over the distinct weights of the inference shapes.
void BenchRanges(const std::vector<Shape>& shapes, Effort effort) {
  std::vector<Query> weights;
  std::set<std::tuple<int64_t, int64_t, int64_t>> seen;
  for (const Shape& shape : shapes) {
    const Problem& p = shape.query.problem;
    if ((shape.kind == "decode" || shape.kind == "prefill") &&
        seen.emplace(p.n, p.k, BitsOf(p.a_dtype)).second) {
      weights.push_back(shape.query);
    }
  }
  std::vector<RangeFigures> all(weights.size());
  OnThreads(2, all.size(),
            [&](size_t i) { all[i] = MeasureRange(weights[i], effort); });
  const auto column = [&](double RangeFigures::* field) {
    std::vector<double> values(all.size());
    std::ranges::transform(all, values.begin(), field);
    return values;
  };
  absl::PrintF("M from 1 to 2048 at %s effort, for %d weights: %.0f ms each\n",
               NameOf(effort), all.size(),
               Median(column(&RangeFigures::time_us)) / 1e3);
  bench::AtMost("  most intervals",
                std::ranges::max(column(&RangeFigures::intervals)), "", 16);
  bench::AtMost("  illegal M", std::ranges::max(column(&RangeFigures::illegal)),
                "", 0);
  const std::vector<double> losses = column(&RangeFigures::loss_percent);
  bench::AtMost(
      absl::StrFormat("  mean loss against tuning each M (worst weight %.1f%%)",
                      std::ranges::max(losses)),
      Mean(losses), "%", 3);
  bench::AtMost(
      "  worst loss of any M against the baseline",
      std::ranges::max(column(&RangeFigures::worst_to_baseline_percent)), "%",
      3);
}

// On the three chips of the file.
void BenchAgainstVendorTiler() {
  std::map<std::string, std::pair<Query, double>> best;
  for (const formats::Row& row : SharedRows("vendor_tiler.csv")) {
    Query query = formats::ToQuery(row).value();
    const Plan plan = Evaluate(query).value();
    // The plans round C once, so they are compared with tilings that do.
    if (plan.status != PlanStatus::kOk || WarnsOf(plan, kRoundingRule))
      continue;
    query.tiling = {};
    double& us = best.try_emplace(std::string(row.Get("group")), query,
                                  plan.predicted_us)
                     .first->second.second;
    us = std::min(us, plan.predicted_us);
  }
  std::vector<double> gains;
  std::vector<double> like_for_like;
  for (auto& [group, vendor] : best) {
    auto& [query, vendor_us] = vendor;
    gains.push_back(vendor_us / PlanAt(query, Effort::kNormal).predicted_us);
    // The tiler's rows set none of the kernel's compile-time options.
    query.tiling = {
        .k_shift = 0, .preload = 0, .constant_tiling = 0, .unit_flag = 0};
    like_for_like.push_back(vendor_us /
                            PlanAt(query, Effort::kNormal).predicted_us);
  }
  bench::AtLeast(
      absl::StrFormat("least gain over the vendor's tiler, %d groups",
                      gains.size()),
      std::ranges::min(gains), "x", 0.97);
  bench::AtLeast("geometric mean of that gain", GeometricMean(gains), "x", 1);
  absl::PrintF("  %.3f x with the tiling alone, and no compile-time option\n",
               GeometricMean(like_for_like));
}

void ReportGainsOverStock(const std::vector<Shape>& shapes) {
  std::vector<double> gains;
  for (const Shape& shape : shapes) {
    const Plan& plan = shape.normal;
    if (plan.stock_us > 0) gains.push_back(plan.stock_us / plan.predicted_us);
  }
  if (gains.empty()) return;
  absl::PrintF(
      "emulated gain over the stock operator, %d shapes: geometric mean "
      "%.3f x, least %.2f x, most %.2f x; %d are over 2%% slower\n",
      gains.size(), GeometricMean(gains), std::ranges::min(gains),
      std::ranges::max(gains),
      std::ranges::count_if(gains, [](double gain) { return gain < 0.98; }));
}

void ReportGains(const std::vector<Shape>& shapes) {
  constexpr double kSuspect = 1.5;
  std::map<std::string, std::vector<double>> by_class;
  absl::PrintF("emulated gains over the baseline above %.1f x:\n", kSuspect);
  for (const Shape& shape : shapes) {
    if (!shape.normal.baseline) continue;
    const double gain =
        shape.normal.baseline->predicted_us / shape.normal.predicted_us;
    by_class[shape.kind].push_back(gain);
    if (gain > kSuspect) absl::PrintF("  %-44s %.2f x\n", shape.id, gain);
  }
  absl::PrintF("emulated gain by class: shapes, geometric mean, most\n");
  for (const auto& [kind, gains] : by_class) {
    absl::PrintF("  %-14s %3d %6.3f x %6.2f x\n", kind, gains.size(),
                 GeometricMean(gains), std::ranges::max(gains));
  }
}

int Run(const std::vector<std::string>& arguments) {
  if (!HasSharedData()) {
    absl::PrintF("search: skipped; it needs %s\n",
                 SharedDataPath("shapes.csv"));
    return EXIT_SUCCESS;
  }
  const auto argument = [&](size_t index, absl::string_view usual) {
    return index < arguments.size() ? arguments[index] : std::string(usual);
  };
  size_t stride = 0;
  if (!absl::SimpleAtoi(argument(2, "1"), &stride) || stride == 0) {
    absl::PrintF("usage: search_bench [CHIP [KERNEL [STRIDE]]]\n");
    return EXIT_FAILURE;
  }
  const std::vector<Shape> shapes =
      LoadShapes(argument(0, "910B1"), argument(1, kDefaultKernel), stride);
  if (shapes.empty()) {
    absl::PrintF("that kernel plans none of the shapes on that chip\n");
    return EXIT_FAILURE;
  }
  absl::PrintF("search: %d shapes, %s on %s\n", shapes.size(),
               shapes.front().query.kernel, shapes.front().query.chip.name);
  BenchSpeed(shapes);
  BenchThreads(shapes);
  BenchEfforts(shapes);
  BenchRandomProblems();
  BenchAgainstRandom(shapes);
  BenchRanges(shapes, Effort::kNormal);
  BenchRanges(shapes, Effort::kFast);
  BenchAgainstVendorTiler();
  ReportGainsOverStock(shapes);
  ReportGains(shapes);
  return bench::ExitCode();
}

}  // namespace
}  // namespace cubeplan

int main(int argc, char** argv) {
  try {
    return cubeplan::Run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    absl::PrintF("%s\n", error.what());
    return EXIT_FAILURE;
  }
}
