#ifndef CUBEPLAN_PLANNER_CALIBRATE_H_
#define CUBEPLAN_PLANNER_CALIBRATE_H_

#include "absl/status/statusor.h"
#include "domain/fit.h"
#include "planner/planner.h"

namespace cubeplan {

// Fits the timing model's constants to measurements, on `threads` threads.
absl::StatusOr<CalibrationResult> Calibrate(const CalibrationRequest& request,
                                            int threads,
                                            const ShouldStop& should_stop = {});

}  // namespace cubeplan

#endif  // CUBEPLAN_PLANNER_CALIBRATE_H_
