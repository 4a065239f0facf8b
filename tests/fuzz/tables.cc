// The readers of files that hold problems. Whatever one accepts must come back
// as the same question from the table that cubeplan writes of it.

#include <sqlite3.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/formats/bank/bank.h"
#include "client/formats/input.h"
#include "client/formats/plan_table.h"
#include "client/formats/table_writer.h"
#include "client/formats/text/decoder.h"
#include "client/formats/timings.h"
#include "kernels/matmul_api/formats/formats.h"
#include "planner/planner.h"
#include "tests/fuzz/targets.h"

namespace cubeplan::fuzz {
namespace {

using formats::InputKind;
using formats::Row;
using formats::TableFormat;

void CheckRoundTrip(const std::vector<std::string>& columns,
                    const std::vector<Row>& rows, TableFormat format) {
  std::stringstream text;
  formats::TableWriter writer(text, format, formats::OutputColumns(columns));
  for (const Row& row : rows) writer.Write(row);
  Require(writer.Finish().ok(), "a table can be written");
  const auto input = formats::OpenInput(
      std::make_shared<formats::Source>(text, "written"), {});
  const auto again = input.ok() ? formats::ReadAll(*input) : input.status();
  // The columns that we add may take a table past a limit.
  if (absl::StrContains(again.status().message(), "limit")) return;
  Require(again.ok(), "our output is input",
          again.status().ToString() + "\n" + text.str());
  Require(again->size() == rows.size(), "no row is lost", text.str());
  for (size_t i = 0; i < rows.size(); ++i) {
    Require(formats::ToQuery((*again)[i]) == formats::ToQuery(rows[i]),
            "a row keeps its meaning", text.str());
  }
}

void RequireUtf8(absl::string_view text) {
  Require(formats::ValidUtf8(text) == text, "text is UTF-8", text);
}

bool ReadWith(absl::string_view bytes, InputKind kind,
              const formats::InputOptions& options) {
  std::istringstream stream{std::string(bytes)};
  const auto input = formats::OpenInput(
      std::make_shared<formats::Source>(stream, "MatMulV2.csv"), options);
  RequireUtf8(input.status().message());
  if (!Accepted(input.status())) return false;
  const auto rows = formats::ReadAll(*input);
  if (!Accepted(rows.status())) return false;
  for (const std::string& note : input->notes) RequireUtf8(note);
  for (const Row& row : *rows) {
    for (const auto& [column, text] : row.cells())
      RequireUtf8(absl::StrCat(column, " ", text));
  }
  if (input->kind == InputKind::kTransferTimings) {
    return std::ranges::count_if(*rows, [](const Row& row) {
             return Accepted(formats::ToTransfer(row).status());
           }) > 0;
  }
  std::vector<Row> good;
  for (const Row& row : *rows) {
    Accepted(formats::ToMeasurement(row).status());
    if (Accepted(formats::ToQuery(row).status())) good.push_back(row);
  }
  if (good.empty() || input->kind != kind) return false;
  good.resize(std::min<size_t>(good.size(), 3));  // To keep a run quick.
  CheckRoundTrip(input->columns, good,
                 bytes.size() % 2 ? TableFormat::kCsv : TableFormat::kJson);
  return true;
}

template <InputKind kKind>
bool Read(absl::string_view bytes) {
  return ReadWith(bytes, kKind, {.defaults = {{"chip", "910B3"}}});
}

// The first byte chooses the encoding.
bool ReadEncoded(absl::string_view bytes) {
  constexpr const char* kEncodings[] = {"gb18030", "utf-16", "iso-2022-jp",
                                        "utf-8"};
  if (bytes.empty()) return false;
  const auto choice = static_cast<unsigned char>(bytes[0]);
  return ReadWith(bytes.substr(1), InputKind::kPlanTable,
                  {.defaults = {{"chip", "910B3"}},
                   .encoding = kEncodings[choice % std::size(kEncodings)]});
}

bool ReadProposingChip(absl::string_view bytes) {
  return ReadWith(bytes, InputKind::kProfile,
                  {.profiles_are_stock = true, .proposes_chip = true});
}

// The first four bytes choose the chip and how the model is served.
bool ReadServedModel(absl::string_view bytes) {
  constexpr const char* kChips[] = {"910B3", "950PR_9599", "310P3"};
  if (bytes.size() < 4) return false;
  const auto choice = [&](size_t i, size_t count) -> int64_t {
    return static_cast<unsigned char>(bytes[i]) % count;
  };
  return ReadWith(bytes.substr(4), InputKind::kModelConfig,
                  {.defaults = {{"chip", kChips[choice(0, std::size(kChips))]}},
                   .model = {.tensor_parallel = 1 + choice(1, 16),
                             .expert_parallel = 1 + choice(2, 16),
                             .tokens = "1,300",
                             .data_parallel = 1 + choice(3, 4)}});
}

std::string Example(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(CUBEPLAN_EXAMPLES "/" + name).rdbuf();
  return text.str();
}

std::vector<std::string> Tables() {
  return {
      Example("shapes.csv"),
      ("\xEF\xBB\xBFTitle\r\n\r\nID;M;N;K;Duration-us;bank_rounded;base_m\r\n"
       "\"a;\"\"b\n\";\"1 024\";1e3;512,0;3,5;mk;N/A\r\n=1;16;16;16;;;128\r\n"),
      ("m_min\tm_max\tn\tk\tgroups\ta_dtype\tb_format\tbias\tlda\ttemplate\n"
       "1\t64\t256\t256\t4\ttorch.int8\tFRACTAL_NZ\tyes\t512\tmdl\n"),
      R"([{"id": "é", "m": 16, "n": 32.0, "k": "64", "trans_b": true},
          {"id": null, "m": 1, "n": 1, "k": 1, "own": [1]}])",
      ("M,N,Ka,Kb,usedCoreNum,baseM,isBias,tileN,id\n64,64,64,64,1,32,1,9,"
       "\xB2\n"),
      ("chip,path,pattern,cores,tile_rows,row_bytes,copies_per_core,mte2_us\n"
       "910B1,gm_to_l1_nd2nz,once,24,64,512,100,12.5\n")};
}

std::vector<std::string> Profiles() {
  return {
      Example("kernel_details.csv"),
      ("Input Shapes,Input Data Types,Input Formats,Output Shapes,"
       "Output Data Types,Output Formats,Average Duration(us)\n"
       "\"16,64;32,64\",FLOAT;FLOAT,ND;ND,\"16,32\",FLOAT,ND,5\n"),
      "Op Name,OP Type,Task Duration(us),HF32 Eligible,Input Shapes,"
      "Input Data Types,Input Formats,Output Shapes,Output Data Types,"
      "Output Formats,aicore_time(us),aic_mac_time(us)\n"
      "a,BatchMatMulV2,9,YES,\"4,32,64;4,64,16;16\",FLOAT;FLOAT;FLOAT,"
      "ND;ND;ND,\"4,32,16\",FLOAT,ND,8,2\n"
      "b,QuantBatchMatmulV3,9,NO,\"32,64;4,4,16,32;128\",INT8;INT8;FLOAT,"
      "ND;FRACTAL_NZ;ND,\"32,128\",DT_BF16,ND,8,2\n"
      "c,GroupedMatmul,9,NO,\"96,64;3,64,48;;3\",FLOAT16;FLOAT16;;INT64,"
      "ND;ND;;ND,\"96,48\",FLOAT16,ND,N/A,N/A\n"
      "d,TransposeBatchMatMul,9,NO,\"8,32,64;8,64,16\",DT_BF16;DT_BF16,ND;ND,"
      "\"32,8,16\",DT_BF16,ND,8,2\n",
      "Type,Duration(us),Input Shapes,Input Data Types,Input Formats,"
      "Output Shapes,Output Data Types,Output Formats\n"
      "WeightQuantBatchMatmulV2,9,\"16,256;256,64;2,64\",FLOAT16;DT_INT4;"
      "FLOAT16,"
      "ND;ND;ND,\"16,64\",FLOAT16,ND\n"
      "QuantBatchMatmulV3,9,\"1,128;64,128;64,2,2;1,2,2\",DT_FLOAT8_E4M3FN;"
      "DT_FLOAT8_E4M3FN;DT_FLOAT8_E8M0;DT_FLOAT8_E8M0,ND;ND;ND;ND,\"1,64\",DT_"
      "BF16,ND\n"};
}

// The busy experts follow from the routing, the pipes or the duration alone.
std::vector<std::string> ExpertProfiles() {
  const std::string grouped =
      "Type,Duration(us),Block Num,Input Shapes,Input Data Types,Input Formats,"
      "Output Shapes,Output Data Types,Output Formats,aicore_time(us),"
      "aic_total_cycles,aic_mac_time(us),aic_mte1_time(us),aic_mte2_time(us)\n"
      "GroupedMatmul,20,20,\"64,512;8,512,256;;8\",DT_BF16;DT_BF16;;INT64,"
      "ND;ND;;ND,\"64,256\",DT_BF16,ND,18,648000,";
  const std::string down =
      "GroupedMatmul,15,20,\"64,128;8,128,512;;8\",DT_BF16;DT_BF16;;INT64,"
      "ND;ND;;ND,\"64,512\",DT_BF16,ND,,,,,\n";
  const std::string routing =
      "MoeGatingTopK,4,4,\"32,8\",FLOAT,ND,\"32,2;32,2\",FLOAT;INT32,ND;ND,,,,,"
      "\n";
  return {grouped + "1,2,9\n" + down, grouped + ",,\n" + routing + down};
}

std::vector<std::string> EncodedTables() {
  std::string utf16 = "1\xFF\xFE";
  for (const char letter : absl::string_view("m,n,k\n1,2,3\n"))
    utf16 += {letter, '\0'};
  return {"0id,m,n,k\n\xB2\xE9,1,2,3\n", utf16,
          "2id,m,n,k\n\x1B$B$\"\x1B(B,1,2,3\n", "3id,m,n,k\né,1,2,3\n"};
}

std::vector<std::string> TilingDumps() {
  std::vector<std::string> dumps = {"", "", "[DEBUG] matmulTiling:"};
  for (const absl::string_view name : formats::matmul_api::TCubeFields()) {
    const int value = name == "isBias" || name == "BatchNum" ? 0 : 16;
    absl::StrAppend(&dumps[0], "[INFO] MatmulTiling: ", name, " = ", value,
                    "\n");
    absl::StrAppend(&dumps[1], "tiling.", name, " = ", value, "\n");
    absl::StrAppend(&dumps[2], " ", name, ": ", value);
  }
  return dumps;
}

std::string ProfileDatabase() {
  sqlite3* database = nullptr;
  sqlite3_open(":memory:", &database);
  sqlite3_exec(database, R"(
    PRAGMA page_size = 512;
    CREATE TABLE STRING_IDS AS SELECT column1 id, column2 value FROM (VALUES
      (1, 'MatMulV2'), (2, 'AI_CORE'), (3, '16,64;32,64'), (4, 'FLOAT;FLOAT'),
      (5, 'ND;ND'), (6, '16,32'), (7, 'hcom_allReduce_1'),
      (8, 'aic_total_time'));
    CREATE TABLE TASK AS SELECT 1 globalTaskId, 0 startNs, 9000 endNs;
    CREATE TABLE COMPUTE_TASK_INFO AS SELECT 1 globalTaskId, 20 blockDim,
      1 name, 1 opType, 2 taskType, 3 inputShapes, 4 inputDataTypes,
      5 inputFormats, 6 outputShapes, 4 outputDataTypes, 5 outputFormats;
    CREATE TABLE COMMUNICATION_OP AS SELECT 1 opId, 7 opName, 0 startNs, 5 endNs;
    CREATE TABLE TASK_PMU_INFO AS SELECT 1 globalTaskId, 8 name, 8000 value;
    CREATE TABLE NPU_INFO AS SELECT 'Ascend910B' name;
    CREATE TABLE AICORE_FREQ AS SELECT 1800 freq;)",
               nullptr, nullptr, nullptr);
  sqlite3_int64 size = 0;
  unsigned char* data = sqlite3_serialize(database, "main", &size, 0);
  std::string bytes(data, data + size);
  sqlite3_free(data);
  sqlite3_close(database);
  return bytes;
}

std::vector<std::string> Models() {
  const std::string dense =
      R"("hidden_size": 512, "intermediate_size": 1024, "vocab_size": 1000,
         "num_attention_heads": 8, "num_key_value_heads": 2, "head_dim": 64,
         "num_hidden_layers": 4, "num_experts_per_tok": 2)";
  return {Example("config.json"),
          R"({"model_type": "mixtral", "num_local_experts": 8, )" + dense + "}",
          R"({"model_type": "deepseek_v3", "n_routed_experts": 16,
          "n_shared_experts": 1, "moe_intermediate_size": 256,
          "first_k_dense_replace": 1, "moe_layer_freq": 1, "q_lora_rank": 128,
          "kv_lora_rank": 64, "qk_nope_head_dim": 32, "qk_rope_head_dim": 16,
          "v_head_dim": 32, "quantization_config": {"quant_method": "fp8"}, )" +
              dense + "}",
          R"({"model_type": "qwen3_vl_moe", "vision_config": {"depth": 2,
          "hidden_size": 128, "intermediate_size": 256, "num_heads": 4,
          "in_channels": 3, "patch_size": 16, "temporal_patch_size": 2,
          "spatial_merge_size": 2, "out_hidden_size": 512,
          "deepstack_visual_indexes": [1]}, "text_config": {"num_experts": 8,
          "moe_intermediate_size": 256, "decoder_sparse_step": 1,
          "mlp_only_layers": [0], )" +
              dense + "}}"};
}

// Each kind of quantization_config, and the blocks that Models() leaves out.
std::vector<std::string> ServedModels() {
  const std::string sizes = R"("hidden_size": 512, "intermediate_size": 1024,
      "vocab_size": 1024, "num_attention_heads": 8, "num_hidden_layers": 4,
      "num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 256})";
  const std::string latent = R"("q_lora_rank": 128, "qk_rope_head_dim": 16,
      "index_n_heads": 4, "index_head_dim": 32, "n_shared_experts": 1, )";
  std::vector<std::string> seeds;
  // On the first chip, with two ranks that share the experts.
  const auto add = [&](const auto&... keys) {
    seeds.push_back(absl::StrCat("0110{", keys..., sizes));
  };
  for (const char* quantisation :
       {R"("quant_method": "awq", "bits": 4, "group_size": 128,
           "modules_to_not_convert": ["mlp.gate", "*.o_proj"])",
        R"("quant_algo": "FP8", "exclude_modules": ["lm_head"])",
        R"("quant_method": "compressed-tensors", "config_groups": {"group_0": {
           "weights": {"num_bits": 8, "type": "int"},
           "input_activations": {"num_bits": 8, "strategy": "tensor"}}},
           "ignore": ["re:.*layers\\.\\d+\\.self_attn\\.(?:q|o)_proj$"])"}) {
    add(R"("model_type": "qwen3_moe", "quantization_config": {)", quantisation,
        "}, ");
  }
  add(R"("model_type": "qwen3_next", "linear_num_key_heads": 4,
      "linear_num_value_heads": 8, "linear_key_head_dim": 32,
      "linear_value_head_dim": 32, "shared_expert_intermediate_size": 256, )");
  add(R"("model_type": "nemotron_h", "hybrid_override_pattern": "M*-E",
      "mamba_num_heads": 8, "mamba_head_dim": 64, "n_groups": 2,
      "ssm_state_size": 16, )");
  add(R"("model_type": "deepseek_v32", "kv_lora_rank": 64,
      "qk_nope_head_dim": 32, "v_head_dim": 32, )",
      latent);
  add(R"("model_type": "deepseek_v4", "compress_ratios": [0, 4, 128, 4],
      "head_dim": 64, "o_lora_rank": 64, "o_groups": 2, "hc_mult": 4, )",
      latent);
  return seeds;
}

// `bytes` is the bank in the folder to which a plan is exported.
bool MergeIntoBank(absl::string_view bytes) {
  const formats::ExportOptions options = {
      .evaluate = [](const Query& query) { return Evaluate(query); },
      .existing = [&](absl::string_view) { return std::string(bytes); },
      .drop_unsafe = bytes.size() % 2 == 0};
  formats::Exported out;
  const auto changed =
      formats::UpdateBank("bank", {.chip = *FindChip("910B3")},
                          {{"key", "the new line"}}, options, out);
  if (!Accepted(changed.status())) return false;
  Require(*changed && absl::EndsWith(out.files[0].contents, "the new line\n"),
          "a merge keeps the new entry");
  return true;
}

Tiling BaselineOf(const Problem& problem, const std::string& kernel) {
  return *Evaluate({.chip = *FindChip("910B3"),
                    .kernel = kernel,
                    .problem = problem})
              ->tiling;
}

}  // namespace

std::vector<Target> TableTargets() {
  const Problem problem = {.m = 1024, .n = 1024, .k = 1024};
  const std::string entry =
      formats::BankLine({.kernel = "matmul_v3", .problem = problem},
                        BaselineOf(problem, "matmul_v3"));
  const Problem quantised = {.m = 256,
                             .n = 1024,
                             .k = 1024,
                             .a_dtype = DataType::kInt8,
                             .b_dtype = DataType::kInt8,
                             .c_dtype = DataType::kFp16,
                             .quant = Quant::kChannel};
  const std::vector<std::string> banks = {
      entry, entry + "\n" + entry,
      formats::BankLine({.kernel = "quant_matmul_v3", .problem = quantised},
                        BaselineOf(quantised, "quant_matmul_v3"))};
  const auto words = formats::matmul_api::TCubeTilingOf(
      *FindChip("910B3"), problem, BaselineOf(problem, "matmul_api"));
  const std::string cube(reinterpret_cast<const char*>(words.data()),
                         sizeof words);
  return {{"table", Read<InputKind::kPlanTable>, Tables()},
          {"profile", Read<InputKind::kProfile>, Profiles()},
          {"model", Read<InputKind::kModelConfig>, Models()},
          {"expert_load", Read<InputKind::kProfile>, ExpertProfiles()},
          {"served_model", ReadServedModel, ServedModels()},
          {"bank", Read<InputKind::kBank>, banks},
          {"bank_merge", MergeIntoBank, banks},
          {"tcubetiling", Read<InputKind::kFamilyFile>, {cube, cube + cube}},
          {"tiling_dump", Read<InputKind::kFamilyFile>, TilingDumps()},
          {"encoded_table", ReadEncoded, EncodedTables()},
          {"profile_database", ReadProposingChip, {ProfileDatabase()}},
          {"catlass_tuner",
           Read<InputKind::kFamilyFile>,
           {"case_id,task_duration(us),description,m,n,k\n1,9.5,catlass_gemm_"
            "00_basic_matmul_"
            "fp16xRowMajor_fp16xzN_fp16xRowMajor_32x128x128_32x128x32_"
            "swizzle3x0,256,512,1024\n"}}};
}

}  // namespace cubeplan::fuzz
