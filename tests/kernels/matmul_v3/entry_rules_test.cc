// Sound tilings that the operator's kernels get wrong, each beside a neighbour
// that they get right; and the edges of the envelope.

#include <string>

#include "absl/strings/match.h"
#include "gtest/gtest.h"
#include "planner/planner.h"
#include "tests/kernels/matmul_v3/verdicts.h"

namespace cubeplan {
namespace {

using enum DataType;

constexpr char kSingleCore[] = "single_core_split_k";
constexpr char kDeterministic[] = "deterministic_split_k";

TEST(EntryRulesTest, AFullLoadWithMoreBlocksThanCoresNeedsRuns) {
  const Problem p = {.m = 4288, .n = 128, .k = 640, .trans_b = true};
  PartialTiling cells = {.template_name = "b_full_load",
                         .single_m = 64,
                         .base_m = 64,
                         .l2_order = 0};
  EXPECT_EQ(V3(p, cells), "mmv3-order");
  // The last partition takes all the rest: 67 - 2 x 21 blocks, on 24 cores.
  cells.l2_m_tiles = 3;
  cells.l2_m_blocks = 21;
  EXPECT_EQ(V3(p, cells), "mmv3-order");
  cells.l2_m_blocks = 22;
  EXPECT_EQ(V3(p, cells), "");

  const Problem flat = Typed(kFp32, {.m = 16, .n = 1024, .k = 512});
  cells = {.template_name = "a_full_load", .base_n = 32, .l2_order = 0};
  EXPECT_EQ(V3(flat, cells), "mmv3-order");
  cells.l2_order = 2;
  EXPECT_EQ(V3(flat, cells), "");
}

TEST(EntryRulesTest, StripsOfAllRowsNeedRowsOf32Bytes) {
  PartialTiling cells = {
      .template_name = kDeterministic, .single_m = 1024, .iterate_order = 0};
  EXPECT_EQ(V3({1024, 1500, 1536}, cells), "mmv3-sum-rows");
  EXPECT_EQ(V3({1024, 1504, 1536}, cells), "");
  EXPECT_EQ(V3({1024, 1496, 1536}, cells), "mmv3-sum-rows");
  EXPECT_EQ(V3(Typed(kFp32, {1024, 1496, 1536}), cells), "mmv3-key?");
  cells.single_m = 1040;
  EXPECT_EQ(V3({1024, 1500, 1536}, cells), "");
}

TEST(EntryRulesTest, SlicesOfNAreAlignedPaddedAndNarrow) {
  const auto sliced = [](int64_t m, int64_t n, int64_t single_n) {
    return V3({.m = m, .n = n, .k = 1536, .trans_b = true},
              {.template_name = kDeterministic,
               .single_n = single_n,
               .iterate_order = 1});
  };
  EXPECT_EQ(sliced(16, 1008, 1000), "mmv3-slice");
  EXPECT_EQ(sliced(16, 1008, 992), "");
  // The last slice, of 96 columns, takes 128 in the workspace.
  EXPECT_EQ(sliced(384, 208, 112), "mmv3-slice");
  EXPECT_EQ(sliced(336, 208, 112), "");
  EXPECT_EQ(sliced(384, 208, 128), "");
  EXPECT_EQ(sliced(16, 32768, 12352), "mmv3-slice");
  EXPECT_EQ(sliced(16, 32768, 12288), "mmv3-envelope?");
  EXPECT_EQ(sliced(16, 32768, 8192), "");
}

TEST(EntryRulesTest, BFullLoadNeedsWholeFractalsOfATransposedB) {
  const PartialTiling cells = {.template_name = "b_full_load"};
  EXPECT_EQ(V3({.m = 288, .n = 40, .k = 384, .trans_b = true}, cells),
            "mmv3-full-load");
  EXPECT_EQ(V3({.m = 288, .n = 48, .k = 384, .trans_b = true}, cells), "");
}

TEST(EntryRulesTest, BFullLoadTakesL1ForSingleN) {
  const Problem p = {.m = 4096, .n = 128, .k = 512};
  EXPECT_EQ(V3(p, {.template_name = "b_full_load", .single_n = 512}), "l1-fit");
  EXPECT_EQ(V3(p, {.template_name = "b_full_load", .single_n = 144}), "");
}

TEST(EntryRulesTest, BFullLoadNeverRepacksBAlone) {
  const PartialTiling cells = {.template_name = "b_full_load"};
  EXPECT_EQ(V3({.m = 4096, .n = 100, .k = 128}, cells), "mmv3-kernel");
  EXPECT_EQ(V3({.m = 4096, .n = 100, .k = 144}, cells), "");
}

TEST(EntryRulesTest, AnEagerCastNeedsRegionsOfWholeFractals) {
  const PartialTiling cells = {.template_name = kSingleCore, .single_n = 100};
  const Problem p = {.m = 64, .n = 256, .k = 1024};
  EXPECT_EQ(V3(p, cells), "mmv3-cast");
  EXPECT_EQ(V3(Typed(kFp32, p), cells), "");
  EXPECT_EQ(V3({.m = 64, .n = 192, .k = 1024}, cells), "");
}

TEST(EntryRulesTest, KShiftHasNoKernelWhere24CoresRepackB) {
  const auto verdict = [](const Problem& p, const char* chip) {
    return Verdict(
        QueryOf("matmul_v3", p, {.template_name = "base_k_shift"}, chip));
  };
  const Problem projection = {
      .m = 4096, .n = 7168, .k = 16384, .trans_b = true};
  for (const Problem& p : {projection, Problem{4096, 32768, 8192}}) {
    EXPECT_EQ(verdict(p, "910B1"), "mmv3-kernel");
    EXPECT_EQ(verdict(p, "910B3"), "");
  }
  EXPECT_EQ(verdict(With(projection, [](Problem& p) { p.m = 4496; }), "910B1"),
            "");
}

TEST(ReleasesTest, LaterOnesCompileFewerFullLoads) {
  const std::pair<Problem, const char*> cases[] = {
      {{.m = 16, .n = 256, .k = 512, .trans_a = true, .trans_b = true},
       "a_full_load"},
      {WithBias(Typed(kBf16, {16384, 64, 512}), kFp32), "b_full_load"}};
  for (const auto& [p, name] : cases) {
    const PartialTiling cells = {.template_name = name};
    for (const Cann cann : {Cann::kAll, Cann::k9_1, Cann::k9_2}) {
      EXPECT_EQ(V3On(cann, p, cells), "mmv3-kernel") << name;
    }
    EXPECT_EQ(V3On(Cann::k8_5, p, cells), "") << name;
    EXPECT_EQ(V3On(Cann::k9_0, p, cells), "") << name;
    EXPECT_TRUE(absl::StrContains(
        ValueOrFail(Evaluate(QueryOf("matmul_v3", p, cells))).message,
        "--cann"));
  }
}

TEST(ReleasesTest, TheFirstPadsAnFp32CAndHasOnlyBaseForNz) {
  const PartialTiling cells = {.template_name = kSingleCore};
  Problem widened = {
      .m = 512, .n = 992, .k = 2048, .c_dtype = kFp32, .trans_b = true};
  EXPECT_EQ(V3On(Cann::kAll, widened, cells), "mmv3-c-pitch");
  EXPECT_EQ(V3On(Cann::k8_5, widened, cells), "mmv3-c-pitch");
  EXPECT_EQ(V3On(Cann::k9_0, widened, cells), "");
  widened.n = 960;
  EXPECT_EQ(V3On(Cann::k8_5, widened, cells), "");

  const Problem packed = {
      .m = 128, .n = 128, .k = 512, .b_format = Format::kNz};
  EXPECT_EQ(V3(packed, {.template_name = "base_k_shift"}), "");
  for (const char* name : {kSingleCore, kDeterministic, "b_full_load"}) {
    EXPECT_EQ(V3On(Cann::kAll, packed, {.template_name = name}), "mmv3-kernel");
    EXPECT_EQ(V3On(Cann::k9_0, packed, {.template_name = name}), "") << name;
  }
}

// 33 x 33 floats end 28 bytes short of a multiple of 32.
TEST(EnvelopeTest, WarnsThatZeroingOverrunsARaggedC) {
  const auto atomic = [](int64_t m, int64_t n) {
    return QueryOf("matmul_v3",
                   Typed(kFp32, {.m = m, .n = n, .k = 4096, .trans_b = true}),
                   {.template_name = "multi_core_split_k"});
  };
  EXPECT_EQ(Verdict(atomic(33, 33)), "mmv3-envelope?");
  EXPECT_TRUE(absl::StrContains(ValueOrFail(Evaluate(atomic(33, 33))).message,
                                "28 bytes past C"));
  EXPECT_EQ(Verdict(atomic(33, 48)), "");
  EXPECT_EQ(Verdict(atomic(48, 33)), "");
}

TEST(EnvelopeTest, ASumOfOneCoresSlicesRaces) {
  const auto on = [](int64_t cores) {
    return V3({128, 128, 4096},
              {.template_name = "deterministic_split_k", .cores = cores});
  };
  EXPECT_EQ(on(1), "mmv3-race?");
  EXPECT_EQ(on(2), "");
}

TEST(EnvelopeTest, WarnsOfWhatHasNotRun) {
  constexpr char kOutside[] = "mmv3-envelope?";
  EXPECT_EQ(V3({.m = 512,
                .n = 512,
                .k = 512,
                .a_format = Format::kNz,
                .b_format = Format::kNz},
               {.template_name = "base_k_shift"}),
            kOutside);

  const Problem wide = {.m = 128, .n = 32768, .k = 1024};
  EXPECT_EQ(V3(wide, {.template_name = kSingleCore, .single_n = 32768}),
            kOutside);
  EXPECT_EQ(V3(wide, {.template_name = kSingleCore, .single_n = 16384}), "");

  const PartialTiling strips = {.template_name = kSingleCore,
                                .single_m = 2048,
                                .single_k = 256,
                                .step_m = 1};
  EXPECT_EQ(V3({2048, 1024, 256}, strips), kOutside);
  EXPECT_EQ(V3({1920, 1024, 256}, strips), "");
  EXPECT_EQ(V3({2048, 1024, 512}, strips), "");
}

}  // namespace
}  // namespace cubeplan
