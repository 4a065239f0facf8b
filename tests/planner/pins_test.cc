// Searches under pins and constraints.

#include <array>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "domain/tiling_fields.h"
#include "gtest/gtest.h"
#include "tests/planner/queries.h"
#include "tests/support/dense_kernels.h"

namespace cubeplan {
namespace {

TEST(PinsTest, PinnedCoresGetUnalignedAtomicPieces) {
  Query query = QueryOf(224, 9, 96);
  query.kernel = "matmul_v3";
  query.problem.a_dtype = query.problem.b_dtype = query.problem.c_dtype =
      DataType::kFp32;
  query.problem.trans_b = true;
  query.tiling = {
      .template_name = "multi_core_split_k", .cores = 18, .single_k = 48};
  const Plan plan = PlanFor(query);
  EXPECT_EQ(plan.status, PlanStatus::kOk) << plan.message;
}

// Pins drawn from a legal tiling can all hold, but a few only outside the
// space.
TEST(PinsTest, RarelyMissesATilingThatExists) {
  std::vector<std::string> missed;
  for (uint64_t seed = 0; seed < 6000; ++seed) {
    RandomCase c =
        MakeRandomCase(EveryTemplate()[seed % EveryTemplate().size()], seed);
    if (!Obeys(c.query, c.tiling)) continue;
    // An operator with no lever has no space: it only completes the pins.
    const BoundQuery bound = ValueOrFail(Bind(c.query));
    if (!bound.kernel->WhyNoLever(bound.workload).empty()) continue;
    std::mt19937_64 engine(seed);
    const uint64_t percent_pinned = std::array{5, 15, 40, 80, 100}[seed % 5];
    const auto drops = [&] { return engine() % 100 >= percent_pinned; };
    if (drops()) c.query.tiling.template_name.clear();
    std::string pins;
    for (const TilingField& field : TilingFields()) {
      if (drops()) field.Of(c.query.tiling).reset();
      if (field.Of(c.query.tiling) > 0)
        absl::StrAppend(&pins, " ", field.column);
    }
    const Plan plan =
        PlanFor(c.query, seed % 41 == 0 ? Effort::kNormal : Effort::kFast);
    if (plan.status != PlanStatus::kOk) {
      missed.push_back(absl::StrCat(c.Describe(), "; pinned", pins));
      continue;
    }
    EXPECT_TRUE(Matches(*plan.tiling, c.query.tiling)) << c.Describe();
    EXPECT_TRUE(ObeysOrAlreadyRuns(c.query, plan)) << c.Describe();
  }
  EXPECT_LE(missed.size(), 10) << absl::StrJoin(missed, "\n");
}

TEST(PinsTest, ImpossiblePinsNameTheRulesAndThePinsAtFault) {
  Query query = QueryOf(1024, 1024, 1024, "matmul_api", "910B3");
  query.tiling = {.cores = 4, .base_m = 256, .base_n = 256, .iterate_order = 1};
  Plan plan = PlanFor(query);
  EXPECT_EQ(plan.status, PlanStatus::kIllegal);
  EXPECT_EQ(plan.broken_rules, std::vector<std::string>{"l0c-fit"});
  EXPECT_TRUE(Says(plan, "pins base_m = 256 with base_n = 256:"))
      << plan.message;

  query.problem.bias = true;
  query.tiling = {.cores = 99, .base_m = 128, .base_n = 1024};
  plan = PlanFor(query);
  for (const char* text :
       {"cores = 99", "base_n = 1024", "bias-fit", "l0c-fit"}) {
    EXPECT_TRUE(Says(plan, text)) << plan.message;
  }
}

TEST(PinsTest, AnyNumberInAnyCellGetsAnAnswer) {
  constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();
  for (const Kernel* kernel : DenseKernels()) {
    for (const TilingField& field : TilingFields()) {
      for (const int64_t pin :
           {-kHuge, int64_t{0}, int64_t{7}, kMaxLeadingDimension, kHuge}) {
        Query query = QueryOf(200, 300, 400, std::string(kernel->name()));
        query.constraints.max_cores = 8;
        field.Of(query.tiling) = pin;
        const Plan plan = PlanFor(query, Effort::kFast);
        if (plan.status == PlanStatus::kOk) {
          EXPECT_EQ(field.Of(*plan.tiling), pin) << field.column;
        } else {
          EXPECT_TRUE(Says(plan, field.column) && !plan.broken_rules.empty())
              << kernel->name() << ": " << plan.message;
        }
      }
    }
  }
}

TEST(ConstraintsTest, ProblemWithNoLegalPlanNamesItsRule) {
  const Plan plan = PlanFor(QueryOf(128, 128, 65536));
  EXPECT_EQ(plan.status, PlanStatus::kIllegal);
  EXPECT_EQ(plan.broken_rules, std::vector<std::string>{"pitch"});
  EXPECT_FALSE(plan.tiling.has_value());
}

TEST(ConstraintsTest, SmallestL1BudgetThatHoldsTwoFractalsSuffices) {
  for (const Kernel* kernel : DenseKernels()) {
    Query query = QueryOf(512, 512, 512, std::string(kernel->name()));
    query.constraints.l1_budget_bytes = 1024;
    EXPECT_EQ(PlanFor(query).status, PlanStatus::kOk) << kernel->name();
    query.constraints.l1_budget_bytes = 1023;
    EXPECT_EQ(PlanFor(query).broken_rules, std::vector<std::string>{"l1-fit"});
  }
}

}  // namespace
}  // namespace cubeplan
