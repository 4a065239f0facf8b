// What the readers say of a file, beyond its rows.

#include "absl/strings/str_cat.h"
#include "client/formats/import/headings.h"
#include "client/formats/import/profiled_matmul.h"
#include "client/formats/text/cells.h"
#include "client/formats/text/decoder.h"
#include "tests/formats/helpers.h"

namespace cubeplan::formats {
namespace {

constexpr char kHeader[] =
    "Name,Type,Accelerator Core,Duration(us),Block Dim,aicore_time(us),"
    "aic_total_cycles,Input Shapes,Input Data Types,Input Formats,"
    "Output Shapes,Output Data Types,Output Formats\n";

std::string Matmul(int cores, int mhz, absl::string_view type = "FLOAT16") {
  return absl::StrCat("m,MatMulV3,AI_CORE,10,", cores, ",10,", 10 * cores * mhz,
                      ",\"16,64;32,64\",", type, ";", type,
                      ",ND;ND,\"16,32\",FLOAT16,ND\n");
}

std::string Task(absl::string_view name_type_core, int us) {
  return absl::StrCat(name_type_core, ",", us, ",,,,,,,,,\n");
}

TimeParts PartsOf(const std::string& tasks) {
  const auto source = std::make_shared<Source>(kHeader + tasks, "in.csv");
  return ValueOrFail(OpenInput(source, On910B3()))
      .time_parts.value_or(TimeParts());
}

TEST(TimePartsTest, SortsTasksByTypeAndCountsACollectiveOnce) {
  const TimeParts parts = PartsOf(
      Matmul(20, 1800) + Task("AivKernel,HcomAllReduce,COMMUNICATION", 100) +
      Task("HcomAllReduce_1,HcomAllReduce,COMMUNICATION", 100) +
      Task("hcom_allGather__1,hcom_allGather_,HCCL", 200) +
      Task("allgatherAicpuKernel,allgatherAicpuKernel,AI_CPU", 190) +
      Task("d,MoeDistributeDispatchV2,MIX_AIV", 400) +
      Task("f,FusedInferAttentionScore,MIX_AIC", 30) +
      Task("f,FusedInferAttentionScore,AI_CPU", 1) +
      Task("attention/Add,Add,AI_VECTOR_CORE", 2) +
      Task("b,BroadcastTo,AI_VECTOR_CORE", 4) +
      Task("no_shapes,MatMulV2,AI_CORE", 8));
  EXPECT_EQ(parts.matmul_us, 10);
  EXPECT_EQ(parts.communication_us, 700);
  EXPECT_EQ(parts.attention_us, 30);
  EXPECT_EQ(parts.rest_us, 15);
}

TEST(TimePartsTest, KernelsCountWhereTheirCollectivesAreNotListed) {
  EXPECT_EQ(PartsOf(Task("AivKernel,AivKernel,MIX_AIV", 7)).communication_us,
            7);
}

TEST(ChipProposalTest, GoesByClockCoresAndTypes) {
  const std::pair<std::string, const char*> cases[] = {
      {Matmul(24, 1850), "Ascend910B1"},
      {Matmul(16, 1800) + Matmul(24, 1800), "Ascend910B2"},
      {Matmul(16, 1800), "Ascend910B3"},
      {Matmul(8, 1650), "Ascend910B4"},
      {Matmul(32, 1650), "Ascend950PR_9589"},
      {Matmul(20, 1650, "DT_FLOAT8_E4M3FN"), "Ascend950PR_9579"}};
  for (const auto& [tasks, chip] : cases) {
    const Table table = Read(kHeader + tasks, {.proposes_chip = true});
    EXPECT_EQ(table.rows.at(0).Get("chip"), chip);
    EXPECT_TRUE(Contains(table.notes, absl::StrCat("taken to be ", chip)));
    EXPECT_TRUE(Contains(table.notes, "would fit too; --chip overrides it"));
  }
}

TEST(ChipProposalTest, NeedsEvidenceAndYieldsToTheFlag) {
  for (const std::string& tasks : {Matmul(20, 0), Matmul(32, 1000)}) {
    EXPECT_TRUE(IsInvalid(
        TryRead(kHeader + tasks, {.proposes_chip = true}).status(), "--chip"));
  }
  const std::string profile = kHeader + Matmul(24, 1850);
  EXPECT_TRUE(
      IsInvalid(TryRead(profile, {}).status(), "suggests --chip 910B1"));
  EXPECT_EQ(
      Read(profile, {.defaults = {{"chip", "9392"}}, .proposes_chip = true})
          .rows.at(0)
          .Get("chip"),
      "9392");
}

TEST(ProfileTypesTest, ReadsEveryProductAndNothingFused) {
  using enum MatmulOperator;
  EXPECT_EQ(MatmulOperatorOf("BatchMatMulNzKernel"), kPlain);
  EXPECT_EQ(MatmulOperatorOf("batch_matmul_transpose_0"), kTransposedBatch);
  EXPECT_EQ(MatmulOperatorOf("QuantMatmulV5"), kQuantised);
  EXPECT_EQ(MatmulOperatorOf("WeightQuantBatchMatmulV2"), kWeightQuantised);
  for (const char* type : {"", "0", "Transpose", "QuantV2", "MatmulAllReduce",
                           "GroupedMatmulSwigluQuant", "MatMulV2Compress"}) {
    EXPECT_EQ(MatmulOperatorOf(type), std::nullopt) << type;
  }
}

TEST(ProfileTypesTest, NoScaleIsPassedOverInSilence) {
  const auto read = [](const char* shapes, const std::string& scale_types) {
    const std::string types =
        "DT_FLOAT8_E4M3FN;DT_FLOAT8_E4M3FN;" + scale_types;
    return ValueOrFail(ReadProfiledMatmul(MatmulOperator::kQuantised,
                                          {shapes, types, "ND;ND"},
                                          {"16,256", "DT_BF16", "ND"}));
  };
  const ProfiledMatmul mx = read("16,512;256,512;;16,8,2;256,8,2",
                                 "FLOAT;DT_FLOAT8_E8M0;DT_FLOAT8_E8M0");
  EXPECT_EQ(mx.problem.a_dtype, DataType::kMxFp8);
  EXPECT_FALSE(mx.k_scales_left_out);
  EXPECT_TRUE(read("16,512;256,512;2,4;16,4", "FLOAT;FLOAT").k_scales_left_out);
  EXPECT_FALSE(read("16,512;256,512;256;16", "FLOAT;FLOAT").k_scales_left_out);
}

TEST(HeadingsTest, TellsATilingFromAUsersOwnColumn) {
  for (const char* heading :
       {"BLOCK_M", "BLOCK_SIZE_K", "tileN", "mL1", "kAL1", "m0", "base_mm",
        "l1_tile_shape", "Block Dim", "split_k", "tiling_key", "stepK"}) {
    EXPECT_TRUE(LooksLikeTiling(heading)) << heading;
  }
  for (const char* heading :
       {"Step Id", "step", "block", "layer", "model", "baseline", "tiler_us",
        "tokens", "bank_cores", "l2_hit_pct", "note_tile_m", "db", "kB"}) {
    EXPECT_FALSE(LooksLikeTiling(heading)) << heading;
  }
}

TEST(DecoderTest, ReplacesAllThatUnicodeForbids) {
  EXPECT_EQ(ValidUtf8("aé查\U0010FFFF"), "aé查\U0010FFFF");
  // Overlong, a surrogate, past U+10FFFF, and cut short.
  for (const absl::string_view bytes :
       {"\xC0\x80", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF4\x90\x80\x80",
        "\xF6\xB0\xB1\xB2", "\xE6\x9F"}) {
    EXPECT_EQ(ValidUtf8(bytes).size(), bytes.size() * kReplacement.size());
  }
}

TEST(DecoderTest, NoReaderOfTextGetsAFileWithANulByteUndecoded) {
  for (const char* text :
       {"case_id,task_duration(us),description,m,n,k\n"
        "0,9.5,catlass_gemm_00_basic_matmul,\xff,16,16\n",
        "[INFO] MatmulTiling: usedCoreNum: 1 M: 16 N: 16 Ka: 16 Kb: 16 "
        "singleCoreM: 16 singleCoreN: 16 singleCoreK: 16 baseM: 16 baseN: 16 "
        "baseK: 16 depthA1: 1 depthB1: 1 stepM: 1 stepN: 1 \xff: 1\n"}) {
    const auto open = [](const std::string& bytes) {
      return OpenInput(std::make_shared<Source>(bytes, "in"), On910B3());
    };
    ASSERT_EQ(ValueOrFail(open(text)).kind, InputKind::kFamilyFile);
    EXPECT_FALSE(open(text + std::string(1, '\0')).ok()) << text;
  }
}

TEST(DecoderTest, AQuotedPartOfACharacterIsStillText) {
  EXPECT_EQ(Quoted("\xc3"), "'\xef\xbf\xbd'");
}

TEST(DecoderTest, ACharacterMaySpanTwoPieces) {
  using std::string_literals::operator""s;
  const std::pair<const char*, std::string> files[] = {
      {"", "a查😀\n"},
      {"gb18030", "a\xB2\xE9\x94\x39\xFC\x36\n"},
      {"utf-16be", "\0a\x67\xE5\xD8\x3D\xDE\0\0\n"s}};
  for (const auto& [encoding, bytes] : files) {
    for (size_t cut = 0; cut <= bytes.size(); ++cut) {
      const auto decoder = Decoder::For(encoding);
      ASSERT_TRUE(IsOk(decoder.status()));
      std::string first = bytes.substr(0, cut);
      std::string second = bytes.substr(cut);
      EXPECT_TRUE(IsOk((*decoder)->Decode(first, /*is_last=*/false)));
      EXPECT_TRUE(IsOk((*decoder)->Decode(second, /*is_last=*/true)));
      EXPECT_EQ(first + second, "a查😀\n") << encoding << ", cut at " << cut;
    }
  }
}

TEST(DecoderTest, NamesALineFarIntoTheFile) {
  std::string table = "id,m,n,k\n";
  for (int i = 0; i < 300; ++i) table += std::string(1000, 'x') + ",1,2,3\n";
  InputOptions options = On910B3();
  options.encoding = "gbk";
  EXPECT_EQ(Read(table + "\xB2\xE9,1,2,3", options).rows.at(300).Get("id"),
            "查");
  EXPECT_TRUE(IsInvalid(TryRead(table + "\xB2", options).status(), "line 302"));
}

}  // namespace
}  // namespace cubeplan::formats
