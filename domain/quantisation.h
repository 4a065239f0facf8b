#ifndef CUBEPLAN_DOMAIN_QUANTISATION_H_
#define CUBEPLAN_DOMAIN_QUANTISATION_H_

// When FixPipe scales a result, whichever kernel drives it.

#include <cstdint>

#include "domain/data_type.h"
#include "domain/problem.h"
#include "domain/type_facts.h"

namespace cubeplan {

inline constexpr int64_t kQuantParameterBytes = 8;

// Whether FixPipe needs quantisation parameters for this combination of types.
constexpr bool NeedsQuantParameters(const Problem& p) {
  if (p.quant != Quant::kNone) return true;
  if (IsInteger(p.a_dtype)) return p.c_dtype != DataType::kInt32;
  if (IsMx(p.a_dtype)) return false;
  return BitsOf(p.a_dtype) == 8 || BitsOf(p.c_dtype) == 8;
}

// What FixPipe does. Types that need parameters have at least one for the
// tensor.
constexpr Quant QuantOf(const Problem& p) {
  return p.quant == Quant::kNone && NeedsQuantParameters(p) ? Quant::kTensor
                                                            : p.quant;
}

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_QUANTISATION_H_
