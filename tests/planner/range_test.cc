#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "domain/arith.h"
#include "domain/m_range.h"
#include "domain/tiling_fields.h"
#include "domain/type_facts.h"
#include "gtest/gtest.h"
#include "planner/describe.h"
#include "planner/planner.h"
#include "tests/planner/queries.h"
#include "tests/support/dense_kernels.h"

namespace cubeplan {
namespace {

std::vector<Plan> RangeFor(Query query, int64_t m_min) {
  query.m_min = m_min;
  return ValueOrFail(FindRangePlans(query));
}

// The plans tile the range, and give a legal tiling at every `stride`-th M.
void ExpectLegalCover(const Query& query, int64_t m_min,
                      const std::vector<Plan>& plans, int64_t stride = 1) {
  BoundQuery bound = ValueOrFail(Bind(query));
  // An operator with no lever tiles each M anew, and so has more intervals.
  const bool has_lever = bound.kernel->WhyNoLever(bound.workload).empty();
  EXPECT_LE(plans.size(), has_lever ? 512 : 2048) << Label(query);
  int64_t next = m_min;
  for (const Plan& plan : plans) {
    ASSERT_EQ(plan.status, PlanStatus::kOk) << Label(query) << plan.message;
    ASSERT_EQ(plan.m_min, next);
    next = plan.m_max + 1;
    Problem at_top = query.problem;
    at_top.m = plan.m_max;
    for (int64_t m = plan.m_min; m <= plan.m_max; m += stride) {
      bound.workload.problem.m = m;
      ASSERT_TRUE(BreaksNoRule(bound.kernel->Check(
          bound.workload, AdaptToM(at_top, *plan.tiling, m))))
          << "m = " << m << " of " << Label(query, *plan.tiling);
    }
  }
  EXPECT_EQ(next, query.problem.m + 1);
}

TEST(FindRangePlansTest, TakesOnlyRangesAndFindPlanOnlyOneM) {
  Query query = {.chip = *FindChip("910B1"),
                 .problem = {.m = 64, .n = 64, .k = 64}};
  EXPECT_TRUE(absl::IsInvalidArgument(FindRangePlans(query).status()));
  query.m_min = 1;
  EXPECT_TRUE(absl::IsInvalidArgument(FindPlan(query).status()));
}

// A snapshot can hold any numbers.
TEST(AdaptToMTest, LeavesTheRowOfAnImpossibleProblem) {
  const Tiling row = {.cores = 8,
                      .single_m = 64,
                      .single_n = 64,
                      .single_k = 64,
                      .base_m = 16,
                      .step_m = 1,
                      .l2_m_tiles = 1};
  const Problem sound = {.m = 512, .n = 64, .k = 64};
  ASSERT_NE(AdaptToM(sound, row, 16), row);
  for (const auto size : {&Problem::m, &Problem::n, &Problem::k,
                          &Problem::batch, &Problem::groups}) {
    for (const int64_t value : {int64_t{0}, int64_t{-1}, INT64_MAX}) {
      Problem problem = sound;
      problem.*size = value;
      EXPECT_EQ(AdaptToM(problem, row, 16), row);
    }
  }
}

TEST(AdaptToMTest, ShrinksSharesThenDropsPassesAndCores) {
  const Problem problem = {.m = 8192, .n = 8192, .k = 8192};
  const Tiling row = {.cores = 24,
                      .batch_cores = 1,
                      .single_m = 1024,
                      .single_n = 1536,
                      .single_k = 8192,
                      .base_m = 128,
                      .step_m = 1,
                      .l2_m_tiles = 2,
                      .l2_n_tiles = 1};
  EXPECT_EQ(AdaptToM(problem, row, 8192), row);
  Tiling expected = row;
  expected.single_m = 640;
  EXPECT_EQ(AdaptToM(problem, row, 5000), expected);
  expected.single_m = 128;
  expected.l2_m_tiles = 1;
  EXPECT_EQ(AdaptToM(problem, row, 512), expected);
  expected.cores = 6;
  EXPECT_EQ(AdaptToM(problem, row, 1), expected);
}

TEST(AdaptToMTest, KeepsTilesAndDropsPartitions) {
  const Problem problem = {.m = 4096, .n = 4096, .k = 512};
  const Tiling row = {.cores = 20,
                      .batch_cores = 1,
                      .single_m = 128,
                      .single_n = 256,
                      .single_k = 512,
                      .base_m = 128,
                      .step_m = 1,
                      .l2_m_tiles = 8,
                      .l2_n_tiles = 4,
                      .l2_m_blocks = 4,
                      .l2_n_blocks = 5};
  Tiling expected = row;
  expected.l2_m_tiles = 3;
  EXPECT_EQ(AdaptToM(problem, row, 1025), expected);
}

TEST(AdaptToMTest, CountsTheGroupsThatHaveRows) {
  const Problem problem = {
      .m = 2048, .n = 256, .k = 512, .groups = 64, .active_groups = 8};
  const Tiling row = {.cores = 16,
                      .batch_cores = 8,
                      .single_m = 256,
                      .single_n = 128,
                      .single_k = 512,
                      .base_m = 64,
                      .step_m = 1,
                      .l2_m_tiles = 1,
                      .l2_n_tiles = 1};
  EXPECT_EQ(AdaptToM(problem, row, 801).single_m, 112);
  EXPECT_EQ(AdaptToM(problem, row, 3).batch_cores, 3);
  EXPECT_EQ(AdaptToM(problem, row, 3).cores, 6);
}

TEST(AdaptToMTest, LeavesARowWithBlankCellsAlone) {
  EXPECT_EQ(AdaptToM({.m = 64, .n = 64, .k = 64}, {}, 3), Tiling{});
}

TEST(RangeTest, EveryMOfARandomRangeIsLegal) {
  int planned = 0;
  for (uint64_t seed = 0; seed < 120; ++seed) {
    Query query = RandomQuery(seed);
    Problem& p = query.problem;
    // These layouts exist only for some M.
    if (p.a_format == Format::kNz || (p.trans_a && BitsOf(p.a_dtype) == 4))
      continue;
    p.m = std::min<int64_t>(p.m, 3000);
    query.effort = seed % 11 == 0 ? Effort::kNormal : Effort::kFast;
    const int64_t m_min = seed % 2 == 0 ? 1 : 1 + seed * 7 % p.m;
    Query range = query;
    range.m_min = m_min;
    if (!Bind(range).ok()) continue;  // Not every family takes a range.
    ExpectLegalCover(query, m_min, RangeFor(query, m_min));
    ++planned;
  }
  EXPECT_GT(planned, 60);
}

TEST(RangeTest, CoversTheWidestRange) {
  for (const Kernel* kernel : DenseKernels()) {
    Query query =
        QueryOf(kMaxDimension, 4096, 4096, std::string(kernel->name()));
    query.effort = Effort::kFast;
    ExpectLegalCover(query, 1, RangeFor(query, 1), 1009);
  }
}

// There the operator repacks A for some M only, and then has no K stagger.
TEST(RangeTest, AvoidsTemplatesThatOnlySomeMCanRun) {
  Query query = QueryOf(1024, 4096, 8192, "matmul_v3");
  query.problem.trans_a = true;
  ExpectLegalCover(query, 1, RangeFor(query, 1));
}

TEST(RangeTest, IntervalHoldsThePlanOfItsLargestM) {
  Query query = QueryOf(600, 1024, 2048);
  for (const Plan& plan : RangeFor(query, 1)) {
    query.problem.m = plan.m_max;
    query.tiling = AsPartial(*plan.tiling);
    EXPECT_EQ(ValueOrFail(Evaluate(query)).predicted_us, plan.predicted_us);
  }
}

TEST(RangeTest, LosesLittleAgainstTuningEachM) {
  const Query query = QueryOf(1024, 6144, 4096);
  double loss = 0;
  int count = 0;
  for (const Plan& plan : RangeFor(query, 1)) {
    Problem at_top = query.problem;
    at_top.m = plan.m_max;
    for (int64_t m = RoundUp(plan.m_min, 37); m <= plan.m_max;
         m += 37, ++count) {
      Query one = query;
      one.problem.m = m;
      const double tuned_us = ValueOrFail(FindPlan(one)).predicted_us;
      one.tiling = AsPartial(AdaptToM(at_top, *plan.tiling, m));
      loss += ValueOrFail(Evaluate(one)).predicted_us / tuned_us - 1;
    }
  }
  EXPECT_LT(loss / count, 0.05);
}

// How much slower than the baseline each plan is at its worst M, emulated.
std::vector<double> WorstLosses(const Query& query,
                                const std::vector<Plan>& plans) {
  BoundQuery bound = ValueOrFail(Bind(query));
  std::vector<double> losses;
  for (const Plan& plan : plans) {
    Problem at_top = query.problem;
    at_top.m = plan.m_max;
    double& worst = losses.emplace_back(0);
    for (int64_t m = plan.m_min; m <= plan.m_max; ++m) {
      bound.workload.problem.m = m;
      const TimedTiling own =
          EmulateTiling(bound, AdaptToM(at_top, *plan.tiling, m));
      const auto baseline =
          FastestVariant(bound, bound.kernel->VendorBaseline(bound.workload));
      worst =
          std::max(worst, own.timing.task_us / baseline->timing.task_us - 1);
    }
  }
  return losses;
}

TEST(RangeTest, NoMIsNotablySlowerThanItsBaseline) {
  Query wide = QueryOf(1024, 3072, 6144, "matmul_api", "910B4");
  Query narrow = QueryOf(1024, 256, 6528, "matmul_api", "950PR_9589");
  for (Query* query : {&wide, &narrow}) {
    Problem& p = query->problem;
    p.a_dtype = p.b_dtype = p.c_dtype = DataType::kFp32;
    for (const Effort effort : {Effort::kFast, Effort::kNormal}) {
      query->effort = effort;
      const std::vector<Plan> plans = RangeFor(*query, 1);
      EXPECT_LE(plans.size(), 16);
      EXPECT_LE(std::ranges::max(WorstLosses(*query, plans)), 0.03)
          << Label(*query);
    }
  }
}

// MatMulV3 launches all cores to repack so narrow a B, and an adapted row only
// those that have a block. Under a transposed A, each M has its own alignment.
TEST(RangeTest, TakesMoreIntervalsWhereFewWouldLose) {
  Query transposed = QueryOf(640, 1000, 3000, "matmul_api", "910B3");
  transposed.problem.trans_a = true;
  for (Query query :
       {QueryOf(256, 22, 960, "matmul_v3", "910B4"), transposed}) {
    query.effort = Effort::kFast;
    const std::vector<Plan> plans = RangeFor(query, 1);
    ExpectLegalCover(query, 1, plans);
    EXPECT_LE(std::ranges::max(WorstLosses(query, plans)), 0.03)
        << Label(query);
  }
}

TEST(RangeTest, AsksWhetherToStopAtEachMThatItComparesWithTheBaseline) {
  Query query = QueryOf(1024, 1024, 1024);
  query.effort = Effort::kFast;
  query.m_min = 1;
  const auto polls = [&](bool trans_a) {
    query.problem.trans_a = trans_a;
    int64_t count = 0;
    ValueOrFail(FindRangePlans(query, [&] { return ++count < 0; }));
    return count;
  };
  // Under a transposed A it compares them all, and otherwise one in six.
  EXPECT_GT(polls(true), polls(false) + 512);
}

TEST(RangeTest, KeepsPinsInEveryRow) {
  Query query = QueryOf(512, 1024, 1024);
  query.tiling = {.template_name = "mdl", .base_n = 64, .unit_flag = 0};
  for (const Plan& plan : RangeFor(query, 1)) {
    EXPECT_TRUE(Matches(*plan.tiling, query.tiling));
  }
}

TEST(RangeTest, DeterministicIntervalsAllSumInOneOrder) {
  for (const char* kernel : {"matmul_v3", "catlass"}) {
    Query query = QueryOf(512, 64, 32768, kernel);
    query.constraints.deterministic = true;
    for (const Plan& plan : RangeFor(query, 1))
      EXPECT_EQ(plan.tiling->single_k, 32768);
  }
}

TEST(RangeTest, NamesAnMThatHasNoLegalTiling) {
  Query query = QueryOf(256, 256, 256);
  query.problem.a_format = Format::kNz;
  const std::vector<Plan> plans = RangeFor(query, 16);
  ASSERT_EQ(plans.size(), 1);
  EXPECT_EQ(plans[0].broken_rules, std::vector<std::string>{"align-nz"});
  EXPECT_TRUE(absl::StartsWith(plans[0].message, "at m = 241"))
      << plans[0].message;
  EXPECT_EQ(plans[0].m_min, 16);
  EXPECT_EQ(plans[0].m_max, 256);
}

TEST(RangeTest, StoppedSearchStillCoversTheRange) {
  Query query = QueryOf(2048, 4096, 4096);
  query.m_min = 1;
  const std::vector<Plan> plans =
      ValueOrFail(FindRangePlans(query, [] { return true; }));
  ExpectLegalCover(query, 1, plans);
  EXPECT_TRUE(plans.front().cut && plans.back().cut);
}

}  // namespace
}  // namespace cubeplan
