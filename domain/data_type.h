#ifndef CUBEPLAN_DOMAIN_DATA_TYPE_H_
#define CUBEPLAN_DOMAIN_DATA_TYPE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "domain/enum_names.h"

namespace cubeplan {

enum class DataType : uint8_t {
  kFp16,
  kBf16,
  kFp32,
  kHf32,  // Stored as fp32; the cube rounds it before multiplying.
  kInt8,
  kInt4,
  kInt32,
  kFp8E4m3,
  kFp8E5m2,
  kHif8,
  kMxFp8,  // e4m3 values; 32 along K share one e8m0 scale.
  kMxFp4,  // e2m1 values, scaled likewise.
};

template <>
struct EnumNames<DataType> {
  static constexpr absl::string_view kWhat = "data type";
  static constexpr absl::string_view kNames[] = {
      "fp16",  "bf16",     "fp32",     "hf32", "int8",  "int4",
      "int32", "fp8_e4m3", "fp8_e5m2", "hif8", "mxfp8", "mxfp4"};
};

// Takes our names and the torch and CANN spellings, in any letter case.
absl::StatusOr<DataType> ParseDataType(absl::string_view text);

// The type of C when the user names only the inputs'.
constexpr DataType DefaultOutputOf(DataType input) {
  switch (input) {
    case DataType::kFp16:
      return DataType::kFp16;
    case DataType::kFp32:
    case DataType::kHf32:
      return DataType::kFp32;
    case DataType::kInt4:
    case DataType::kInt8:
    case DataType::kInt32:
      return DataType::kInt32;
    default:
      return DataType::kBf16;
  }
}

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_DATA_TYPE_H_
