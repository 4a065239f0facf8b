#ifndef CUBEPLAN_KERNELS_MATMUL_LIBRARY_FOOTPRINT_H_
#define CUBEPLAN_KERNELS_MATMUL_LIBRARY_FOOTPRINT_H_

// What a tiling asks of a core's buffers, and what its base block must be a
// multiple of. Cells must be from 0 to 2^31; results saturate.

#include <algorithm>
#include <cstdint>

#include "domain/arith.h"
#include "domain/operands.h"
#include "domain/problem.h"
#include "domain/quantisation.h"
#include "domain/tiling.h"
#include "domain/type_facts.h"
#include "kernels/matmul_library/geometry.h"

namespace cubeplan::matmul_library {

inline constexpr int64_t kMaxMmadExtent = 4095;
inline constexpr int64_t kMaxNdPitch = 65535;  // On 2201, in elements.
inline constexpr int64_t kMxKUnit = 64;
inline constexpr int64_t kMaxMxFactor = 127;

// The base block is a multiple of these: `align-mn`, `align-k`, `align-narrow`
// and `mx-k`.
constexpr Extents BaseUnits(const Problem& p) {
  const int64_t c0 = C0Of(p.a_dtype);
  const int64_t wide = std::max(c0, kFractalRows);
  const int64_t k = !p.trans_a && p.trans_b ? c0 : wide;
  return {.m = p.trans_a ? wide : kFractalRows,
          .n = p.trans_b ? kFractalRows : wide,
          .k = IsMx(p.a_dtype) ? kMxKUnit : k};
}

// A slice that does not span its axis is a multiple of these: `align-nz`,
// `even-inner` and `mx-k`.
constexpr Extents SliceUnits(const Problem& p) {
  const int64_t c0 = C0Of(p.a_dtype);
  const int64_t pair = BitsOf(p.a_dtype) == 4 ? 2 : 1;
  const auto unit = [&](Format format, bool is_inner) {
    if (format == Format::kNz) return is_inner ? c0 : kFractalRows;
    return is_inner ? pair : 1;
  };
  return {
      .m = unit(p.a_format, p.trans_a),
      .n = unit(p.b_format, !p.trans_b),
      .k = std::max({unit(p.a_format, !p.trans_a), unit(p.b_format, p.trans_b),
                     IsMx(p.a_dtype) ? kMxKUnit : 1})};
}

// The library alternates between halves of L0A and L0B only if both ask for it.
constexpr int64_t L0Slots(const Tiling& t) {
  return t.db_l0a == 2 && t.db_l0b == 2 ? 2 : 1;
}

constexpr int64_t L0cTileBytes(int64_t base_m, int64_t base_n) {
  return SaturatingProduct(base_m, base_n, kAccumulatorBytes);
}

// The bias row and the quantisation parameters of one tile, in L1.
constexpr int64_t ColumnValueBytes(const Problem& p, int64_t base_n) {
  return (p.bias ? BytesOf(BiasTypeOf(p), base_n) : 0) +
         (NeedsQuantParameters(p) ? base_n * kQuantParameterBytes : 0);
}

// The MX scales of both operands in L1.
constexpr int64_t ScaleBytes(const Problem& p, const Tiling& t) {
  if (!IsMx(p.a_dtype)) return 0;
  const auto factor = [](int64_t cell) { return std::max<int64_t>(cell, 1); };
  const int64_t per_row = CeilDiv(t.base_k, kMxBlockElements);
  return SaturatingSum(
      SaturatingProduct(t.depth_a1, factor(t.mx_factor_ka),
                        factor(t.mx_factor_m), t.base_m, per_row),
      SaturatingProduct(t.depth_b1, factor(t.mx_factor_kb),
                        factor(t.mx_factor_n), t.base_n, per_row));
}

// The left side of `l1-fit`.
constexpr int64_t L1Bytes(const Problem& p, const Tiling& t) {
  return SaturatingSum(
      SaturatingProduct(t.depth_a1, BlockBytesA(p, t.base_m, t.base_k)),
      SaturatingProduct(t.depth_b1, BlockBytesB(p, t.base_n, t.base_k)),
      ColumnValueBytes(p, t.base_n), ScaleBytes(p, t));
}

}  // namespace cubeplan::matmul_library

#endif  // CUBEPLAN_KERNELS_MATMUL_LIBRARY_FOOTPRINT_H_
