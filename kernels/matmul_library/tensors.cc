#include "kernels/matmul_library/tensors.h"

#include "domain/operands.h"
#include "domain/quantisation.h"

namespace cubeplan::matmul_library {
namespace {

Tensor Shaped(Tensor tensor, int64_t planes, const StoredMatrix& matrix,
              Axis row_axis, Axis col_axis) {
  tensor.planes = planes;
  tensor.plane_axis = planes > 1 ? &Point::batch : nullptr;
  tensor.rows = matrix.rows;
  tensor.cols = matrix.cols;
  tensor.pitch = matrix.pitch;
  tensor.row_axis = row_axis;
  tensor.col_axis = col_axis;
  return tensor;
}

}  // namespace

Tensors DeclareTensors(ScheduleBuilder& builder, const Problem& p) {
  constexpr Axis kM = &Point::m;
  constexpr Axis kN = &Point::n;
  constexpr Axis kK = &Point::k;
  const int64_t groups = p.groups > 1 ? MatrixCount(p) : 1;
  const StoredMatrix one_row = {1, p.n, p.n};

  Tensors tensors;
  tensors.inputs[kSideA] = builder.AddTensor(
      Shaped({"A", TensorRole::kA, Stream::kA, p.a_dtype, p.a_format}, p.batch,
             StoredA(p), p.trans_a ? kK : kM, p.trans_a ? kM : kK));
  tensors.inputs[kSideB] = builder.AddTensor(Shaped(
      {"B", TensorRole::kB, Stream::kB, p.b_dtype, p.b_format}, MatrixCount(p),
      StoredB(p), p.trans_b ? kN : kK, p.trans_b ? kK : kN));
  tensors.c =
      builder.AddTensor(Shaped({"C", TensorRole::kC, Stream::kC, p.c_dtype},
                               p.batch, StoredC(p), kM, kN));
  if (p.bias) {
    tensors.bias = builder.AddTensor(
        Shaped({"bias", TensorRole::kBias, Stream::kOther, BiasTypeOf(p)},
               groups, one_row, nullptr, kN));
  }
  if (NeedsQuantParameters(p)) {
    const Tensor scale = {"quant scales", TensorRole::kQuantScale};
    tensors.quant_scale =
        builder.AddTensor(p.quant == Quant::kChannel
                              ? Shaped(scale, groups, one_row, nullptr, kN)
                              : Shaped(scale, 1, {1, 1, 1}, nullptr, nullptr));
  }
  if (IsMx(p.a_dtype)) {
    const int64_t cols = MxScaleCount(p.k);
    tensors.mx_scales[kSideA] = builder.AddTensor(Shaped(
        {"A scales", TensorRole::kScaleA}, p.batch, {p.m, cols, cols}, kM, kK));
    tensors.mx_scales[kSideB] =
        builder.AddTensor(Shaped({"B scales", TensorRole::kScaleB},
                                 MatrixCount(p), {p.n, cols, cols}, kN, kK));
  }
  if (p.epilogue == Epilogue::kAdd) {
    tensors.residual = builder.AddTensor(
        Shaped({"residual", TensorRole::kResidual, Stream::kOther, p.c_dtype},
               p.batch, StoredC(p), kM, kN));
  }
  return tensors;
}

Tensor WorkspaceLike(Tensor tensor, const char* name, Stream stream) {
  tensor.name = name;
  tensor.role = TensorRole::kWorkspace;
  tensor.stream = stream;
  tensor.pitch = tensor.cols;
  return tensor;
}

}  // namespace cubeplan::matmul_library
