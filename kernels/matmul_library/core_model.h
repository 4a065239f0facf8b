#ifndef CUBEPLAN_KERNELS_MATMUL_LIBRARY_CORE_MODEL_H_
#define CUBEPLAN_KERNELS_MATMUL_LIBRARY_CORE_MODEL_H_

// How the pipes of the busiest cube core overlap, in closed form. It follows
// the rules of executor/timing/walk.cc, and changes with them.

#include <cstdint>

#include "domain/operands.h"
#include "domain/pipe.h"
#include "domain/type_facts.h"
#include "executor/schedule/schedule.h"
#include "executor/schedule/traffic.h"
#include "kernels/kernel.h"
#include "kernels/matmul_library/call_spec.h"

namespace cubeplan::matmul_library {

constexpr double Bytes(DataType type, double elements) {
  return elements * static_cast<double>(BitsOf(type)) / 8;
}

// The bytes of all matrices of one operand, and of C with elements of `type`.
constexpr double OperandBytes(const Problem& p, Side side) {
  return side == kSideA ? Bytes(p.a_dtype, 1.0 * p.batch * p.m * p.k)
                        : Bytes(p.b_dtype, 1.0 * MatrixCount(p) * p.n * p.k);
}
constexpr double ResultBytes(const Problem& p, DataType type) {
  return Bytes(type, 1.0 * p.batch * p.m * p.n);
}

// The phase in which the cubes multiply: the problem cut into equal calls.
struct CubeWork {
  CallSpec spec;
  Extents call;       // No larger than a matrix.
  double calls = 1;   // Of the busiest core; smaller calls count in part.
  double rounds = 1;  // Between which all cores meet, and their pipes drain.
  PerSide<bool> repacked = {};  // Read as NZ from a workspace.
  bool to_workspace = false;    // Sums go there, as accumulators, and not to C.
  double atomic_share = 0;      // Of the tiles written.
};

struct CubePhase {
  double cycles = 0;        // Without its barriers.
  PerPipe busy_cycles;      // Averaged over the cores.
  double memory_bytes = 0;  // That L2 does not absorb.
};

CubePhase EstimateCubes(const Workload& workload,
                        const ScalarCosts& scalar_costs, int64_t cores,
                        const CubeWork& work, const Traffic& traffic);

}  // namespace cubeplan::matmul_library

#endif  // CUBEPLAN_KERNELS_MATMUL_LIBRARY_CORE_MODEL_H_
