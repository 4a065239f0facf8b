// Model configurations.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/formats/models/served_model.h"
#include "tests/formats/helpers.h"
#include "tests/support/shared_data.h"

namespace cubeplan::formats {
namespace {

std::string Published(const std::string& model) {
  return ContentsOf(SharedDataPath("inputs/" + model + ".config.json"));
}

InputOptions Serving(int64_t tp, int64_t ep = 1, const char* tokens = "16") {
  InputOptions options = On910B3();
  options.model = {tp, ep, tokens};
  return options;
}

InputOptions On(const char* chip, Row flags = {}, const char* tokens = "16") {
  flags.Set("chip", chip);
  return {.defaults = std::move(flags), .model = {.tokens = tokens}};
}

ServedModel Served(const std::string& json, const InputOptions& options) {
  return ValueOrFail(ServeModel(Fields::OfJson(json, "config.json"), options));
}

// The cells of the rows of one layer, as "a,b a,b".
std::string CellsOf(const Table& table, absl::string_view id,
                    const std::vector<const char*>& columns) {
  std::vector<std::string> rows;
  for (const Row& row : table.rows) {
    if (row.Get("id") != id) continue;
    rows.push_back(
        absl::StrJoin(columns, ",", [&](std::string* out, auto name) {
          absl::StrAppend(out, row.Get(name));
        }));
  }
  return absl::StrJoin(rows, " ");
}

// "A*B>C", with any scaling.
std::string TypesOf(const Table& table, absl::string_view id) {
  for (const Row& row : table.rows) {
    if (row.Get("id") != id) continue;
    const Problem p = QueryOf(row).problem;
    return absl::StrCat(
        NameOf(p.a_dtype), "*", NameOf(p.b_dtype), ">", NameOf(p.c_dtype),
        p.quant == Quant::kNone ? "" : " ",
        p.quant == Quant::kNone ? "" : NameOf(p.quant),
        p.scale_group > 0 ? absl::StrCat("/", p.scale_group) : "");
  }
  return "absent";
}

// Each layer as "id NxK*count", with its batch or groups after a slash.
std::string Layers(const Table& table) {
  return absl::StrJoin(table.rows, " ", [](std::string* out, const Row& row) {
    const Problem p = QueryOf(row).problem;
    absl::StrAppend(out, row.Get("id"), " ", p.n, "x", p.k, "*", Count(row));
    if (p.batch * p.groups > 1) absl::StrAppend(out, "/", p.batch * p.groups);
  });
}

TEST(ModelConfigTest, GivesEachLayerOnOneRank) {
  CUBEPLAN_SKIP_WITHOUT_SHARED_DATA();
  const std::string qwen_whole =
      "qkv 10240x5120*64 o 5120x8192*64 gate_up 51200x5120*64 "
      "down 5120x25600*64 lm_head 151936x5120*1";
  const std::string qwen_eighth =
      "qkv 1280x5120*64 o 5120x1024*64 gate_up 6400x5120*64 down 5120x3200*64 "
      "lm_head 18992x5120*1";
  const struct {
    std::string model, whole, eighth;
  } models[] = {
      {"Meta-Llama-3.1-8B",
       "qkv 6144x4096*32 o 4096x4096*32 gate_up 28672x4096*32 "
       "down 4096x14336*32 lm_head 128256x4096*1",
       "qkv 768x4096*32 o 4096x512*32 gate_up 3584x4096*32 down 4096x1792*32 "
       "lm_head 16032x4096*1"},
      {"Qwen3-32B", qwen_whole, qwen_eighth},
      {"Qwen3-VL-32B-Instruct",
       qwen_whole + " vision_qkv 3456x1152*27 vision_proj 1152x1152*27 "
                    "vision_fc1 4304x1152*27 vision_fc2 1152x4304*27 "
                    "merger_fc1 4608x4608*4 merger_fc2 5120x4608*4",
       qwen_eighth + " vision_qkv 432x1152*27 vision_proj 1152x144*27 "
                     "vision_fc1 538x1152*27 vision_fc2 1152x538*27 "
                     "merger_fc1 576x4608*4 merger_fc2 5120x576*4"},
      {"Mixtral-8x7B-v0.1",
       "qkv 6144x4096*32 o 4096x4096*32 router 8x4096*32 "
       "expert_gate_up 28672x4096*32/8 expert_down 4096x14336*32/8 "
       "lm_head 32000x4096*1",
       "qkv 768x4096*32 o 4096x512*32 router 8x4096*32 "
       "expert_gate_up 3584x4096*32/8 expert_down 4096x1792*32/8 "
       "lm_head 4000x4096*1"},
      {"Qwen3-235B-A22B",
       "qkv 9216x4096*94 o 4096x8192*94 router 128x4096*94 "
       "expert_gate_up 3072x4096*94/128 expert_down 4096x1536*94/128 "
       "lm_head 151936x4096*1",
       "qkv 1280x4096*94 o 4096x1024*94 router 128x4096*94 "
       "expert_gate_up 384x4096*94/128 expert_down 4096x192*94/128 "
       "lm_head 18992x4096*1"},
      {"DeepSeek-V3",
       "q_a_kv_a 2112x7168*61 q_b 24576x1536*61 kv_b 32768x512*61 "
       "o 7168x16384*61 "
       "gate_up 36864x7168*3 down 7168x18432*3 router 256x7168*58 "
       "expert_gate_up 4096x7168*58/256 expert_down 7168x2048*58/256 "
       "shared_gate_up 4096x7168*58 shared_down 7168x2048*58 "
       "lm_head 129280x7168*1",
       "q_a_kv_a 2112x7168*61 q_b 3072x1536*61 kv_b 4096x512*61 "
       "o 7168x2048*61 "
       "gate_up 4608x7168*3 down 7168x2304*3 router 256x7168*58 "
       "expert_gate_up 512x7168*58/256 expert_down 7168x256*58/256 "
       "shared_gate_up 512x7168*58 shared_down 7168x256*58 "
       "lm_head 16160x7168*1"},
  };
  for (const auto& [model, whole, eighth] : models) {
    EXPECT_EQ(Layers(Read(Published(model), Serving(1, 1, "512"))), whole);
    EXPECT_EQ(Layers(Read(Published(model), Serving(8, 1, "512"))), eighth);
  }
}

// Worked from the model definitions of vLLM and vLLM-Ascend.
TEST(ModelConfigTest, ShardsEachKindOfBlock) {
  CUBEPLAN_SKIP_WITHOUT_SHARED_DATA();
  for (const auto& [model, layers] : {
           std::pair("DeepSeek-V3.2",
                     "q_absorb 512x128*61/16 v_up 128x512*61/16 o 7168x2048*61 "
                     "index_q 8192x1536*61 index_k_weights 192x7168*61 "),
           {"DeepSeek-V4-Flash",
            "q_a 1024x4096*43 kv 512x4096*43 q_b 4096x1024*43 o_a 1024x4096*43 "
            "o_b 4096x1024*43 index_q 8192x1024*21 index_weights 64x4096*21 "
            "router 256x4096*43 "},
           {"Qwen3.5-35B-A3B",
            "linear_qkvz 1536x2048*30 linear_ba 8x2048*30 "
            "linear_out 2048x512*30 qkv 1536x2048*10 o 2048x512*10 "
            "router 256x2048*40 expert_gate_up 128x2048*40/256 "
            "expert_down 2048x64*40/256 shared_gate_up 128x2048*40 "
            "shared_down 2048x64*40 shared_gate 1x2048*40 lm_head"},
           {"gemma-4-26B-A4B",
            "sliding_qkv 1024x2816*25 sliding_o 2816x512*25 qkv 2048x2816*5 "
            "o 2816x1024*5 gate_up 528x2816*30 down 2816x264*30 "
            "router 128x2816*30 expert_gate_up 176x2816*30/128 "},
           {"Llama-4-Scout-17B-16E-Instruct",
            "o 5120x640*48 router 16x5120*48 expert_gate_up 2048x5120*48/16 "
            "expert_down 5120x1024*48/16 shared_gate_up 2048x5120*48 "},
       }) {
    EXPECT_TRUE(Contains(
        Layers(Read(Published(absl::StrCat("models/", model)), Serving(8))),
        layers));
  }
}

TEST(ModelConfigTest, HasAsManyParametersAsIsPublished) {
  CUBEPLAN_SKIP_WITHOUT_SHARED_DATA();
  // In billions, as the makers round them, and without multi-token prediction.
  // Kimi's, Gemma's and Llama 4's are those of the language model.
  for (const auto& [model, billions] : {
           std::pair("Meta-Llama-3.1-8B", 8.03),
           {"Mixtral-8x7B-v0.1", 46.7},
           {"Qwen3-32B", 32.8},
           {"Qwen3-235B-A22B", 235},
           {"Qwen3-VL-32B-Instruct", 33},
           {"DeepSeek-V3", 671},
           {"models/DeepSeek-V3.2", 671},
           {"models/DeepSeek-V4-Flash", 284},
           {"models/GLM-5", 744},
           {"models/Kimi-K2.5", 1040},
           {"models/Llama-4-Scout-17B-16E-Instruct", 109},
           {"models/MiniMax-M2.5", 229},
           {"models/Qwen3-32B-FP8", 32.8},
           {"models/Qwen3.5-122B-A10B", 122},
           {"models/Qwen3.5-27B", 27},
           {"models/Qwen3.5-35B-A3B", 35},
           {"models/Qwen3.5-397B-A17B", 397},
           {"models/gemma-4-26B-A4B", 25.2},
           {"models/gpt-oss-120b", 116.8},
           {"models/gpt-oss-20b", 20.9},
       }) {
    EXPECT_NEAR(Served(Published(model), Serving(1)).parameters / 1e9, billions,
                0.015 * billions)
        << model;
  }
}

TEST(ModelConfigTest, ReadsHybridsThatSpellTheirLayersEachInItsOwnWay) {
  const auto layers = [](const char* keys) {
    return Layers(Read(absl::StrCat(R"({"hidden_size": 64, "vocab_size": 64,
        "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16,
        "intermediate_size": 96, "moe_intermediate_size": 32,
        "n_routed_experts": 4, "num_experts_per_tok": 1, )",
                                    keys, "}"),
                       Serving(2)));
  };
  EXPECT_EQ(layers(R"("model_type": "nemotron_h", "n_groups": 2,
                "hybrid_override_pattern": "M*M-E", "mamba_num_heads": 8,
                "mamba_head_dim": 16, "ssm_state_size": 8, "moe_latent_size": 16)"),
            "mamba_in 148x64*2 mamba_out 64x64*2 qkv 64x64*1 o 64x32*1 "
            "up 48x64*1 down 64x48*1 router 4x64*1 latent_in 16x64*1 "
            "latent_out 64x16*1 expert_up 16x16*1/4 expert_down 16x16*1/4 "
            "lm_head 32x64*1");
  EXPECT_TRUE(
      Contains(layers(R"("model_type": "mimo_v2_flash", "num_hidden_layers": 3,
          "hybrid_layer_pattern": [0, 1, 1], "moe_layer_freq": [0, 1, 1],
          "v_head_dim": 8, "swa_num_attention_heads": 4, "swa_head_dim": 16,
          "swa_num_key_value_heads": 4, "swa_v_head_dim": 8)"),
               "qkv 56x64*1 o 64x16*1 sliding_qkv 80x64*2 sliding_o 64x16*2 "
               "gate_up 96x64*1 down 64x48*1 router 4x64*2 "));
  EXPECT_TRUE(
      Contains(layers(R"("model_type": "minimax_m3", "num_hidden_layers": 2,
          "sparse_attention_config": {"sparse_attention_freq": [0, 1],
                                      "sparse_index_dim": 8})"),
               "qkv 64x64*1 o 64x32*1 sparse_qkv 80x64*1 "));
  EXPECT_TRUE(Contains(
      layers(R"("model_type": "qwen3_next", "num_hidden_layers": 8,
          "linear_num_key_heads": 2, "linear_key_head_dim": 8,
          "linear_num_value_heads": 4, "linear_value_head_dim": 8)"),
      "linear_qkvz 48x64*6 linear_ba 4x64*6 linear_out 64x16*6 qkv 96x64*2 "));
}

constexpr char kSmallMoe[] = R"({
  "architectures": ["Qwen3MoeForCausalLM"], "torch_dtype": "float16",
  "hidden_size": 256, "num_hidden_layers": 6, "num_attention_heads": 8,
  "num_key_value_heads": 2, "intermediate_size": 512, "vocab_size": 1000,
  "num_experts": 16, "num_experts_per_tok": 2, "moe_intermediate_size": 128,
  "decoder_sparse_step": 2, "mlp_only_layers": [1]})";

TEST(ModelConfigTest, DividesExpertsAndTheirRows) {
  const Table table = Read(kSmallMoe, Serving(4, 4));
  EXPECT_EQ(
      Layers(table),
      "qkv 128x256*6 o 256x64*6 gate_up 256x256*4 down 256x128*4 "
      "router 16x256*2 expert_gate_up 256x256*2/4 expert_down 256x128*2/4 "
      "lm_head 256x256*1");
  EXPECT_EQ(Describe(table.rows.at(0)), "1*1 16x128x256 fp16>fp16 NT ND ND");
  EXPECT_EQ(Describe(table.rows.at(5)), "1*4 8x256x256 fp16>fp16 NN ND ND");
  EXPECT_EQ(table.rows.at(5).Get("m_per_token"), "0.5");

  InputOptions int8 = Serving(1);
  int8.defaults.Set("dtype", "int8");
  EXPECT_EQ(Describe(Read(kSmallMoe, int8).rows.at(0)),
            "1*1 16x384x256 int8>int32 NN ND NZ");
}

TEST(ModelConfigTest, TakesTokensAsAListOrARange) {
  const Table table = Read(kSmallMoe, Serving(1, 1, "1,32:64"));
  ASSERT_EQ(table.rows.size(), 16);
  EXPECT_EQ(QueryOf(table.rows[0]).m_min, 0);
  const Query experts = QueryOf(table.rows[11]);
  EXPECT_EQ(experts.m_min, 64);
  EXPECT_EQ(experts.problem.m, 128);
  for (const char* bad : {"0", "8:4", "1:2:3", "x", "1,", "16777217"}) {
    EXPECT_TRUE(
        IsInvalid(TryRead(kSmallMoe, Serving(1, 1, bad)).status(), "--tokens"));
  }
}

constexpr char kSmallLatent[] = R"({
  "model_type": "deepseek_v3", "torch_dtype": "bfloat16", "hidden_size": 256,
  "num_hidden_layers": 2, "num_attention_heads": 4, "q_lora_rank": 64,
  "kv_lora_rank": 64, "qk_nope_head_dim": 32, "qk_rope_head_dim": 32,
  "v_head_dim": 32, "intermediate_size": 512, "vocab_size": 1024,
  "first_k_dense_replace": 1, "n_routed_experts": 8, "n_shared_experts": 1,
  "num_experts_per_tok": 2, "moe_intermediate_size": 128})";

std::string With(absl::string_view json, absl::string_view keys) {
  return absl::StrCat("{", keys, ", ", json.substr(1));
}

TEST(PhaseTest, APassIsADecodeOrAPrefill) {
  InputOptions options = Serving(1, 1, "256,257,200:300");
  Table table = Read(kSmallLatent, options);
  EXPECT_EQ(CellsOf(table, "o", {"tokens"}), "256 257 200:256 257:300");
  EXPECT_EQ(CellsOf(table, "v_up", {"tokens"}), "256 200:256");
  EXPECT_EQ(CellsOf(table, "kv_b", {"tokens"}), "257 257:300");

  options.model.phase = Phase::kDecode;
  table = Read(kSmallLatent, options);
  EXPECT_EQ(CellsOf(table, "q_absorb", {"tokens"}), "256 257 200:300");
  EXPECT_EQ(CellsOf(table, "kv_b", {"tokens"}), "");
  options.model.phase = Phase::kPrefill;
  table = Read(kSmallLatent, options);
  EXPECT_EQ(CellsOf(table, "q_absorb", {"tokens"}), "");
  EXPECT_EQ(CellsOf(table, "kv_b", {"tokens"}), "256 257 200:300");
}

TEST(PhaseTest, TheHeadRunsOnSampledPositionsOnly) {
  const auto head = [](const char* tokens, int64_t sampled) {
    InputOptions options = Serving(1, 1, tokens);
    options.model.sampled = sampled;
    return CellsOf(Read(kSmallMoe, options), "lm_head",
                   {"tokens", "m_min", "m", "m_per_token"});
  };
  EXPECT_EQ(head("16,4096", 0), "16,,16,1 4096,,1,0");
  EXPECT_EQ(head("1:400", 0), "1:256,1,256,1 257:400,,1,0");
  EXPECT_EQ(head("4,16,4096", 8), "4,,4,1 16,,8,0 4096,,8,0");
  EXPECT_EQ(head("1:64", 8), "1:7,1,7,1 8:64,,8,0");
}

TEST(QuantisationTest, FollowsTheFileWhereTheChipCan) {
  const std::string fp8 =
      With(kSmallLatent, R"("quantization_config": {"quant_method": "fp8"})");
  Table table = Read(fp8, On("950PR_9599", {{"kernel", "stock"}}, "512"));
  EXPECT_EQ(TypesOf(table, "q_b"), "fp8_e4m3*fp8_e4m3>bf16 token");
  EXPECT_EQ(TypesOf(table, "kv_b"), "bf16*bf16>bf16");
  EXPECT_EQ(TypesOf(table, "lm_head"), "bf16*bf16>bf16");
  EXPECT_EQ(TypesOf(table, "router"), "fp32*fp32>fp32");
  EXPECT_EQ(TypesOf(table, "expert_down"), "int8*int8>bf16 token");
  EXPECT_TRUE(Contains(table.notes, "int8 stands in"));

  table = Read(fp8, On("910B3"));
  EXPECT_EQ(TypesOf(table, "q_b"), "bf16*bf16>bf16");
  EXPECT_TRUE(Contains(table.notes, "fp8_e4m3, which Ascend910B3 lacks"));

  table = Read(fp8, On("950PR_9599", {{"dtype", "fp16"}}));
  EXPECT_EQ(TypesOf(table, "q_b"), "fp16*fp16>fp16");
  EXPECT_EQ(TypesOf(table, "lm_head"), "fp16*fp16>fp16");
  EXPECT_EQ(table.notes, "");
}

TEST(QuantisationTest, ReadsEachMethod) {
  const auto tensors = [](const char* weights, const char* activations) {
    return absl::StrCat(
        R"("quant_method": "compressed-tensors", "config_groups": {"g": )",
        R"({"weights": {)", weights, R"(}, "input_activations": {)",
        activations, "}}}");
  };
  for (const auto& [keys, types] : {
           std::pair(tensors(R"("num_bits": 8)", R"("num_bits": 8)"),
                     "int8*int8>fp16 token"),
           {tensors(R"("num_bits": 8)",
                    R"("num_bits": 8, "strategy": "tensor")"),
            "int8*int8>fp16 channel"},
           {tensors(R"("num_bits": 4, "group_size": 32)", ""),
            "fp16*int4>fp16/32"},
           {R"("quant_method": "awq", "bits": 4, "group_size": 128)",
            "fp16*int4>fp16/128"},
           {R"("quant_method": "awq", "bits": 4.0, "group_size": 128.0)",
            "fp16*int4>fp16/128"},
           {R"("quant_method": "gptq", "bits": 8, "group_size": -1)",
            "fp16*int8>fp16"},
           {tensors(R"("num_bits": 4)", R"("num_bits": 8)"), "fp16*fp16>fp16"},
           {R"("quant_method": "bitsandbytes")", "fp16*fp16>fp16"},
       }) {
    const Table table = Read(
        With(kSmallMoe, absl::StrCat(R"("quantization_config": {)", keys, "}")),
        On("910B3", {{"kernel", "stock"}}));
    EXPECT_EQ(TypesOf(table, "qkv"), types);
    EXPECT_EQ(TypesOf(table, "router"), "fp16*fp16>fp16");
    EXPECT_EQ(absl::StrContains(table.notes, "has no types for"),
              TypesOf(table, "qkv") == "fp16*fp16>fp16");
  }
}

TEST(QuantisationTest, SparesTheModulesThatTheFileLists) {
  const auto read = [](const char* entries) {
    return Read(With(kSmallLatent,
                     absl::StrCat(R"("quantization_config": {"ignore": [)",
                                  entries, R"(], "quant_method": "fp8"})")),
                On("950PR_9599"));
  };
  const auto quantised = [&](const char* entries) {
    std::string ids;
    for (const Row& row : read(entries).rows) {
      if (row.Get("dtype") == "fp8_e4m3")
        absl::StrAppend(&ids, row.Get("id"), " ");
    }
    return ids;
  };
  // A router's name begins as that of a gate projection does.
  EXPECT_EQ(quantised(R"("model.layers.*.self_attn", "gate", "mtp.layers.1*")"),
            "gate_up down expert_gate_up expert_down shared_gate_up "
            "shared_down ");
  EXPECT_EQ(quantised(R"json("re:.*shared_experts.*", "o_proj",
                             "re:.*\\d+\\.mlp\\.(gate|down)_proj")json"),
            "q_a_kv_a q_b expert_gate_up expert_down ");
  EXPECT_TRUE(
      Contains(read(R"json("re:(?!x).*")json").notes, "not understood"));
}

TEST(QuantisationTest, FlagsForQuantisedLayersSpareTheFloatOnes) {
  const Table table = Read(kSmallLatent, On("910B3",
                                            {{"kernel", "quant_matmul_v3"},
                                             {"dtype", "int8"},
                                             {"c_dtype", "fp16"},
                                             {"quant", "channel"}},
                                            "512"));
  EXPECT_EQ(TypesOf(table, "o"), "int8*int8>fp16 channel");
  EXPECT_EQ(TypesOf(table, "kv_b"), "bf16*bf16>bf16");
  EXPECT_EQ(TypesOf(table, "router"), "fp32*fp32>fp32");
  EXPECT_EQ(CellsOf(table, "kv_b", {"kernel"}), "stock");
}

TEST(WeightsTest, CountTheEmbeddingAndTheScales) {
  constexpr char kDense[] = R"({"model_type": "llama", "hidden_size": 64,
      "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 128,
      "intermediate_size": 128})";
  // qkv and gate_up, then o and down.
  constexpr int64_t kColumns = 192 + 256 + 64 + 64;
  constexpr int64_t kWeights = (192 + 256) * 64 + 64 * 64 + 64 * 128;
  constexpr int64_t kHeadBytes = 128 * 64 * 2;
  const auto bytes = [](const std::string& json, const Row& flags) {
    return Served(json, On("950PR_9599", flags)).weight_bytes;
  };
  EXPECT_EQ(bytes(kDense, {}), 2 * kWeights + 2 * kHeadBytes);
  EXPECT_EQ(bytes(With(kDense, R"("tie_word_embeddings": true)"), {}),
            2 * kWeights + kHeadBytes);
  EXPECT_EQ(bytes(kDense, {{"dtype", "int8"}}),
            kWeights + 4 * kColumns + 2 * kHeadBytes);
  EXPECT_EQ(bytes(kDense, {{"dtype", "mxfp4"}}),
            kWeights / 2 + kWeights / 32 + 2 * kHeadBytes);
  EXPECT_EQ(Served(kDense, Serving(2)).weight_bytes, kWeights + kHeadBytes);
}

TEST(ModelConfigTest, ReadsAKnownModelInsideAnUnknownWrapper) {
  const auto wrapped = [](absl::string_view model) {
    return TryRead(absl::StrCat(R"({"architectures": ["SomeVl"], )",
                                R"("text_config": )", model, "}"),
                   Serving(1));
  };
  const Table table = ValueOrFail(wrapped(kSmallMoe));
  EXPECT_EQ(Layers(table), Layers(Read(kSmallMoe, Serving(1))));
  EXPECT_EQ(TypesOf(table, "o"), "fp16*fp16>fp16");
  EXPECT_TRUE(Contains(table.notes, "only the language model"));
  EXPECT_TRUE(IsInvalid(
      wrapped(absl::StrReplaceAll(kSmallMoe, {{"Qwen3Moe", "Odd"}})).status(),
      "'SomeVl', around 'OddForCausalLM'. Give its layers as a table"));
}

TEST(ModelConfigTest, ReadsPythonsInfinityAndLeavesTextAlone) {
  const std::string keys = R"("limit": [-Infinity, Infinity, NaN], /* " */
      "text": "a \" NaN \\", "more": Infinity)";
  EXPECT_EQ(Layers(Read(With(kSmallMoe, keys), Serving(1))),
            Layers(Read(kSmallMoe, Serving(1))));
  EXPECT_EQ(Fields::OfJson(With(kSmallMoe, keys), "").Text("text"),
            "a \" NaN \\");
  EXPECT_TRUE(IsInvalid(
      TryRead(absl::StrReplaceAll(kSmallMoe, {{"1000", "Infinity"}})).status(),
      "vocab_size"));
}

TEST(ModelConfigTest, NamesTheModelAndHowItIsServed) {
  const auto subject = [](const char* path, const InputOptions& options) {
    return ValueOrFail(
               OpenInput(std::make_shared<Source>(kSmallMoe, path), options))
        .subject;
  };
  EXPECT_EQ(subject("a/Tiny-1.5B/config.json", Serving(4, 4)),
            "Tiny-1.5B, --tp 4 --ep 4");
  EXPECT_EQ(subject("a/Tiny.config.json", On("910B3", {{"dtype", "int8"}})),
            "Tiny, --tp 1 --dtype int8");
  for (const char* path :
       {"config.json", "./config.json", "hub/snapshots/0a1b/config.json"}) {
    EXPECT_EQ(subject(path, Serving(1)), "Qwen3MoeForCausalLM, --tp 1");
  }
}

TEST(ModelConfigTest, RefusesWhatItWouldHaveToGuess) {
  const auto error = [](const char* from, const char* to,
                        const InputOptions& options = Serving(1)) {
    return TryRead(absl::StrReplaceAll(kSmallMoe, {{from, to}}), options)
        .status();
  };
  EXPECT_TRUE(IsInvalid(error("Qwen3Moe", "Mamba"), "'MambaForCausalLM'"));
  EXPECT_TRUE(
      IsInvalid(error("vocab_size", "words"), "vocab_size: it is missing"));
  EXPECT_TRUE(IsInvalid(error(": 8,", ": 0,"), "num_attention_heads: it is 0"));
  EXPECT_TRUE(IsInvalid(error("Qwen3Moe", "NemotronH"), "types of 0 layers"));
  EXPECT_TRUE(IsInvalid(
      error(R"(Qwen3MoeForCausalLM"])",
            R"(NemotronHForCausalLM"], "hybrid_override_pattern": "**?***")"),
      "unknown type of layer '?'"));
  EXPECT_TRUE(IsInvalid(
      error(R"(Qwen3MoeForCausalLM"])",
            R"(Gemma4ForCausalLM"], "hidden_size_per_layer_input": 256)"),
      "hidden_size_per_layer_input: the layers that it adds are not known"));
  EXPECT_TRUE(IsInvalid(error("[1]}", "[1]"), "line 6"));
  EXPECT_TRUE(
      IsInvalid(error("", "", Serving(3)), "8 cannot be divided over --tp 3"));
  EXPECT_TRUE(IsInvalid(error("", "", Serving(1, 5)), "--ep 5"));
  EXPECT_TRUE(
      IsInvalid(error("Qwen3Moe", "Qwen3", Serving(1, 2)), "no experts"));
  EXPECT_TRUE(
      IsInvalid(TryRead("m,n,k\n1,2,3\n", Serving(8)).status(), "config.json"));
  EXPECT_TRUE(IsInvalid(TryRead("{\"a\":" + std::string(100000, '[')).status(),
                        "limit"));
}

}  // namespace
}  // namespace cubeplan::formats
