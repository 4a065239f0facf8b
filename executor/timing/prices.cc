#include "executor/timing/prices.h"

#include <algorithm>
#include <numeric>

#include "domain/arith.h"
#include "domain/type_facts.h"
#include "executor/timing/hardware_constants.h"
#include "executor/timing/l2_model.h"
#include "executor/timing/runs.h"

namespace cubeplan {
namespace {

constexpr double kSideLoadBytesPerCycle = 32;
// Rows this far apart all fall in one bank of memory.
constexpr double kOneBankPitchBytes = 64 * kKiB;
// Likewise for a slice of L2.
constexpr double kOneSlicePitchBytes = 16 * kKiB;

double Sum(const PerStream& bytes) {
  return std::accumulate(bytes.values.begin(), bytes.values.end(), 0.0);
}

// The time under two limits that overlap, but queue where they are close.
double Slowest(double queueing_ratio, double a, double b) {
  const auto [least, most] = std::minmax(a, b);
  return most > 0 ? most + queueing_ratio * least * least / most : 0;
}

// How far rows of this pitch crowd into one bank or slice, from 0 to 1. The
// effect fades quickly below the worst pitch: at a quarter it hardly shows.
double Crowding(int64_t pitch_bytes, double worst_pitch_bytes) {
  const double share =
      std::min(AlignmentOf(pitch_bytes) / worst_pitch_bytes, 1.0);
  return share * share;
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
  return hw.l0_load_setup_cycles +
         bytes / (to == Memory::kL0a ? chip.l0a_load_bytes_per_cycle
                                     : chip.l0b_load_bytes_per_cycle);
}

double VectorCycles(const Machine& machine, const VectorOp& op) {
  const HardwareConstants& hw = machine.constants();
  const int64_t row_bytes =
      std::max(BytesOf(op.from_type, op.cols), BytesOf(op.to_type, op.cols));
  const double passes =
      op.kind == VectorOp::Kind::kNdToNz ? hw.vector_repack_ratio : 1;
  return hw.vector_setup_cycles + passes * op.rows *
                                      RoundUp(row_bytes, kFractalRowBytes) /
                                      hw.vector_bytes_per_cycle;
}

double SideLoadCycles(const Machine& machine, int64_t bytes) {
  return machine.constants().l0_load_setup_cycles +
         bytes / kSideLoadBytesPerCycle;
}

double L1ConflictCycles(const Machine& machine, double bytes) {
  return machine.constants().l1_conflict_cycles_per_kib * bytes / kKiB;
}

PhasePrices::PhasePrices(const Machine& machine, const Traffic& traffic,
                         const PhaseDemand& demand)
    : machine_(&machine),
      cube_cores_(std::max(demand.cube_cores, 1.0)),
      vector_cores_(std::max(demand.vector_cores, 1.0)),
      sharers_(traffic.sharers) {
  const HardwareConstants& hw = machine.constants();
  const MemoryTraffic past = TrafficPastL2(machine, traffic, demand);
  for (size_t index = 0; index < kStreamCount; ++index) {
    const auto stream = static_cast<Stream>(index);
    const double fetched =
        demand.read_bytes[stream] + demand.atomic_bytes[stream];
    const double written = demand.written_bytes[stream];
    if (fetched > 0) miss_share_[stream] = past.read_bytes[stream] / fetched;
    if (written > 0) {
      write_back_share_[stream] = past.written_bytes[stream] / written;
    }
    sharers_[stream] = std::max(sharers_[stream], 1.0);
  }
  const double read_bytes = std::max(Sum(demand.read_bytes), 1.0);
  const double write_back_bytes = hw.write_back_ratio * Sum(past.written_bytes);
  mean_miss_share_ = Sum(past.read_bytes) / read_bytes;
  mean_write_back_share_ = write_back_bytes / read_bytes;

  const Chip& chip = machine.chip();
  l2_reads_ = {machine.L2BytesPerCycle(), read_bytes};
  l2_writes_ = {
      hw.l2_write_rate_ratio * chip.l2_bytes_per_cycle * chip.cube_cores,
      Sum(demand.written_bytes)};
  memory_ = {machine.MemoryBytesPerCycle(),
             Sum(past.read_bytes) + write_back_bytes};
  output_ = {
      memory_.bytes_per_cycle / hw.output_write_ratio,
      demand.written_bytes[Stream::kC] - demand.atomic_bytes[Stream::kC]};
  const double least_cycles =
      std::max(PhaseCycles(demand.compute_cycles), output_.total_cycles());
  read_slowdown_ = 1 + hw.write_interference_ratio * l2_writes_.total_cycles() /
                           least_cycles;
  // Cores meet at a resource for the share of the time that it is busy; and
  // more often than that, because they run the same program in step.
  for (Resource* resource : {&l2_writes_, &memory_, &output_}) {
    const double busy = hw.lockstep_ratio * resource->total_cycles();
    resource->rivals_share =
        busy / (busy + least_cycles - resource->total_cycles());
  }
}

double PhasePrices::HitCycles(const Runs& runs, const Load& load,
                              const Tensor& tensor, bool to_ub) const {
  const HardwareConstants& hw = machine_->constants();
  const double bytes = runs.UnitsTouched(kSectorBytes) * kSectorBytes;
  double requests = runs.UnitsTouched(kLineBytes);
  double narrow_cycles = 0;
  if (load.kind == CopyKind::kNdToNz) {
    requests += hw.piece_ratio * runs.FurtherPieces();
    if (runs.dense() &&
        load.cols * ElementBits(tensor) == kFractalRowBytes * 8) {
      narrow_cycles = load.rows * hw.narrow_row_cycles;
    }
  }
  const double own_cycles =
      std::max({narrow_cycles, requests * hw.request_cycles,
                bytes / (to_ub ? hw.vector_port_bytes_per_cycle
                               : hw.port_bytes_per_cycle)});
  const double shared_cycles =
      l2_reads_.Cycles(std::max(bytes, requests * hw.l2_request_bytes),
                       to_ub ? vector_cores_ : cube_cores_);
  const double slowdown =
      read_slowdown_ *
      (1 + hw.slice_conflict_ratio *
               Crowding(runs.pitch_bytes, kOneSlicePitchBytes));
  return slowdown * Slowest(hw.queueing_ratio, own_cycles, shared_cycles) +
         requests * hw.same_line_cycles * (sharers_[tensor.stream] - 1);
}

double PhasePrices::MissCycles(const Runs& runs, Stream stream,
                               double cores) const {
  const HardwareConstants& hw = machine_->constants();
  const double miss = miss_share_[stream];
  const double memory_share = (miss + hw.miss_spread_ratio * mean_miss_share_) /
                                  (1 + hw.miss_spread_ratio) +
                              mean_write_back_share_;
  const double waste =
      runs.alignment_bytes < kSectorBytes ? hw.unaligned_ratio : 1;
  const double bytes = runs.UnitsTouched(kSectorBytes) * kSectorBytes;
  const double bank_cycles =
      runs.count * Crowding(runs.pitch_bytes, kOneBankPitchBytes) *
      std::min(WaitingShare(stream) * hw.bank_conflict_cycles,
               miss * cores * hw.bank_busy_cycles);
  return std::max({memory_.Cycles(runs.bytes() * waste * memory_share, cores),
                   WaitingShare(stream) * bytes / hw.miss_bytes_per_cycle,
                   bank_cycles});
}

double PhasePrices::WaitingShare(Stream stream) const {
  return std::min(1.0, miss_share_[stream] * sharers_[stream]);
}

double PhasePrices::Cycles(const Load& load, const Tensor& tensor,
                           Memory to) const {
  const HardwareConstants& hw = machine_->constants();
  const Runs runs = RunsOf(tensor, load.rows, load.cols);
  const bool to_ub = to == Memory::kUb;
  const double hit_cycles = HitCycles(runs, load, tensor, to_ub);
  const double miss_cycles =
      MissCycles(runs, tensor.stream, to_ub ? vector_cores_ : cube_cores_);
  // Requests that wait for memory overlap the issue of later ones; the others
  // do so only in part.
  const double waiting = WaitingShare(tensor.stream);
  return (to_ub ? hw.ub_copy_setup_cycles : hw.copy_setup_cycles) +
         Slowest(waiting * hw.queueing_ratio, hit_cycles, miss_cycles) +
         (1 - waiting) * hw.miss_exposed_ratio *
             std::min(hit_cycles, miss_cycles);
}

double PhasePrices::WriteCycles(double own_cycles, double bytes, Stream stream,
                                bool atomic_add, double cores) const {
  const HardwareConstants& hw = machine_->constants();
  double memory_share = hw.write_stall_ratio * write_back_share_[stream];
  double shared_cycles = l2_writes_.Cycles(bytes, cores);
  if (atomic_add) {
    memory_share += miss_share_[stream];
  } else if (stream == Stream::kC) {
    shared_cycles = std::max(shared_cycles, output_.Cycles(bytes, cores));
  }
  return Slowest(
      hw.write_queueing_ratio, own_cycles,
      std::max(shared_cycles, memory_.Cycles(bytes * memory_share, cores)));
}

double PhasePrices::Cycles(const Fixpipe& fixpipe, const Tensor& tensor) const {
  const HardwareConstants& hw = machine_->constants();
  const Runs runs = RunsOf(tensor, fixpipe.rows, fixpipe.cols);
  const double lines = runs.UnitsTouched(kLineBytes);
  double byte_cycles = runs.bytes() / hw.fixpipe_bytes_per_cycle;
  double request_cycles =
      (lines + runs.FurtherEqualPieces()) * hw.write_request_cycles +
      runs.PartialSectors() * hw.partial_write_cycles +
      lines * hw.same_line_cycles * (sharers_[tensor.stream] - 1);
  if (fixpipe.atomic_add) {
    byte_cycles =
        std::max(byte_cycles, runs.bytes() / hw.atomic_bytes_per_cycle);
    request_cycles *= hw.atomic_request_ratio;
  }
  return hw.fixpipe_setup_cycles + WriteCycles(byte_cycles + request_cycles,
                                               runs.bytes(), tensor.stream,
                                               fixpipe.atomic_add, cube_cores_);
}

double PhasePrices::Cycles(const Store& store, const Tensor& tensor) const {
  const HardwareConstants& hw = machine_->constants();
  const Runs runs = RunsOf(tensor, store.rows, store.cols);
  const double own_cycles =
      std::max(runs.bytes() / hw.vector_port_bytes_per_cycle,
               runs.UnitsTouched(kLineBytes) * hw.write_request_cycles) +
      runs.PartialSectors() * hw.partial_write_cycles;
  return hw.ub_copy_setup_cycles + WriteCycles(own_cycles, runs.bytes(),
                                               tensor.stream, store.atomic_add,
                                               vector_cores_);
}

double PhasePrices::LatencyCycles(Pipe pipe) const {
  const HardwareConstants& hw = machine_->constants();
  switch (pipe) {
    case Pipe::kMte2:
      return hw.flag_cycles + hw.read_latency_cycles +
             hw.miss_latency_cycles * std::min(mean_miss_share_, 1.0);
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
  return std::max({pipe_cycles, l2_reads_.total_cycles(),
                   l2_writes_.total_cycles(), memory_.total_cycles()});
}

}  // namespace cubeplan
