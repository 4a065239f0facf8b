#ifndef CUBEPLAN_PLANNER_CALIBRATION_ACCURACY_H_
#define CUBEPLAN_PLANNER_CALIBRATION_ACCURACY_H_

#include <cstdint>

#include "absl/types/span.h"
#include "domain/fit.h"

namespace cubeplan {

// A tiling contends for its problem if it is within this factor of the best.
inline constexpr double kContenderRatio = 2;

struct ScoredTime {
  int64_t problem = 0;  // Equal for the tilings of one problem.
  double measured_us = 0;
  double predicted_us = 0;
};

// Ties count against the model. A pair counts if both are contenders and their
// measured times are over 5% apart.
Accuracy Score(absl::Span<const ScoredTime> times);

}  // namespace cubeplan

#endif  // CUBEPLAN_PLANNER_CALIBRATION_ACCURACY_H_
