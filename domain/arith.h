#ifndef CUBEPLAN_DOMAIN_ARITH_H_
#define CUBEPLAN_DOMAIN_ARITH_H_

#include <cstdint>
#include <limits>

namespace cubeplan {

inline constexpr int64_t kKiB = 1024;
inline constexpr int64_t kMiB = 1024 * kKiB;
inline constexpr int64_t kGiB = 1024 * kMiB;

// These take a value >= 0 and a unit >= 1.
constexpr int64_t CeilDiv(int64_t value, int64_t unit) {
  return value / unit + (value % unit > 0 ? 1 : 0);
}
constexpr int64_t RoundUp(int64_t value, int64_t unit) {
  return CeilDiv(value, unit) * unit;
}
constexpr int64_t RoundDown(int64_t value, int64_t unit) {
  return value / unit * unit;
}

// The product of non-negative factors, or the largest int64 where it would
// overflow, so that an absurd size still fails a comparison with a limit.
template <typename... Factors>
constexpr int64_t SaturatingProduct(int64_t first, Factors... rest) {
  int64_t product = first;
  const bool overflow =
      (__builtin_mul_overflow(product, int64_t{rest}, &product) || ...);
  return overflow ? std::numeric_limits<int64_t>::max() : product;
}

// Likewise for the sum of non-negative terms.
template <typename... Terms>
constexpr int64_t SaturatingSum(int64_t first, Terms... rest) {
  int64_t sum = first;
  const bool overflow =
      (__builtin_add_overflow(sum, int64_t{rest}, &sum) || ...);
  return overflow ? std::numeric_limits<int64_t>::max() : sum;
}

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_ARITH_H_
