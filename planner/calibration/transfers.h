#ifndef CUBEPLAN_PLANNER_CALIBRATION_TRANSFERS_H_
#define CUBEPLAN_PLANNER_CALIBRATION_TRANSFERS_H_

// Published copy benchmarks as schedules, so that they are timed by the same
// engine and constants as matmuls.

#include "absl/status/statusor.h"
#include "domain/fit.h"
#include "executor/schedule/schedule.h"
#include "executor/timing/machine.h"

namespace cubeplan {

// InvalidArgument for a size out of range, or a pattern that is not modelled.
absl::StatusOr<Schedule> TransferSchedule(const TransferMeasurement& transfer);

// What the benchmark would report for its schedule.
double TransferUs(const Machine& machine, const TransferMeasurement& transfer,
                  const Schedule& schedule);

}  // namespace cubeplan

#endif  // CUBEPLAN_PLANNER_CALIBRATION_TRANSFERS_H_
