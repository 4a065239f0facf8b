// Profiles.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "tests/formats/helpers.h"
#include "tests/support/shared_data.h"

namespace cubeplan::formats {
namespace {

absl::StatusOr<Table> TryReadSample(const std::string& name,
                                    const InputOptions& options = On910B3()) {
  return TryRead(ContentsOf(SharedDataPath("inputs/" + name)), options, name);
}

Table Sample(const std::string& name, const InputOptions& options = On910B3()) {
  return ValueOrFail(TryReadSample(name, options));
}

double TotalUs(const Row& row) {
  return std::stod(std::string(row.Get("total_us")));
}

// The profile's rows behind the problems whose `column` holds `text`.
int64_t RowsWith(const Table& table, const char* column, const char* text) {
  int64_t rows = 0;
  for (const Row& row : table.rows) {
    if (absl::StrContains(row.Get(column), text)) rows += Count(row);
  }
  return rows;
}

TEST(ProfileTest, ReadsEveryVintage) {
  CUBEPLAN_SKIP_WITHOUT_SHARED_DATA();
  const struct {
    const char* file;
    int64_t rows, problems, guessed, on_v3;
    double us;
    const char* top;
    int64_t top_rows;
    double top_us;
    const char* chip;
  } profiles[] = {
      {"kernel_details_2023-11_arithmetic.csv", 13, 7, 2, 0, 14252.72,
       "1*1 4096x6144x12288 fp16>fp16 NT ND ND", 2, 4096.44,
       "24 cores at 1850"},
      {"kernel_details_2024-09_first_gen_nz.csv", 13, 10, 6, 0, 777.445,
       "8192*1 16x16x16 fp16>fp32 NN NZ NZ", 2, 390.973, "32 cores at 1000"},
      {"kernel_details_2025-11_training.csv", 336, 11, 56, 280, 58022.86,
       "1*1 4096x1024x4096 bf16>bf16 NN ND ND", 56, 10022.08,
       "20 cores at 1650"},
      {"kernel_details_2026-05_a3_decode.csv", 165, 9, 0, 0, 3167.943,
       "1*32 384x2048x3072 int8>int32 NN ND NZ", 20, 646.413,
       "24 cores at 1800"},
      {"op_summary_2026-06_block_num.csv", 20, 1, 20, 0, 136.5,
       "1*1 32x1024x1024 fp32>fp32 NT ND ND bias", 20, 136.5,
       "16 cores at 1800"},
  };
  for (const auto& want : profiles) {
    SCOPED_TRACE(want.file);
    const Table table = Sample(want.file);
    EXPECT_EQ(table.kind, InputKind::kProfile);
    ASSERT_EQ(table.rows.size(), want.problems);
    EXPECT_EQ(RowsWith(table, "id", "x"), want.rows);
    EXPECT_EQ(RowsWith(table, "notes", "guessed"), want.guessed);
    EXPECT_EQ(RowsWith(table, "kernel", "matmul_v3"), want.on_v3);
    EXPECT_EQ(RowsWith(table, "notes", "own kernel"), want.rows - want.on_v3);
    double us = 0;
    for (const Row& row : table.rows) us += TotalUs(row);
    EXPECT_NEAR(us, want.us, 1e-3);
    EXPECT_TRUE(std::ranges::is_sorted(table.rows, std::greater(), TotalUs));
    EXPECT_EQ(Describe(table.rows[0]), want.top);
    EXPECT_EQ(Count(table.rows[0]), want.top_rows);
    EXPECT_NEAR(TotalUs(table.rows[0]), want.top_us, 1e-3);
    EXPECT_TRUE(IsInvalid(TryReadSample(want.file, {}).status(), want.chip));
  }
}

TEST(ProfileTest, SumsUpWhatItCannotPlan) {
  CUBEPLAN_SKIP_WITHOUT_SHARED_DATA();
  EXPECT_TRUE(
      IsInvalid(TryReadSample("kernel_details_2024-09_level0.csv").status(),
                "13 matmuls (781.856 us) but no shapes; record it"));
  const Table none = Sample("op_summary_2023-09_l0_bandwidth.csv");
  EXPECT_TRUE(none.rows.empty());
  EXPECT_TRUE(Contains(none.notes, "no matmul"));
  EXPECT_TRUE(Contains(none.notes, "line 17): fewer cells"));

  const Table decode = Sample("kernel_details_2026-05_a3_decode.csv");
  EXPECT_TRUE(Contains(decode.notes, "17 rows (540.23 us"));
  EXPECT_TRUE(Contains(decode.notes, "scaling is left out"));
  EXPECT_EQ(RowsWith(decode, "c_dtype", "int32"), 80);
  EXPECT_EQ(RowsWith(decode, "op_type", "QuantBatchMatmulV3"), 40);
  EXPECT_EQ(RowsWith(decode, "notes", "capacity"), 40);
  EXPECT_EQ(RowsWith(decode, "bias", "1"), 0);
  EXPECT_EQ(Describe(decode.rows.at(7)), "8*1 4x128x512 bf16>bf16 NN ND ND");

  const Table old = Sample("kernel_details_2024-09_first_gen_nz.csv");
  EXPECT_TRUE(Contains(old.notes, "its times do not"));
  EXPECT_TRUE(Contains(old.rows.at(0).Get("notes"), "fused input"));
}

constexpr char kHeader[] =
    "Type,Accelerator Core,Duration(us),HF32 Eligible,Input Shapes,"
    "Input Data Types,Input Formats,Output Shapes,Output Data Types,"
    "Output Formats,aic_mte2_time(us)\n";

std::string Line(const char* type, const char* shapes, const char* types,
                 const char* out_shape, const char* out_type, double us = 10,
                 const char* hf32 = "NO") {
  return absl::StrFormat(
      R"(%s,AI_CORE,%g,%s,"""%s""",%s,ND;ND,"""%s""",%s,ND,%g)"
      "\n",
      type, us, hf32, shapes, types, out_shape, out_type, us / 2);
}

TEST(ProfileTest, TellsBiasesFromScales) {
  const std::pair<std::string, const char*> cases[] = {
      {Line("MatMulV2", "8,64;64,32;32", "FLOAT16;FLOAT16;FLOAT16", "8,32",
            "FLOAT16"),
       "1*1 8x32x64 fp16>fp16 NN ND ND bias"},
      {Line("MatMulV3", "64,8;32,64", "FLOAT;FLOAT", "8,32", "FLOAT", 1, "YES"),
       "1*1 8x32x64 hf32>fp32 TT ND ND"},
      {Line("QuantBatchMatmulV3", "8,64;64,32;32;32", "INT8;INT8;UINT64;INT32",
            "8,32", "FLOAT16"),
       "1*1 8x32x64 int8>fp16 NN ND ND bias"},
      {Line("QuantBatchMatmulV3", "32,64;64,32;32;32", "INT8;INT8;FLOAT;FLOAT",
            "32,32", "FLOAT16"),
       "1*1 32x32x64 int8>int32 NN ND ND"},
      {Line("GroupedMatmul", "8,64;4,32,64;4,32;;;;;4",
            "DT_BF16;DT_BF16;FLOAT;UINT64;FLOAT;FLOAT16;FLOAT16;INT64", "8,32",
            "DT_BF16"),
       "1*4 8x32x64 bf16>bf16 NT ND ND bias"},
      {Line("BatchMatMulV3", "2,3,8,64;64,32", "FLOAT;FLOAT", "2,3,8,32",
            "FLOAT"),
       "6*1 8x32x64 fp32>fp32 NN ND ND"},
  };
  for (const auto& [line, problem] : cases) {
    EXPECT_EQ(Describe(Read(kHeader + line).rows.at(0)), problem);
  }
  EXPECT_EQ(Read(kHeader + cases[2].first).rows.at(0).Get("quant"), "channel");
}

TEST(ProfileTest, MergesLaunchesAndSkipsBadRows) {
  const auto line = [](const char* type, const char* shapes, double us) {
    return Line(type, shapes, "FLOAT;FLOAT", "8,32", "FLOAT", us);
  };
  const std::string profile = absl::StrCat(
      kHeader, line("MatMulV3", "8,64;64,32", 10),
      line("MatMulV3", "8,64;65,32", 7), line("MatMulV2", "8,64;64,32", 5),
      line("MatMulV3", "8,64;64,32", 20), line("MatMulV3", "N/A", 1),
      "MatMulV3,AI_CORE");
  const Table table = Read(profile);
  ASSERT_EQ(table.rows.size(), 2);
  const Measurement stock = ValueOrFail(ToMeasurement(table.rows[0]));
  EXPECT_EQ(Count(table.rows[0]), 2);
  EXPECT_EQ(stock.duration_us, 15);
  EXPECT_EQ(stock.pipe_us[Pipe::kMte2], 7.5);
  EXPECT_TRUE(Contains(table.notes, "line 3): MatMulV3: the shapes make no"));
  EXPECT_TRUE(Contains(table.notes, "line 7): fewer cells"));

  // MatMulV2's time is not that of any matmul_api tiling.
  const Plan plan{.deployable = true};
  const Row other = ResultRowOf(table.rows[1], plan, PlanOrigin::kSearched);
  EXPECT_FALSE(other.Has("duration_us"));
  EXPECT_EQ(other.Get("default_us"), "5");
  EXPECT_EQ(other.Get("deployable"), "0");
  EXPECT_EQ(
      ResultRowOf(table.rows[0], plan, PlanOrigin::kSearched).Get("deployable"),
      "1");

  const Table on_950 = Read(profile, {.defaults = {{"chip", "950PR_9589"}}});
  EXPECT_EQ(RowsWith(on_950, "notes", "own kernel"), 3);
}

TEST(ProfileTest, AFlagSettlesOnlyAGuessedTranspose) {
  const std::string profile = absl::StrCat(
      kHeader,
      Line("MatMulV3", "64,64;64,32", "FLOAT;FLOAT", "64,32", "FLOAT", 9),
      Line("MatMulV3", "8,64;64,32", "FLOAT;FLOAT", "8,32", "FLOAT", 5));
  EXPECT_EQ(RowsWith(Read(profile), "notes", "trans_a is guessed"), 1);
  const Table table =
      Read(profile, {.defaults = {{"chip", "910B3"}, {"trans_a", "1"}}});
  EXPECT_EQ(RowsWith(table, "notes", "guessed"), 0);
  EXPECT_EQ(table.rows.at(0).Get("trans_a"), "1");
  EXPECT_EQ(table.rows.at(1).Get("trans_a"), "0");
}

TEST(ProfileTest, TakesCyclesWithThousandsSeparators) {
  for (const char* cycles :
       {"720000", "720000.0", "720000.000", "720,000", "720.000", "720 000"}) {
    const Table table = Read(absl::StrCat(
        "Type,Duration(us),Block Num,Input Shapes,Input Data Types,Input "
        "Formats,"
        "Output Shapes,Output Data Types,Output "
        "Formats,aicore_time(us),aic_total_cycles\n"
        R"(MatMul,31,20,"8,64;64,32",FLOAT;FLOAT,ND;ND,"8,32",FLOAT,ND,30,")",
        cycles, "\"\n"));
    EXPECT_EQ(table.rows.at(0).Get("clock_mhz"), "1200") << cycles;
  }
}

TEST(HeadingsTest, ABiasIsReadUnderAnySpellingOfTheVendorsName) {
  for (const char* heading : {"isBias", "is_bias", "Is Bias", "IS-BIAS"}) {
    const Table table = Read(absl::StrCat("M,N,K,", heading, "\n8,8,8,1\n"));
    EXPECT_TRUE(QueryOf(table.rows.at(0)).problem.bias) << heading;
  }
}

TEST(ProfileTest, NeverTakesAnUnreadableDurationInSilence) {
  const std::string line =
      Line("MatMul", "8,64;64,32", "FLOAT;FLOAT", "8,32", "FLOAT");
  const Table table =
      Read(kHeader + line + absl::StrReplaceAll(line, {{",10,", ",#REF!,"}}));
  EXPECT_EQ(table.rows.at(0).Get("default_us"), "10");
  EXPECT_TRUE(Contains(
      table.notes, "no duration can be read for 1 matmul (first on line 3)"));
  EXPECT_TRUE(IsInvalid(
      TryRead(absl::StrReplaceAll(kHeader, {{"(us)", "(ms)"}}) + line).status(),
      "no column Duration(us)"));
}

}  // namespace
}  // namespace cubeplan::formats
