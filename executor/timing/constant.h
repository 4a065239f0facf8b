#ifndef CUBEPLAN_EXECUTOR_TIMING_CONSTANT_H_
#define CUBEPLAN_EXECUTOR_TIMING_CONSTANT_H_

#include <array>
#include <string>

#include "absl/strings/string_view.h"
#include "domain/calibration.h"
#include "domain/chip.h"

namespace cubeplan {

// One physical constant of the timing model. Its name ends in its unit.
struct Constant {
  absl::string_view name;
  // By Arch: what documents and isolated probes suggest. A fit from scratch
  // starts here, and stays near where the data is silent.
  std::array<double, 2> prior;
  // By Arch: the result of that fit.
  std::array<double, 2> shipped;
};

// The constant's name in a Calibration, such as "2201.launch_cycles".
std::string CalibrationKey(const Constant& constant, Arch arch);

double ValueOf(const Constant& constant, Arch arch,
               const Calibration& calibration);

}  // namespace cubeplan

#endif  // CUBEPLAN_EXECUTOR_TIMING_CONSTANT_H_
