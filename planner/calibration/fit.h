#ifndef CUBEPLAN_PLANNER_CALIBRATION_FIT_H_
#define CUBEPLAN_PLANNER_CALIBRATION_FIT_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "domain/calibration.h"
#include "planner/calibration/observations.h"
#include "planner/planner.h"

namespace cubeplan {

// Moves the constants of `start`, which must all be positive and of the rows'
// architecture, until the rows' predicted times agree best with their measured
// ones. A constant that the rows say little about stays near its start.
absl::StatusOr<Calibration> Fit(absl::Span<const Observation* const> rows,
                                const Calibration& start, int threads,
                                const ShouldStop& should_stop);

}  // namespace cubeplan

#endif  // CUBEPLAN_PLANNER_CALIBRATION_FIT_H_
