#ifndef CUBEPLAN_KERNELS_MATMUL_LIBRARY_CALL_H_
#define CUBEPLAN_KERNELS_MATMUL_LIBRARY_CALL_H_

#include <memory>

#include "executor/schedule/builder.h"
#include "kernels/kernel.h"
#include "kernels/matmul_library/call_spec.h"
#include "kernels/matmul_library/tensors.h"

namespace cubeplan::matmul_library {

// Where a call's result goes, and what it starts from.
struct Output {
  TensorId tensor = kNone;
  bool bias = false;  // If the problem has one.
  bool atomic_add = false;
};

// Writes calls of the Matmul library into a schedule. Its calls share one set
// of buffers and flags, so consecutive ones overlap; equal ones share a node.
class CallBuilder {
 public:
  virtual ~CallBuilder() = default;

  // What a core runs once, before its first call.
  virtual NodeId SetUp() = 0;

  // Multiplies the part of the problem that starts at the current Point.
  virtual NodeId Call(const Extents& extent, const Output& output) = 0;
};

// These keep references to `builder` and `workload`.
std::unique_ptr<CallBuilder> MdlCalls(ScheduleBuilder& builder,
                                      const Workload& workload,
                                      const Tensors& tensors,
                                      const CallSpec& spec);
std::unique_ptr<CallBuilder> NormCalls(ScheduleBuilder& builder,
                                       const Workload& workload,
                                       const Tensors& tensors,
                                       const CallSpec& spec);

}  // namespace cubeplan::matmul_library

#endif  // CUBEPLAN_KERNELS_MATMUL_LIBRARY_CALL_H_
