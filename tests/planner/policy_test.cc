#include "planner/policy.h"

#include <vector>

#include "absl/strings/match.h"
#include "gtest/gtest.h"

namespace cubeplan {
namespace {

using Role = Contender::Role;

Contender Timed(double us, Role role = Role::kCandidate,
                const char* template_name = "base") {
  return {.template_name = template_name,
          .cores = 24,
          .predicted_us = us,
          .evidence = {.confidence = Confidence::kExtrapolated,
                       .ratio_error = 0.05,
                       .ratio_error_across_templates = 0.15},
          .role = role};
}

TEST(PolicyTest, FastestWinsWhereNoBaselineRuns) {
  const Choice choice =
      Choose({Timed(100, Role::kBaseline), Timed(98), Timed(99.5)});
  EXPECT_EQ(choice.chosen, 1);
  EXPECT_EQ(choice.passed_over, 2);
  EXPECT_EQ(choice.why_passed_over, "1.5% slower");
}

TEST(PolicyTest, RunningBaselineStaysWithinTheRatioError) {
  const Choice choice = Choose({Timed(96), Timed(100, Role::kRunningBaseline)});
  EXPECT_EQ(choice.chosen, 1);
  EXPECT_EQ(choice.passed_over, 0);
  EXPECT_TRUE(absl::StrContains(choice.why_passed_over, "error of 5.0%"));
  EXPECT_EQ(Choose({Timed(95), Timed(100, Role::kRunningBaseline)}).chosen, 0);
}

TEST(PolicyTest, AnotherTemplateNeedsTheLargerMargin) {
  const Contender baseline = Timed(100, Role::kRunningBaseline);
  const Choice choice =
      Choose({Timed(88, Role::kCandidate, "split"), Timed(93), baseline});
  EXPECT_EQ(choice.chosen, 1);
  EXPECT_EQ(choice.passed_over, 0);
  EXPECT_EQ(Choose({Timed(86, Role::kCandidate, "split"), Timed(93), baseline})
                .chosen,
            0);
}

TEST(PolicyTest, MarginIsTheWorseOfTheTwoErrors) {
  Contender unsure = Timed(90);
  unsure.evidence.ratio_error = 0.2;
  EXPECT_EQ(Choose({unsure, Timed(100, Role::kRunningBaseline)}).chosen, 1);
}

TEST(PolicyTest, TiesGoToBaselineThenConfidenceThenNoWarningThenFewerCores) {
  std::vector<Contender> all = {Timed(100), Timed(100.2), Timed(100.3),
                                Timed(100.5), Timed(100.9, Role::kBaseline)};
  all[1].cores = 12;
  for (const size_t index : {0, 1, 3, 4}) all[index].has_warning = true;
  all[3].evidence.confidence = Confidence::kCalibrated;
  for (; !all.empty(); all.pop_back()) {
    EXPECT_EQ(Choose(all).chosen, all.size() - 1);
  }
}

TEST(PolicyTest, PreferencesEndAtOnePercent) {
  EXPECT_EQ(Choose({Timed(100), Timed(101.1, Role::kBaseline)}).chosen, 0);
}

TEST(PolicyTest, LoneContenderPassesNothingOver) {
  EXPECT_FALSE(Choose({Timed(100)}).passed_over.has_value());
}

}  // namespace
}  // namespace cubeplan
