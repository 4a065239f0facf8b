// What a C++ program may use of release 0.1. It is compiled, never run, and
// never edited.

#include <cubeplan/client.h>
#include <cubeplan/planner.h>

#include <memory>
#include <optional>
#include <tuple>
#include <vector>

namespace release_0_1 {

template <typename Result>
using Or = absl::StatusOr<Result>;
using Plans = std::vector<cubeplan::Plan>;
using enum cubeplan::DataType;

auto Enums() {
  using enum cubeplan::Arch;
  using enum cubeplan::CacheState;
  using enum cubeplan::Confidence;
  using enum cubeplan::Effort;
  using enum cubeplan::Format;
  using enum cubeplan::Operation;
  using enum cubeplan::Pipe;
  using enum cubeplan::PlanStatus;
  using enum cubeplan::TimeKind;
  return std::tuple(
      std::vector{kFp16, kBf16, kFp32, kHf32, kInt8, kInt4, kInt32, kFp8E4m3,
                  kFp8E5m2, kHif8, kMxFp8, kMxFp4},
      std::vector{k2201, k3510}, std::vector{kCold, kWarm},
      std::vector{kUncalibrated, kExtrapolated, kCalibrated},
      std::vector{kFast, kNormal, kExhaustive}, std::vector{kNd, kNz},
      std::vector{kPlan, kLookup, kEvaluate, kVerify, kExplain},
      std::vector{kScalar, kMte2, kMte1, kCube, kFixpipe, kVector, kMte3},
      std::vector{kOk, kIllegal, kError},
      std::vector{kEstimated, kEmulated, kMeasured},
      std::vector{cubeplan::Quant::kNone, cubeplan::Quant::kTensor,
                  cubeplan::Quant::kChannel},
      std::vector{cubeplan::Epilogue::kNone, cubeplan::Epilogue::kRelu,
                  cubeplan::Epilogue::kAdd});
}

// Designated initialisers also hold the fields to their order.
cubeplan::Query Question() {
  return {.chip = {.name = "",
                   .arch = {},
                   .cube_cores = 1,
                   .vector_cores = 1,
                   .clock_mhz = 1,
                   .l0a_bytes = 1,
                   .l0b_bytes = 1,
                   .l0c_bytes = 1,
                   .l1_bytes = 1,
                   .ub_bytes = 1,
                   .bt_bytes = 1,
                   .fb_bytes = 1,
                   .l2_bytes = 1,
                   .memory_bytes = 1,
                   .memory_bytes_per_cycle = 1,
                   .l2_bytes_per_cycle = 1,
                   .l0a_load_bytes_per_cycle = 1,
                   .l0b_load_bytes_per_cycle = 1},
          .calibration = {.constants = {{"name", 1.0}}},
          .kernel = std::string(cubeplan::kDefaultKernel),
          .problem = {.m = cubeplan::kMaxDimension,
                      .n = 1,
                      .k = 1,
                      .batch = cubeplan::kMaxBatch,
                      .groups = 1,
                      .active_groups = 1,
                      .a_dtype = kFp16,
                      .b_dtype = kFp16,
                      .c_dtype = cubeplan::DefaultOutputOf(
                          *cubeplan::ParseDataType("fp16")),
                      .trans_a = true,
                      .trans_b = true,
                      .a_format = {},
                      .b_format = {},
                      .lda = 1,
                      .ldb = 1,
                      .ldc = 1,
                      .bias = true,
                      .bias_dtype = kFp32,
                      .quant = {},
                      .epilogue = {},
                      .cache = {},
                      .m_bank_rounded = true,
                      .n_bank_rounded = true,
                      .k_bank_rounded = true},
          .m_min = 1,
          .constraints = {.max_cores = 1,
                          .l1_budget_bytes = 1,
                          .deterministic = true},
          .tiling = cubeplan::AsPartial({.template_name = "mdl",
                                         .cores = 1,
                                         .batch_cores = 1,
                                         .single_m = 1,
                                         .single_n = 1,
                                         .single_k = 1,
                                         .base_m = 1,
                                         .base_n = 1,
                                         .base_k = 1,
                                         .depth_a1 = 1,
                                         .depth_b1 = 1,
                                         .step_m = 1,
                                         .step_n = 1,
                                         .step_ka = 1,
                                         .step_kb = 1,
                                         .db_l0a = 1,
                                         .db_l0b = 1,
                                         .db_l0c = 1,
                                         .iterate_order = 1,
                                         .l2_m_tiles = 1,
                                         .l2_n_tiles = 1,
                                         .l2_m_blocks = 1,
                                         .l2_n_blocks = 1,
                                         .l2_order = 1,
                                         .k_shift = 1,
                                         .preload = 1,
                                         .constant_tiling = 1,
                                         .unit_flag = 1,
                                         .swizzle_offset = 1,
                                         .swizzle_direction = 1,
                                         .mx_factor_m = 1,
                                         .mx_factor_n = 1,
                                         .mx_factor_ka = 1,
                                         .mx_factor_kb = 1}),
          .improve = true,
          .effort = {},
          .top = cubeplan::kMaxTop};
}

cubeplan::Answer Reply() {
  const cubeplan::Alternative other{
      .tiling = {}, .predicted_us = 1.0, .note = ""};
  const cubeplan::Plan plan{
      .status = {},
      .message = "",
      .broken_rules = {""},
      .tiling = other.tiling,
      .m_min = 1,
      .m_max = 1,
      .predicted_us = other.predicted_us,
      .pipe_us = {.values = {}},
      .time_kind = {},
      .measured_us = 1.0,
      .bound_us = 1.0,
      .bottleneck = "",
      .confidence = {},
      .confidence_reason = "",
      .expected_error = 1.0,
      .baseline = other,
      .baseline_approximate = true,
      .passed_over = other,
      .runners_up = {other},
      .buffers = {{.buffer = "", .used_bytes = 1, .capacity_bytes = 1}},
      .workspace_bytes = 1,
      .deployable = true,
      .effort = {},
      .cut = true,
      .search_us = 1.0,
      .from_store = true,
      .stale = true,
      .verified = true,
      .verification = ""};
  const cubeplan::Explanation explanation{
      .plan = plan,
      .ladder = {{.change = "",
                  .cause = "",
                  .tiling = {},
                  .predicted_us = plan.pipe_us[cubeplan::kAllPipes[0]],
                  .pipe_us = {}}},
      .limit = "",
      .suggestions = {{.change = "",
                       .predicted_us = 1.0,
                       .helps = true,
                       .confidence = {}}},
      .core_map =
          {{.core = 1, .first_row = 1, .first_col = 1, .rows = 1, .cols = 1}},
      .peak_flop_per_us = 1.0,
      .memory_bytes_per_us = 1.0,
      .trace = {{.name = "",
                 .core = 1,
                 .on_vector_core = true,
                 .pipe = {},
                 .start_us = 1.0,
                 .duration_us = 1.0}},
      .trace_truncated = true};
  return {
      .status = absl::OkStatus(), .plans = {plan}, .explanation = explanation};
}

auto Planner(const cubeplan::Query& query, const cubeplan::Plan& plan,
             const cubeplan::ShouldStop& stop) {
  return std::tuple(
      Or<cubeplan::Chip>(cubeplan::FindChip("910B1")),
      std::vector<cubeplan::Chip>(cubeplan::AllChips()),
      cubeplan::Tiling(cubeplan::AdaptToM(query.problem, {}, 1)),
      std::vector<Or<cubeplan::Plan>>{
          cubeplan::FindPlan(query), cubeplan::FindPlan(query, stop),
          cubeplan::Evaluate(query), cubeplan::Verify(query, 1),
          cubeplan::Verify(query, 1, stop)},
      std::vector<Or<Plans>>{cubeplan::FindRangePlans(query),
                             cubeplan::FindRangePlans(query, stop)},
      std::vector<Or<cubeplan::Explanation>>{
          cubeplan::Explain(query, plan, 0),
          cubeplan::Explain(query, plan, 0, stop)});
}

auto Client(const cubeplan::Query& query) {
  const std::unique_ptr<cubeplan::Client> client =
      *cubeplan::Client::Create({.addresses = {""},
                                 .snapshot_file = "",
                                 .timeout = absl::Seconds(1),
                                 .wait_for_server = true,
                                 .should_stop = [] { return false; },
                                 .tls = true,
                                 .tls_ca_file = "",
                                 .tls_cert_file = "",
                                 .tls_key_file = "",
                                 .tls_server_name = "",
                                 .token_file = "",
                                 .cache_entries = 1});
  const cubeplan::RowSource source = [&] {
    return std::optional(cubeplan::BatchRow{.query = query, .tag = ""});
  };
  const cubeplan::AnswerSink sink = [](const cubeplan::BatchRow&,
                                       const cubeplan::Answer& answer) {
    return answer.status;
  };
  return std::tuple(
      Or<cubeplan::Tiling>(client->TilingFor(query)),
      Or<std::vector<cubeplan::Chip>>(client->ListChips()),
      std::vector<Or<cubeplan::Plan>>{client->FindPlan(query),
                                      client->Evaluate(query),
                                      client->Verify(query)},
      std::vector<Or<Plans>>{client->FindRangePlans(query),
                             client->Lookup(query)},
      std::vector<Or<cubeplan::Explanation>>{client->Explain(query),
                                             client->Explain(query, 1)},
      std::vector<absl::Status>{
          client->RunBatch({}, source, sink),
          client->RecordMeasurements(
              {{.query = query, .duration_us = 1.0, .pipe_us = {}}})});
}

}  // namespace release_0_1
