#include "executor/numeric/reference.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "Eigen/Core"
#include "domain/operands.h"
#include "domain/status_macros.h"
#include "domain/type_facts.h"
#include "executor/numeric/fault.h"
#include "executor/numeric/number_formats.h"

namespace cubeplan::numeric {
namespace {

// With five bits, a sum over 128 cores still fits the 24 bits of an fp32. With
// one, every partial sum is a multiple of 1/4 below 64, which bf16 holds.
constexpr int kFineFractionBits = 5;
constexpr int kCoarseFractionBits = 1;
// In units of the least product.
constexpr double kLargestProduct = 4;
constexpr double kLargestBias = 2;
constexpr double kMostSlicesError = 0.25;

constexpr int64_t kBlockRows = 256;
constexpr int64_t kBlockCols = 512;
// So few products, of int8 values too, have an exact sum in a float.
constexpr int64_t kBlockK = 256;

using Floats =
    Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Doubles =
    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

struct Block {
  int64_t matrix = 0;
  Range rows;
  Range cols;
};

std::vector<Range> Pieces(const RangeSet& set, Range within, int64_t most) {
  std::vector<Range> pieces;
  for (const Range& range : set.Within(within)) {
    for (int64_t begin = range.begin; begin < range.end; begin += most) {
      pieces.push_back({begin, std::min(begin + most, range.end)});
    }
  }
  return pieces;
}

std::vector<Block> SampledBlocks(const Problem& p, const Sample& sample) {
  const std::vector<Range> all_cols =
      Pieces(sample[&Point::n], {0, p.n}, kBlockCols);
  std::vector<Block> blocks;
  for (const Range& one :
       Pieces(sample[&Point::batch], {0, MatrixCount(p)}, 1)) {
    const Range own_rows =
        Range{0, MatrixRows(p, one.begin)}.Plus(MatrixFirstRow(p, one.begin));
    for (const Range& rows : Pieces(sample[&Point::m], own_rows, kBlockRows)) {
      for (const Range& cols : all_cols) {
        blocks.push_back({one.begin, rows, cols});
      }
    }
  }
  return blocks;
}

class Checker {
 public:
  Checker(const Problem& problem, const MatmulInputs& inputs,
          const Sample& sample, const Tolerance& tolerance,
          const GlobalMemory& global, Workers& workers)
      : problem_(problem),
        inputs_(inputs),
        k_pieces_(Pieces(sample[&Point::k], {0, problem.k}, kBlockK)),
        tolerance_(tolerance),
        global_(global),
        workers_(workers) {}

  absl::Status Check(const Block& block) const {
    Doubles sums = Doubles::Zero(block.rows.size(), block.cols.size());
    Floats a;
    Floats b;
    Floats part;
    for (const Range& k : k_pieces_) {
      CUBEPLAN_RETURN_IF_ERROR(workers_.CheckStop());
      a.resize(block.rows.size(), k.size());
      b.resize(block.cols.size(), k.size());
      inputs_.a().Values(PlaneOf(problem_, block.matrix), block.rows, k,
                         a.data());
      inputs_.b().Values(block.matrix, block.cols, k, b.data());
      part.noalias() = a * b.transpose();
      sums += part.cast<double>();
    }
    for (int64_t i = 0; i < block.rows.size(); ++i) {
      CUBEPLAN_RETURN_IF_ERROR(
          CheckRow(block, block.rows.begin + i, &sums(i, 0)));
    }
    return absl::OkStatus();
  }

 private:
  // Bias, ReLU and quantisation.
  double Finish(double sum, int64_t matrix, int64_t col) const {
    if (problem_.bias) sum += inputs_.Bias(matrix, col);
    if (problem_.epilogue == Epilogue::kRelu) sum = std::max(sum, 0.0);
    if (problem_.quant == Quant::kNone) return sum;
    const QuantParameter quantiser = inputs_.Quantiser(matrix, col);
    sum *= quantiser.scale;
    return IsInteger(problem_.c_dtype) ? std::nearbyint(sum) + quantiser.offset
                                       : sum;
  }

  absl::Status CheckRow(const Block& block, int64_t row,
                        const double* sums) const {
    const MatrixLayout layout = LayoutOfC(problem_);
    const int64_t address =
        layout.Address(PlaneOf(problem_, block.matrix), row, block.cols.begin);
    const auto name = [&](int64_t i) {
      return absl::StrCat("C[", row, ",", block.cols.begin + i, "]",
                          MatrixCount(problem_) > 1
                              ? absl::StrCat(" of matrix ", block.matrix)
                              : "");
    };
    std::vector<uint8_t> bytes(layout.Bytes(block.cols.size()));
    if (const std::optional<int64_t> hole =
            global_.ReadC(address, absl::MakeSpan(bytes))) {
      return Fault("never written: no core writes ",
                   name((*hole - address) * 8 / layout.bits));
    }
    for (int64_t i = 0; i < block.cols.size(); ++i) {
      const int64_t col = block.cols.begin + i;
      const double product = Finish(sums[i], block.matrix, col);
      const double expected =
          problem_.epilogue == Epilogue::kAdd
              ? product + inputs_.Residual(block.matrix, row, col)
              : product;
      const double actual = ValueAt(problem_.c_dtype, bytes.data(), i);
      const double allowed = tolerance_.Of(product, expected);
      if (!(std::abs(actual - expected) <= allowed)) {
        return Fault("wrong result: ", name(i), " is ", actual,
                     ", and the reference gives ", expected, " within ",
                     allowed);
      }
    }
    return absl::OkStatus();
  }

  const Problem& problem_;
  const MatmulInputs& inputs_;
  const std::vector<Range> k_pieces_;
  const Tolerance& tolerance_;
  const GlobalMemory& global_;
  Workers& workers_;
};

}  // namespace

Tolerance::Tolerance(const Problem& problem, int64_t atomic_slices)
    : type_(problem.c_dtype),
      has_residual_(problem.epilogue == Epilogue::kAdd),
      input_fraction_bits_(kFineFractionBits),
      slices_error_(0) {
  if (atomic_slices == 0 || IsInteger(type_)) return;
  // Each slice is rounded as it leaves L0C, and again as it is added.
  const double largest_sum =
      std::min(problem.k, kMostOpenProducts) * kLargestProduct + kLargestBias;
  slices_error_ = 2.0 * atomic_slices * HalfUlp(type_, largest_sum);
  if (slices_error_ > kMostSlicesError) {
    // That could hide a product, so take inputs whose sums need no rounding.
    input_fraction_bits_ = kCoarseFractionBits;
    slices_error_ = 0;
  }
}

double Tolerance::Of(double product, double result) const {
  if (IsInteger(type_)) return 0;
  const double earlier =
      slices_error_ + (has_residual_ ? HalfUlp(type_, std::abs(product)) : 0);
  return earlier + HalfUlp(type_, std::abs(result) + earlier);
}

absl::Status CheckResult(const Problem& problem, const MatmulInputs& inputs,
                         const Sample& sample, const Tolerance& tolerance,
                         const GlobalMemory& global, Workers& workers) {
  const std::vector<Block> blocks = SampledBlocks(problem, sample);
  const Checker checker(problem, inputs, sample, tolerance, global, workers);
  CUBEPLAN_RETURN_IF_ERROR(workers.ForEach(
      std::ssize(blocks), [&](int64_t i) { return checker.Check(blocks[i]); }));
  const int64_t stray_bytes =
      global.WrittenBytesOfC() -
      BytesOf(problem.c_dtype, SampledElements(problem, sample));
  if (stray_bytes > 0) {
    return Fault("overrun: ", stray_bytes,
                 " bytes were written between or beyond the rows of C");
  }
  return absl::OkStatus();
}

int64_t SampledElements(const Problem& problem, const Sample& sample) {
  return sample[&Point::batch].CountBelow(problem.batch) *
         sample[&Point::m].CountBelow(problem.m) *
         sample[&Point::n].CountBelow(problem.n);
}

}  // namespace cubeplan::numeric
