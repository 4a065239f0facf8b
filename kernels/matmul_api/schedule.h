#ifndef CUBEPLAN_KERNELS_MATMUL_API_SCHEDULE_H_
#define CUBEPLAN_KERNELS_MATMUL_API_SCHEDULE_H_

#include "domain/tiling.h"
#include "executor/schedule/schedule.h"
#include "kernels/kernel.h"

namespace cubeplan::matmul_api {

// What the cores run for a legal tiling.
Schedule BuildSchedule(const Workload& workload, const Tiling& tiling);

}  // namespace cubeplan::matmul_api

#endif  // CUBEPLAN_KERNELS_MATMUL_API_SCHEDULE_H_
