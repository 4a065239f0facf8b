#ifndef CUBEPLAN_DOMAIN_PROBLEM_H_
#define CUBEPLAN_DOMAIN_PROBLEM_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "domain/data_type.h"
#include "domain/enum_names.h"

namespace cubeplan {

inline constexpr int64_t kMaxDimension = int64_t{1} << 24;
inline constexpr int64_t kMaxBatch = int64_t{1} << 16;
inline constexpr int64_t kMaxVolume = int64_t{1} << 60;
inline constexpr int64_t kMaxLeadingDimension = (int64_t{1} << 31) - 1;

// How a matrix lies in global memory: row-major, or packed in fractals.
enum class Format : uint8_t { kNd, kNz };
// Whether FixPipe scales the result, by one factor or by one for each column.
enum class Quant : uint8_t { kNone, kTensor, kChannel };
// ReLU runs in FixPipe; `add` adds a residual on the vector cores.
enum class Epilogue : uint8_t { kNone, kRelu, kAdd };
// Warm: the previous launch left the operands in L2, as far as they fit.
enum class CacheState : uint8_t { kCold, kWarm };

template <>
struct EnumNames<Format> {
  static constexpr absl::string_view kWhat = "format";
  static constexpr absl::string_view kNames[] = {"ND", "NZ"};
};
template <>
struct EnumNames<Quant> {
  static constexpr absl::string_view kWhat = "quant";
  static constexpr absl::string_view kNames[] = {"none", "tensor", "channel"};
};
template <>
struct EnumNames<Epilogue> {
  static constexpr absl::string_view kWhat = "epilogue";
  static constexpr absl::string_view kNames[] = {"none", "relu", "add"};
};
template <>
struct EnumNames<CacheState> {
  static constexpr absl::string_view kWhat = "cache state";
  static constexpr absl::string_view kNames[] = {"cold", "warm"};
};

// C[m,n] = A[m,k] B[k,n], `batch` times over. With `groups`, each group has
// its own B, and the `m` rows are spread evenly over the active ones.
struct Problem {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t batch = 1;
  int64_t groups = 1;
  int64_t active_groups = 0;  // 0: all of them.
  DataType a_dtype = DataType::kFp16;
  DataType b_dtype = DataType::kFp16;
  DataType c_dtype = DataType::kFp16;
  bool trans_a = false;  // A is stored [k,m].
  bool trans_b = false;  // B is stored [n,k].
  Format a_format = Format::kNd;
  Format b_format = Format::kNd;
  // Elements between stored rows. 0: the rows are dense.
  int64_t lda = 0;
  int64_t ldb = 0;
  int64_t ldc = 0;
  bool bias = false;
  std::optional<DataType> bias_dtype;  // Unset: the accumulator's type.
  Quant quant = Quant::kNone;
  Epilogue epilogue = Epilogue::kNone;
  CacheState cache = CacheState::kCold;
  // The size came from a tuning bank's key, which had rounded it up.
  bool m_bank_rounded = false;
  bool n_bank_rounded = false;
  bool k_bank_rounded = false;

  bool operator==(const Problem&) const = default;
};

// What the user allows a plan to use.
struct Constraints {
  int64_t max_cores = 0;        // 0: all cube cores.
  int64_t l1_budget_bytes = 0;  // 0: all of L1.
  // Forbids atomics, and any summation order that depends on M.
  bool deterministic = false;

  bool operator==(const Constraints&) const = default;
};

// Checks the limits, and gives problems that mean the same the same fields.
// Whether a chip can run the types is a tiling rule, and not checked here.
absl::StatusOr<Problem> CanonicalProblem(Problem problem);

absl::Status ValidateConstraints(const Constraints& constraints);

// An operand as it lies in global memory.
struct StoredMatrix {
  int64_t rows = 0;
  int64_t cols = 0;   // The contiguous axis.
  int64_t pitch = 0;  // Elements between rows, in ND.
};

constexpr StoredMatrix StoredA(const Problem& p) {
  const int64_t cols = p.trans_a ? p.m : p.k;
  return {p.trans_a ? p.k : p.m, cols, p.lda > 0 ? p.lda : cols};
}
constexpr StoredMatrix StoredB(const Problem& p) {
  const int64_t cols = p.trans_b ? p.k : p.n;
  return {p.trans_b ? p.n : p.k, cols, p.ldb > 0 ? p.ldb : cols};
}
constexpr StoredMatrix StoredC(const Problem& p) {
  return {p.m, p.n, p.ldc > 0 ? p.ldc : p.n};
}

constexpr DataType BiasTypeOf(const Problem& p) {
  return p.bias_dtype.value_or(AccumulatorOf(p.a_dtype));
}

// The independent matmuls of a problem: its batch, or its groups with rows.
constexpr int64_t MatrixCount(const Problem& p) {
  if (p.groups == 1) return p.batch;
  const int64_t active = p.active_groups > 0 ? p.active_groups : p.groups;
  return active < p.m ? active : p.m;
}

// The rows of matmul `index`. Where groups cannot be equal, the first ones
// have one row more, so matmul 0 is always a tallest one.
constexpr int64_t MatrixRows(const Problem& p, int64_t index = 0) {
  if (p.groups == 1) return p.m;
  const int64_t count = MatrixCount(p);
  return p.m / count + (index < p.m % count ? 1 : 0);
}

// The row of A and C at which matmul `index` starts; 0 throughout a batch.
constexpr int64_t MatrixFirstRow(const Problem& p, int64_t index) {
  if (p.groups == 1) return 0;
  const int64_t count = MatrixCount(p);
  return index * (p.m / count) + (index < p.m % count ? index : p.m % count);
}

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_PROBLEM_H_
