#ifndef CUBEPLAN_DOMAIN_CALIBRATION_H_
#define CUBEPLAN_DOMAIN_CALIBRATION_H_

#include <map>
#include <string>

namespace cubeplan {

// Values that replace the timing model's shipped constants. Empty: none does.
struct Calibration {
  // By architecture and name, such as "2201.launch_cycles".
  std::map<std::string, double> constants;

  bool operator==(const Calibration&) const = default;
};

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_CALIBRATION_H_
