// What a family gets without writing it: the defaults of Kernel, the checks of
// its cells, and the pins of its search space.

#include <string>
#include <vector>

#include "domain/tiling_fields.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/cells.h"
#include "kernels/nest/loop_nest.h"
#include "kernels/registry.h"
#include "kernels/staged_space.h"
#include "planner/answer.h"
#include "planner/search.h"
#include "tests/kernels/rules/queries.h"

namespace cubeplan {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Defines only what it must. Each core takes tiles in turn.
class Smallest final : public Kernel {
 public:
  absl::string_view name() const override { return "smallest"; }
  absl::Span<const absl::string_view> templates() const override {
    static constexpr absl::string_view kNames[] = {"only"};
    return kNames;
  }
  const CellSet& cells() const override {
    static const CellSet kCells({"base_m", "base_k"});
    return kCells;
  }
  Tiling FillBlanks(const Workload& workload,
                    const PartialTiling&) const override {
    return {.cores = workload.usable_cores(), .base_m = 128, .base_k = 64};
  }
  nest::LoopNest NestOf(const Workload& workload,
                        const Tiling& t) const override {
    const Problem& p = workload.problem;
    const nest::OperandSpec operand = {.base = t.base_m,
                                       .group = t.base_m,
                                       .packet_k = 2 * t.base_k,
                                       .slots = 2};
    return {
        .cores = t.cores,
        .m = {p.m, t.base_m},
        .n = {p.n, t.base_m},
        .k = {p.k, p.k},
        .order = nest::SwizzleOrder{},
        .call = {
            .operands = {operand, operand}, .base_k = t.base_k, .l0_slots = 2}};
  }
};
constexpr Smallest kSmallest;

BoundQuery Bound(const PartialTiling& cells = {}) {
  BoundQuery bound = ValueOrFail(
      Bind(QueryOf(kDefaultKernel, {.m = 1000, .n = 500, .k = 700})));
  bound.kernel = &kSmallest;
  bound.cells = cells;
  return bound;
}

std::vector<std::string> BrokenRules(const PartialTiling& cells) {
  const Workload workload = Bound().workload;
  std::vector<std::string> rules;
  for (const Violation& violation :
       kSmallest.Check(workload, kSmallest.Complete(workload, cells))) {
    rules.push_back(violation.rule);
  }
  return rules;
}

TEST(FamilyTest, TheDefaultRulesJudgeTheNest) {
  EXPECT_THAT(BrokenRules({}), IsEmpty());
  EXPECT_THAT(BrokenRules({.cores = 99}), ElementsAre("cores"));
  EXPECT_THAT(BrokenRules({.base_k = 0}), ElementsAre("positive"));
  EXPECT_THAT(BrokenRules({.base_k = 24}), ElementsAre("align-k"));
  EXPECT_THAT(BrokenRules({.base_m = 256}), ElementsAre("l0c-fit"));
  EXPECT_THAT(BrokenRules({.base_k = 512}),
              ElementsAre("l0a-fit", "l0b-fit", "l1-fit"));
}

TEST(FamilyTest, EveryUnusedCellIsNeutralOrDrawsAWarning) {
  const Tiling blank = kSmallest.Complete(Bound().workload, {});
  for (const TilingField& field : TilingFields()) {
    if (kSmallest.cells().Uses(field)) continue;
    EXPECT_EQ(field.Of(blank), field.neutral) << field.column;
    PartialTiling cells;
    field.Of(cells) = field.neutral + 1;
    EXPECT_THAT(BrokenRules(cells), ElementsAre("unused-cell")) << field.column;
  }
}

TEST(FamilyTest, WithoutASpaceThePlanIsThePinsCompleted) {
  const BoundQuery bound = Bound({.base_m = 64});
  const SearchResult result =
      Search(bound, {.budget = BudgetOf(Effort::kNormal)}, {});
  const Plan plan = PlanOf(bound, result, ChooseAmong(bound, result), 1);
  EXPECT_EQ(plan.tiling, kSmallest.Complete(bound.workload, bound.cells));
  EXPECT_GT(plan.predicted_us, plan.bound_us);
  EXPECT_EQ(plan.confidence, Confidence::kUncalibrated);
  const auto& [name, used_bytes, capacity_bytes] = plan.buffers.at(3);
  EXPECT_EQ(name, "L1");
  EXPECT_EQ(used_bytes, 2 * 2 * 64 * 128 * 2);
}

// The values of base_m and base_k that a stage offers, one after the other.
std::vector<int64_t> Offered(const PartialTiling& pins) {
  const auto list = [](Options& o) {
    o.ForEach(o.t.base_m, {16, 32}, [&] {
      o.Set(o.t.base_k, 2 * o.t.base_m);
      o.Offer();
    });
  };
  std::vector<int64_t> offered;
  SpaceOf(kSmallest.cells(), Bound().workload, pins, {{list}})
      ->VisitOptions(0, {}, Breadth::kAll, [&](const Tiling& t) {
        offered.insert(offered.end(), {t.base_m, t.base_k});
        return false;
      });
  return offered;
}

TEST(FamilyTest, AStageKeepsPinsThatItKnowsNothingOf) {
  EXPECT_THAT(Offered({}), ElementsAre(16, 32, 32, 64));
  EXPECT_THAT(Offered({.base_m = 48}), ElementsAre(48, 96));
  EXPECT_THAT(Offered({.base_k = 80}), ElementsAre(16, 80, 32, 80));
  EXPECT_THAT(Offered({.base_m = 0}), IsEmpty());
}

}  // namespace
}  // namespace cubeplan
