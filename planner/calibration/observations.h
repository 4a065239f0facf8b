#ifndef CUBEPLAN_PLANNER_CALIBRATION_OBSERVATIONS_H_
#define CUBEPLAN_PLANNER_CALIBRATION_OBSERVATIONS_H_

// Measurements with their schedules built, ready to be timed again and again
// under trial constants.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "domain/fit.h"
#include "executor/schedule/schedule.h"
#include "executor/timing/timing.h"
#include "kernels/registry.h"

namespace cubeplan {

// A fit times every row some thousand times, and keeps each one's schedule.
inline constexpr int64_t kMaxCalibrationRows = 5000;

struct Observation {
  // A matmul, or else a transfer.
  std::optional<BoundQuery> query;
  Tiling tiling;
  TransferMeasurement transfer;
  Schedule schedule;

  int64_t row = 0;  // Among the request's measurements, or its transfers.
  double duration_us = 0;
  PerPipe pipe_us;
  // Rows of one cohort share a chip and a kernel, and so an experiment's
  // systematic errors. Rows of one problem differ only in their tiling.
  int64_t cohort = 0;
  int64_t problem = 0;

  const Chip& chip() const {
    return query ? query->workload.chip() : transfer.chip;
  }
};

// The usable rows of a request. `notes` gets why the others were left out.
absl::StatusOr<std::vector<Observation>> Observe(
    const CalibrationRequest& request, std::vector<std::string>& notes);

// The time of each row under `calibration`.
std::vector<Timing> Predict(absl::Span<const Observation* const> rows,
                            const Calibration& calibration);

}  // namespace cubeplan

#endif  // CUBEPLAN_PLANNER_CALIBRATION_OBSERVATIONS_H_
