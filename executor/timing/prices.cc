#include "executor/timing/prices.h"

#include <algorithm>
#include <numeric>

#include "domain/arith.h"
#include "executor/timing/hardware_constants.h"
#include "executor/timing/l2_model.h"

namespace cubeplan {
namespace {

constexpr int64_t kLineBytes = 512;
constexpr int64_t kSectorBytes = 128;
constexpr double kSideLoadBytesPerCycle = 32;
constexpr int64_t kWorstPitchBytes = 64 * kKiB;

double Sum(const PerStream& bytes) {
  return std::accumulate(bytes.values.begin(), bytes.values.end(), 0.0);
}

// The largest power of two that divides `bytes`.
int64_t AlignmentOf(int64_t bytes) { return bytes & -bytes; }

// A copy as global memory sees it: runs of contiguous bytes.
struct Runs {
  double count = 0;
  int64_t run_bytes = 0;
  int64_t pitch_bytes = 0;
  int64_t alignment_bytes = 0;  // Of the runs' starts.

  double bytes() const { return count * run_bytes; }

  // The aligned units that the runs touch, averaged over where they can start.
  double UnitsTouched(int64_t unit_bytes) const {
    const int64_t grain = std::min(alignment_bytes, unit_bytes);
    return count * (1 + static_cast<double>(RoundUp(run_bytes, grain) - grain) /
                            unit_bytes);
  }

  // The ends of runs that fall inside a sector.
  double PartialSectors() const {
    const int64_t grain = std::min(alignment_bytes, AlignmentOf(run_bytes));
    if (grain >= kSectorBytes) return 0;
    return std::min(
        UnitsTouched(kSectorBytes),
        2 * count * (1 - static_cast<double>(grain) / kSectorBytes));
  }
};

Runs RunsOf(const Tensor& tensor, int64_t rows, int64_t cols) {
  const int64_t bits = ElementBits(tensor);
  if (tensor.format == Format::kNz) {
    const int64_t run_bytes = RoundUp(rows, kFractalRows) * kFractalRowBytes;
    return {static_cast<double>(CeilDiv(cols * bits, kFractalRowBytes * 8)),
            run_bytes, RoundUp(tensor.rows, kFractalRows) * kFractalRowBytes,
            kLineBytes};
  }
  const int64_t row_bytes = CeilDiv(cols * bits, 8);
  const int64_t pitch_bytes = CeilDiv(tensor.pitch * bits, 8);
  if (row_bytes == pitch_bytes && row_bytes % kFractalRowBytes == 0) {
    return {1, rows * row_bytes, 0, kLineBytes};
  }
  // Blocks lie side by side, so their width sets where the later ones start.
  const int64_t starts =
      cols < tensor.cols ? pitch_bytes | row_bytes : pitch_bytes;
  return {static_cast<double>(rows), row_bytes, pitch_bytes,
          AlignmentOf(starts)};
}

// The time under two limits that overlap, but queue where they are close.
double Slowest(const HardwareConstants& hw, double a, double b) {
  const auto [least, most] = std::minmax(a, b);
  return most > 0 ? most + hw.queueing_ratio * least * least / most : 0;
}

}  // namespace

double MmadCycles(const Machine& machine, const Mmad& mmad) {
  return machine.constants().mmad_issue_cycles +
         static_cast<double>(CeilDiv(mmad.m, kFractalRows) *
                             CeilDiv(mmad.n, kFractalRows) *
                             RoundUp(mmad.k, C0Of(mmad.a_type))) /
             machine.CubeDepthPerCycle(mmad.a_type);
}

double LoadBlockCycles(const Machine& machine, const LoadBlock& load,
                       Memory to) {
  const HardwareConstants& hw = machine.constants();
  const Chip& chip = machine.chip();
  const double bytes = BytesOf(load.type, RoundUp(load.outer, kFractalRows) *
                                              RoundUp(load.k, C0Of(load.type)));
  const double cycles =
      bytes / (to == Memory::kL0a ? chip.l0a_load_bytes_per_cycle
                                  : chip.l0b_load_bytes_per_cycle);
  const bool is_slow = load.transpose && BitsOf(load.type) == 32;
  return hw.l0_load_setup_cycles +
         cycles * (is_slow ? hw.l0_transpose_32bit_ratio : 1);
}

double VectorCycles(const Machine& machine, const VectorOp& op) {
  const HardwareConstants& hw = machine.constants();
  const int64_t row_bytes =
      std::max(BytesOf(op.from_type, op.cols), BytesOf(op.to_type, op.cols));
  return hw.vector_setup_cycles + op.rows *
                                      RoundUp(row_bytes, kFractalRowBytes) /
                                      hw.vector_bytes_per_cycle;
}

double SideLoadCycles(const Machine& machine, int64_t bytes) {
  return machine.constants().l0_load_setup_cycles +
         bytes / kSideLoadBytesPerCycle;
}

enum Term { kL2Bytes, kMeanMiss, kCubeShare, kVectorShare, kMemPerByte };

PhasePrices::PhasePrices(const Machine& machine, const Traffic& traffic,
                         const PhaseDemand& demand)
    : machine_(&machine), demand_(demand), sharers_(traffic.sharers) {
  const HardwareConstants& hw = machine.constants();
  const MemoryTraffic past =
      TrafficPastL2(machine, traffic, demand.read_bytes, demand.written_bytes);
  memory_bytes_ =
      Sum(past.read_bytes) + hw.write_back_ratio * Sum(past.written_bytes);
  for (size_t i = 0; i < kStreamCount; ++i) {
    const double requested =
        demand.read_bytes.values[i] + demand.written_bytes.values[i];
    if (requested == 0) continue;
    miss_share_.values[i] =
        (past.read_bytes.values[i] +
         hw.write_back_ratio * past.written_bytes.values[i]) /
        requested;
  }
  const double requested = Sum(demand.read_bytes) + Sum(demand.written_bytes);
  terms_[kL2Bytes] =
      Sum(demand.read_bytes) + hw.l2_write_ratio * Sum(demand.written_bytes);
  terms_[kMeanMiss] = requested > 0 ? memory_bytes_ / requested : 0;
  terms_[kCubeShare] = std::max(demand.cube_cores, 1.0);
  terms_[kVectorShare] = std::max(demand.vector_cores, 1.0);
}

double PhasePrices::Cycles(const Load& load, const Tensor& tensor,
                           Memory to) const {
  const HardwareConstants& hw = machine_->constants();
  const Runs runs = RunsOf(tensor, load.rows, load.cols);
  const bool to_ub = to == Memory::kUb;
  const double cores = terms_[to_ub ? kVectorShare : kCubeShare];
  double requests = runs.UnitsTouched(kLineBytes);
  double request_cycles = hw.request_cycles;
  if (load.kind == CopyKind::kNdToNz && runs.pitch_bytes == 0 &&
      load.cols * ElementBits(tensor) == kFractalRowBytes * 8) {
    requests = load.rows;
    request_cycles = hw.narrow_row_cycles;
  }
  const double bytes = runs.UnitsTouched(kSectorBytes) * kSectorBytes;
  const double waste =
      runs.alignment_bytes < kSectorBytes ? hw.unaligned_ratio : 1;
  const double own = std::max(
      requests * Slowest(hw, request_cycles,
                         hw.same_line_cycles * (sharers_[tensor.stream] - 1)),
      bytes /
          (to_ub ? hw.vector_port_bytes_per_cycle : hw.port_bytes_per_cycle));
  const double l2 = bytes * cores / machine_->L2BytesPerCycle();
  const double conflict =
      1 + hw.pitch_conflict_ratio *
              std::min(AlignmentOf(runs.pitch_bytes), kWorstPitchBytes) /
              kWorstPitchBytes;
  const double memory = runs.bytes() * waste * conflict *
                        miss_share_[tensor.stream] * cores /
                        machine_->MemoryBytesPerCycle();
  return Slowest(hw,
                 (to_ub ? hw.ub_copy_setup_cycles : hw.copy_setup_cycles) +
                     std::max(own, l2),
                 memory);
}

double PhasePrices::Cycles(const Fixpipe& fixpipe, const Tensor& tensor) const {
  const HardwareConstants& hw = machine_->constants();
  const Runs runs = RunsOf(tensor, fixpipe.rows, fixpipe.cols);
  const double own =
      std::max(runs.bytes() / hw.fixpipe_bytes_per_cycle,
               runs.UnitsTouched(kLineBytes) * hw.write_request_cycles) +
      runs.PartialSectors() * hw.partial_write_cycles;
  const double memory = runs.bytes() * miss_share_[tensor.stream] *
                        terms_[kCubeShare] / machine_->MemoryBytesPerCycle();
  return hw.fixpipe_setup_cycles +
         Slowest(hw, own * (fixpipe.atomic_add ? hw.atomic_ratio : 1), memory);
}

double PhasePrices::Cycles(const Store& store, const Tensor& tensor) const {
  const HardwareConstants& hw = machine_->constants();
  const Runs runs = RunsOf(tensor, store.rows, store.cols);
  const double cores = terms_[kVectorShare];
  const double own =
      std::max({runs.bytes() / hw.vector_port_bytes_per_cycle,
                runs.UnitsTouched(kLineBytes) * hw.write_request_cycles,
                runs.bytes() * hw.l2_write_ratio * cores /
                    machine_->L2BytesPerCycle()}) +
      runs.PartialSectors() * hw.partial_write_cycles;
  const double memory = runs.bytes() * miss_share_[tensor.stream] * cores /
                        machine_->MemoryBytesPerCycle();
  return hw.ub_copy_setup_cycles +
         Slowest(hw, own * (store.atomic_add ? hw.atomic_ratio : 1), memory);
}

double PhasePrices::LatencyCycles(Pipe pipe) const {
  const HardwareConstants& hw = machine_->constants();
  switch (pipe) {
    case Pipe::kMte2:
      return hw.flag_cycles + hw.read_latency_cycles +
             hw.miss_latency_cycles * std::min(terms_[kMeanMiss], 1.0);
    case Pipe::kCube:
      return hw.flag_cycles + hw.mmad_latency_cycles;
    case Pipe::kFixpipe:
    case Pipe::kMte3:
      return hw.flag_cycles + hw.write_latency_cycles;
    default:
      return hw.flag_cycles;
  }
}

double PhasePrices::PhaseCycles(double pipe_cycles) const {
  return std::max({pipe_cycles, memory_bytes_ / machine_->MemoryBytesPerCycle(),
                   terms_[kL2Bytes] / machine_->L2BytesPerCycle()});
}

}  // namespace cubeplan
