#include "executor/timing/constant.h"

#include "absl/strings/str_cat.h"

namespace cubeplan {

std::string CalibrationKey(const Constant& constant, Arch arch) {
  return absl::StrCat(NameOf(arch), ".", constant.name);
}

double ValueOf(const Constant& constant, Arch arch,
               const Calibration& calibration) {
  if (!calibration.constants.empty()) {
    const auto entry =
        calibration.constants.find(CalibrationKey(constant, arch));
    if (entry != calibration.constants.end()) return entry->second;
  }
  return constant.shipped[static_cast<size_t>(arch)];
}

}  // namespace cubeplan
