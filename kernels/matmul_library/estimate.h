#ifndef CUBEPLAN_KERNELS_MATMUL_LIBRARY_ESTIMATE_H_
#define CUBEPLAN_KERNELS_MATMUL_LIBRARY_ESTIMATE_H_

// A quick stand-in for the emulator. Every instruction costs what prices.h
// says; what is approximate is how the pipes of the busiest core overlap.

#include <cstdint>

#include "domain/pipe.h"
#include "executor/schedule/schedule.h"
#include "executor/schedule/traffic.h"
#include "executor/timing/timing.h"
#include "kernels/kernel.h"
#include "kernels/matmul_library/call_spec.h"
#include "kernels/matmul_library/core_model.h"

namespace cubeplan::matmul_library {

// Data that streams through the vector cores in a phase of its own.
struct VectorPass {
  double read_bytes = 0;
  double written_bytes = 0;
  // As Traffic::first_touch_distance_bytes, for what it reads.
  double distance_bytes = 0;
  double terms = 1;  // The parts of what it reads that it adds one by one.
  // The share of it that runs beside the longest phase so far.
  double concurrent_share = 0;
};

// Adds up the phases of one launch.
class Estimator {
 public:
  // Keeps a reference to `workload`.
  Estimator(const Workload& workload, const ScalarCosts& scalar_costs,
            int64_t cores)
      : workload_(workload), scalar_costs_(scalar_costs), cores_(cores) {}

  void Add(const CubeWork& work, const Traffic& traffic);
  void Add(const VectorPass& pass);
  // The passes of the `add` epilogue, if the problem has it.
  void AddResidual();

  Timing Finish() const;

 private:
  void AddPhase(double cycles, const char* bottleneck);

  const Workload& workload_;
  ScalarCosts scalar_costs_;
  int64_t cores_;
  double barriers_ = -1;  // None follows the last phase.
  double cycles_ = 0;
  double longest_phase_cycles_ = 0;
  const char* bottleneck_ = "";
  PerPipe pipe_cycles_;
};

// What is known of the busiest core before a tiling is whole.
struct LeastWork {
  int64_t cores = 1;  // Launched.
  Extents share;      // It multiplies at least this, `times` over.
  double times = 1;
  Extents base;  // An extent of 0 is not decided yet.
  // L1 keeps none of the operand from one tile to the next.
  PerSide<bool> streamed = {};
  // The times that all cores together read each operand, at the least.
  PerSide<int64_t> readers = {1, 1};
  int64_t barriers = 0;
};

// Where the blocks of single_m x single_n of `layers` matrices or slices of K
// are dealt to the cores in turn: about how many the busiest core gets, short
// ones counting in part, and the least that it can get.
double BusiestBlocks(const Problem& problem, const Tiling& tiling,
                     int64_t layers);
LeastWork LeastDealtWork(const Problem& problem, const Tiling& tiling,
                         int64_t layers);

// No schedule with that much work is emulated faster.
double BoundUs(const Workload& workload, const LeastWork& work);

}  // namespace cubeplan::matmul_library

#endif  // CUBEPLAN_KERNELS_MATMUL_LIBRARY_ESTIMATE_H_
