#ifndef CUBEPLAN_DOMAIN_DATA_TYPE_H_
#define CUBEPLAN_DOMAIN_DATA_TYPE_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "domain/arith.h"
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

// A fractal has this many rows, each of kFractalRowBytes.
inline constexpr int64_t kFractalRows = 16;
inline constexpr int64_t kFractalRowBytes = 32;
// The size of a value in L0C and in the bias table, whatever the inputs.
inline constexpr int64_t kAccumulatorBytes = 4;
// The K elements that share one MX scale.
inline constexpr int64_t kMxBlockElements = 32;

constexpr int64_t BitsOf(DataType type) {
  switch (type) {
    case DataType::kFp32:
    case DataType::kHf32:
    case DataType::kInt32:
      return 32;
    case DataType::kFp16:
    case DataType::kBf16:
      return 16;
    case DataType::kInt4:
    case DataType::kMxFp4:
      return 4;
    default:
      return 8;
  }
}

constexpr int64_t BytesOf(DataType type, int64_t elements) {
  return (elements * BitsOf(type) + 7) / 8;
}

// The vendor's C0: the elements in one row of a fractal.
constexpr int64_t C0Of(DataType type) {
  return kFractalRowBytes * 8 / BitsOf(type);
}

constexpr bool IsInteger(DataType type) {
  return type == DataType::kInt8 || type == DataType::kInt4 ||
         type == DataType::kInt32;
}

constexpr bool IsMx(DataType type) {
  return type == DataType::kMxFp8 || type == DataType::kMxFp4;
}

// What L0C sums in.
constexpr DataType AccumulatorOf(DataType input) {
  return IsInteger(input) ? DataType::kInt32 : DataType::kFp32;
}

// The type of C when the user names only the inputs'.
constexpr DataType DefaultOutputOf(DataType input) {
  if (IsInteger(input)) return DataType::kInt32;
  if (input == DataType::kHf32) return DataType::kFp32;
  return BitsOf(input) <= 8 ? DataType::kBf16 : input;
}

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_DATA_TYPE_H_
