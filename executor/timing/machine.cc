#include "executor/timing/machine.h"

#include <algorithm>
#include <utility>

#include "domain/type_facts.h"
#include "executor/timing/hardware_constants.h"

namespace cubeplan {
namespace {

// Every A2 and A3 part is one die with 24 cube cores, of which some parts are
// sold with 20.
constexpr int64_t kDieCores2201 = 24;

}  // namespace

Machine::Machine(Chip chip, const Calibration& calibration)
    : chip_(std::move(chip)) {
  auto constants = std::make_shared<HardwareConstants>();
  for (const HardwareConstantField& field : HardwareConstantFields()) {
    (*constants).*field.value =
        ValueOf(field.constant, chip_.arch, calibration);
  }
  constants_ = std::move(constants);
}

int64_t Machine::CubeDepthPerCycle(DataType type) const {
  if (type != DataType::kFp32) return C0Of(type);
  return chip_.arch == Arch::k2201 ? 4 : 1;
}

double Machine::MemoryBytesPerCycle() const {
  const int64_t disabled_cores =
      chip_.arch == Arch::k2201
          ? std::max<int64_t>(kDieCores2201 - chip_.cube_cores, 0)
          : 0;
  return constants_->memory_rate_ratio * chip_.memory_bytes_per_cycle *
         (chip_.cube_cores + constants_->spare_memory_ratio *
                                 std::min(disabled_cores, chip_.cube_cores));
}

double Machine::L2BytesPerCycle() const {
  return constants_->l2_rate_ratio * chip_.l2_bytes_per_cycle *
         chip_.cube_cores;
}

double Machine::PortBytesPerCycle() const {
  return constants_->port_bytes_per_cycle;
}

double Machine::FixpipeBytesPerCycle() const {
  return constants_->fixpipe_bytes_per_cycle;
}

double Machine::LaunchCycles(int64_t cores) const {
  return constants_->launch_cycles + constants_->launch_per_core_cycles * cores;
}

double Machine::BarrierCycles() const { return constants_->barrier_cycles; }

}  // namespace cubeplan
