#ifndef CUBEPLAN_CLIENT_FORMATS_SETTINGS_H_
#define CUBEPLAN_CLIENT_FORMATS_SETTINGS_H_

// The files that describe the machine. "-" is standard input.

#include <string>

#include "absl/status/statusor.h"
#include "domain/calibration.h"
#include "domain/chip.h"

namespace cubeplan::formats {

// Reads one of the vendor's platform files, such as Ascend910B3.ini.
absl::StatusOr<Chip> ReadChipFile(const std::string& path);

// Refuses a file of a newer format. The constants' names are not checked here.
absl::StatusOr<Calibration> ReadCalibrationFile(const std::string& path);

// The contents of a calibration file. Every constant reads back exactly.
std::string CalibrationText(const Calibration& calibration);

}  // namespace cubeplan::formats

#endif  // CUBEPLAN_CLIENT_FORMATS_SETTINGS_H_
