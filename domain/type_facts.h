#ifndef CUBEPLAN_DOMAIN_TYPE_FACTS_H_
#define CUBEPLAN_DOMAIN_TYPE_FACTS_H_

// The size of each data type, and how the cube holds it.

#include <cstdint>

#include "domain/data_type.h"

namespace cubeplan {

// A fractal has this many rows, each of kFractalRowBytes.
inline constexpr int64_t kFractalRows = 16;
inline constexpr int64_t kFractalRowBytes = 32;
// The size of a value in L0C and in the bias table, whatever the inputs.
inline constexpr int64_t kAccumulatorBytes = 4;
// The K elements that share one MX scale.
inline constexpr int64_t kMxBlockElements = 32;
// The 950 keeps MX scales beside L0A and beside L0B, in this much each.
inline constexpr int64_t kL0ScaleBytes = 4096;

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

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_TYPE_FACTS_H_
