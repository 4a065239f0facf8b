#include <algorithm>
#include <functional>
#include <limits>
#include <random>
#include <set>
#include <vector>

#include "absl/strings/match.h"
#include "domain/tiling_fields.h"
#include "gtest/gtest.h"
#include "kernels/search_space.h"
#include "planner/bound.h"
#include "planner/describe.h"
#include "planner/explorer.h"
#include "planner/planner.h"
#include "planner/policy.h"
#include "tests/planner/queries.h"
#include "tests/support/dense_kernels.h"
#include "tests/support/shared_rows.h"

namespace cubeplan {
namespace {

constexpr double kRounding = 1 + 1e-9;

// Of the chosen plan and the one passed over.
double FastestUs(const Plan& plan) {
  return plan.passed_over
             ? std::min(plan.predicted_us, plan.passed_over->predicted_us)
             : plan.predicted_us;
}

double EmulatedUs(const BoundQuery& query, const Tiling& tiling) {
  return EmulateTiling(query, tiling).timing.task_us;
}

TEST(SearchTest, RandomProblemsGetLegalPlansAboveTheBound) {
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    const Query query = RandomQuery(seed);
    const Plan plan =
        PlanFor(query, seed % 7 == 0 ? Effort::kNormal : Effort::kFast);
    ASSERT_EQ(plan.status, PlanStatus::kOk) << Label(query) << plan.message;
    EXPECT_TRUE(ObeysOrAlreadyRuns(query, plan)) << Label(query, *plan.tiling);
    EXPECT_LE(plan.bound_us,
              EmulatedUs(ValueOrFail(Bind(query)), *plan.tiling) * kRounding)
        << Label(query, *plan.tiling);
  }
}

TEST(SearchTest, AnEstimateIsNeverGivenBelowTheBound) {
  const BoundQuery bound = ValueOrFail(Bind(QueryOf(512, 512, 512)));
  const Plan plan = DescribeTimed(bound, {.tiling = TilingOfRow(bound),
                                          .timing = {.task_us = 0.001},
                                          .time_kind = TimeKind::kEstimated});
  EXPECT_EQ(plan.predicted_us, plan.bound_us);
}

TEST(SearchTest, BoundHoldsForTilingsOutsideTheSpace) {
  for (uint64_t seed = 0; seed < 600; ++seed) {
    const RandomCase c =
        MakeRandomCase(EveryTemplate()[seed % EveryTemplate().size()], seed);
    const BoundQuery bound = ValueOrFail(Bind(c.query));
    EXPECT_LE(BoundUs(bound.workload), EmulatedUs(bound, c.tiling) * kRounding)
        << c.Describe();
  }
}

// Takes one option at random at each stage.
TEST(SearchTest, BoundOfEveryStageHoldsForTheTilingsBelowIt) {
  int legal = 0;
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    const Query query = RandomQuery(seed);
    const BoundQuery bound = ValueOrFail(Bind(query));
    const auto space = bound.kernel->Space(bound.workload, bound.cells);
    std::mt19937_64 engine(seed);
    Tiling draft;
    double bound_us = 0;
    uint64_t options = 1;
    for (int stage = 0; stage < space->stages() && options > 0; ++stage) {
      options = 0;
      space->VisitOptions(stage, Tiling(draft), Breadth::kAll,
                          [&](const Tiling& t) {
                            if (engine() % ++options == 0) draft = t;
                            return false;
                          });
      if (options == 0) break;
      bound_us = std::max(
          bound_us, nest::BoundUs(bound.workload,
                                  bound.kernel->NestOf(bound.workload, draft),
                                  space->DecidedAfter(stage)));
    }
    if (options == 0 || !Obeys(query, draft)) continue;
    ++legal;
    EXPECT_LE(bound_us, EmulatedUs(bound, draft) * kRounding)
        << Label(query, draft);
  }
  EXPECT_GT(legal, 1300);
}

TEST(SearchTest, ExhaustiveEqualsBruteForceOverTheSpace) {
  for (uint64_t seed = 0; seed < 18; ++seed) {
    std::mt19937_64 engine(seed);
    Query query =
        QueryOf(1 + engine() % 48, 1 + engine() % 80, 1 + engine() % 400,
                std::string(AllKernels()[seed % 3]->name()));
    query.problem.trans_a = engine() % 2 == 0;
    query.problem.trans_b = engine() % 2 == 0;
    query.constraints.max_cores = 1 + engine() % 3;
    const BoundQuery bound = ValueOrFail(Bind(query));
    const auto space = bound.kernel->Space(bound.workload, bound.cells);
    const Plan plan = PlanFor(query, Effort::kExhaustive);
    double best_us = std::numeric_limits<double>::infinity();
    if (plan.baseline && Obeys(query, plan.baseline->tiling)) {
      best_us = plan.baseline->predicted_us;
    }
    const std::function<void(int, const Tiling&)> walk =
        [&](int stage, const Tiling& draft) {
          if (stage < space->stages()) {
            space->VisitOptions(stage, draft, Breadth::kAll,
                                [&](const Tiling& t) {
                                  walk(stage + 1, t);
                                  return false;
                                });
          } else if (BreaksNoRule(bound.kernel->Check(bound.workload, draft))) {
            best_us = std::min(best_us, EmulatedUs(bound, draft));
          }
        };
    walk(0, {});
    EXPECT_DOUBLE_EQ(FastestUs(plan), best_us) << Label(query, *plan.tiling);
  }
}

// The fastest legal tiling that sets each cell to one of the values given.
double BruteForceUs(
    const BoundQuery& query, Tiling& tiling,
    absl::Span<const std::pair<int64_t Tiling::*, std::vector<int64_t>>>
        cells) {
  double best_us = std::numeric_limits<double>::infinity();
  if (cells.empty()) {
    tiling.db_l0b = tiling.db_l0a;
    tiling.depth_a1 *= tiling.step_m * tiling.step_ka;
    tiling.depth_b1 *= tiling.step_n * tiling.step_kb;
    if (BreaksNoRule(query.kernel->Check(query.workload, tiling))) {
      best_us = EmulatedUs(query, tiling);
    }
    return best_us;
  }
  for (const int64_t value : cells.front().second) {
    Tiling next = tiling;
    next.*cells.front().first = value;
    best_us = std::min(best_us, BruteForceUs(query, next, cells.subspan(1)));
  }
  return best_us;
}

// This enumeration knows nothing of the space, so it also tests what that
// omits.
TEST(SearchTest, ExhaustiveMatchesAnIndependentEnumeration) {
  Query query = QueryOf(32, 32, 64);
  query.constraints.max_cores = 2;
  const std::vector<std::pair<int64_t Tiling::*, std::vector<int64_t>>> cells =
      {{&Tiling::cores, {1, 2}},      {&Tiling::single_m, {16, 32}},
       {&Tiling::single_n, {16, 32}}, {&Tiling::base_m, {16, 32}},
       {&Tiling::base_n, {16, 32}},   {&Tiling::base_k, {16, 32, 64}},
       {&Tiling::step_m, {1, 2}},     {&Tiling::step_ka, {1, 2}},
       {&Tiling::step_kb, {1, 2}},    {&Tiling::depth_a1, {1, 2}},
       {&Tiling::depth_b1, {1, 2}},   {&Tiling::db_l0a, {1, 2}},
       {&Tiling::db_l0c, {1, 2}},     {&Tiling::unit_flag, {0, 1}}};
  double best_us = std::numeric_limits<double>::infinity();
  for (const char* name : {"mdl", "norm"}) {
    Tiling tiling = {.template_name = name,
                     .batch_cores = 1,
                     .single_k = 64,
                     .step_n = 1,
                     .l2_m_tiles = 1,
                     .l2_n_tiles = 1,
                     .constant_tiling = 1};
    best_us = std::min(best_us,
                       BruteForceUs(ValueOrFail(Bind(query)), tiling, cells));
  }
  EXPECT_NEAR(FastestUs(PlanFor(query, Effort::kExhaustive)) / best_us, 1,
              1e-3);
}

TEST(SearchTest, MoreEffortIsNeverSlower) {
  for (const Kernel* kernel : DenseKernels()) {
    Query query = QueryOf(20, 200, 300, std::string(kernel->name()));
    query.constraints.max_cores = 4;
    const Plan fast = PlanFor(query, Effort::kFast);
    const Plan normal = PlanFor(query);
    EXPECT_EQ(fast.time_kind, TimeKind::kEstimated);
    EXPECT_EQ(normal.time_kind, TimeKind::kEmulated);
    EXPECT_LE(FastestUs(normal),
              EmulatedUs(ValueOrFail(Bind(query)), *fast.tiling) * kRounding);
    EXPECT_LE(FastestUs(PlanFor(query, Effort::kExhaustive)),
              FastestUs(normal));
  }
}

// Their blocks have odd edges, where an estimate can be far too low.
TEST(SearchTest, AFastPlanIsNotNotablySlowerThanItsBaseline) {
  Query short_k = QueryOf(11094, 614, 31, "matmul_api", "910B3");
  short_k.problem.a_dtype = short_k.problem.b_dtype = DataType::kInt8;
  short_k.problem.c_dtype = DataType::kInt32;
  std::vector<Query> queries = {
      short_k, QueryOf(2784, 181, 2336, "matmul_api", "950PR_9589")};
  for (uint64_t seed = 0; seed < 300; ++seed)
    queries.push_back(RandomQuery(seed));
  for (const Query& query : queries) {
    const Plan plan = PlanFor(query, Effort::kFast);
    if (!plan.baseline || !Obeys(query, plan.baseline->tiling)) continue;
    const BoundQuery bound = ValueOrFail(Bind(query));
    EXPECT_LE(EmulateTiling(bound, *plan.tiling).timing.task_us,
              1.03 * EmulateTiling(bound, plan.baseline->tiling).timing.task_us)
        << Label(query, *plan.tiling);
  }
}

TEST(SearchTest, PlansTheSmallestAndTheLargestProblems) {
  constexpr int64_t kMost = kMaxDimension;
  for (const Kernel* kernel : DenseKernels()) {
    const std::string name(kernel->name());
    const char* chip = name == "matmul_v3" ? "910B4" : "950PR_9589";
    for (const Query& query :
         {QueryOf(1, 1, 1, name, chip), QueryOf(kMost, kMost, 4096, name, chip),
          QueryOf(1, 1, kMost, name, chip),
          QueryOf(kMost, 4096, kMost, name, chip),
          QueryOf(1, kMost, 1, name, chip)}) {
      const Plan plan = PlanFor(query);
      ASSERT_EQ(plan.status, PlanStatus::kOk) << Label(query);
      EXPECT_TRUE(Obeys(query, *plan.tiling)) << Label(query);
    }
  }
}

TEST(SearchTest, SameQueryGetsTheSameAnswer) {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    EXPECT_TRUE(PlanFor(RandomQuery(seed)) == PlanFor(RandomQuery(seed)));
  }
}

TEST(SearchTest, BestCandidateIsNoSlowerThanTheSamplesLastStep) {
  CUBEPLAN_SKIP_WITHOUT_SHARED_DATA();
  int checked = 0;
  for (const formats::Row& row : SharedRows("sample_cases.csv")) {
    if (!absl::EndsWith(row.Get("id"), "_08")) continue;
    Query query = ValueOrFail(formats::ToQuery(row));
    const double last_step_us = ValueOrFail(Evaluate(query)).predicted_us;
    query.tiling = {};
    EXPECT_LE(FastestUs(PlanFor(query)), last_step_us) << row.Get("id");
    ++checked;
  }
  EXPECT_EQ(checked, 2);
}

TEST(SearchTest, SpreadsBatchesAndGroupsOverCores) {
  Query batched = QueryOf(64, 64, 256);
  batched.problem.batch = 480;
  EXPECT_GE(PlanFor(batched).tiling->batch_cores, 12);
  Query grouped = QueryOf(512, 256, 1024);
  grouped.problem.groups = 256;
  grouped.problem.active_groups = 48;
  EXPECT_GT(PlanFor(grouped).tiling->batch_cores, 1);
}

TEST(SearchTest, RunnersUpDifferInStructure) {
  for (const Effort effort : {Effort::kFast, Effort::kNormal}) {
    Query query = QueryOf(2048, 4096, 4096);
    query.top = 8;
    const Plan plan = PlanFor(query, effort);
    const BoundQuery bound = ValueOrFail(Bind(query));
    std::set<Structure> structures = {StructureOf(bound, *plan.tiling)};
    for (const Alternative& other : plan.runners_up) {
      structures.insert(StructureOf(bound, other.tiling));
      EXPECT_TRUE(Obeys(query, other.tiling));
      EXPECT_FALSE(other.note.empty());
    }
    EXPECT_EQ(structures.size(), 8);
    EXPECT_TRUE(std::ranges::is_sorted(plan.runners_up, {},
                                       &Alternative::predicted_us));
  }
}

TEST(SearchTest, AlwaysShowsWhatItPassedOver) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const Plan plan = PlanFor(RandomQuery(seed));
    if (Says(plan, "no lever")) continue;
    ASSERT_TRUE(plan.passed_over.has_value()) << Label(RandomQuery(seed));
    EXPECT_NE(plan.passed_over->tiling, *plan.tiling);
  }
}

TEST(SearchTest, TopDoesNotChangeTheAnswer) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Query query = RandomQuery(seed);
    query.effort = Effort::kFast;
    const Plan alone = ValueOrFail(FindPlan(query));
    query.top = 5;
    EXPECT_EQ(ValueOrFail(FindPlan(query)).tiling, alone.tiling)
        << Label(query);
  }
}

TEST(SearchTest, StoppingGivesTheBestPlanSoFar) {
  Query query = QueryOf(4096, 4096, 4096);
  query.effort = Effort::kExhaustive;
  for (const int polls : {0, 10, 3000}) {
    int left = polls;
    const Plan plan = ValueOrFail(FindPlan(query, [&] { return left-- <= 0; }));
    EXPECT_TRUE(plan.cut);
    EXPECT_EQ(left, -1) << "it went on polling";
    EXPECT_TRUE(Obeys(query, *plan.tiling));
  }
  EXPECT_FALSE(PlanFor(query).cut);
}

TEST(SearchTest, LeavesARunningBaselineOnlyBeyondTheMargin) {
  int left = 0;
  int declined = 0;
  for (const int64_t m : {16, 300, 1000, 2048, 8192}) {
    for (const int64_t k : {1024, 8192, 32768}) {
      const Query query = QueryOf(m, 1024, k, "matmul_v3");
      const Plan plan = PlanFor(query);
      const BoundQuery bound = ValueOrFail(Bind(query));
      const Alternative& usual = *plan.baseline;
      const Margins margins(bound, usual.tiling,
                            EmulateTiling(bound, usual.tiling).timing);
      if (*plan.tiling != usual.tiling) {
        ++left;
        EXPECT_GT(usual.predicted_us / plan.predicted_us - 1,
                  margins.Of(*plan.tiling));
      } else if (plan.passed_over &&
                 plan.passed_over->predicted_us < usual.predicted_us) {
        ++declined;
        const Tiling& faster = plan.passed_over->tiling;
        EXPECT_LE(usual.predicted_us / plan.passed_over->predicted_us - 1,
                  margins.Of(faster));
      }
    }
  }
  EXPECT_GT(left, 0);
  EXPECT_GT(declined, 0);
}

// A faster tiling that fails its own margin must not hide one that clears a
// smaller margin, and nor must a budget lead to what the search would miss.
TEST(SearchTest, APinOrABudgetWinsNoMoreThanTheMargin) {
  std::vector<Query> queries = {QueryOf(192, 768, 768, "matmul_v3")};
  Problem& reported = queries[0].problem;
  reported.a_dtype = reported.b_dtype = reported.c_dtype = DataType::kBf16;
  for (const int64_t m : {48, 500, 3000}) {
    for (const int64_t k : {640, 4096, 14336})
      queries.push_back(QueryOf(m, 1536, k, "matmul_v3"));
  }
  for (const Query& query : queries) {
    const Plan plan = PlanFor(query);
    const BoundQuery bound = ValueOrFail(Bind(query));
    const Tiling& usual = plan.baseline->tiling;
    const Margins margins(bound, usual, EmulateTiling(bound, usual).timing);
    Query pinned = query;
    pinned.tiling.template_name = "base";
    Query budgeted = query;
    budgeted.constraints.l1_budget_bytes = query.chip.l1_bytes / 2;
    for (const Query& narrower : {pinned, budgeted}) {
      const Plan other = PlanFor(narrower);
      EXPECT_LE(plan.predicted_us / other.predicted_us - 1,
                margins.Of(*other.tiling) + kTieShare)
          << Label(narrower, *other.tiling);
    }
  }
}

TEST(SearchTest, KeepsARunningBaselineWithAToleratedBreach) {
  Query query = QueryOf(47, 4096, 8192, "matmul_v3");
  query.problem.trans_a = true;
  query.problem.cache = CacheState::kWarm;
  // These pins leave the operator's own tiling, and little else.
  const Tiling usual = *ValueOrFail(Evaluate(query)).tiling;
  ASSERT_FALSE(Obeys(query, usual));
  query.tiling = AsPartial(usual);
  query.tiling.step_ka = query.tiling.depth_a1 = std::nullopt;
  EXPECT_EQ(PlanFor(query).tiling, usual);
}

TEST(ImproveTest, BeatsAPoorTilingAndKeepsAGoodOne) {
  Query query = QueryOf(2048, 2048, 2048);
  const Tiling good = *PlanFor(query).tiling;
  query.improve = true;
  query.tiling = {.cores = 1, .base_m = 32, .base_n = 32};
  const Plan improved = PlanFor(query);
  EXPECT_EQ(improved.baseline->tiling.base_m, 32);
  EXPECT_LT(10 * improved.predicted_us, improved.baseline->predicted_us);

  query.tiling = AsPartial(good);
  query.tiling.constant_tiling = 0;
  EXPECT_TRUE(Matches(*PlanFor(query).tiling, query.tiling));
}

TEST(ImproveTest, KeepsATilingThatRoundsOnlyIfThatIsAllowed) {
  Query query = QueryOf(64, 64, 32768);
  query.constraints.allow_rounding = true;
  const Tiling rounding = *PlanFor(query).tiling;
  ASSERT_LT(rounding.single_k, 32768);
  query.improve = true;
  query.tiling = AsPartial(rounding);
  EXPECT_EQ(PlanFor(query).tiling, rounding);
  query.constraints.allow_rounding = false;
  const Plan exact = PlanFor(query);
  EXPECT_EQ(exact.baseline->tiling, rounding);
  EXPECT_EQ(exact.tiling->single_k, 32768);
  EXPECT_TRUE(Says(exact, "--allow-rounding")) << exact.message;
}

TEST(ImproveTest, SaysSoIfTheGivenTilingIsIllegal) {
  Query query = QueryOf(2048, 2048, 2048);
  query.improve = true;
  query.tiling = {.base_m = 512, .base_n = 512};
  const Plan plan = PlanFor(query);
  EXPECT_EQ(plan.status, PlanStatus::kOk);
  EXPECT_TRUE(Says(plan, "l0c-fit")) << plan.message;
}

TEST(SearchTest, ClaimsNoGainFromABaselineThatCutsExpertsIntoSlivers) {
  Query query = QueryOf(16, 512, 7168, "matmul_api", "910B4");
  query.problem.trans_b = false;
  query.problem.groups = 256;
  const Plan plan = ValueOrFail(FindPlan(query));
  ASSERT_TRUE(plan.baseline.has_value());
  EXPECT_LT(plan.baseline->predicted_us, 1.3 * plan.predicted_us);
}

}  // namespace
}  // namespace cubeplan
