#ifndef CUBEPLAN_KERNELS_MATMUL_LIBRARY_TENSORS_H_
#define CUBEPLAN_KERNELS_MATMUL_LIBRARY_TENSORS_H_

#include <cstdint>

#include "domain/arith.h"
#include "domain/problem.h"
#include "domain/type_facts.h"
#include "executor/schedule/builder.h"
#include "kernels/matmul_library/call_spec.h"

namespace cubeplan::matmul_library {

// A problem's tensors in global memory; kNone for those that it lacks.
struct Tensors {
  PerSide<TensorId> inputs = {kNone, kNone};
  PerSide<TensorId> mx_scales = {kNone, kNone};
  TensorId c = kNone;
  TensorId bias = kNone;
  TensorId quant_scale = kNone;
  TensorId residual = kNone;
};

// Each matrix of a batch has its own A, B and C, and shares the bias and the
// quantisation scales. Each group has its own B, bias and channel scales, and
// its own rows of one A and one C.
Tensors DeclareTensors(ScheduleBuilder& builder, const Problem& problem);

// A dense workspace with the shape and the axes of `tensor`.
Tensor WorkspaceLike(Tensor tensor, const char* name, Stream stream);

// The MX scales of `k` elements: they come in pairs.
constexpr int64_t MxScaleCount(int64_t k) {
  return 2 * CeilDiv(k, 2 * kMxBlockElements);
}

constexpr Axis OuterAxis(Side side) {
  return side == kSideA ? &Point::m : &Point::n;
}

}  // namespace cubeplan::matmul_library

#endif  // CUBEPLAN_KERNELS_MATMUL_LIBRARY_TENSORS_H_
