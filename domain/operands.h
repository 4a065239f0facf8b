#ifndef CUBEPLAN_DOMAIN_OPERANDS_H_
#define CUBEPLAN_DOMAIN_OPERANDS_H_

// Where a problem's matrices lie in global memory.

#include <cstdint>

#include "domain/problem.h"
#include "domain/type_facts.h"

namespace cubeplan {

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

constexpr double FlopOf(const Problem& problem) {
  return 2.0 * problem.batch * problem.m * problem.n * problem.k;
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

#endif  // CUBEPLAN_DOMAIN_OPERANDS_H_
