#ifndef CUBEPLAN_EXECUTOR_TIMING_PRICES_H_
#define CUBEPLAN_EXECUTOR_TIMING_PRICES_H_

// What each instruction costs: the one set of cost functions behind both the
// emulator and the kernels' quick estimates. All results are in cycles, and
// give how long the instruction occupies its pipe.

#include "domain/pipe.h"
#include "executor/schedule/instruction.h"
#include "executor/schedule/storage.h"
#include "executor/schedule/traffic.h"
#include "executor/timing/machine.h"

namespace cubeplan {

// Instructions that stay inside a core.
double MmadCycles(const Machine& machine, const Mmad& mmad);
double LoadBlockCycles(const Machine& machine, const LoadBlock& load,
                       Memory to);
double VectorCycles(const Machine& machine, const VectorOp& op);
// LoadScales and LoadColumnValues, which take a narrow path out of L1.
double SideLoadCycles(const Machine& machine, int64_t bytes);

// What all cores together ask of global memory during one phase.
struct PhaseDemand {
  PerStream read_bytes;
  PerStream written_bytes;
  // The cores at work, averaged over the time of the busiest one.
  double cube_cores = 0;
  double vector_cores = 0;
  // The longest that a core's Cube, MTE1, Vector or Scalar pipe is busy: the
  // phase's length if global memory were free.
  double compute_cycles = 0;
};

// Instructions that reach global memory, whose cost depends on what L2 holds
// and on what the other cores do during the phase.
class PhasePrices {
 public:
  // Keeps a reference to `machine`.
  PhasePrices(const Machine& machine, const Traffic& traffic,
              const PhaseDemand& demand);

  double Cycles(const Load& load, const Tensor& tensor, Memory to) const;
  double Cycles(const Fixpipe& fixpipe, const Tensor& tensor) const;
  double Cycles(const Store& store, const Tensor& tensor) const;

  // From when a pipe can take its next instruction until another pipe sees a
  // flag that follows the last one. Double buffering hides it.
  double LatencyCycles(Pipe pipe) const;

  // The phase's length, all rounds together, given how long its pipes take: it
  // is longer where the chip's memory or L2 cannot keep up.
  double PhaseCycles(double pipe_cycles) const;

  // Bytes read from, and written back to, memory behind L2.
  double memory_bytes() const { return memory_bytes_; }

 private:
  const Machine* machine_;
  double memory_bytes_ = 0;
  PhaseDemand demand_;
  PerStream sharers_;
  PerStream miss_share_;
  // Working values of the memory model; see prices.cc.
  std::array<double, 16> terms_ = {};
};

}  // namespace cubeplan

#endif  // CUBEPLAN_EXECUTOR_TIMING_PRICES_H_
