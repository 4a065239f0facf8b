#include "domain/data_type.h"

#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "domain/parse_enum.h"

namespace cubeplan {
namespace {

constexpr std::pair<absl::string_view, DataType> kOtherSpellings[] = {
    {"float16", DataType::kFp16},
    {"half", DataType::kFp16},
    {"f16", DataType::kFp16},
    {"bfloat16", DataType::kBf16},
    {"float", DataType::kFp32},
    {"float32", DataType::kFp32},
    {"f32", DataType::kFp32},
    {"hfloat32", DataType::kHf32},
    {"qint8", DataType::kInt8},
    {"int4b", DataType::kInt4},
    {"float8_e4m3fn", DataType::kFp8E4m3},
    {"float8_e4m3", DataType::kFp8E4m3},
    {"fp8_e4m3fn", DataType::kFp8E4m3},
    {"float8_e5m2", DataType::kFp8E5m2},
    {"hifloat8", DataType::kHif8},
    {"float4_e2m1", DataType::kMxFp4},
    {"float4_e2m1fn_x2", DataType::kMxFp4},
};

}  // namespace

absl::StatusOr<DataType> ParseDataType(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view name = lower;
  for (const char* prefix : {"torch.", "torch_npu.", "ge::", "dt_", "acl_"}) {
    absl::ConsumePrefix(&name, prefix);
  }
  absl::ConsumeSuffix(&name, "_t");
  for (const auto& [spelling, type] : kOtherSpellings) {
    if (name == spelling) return type;
  }
  const absl::StatusOr<DataType> type = ParseEnum<DataType>(name);
  // The error should quote what the user wrote.
  return type.ok() ? type : ParseEnum<DataType>(text);
}

}  // namespace cubeplan
