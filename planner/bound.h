#ifndef CUBEPLAN_PLANNER_BOUND_H_
#define CUBEPLAN_PLANNER_BOUND_H_

#include "kernels/kernel.h"

namespace cubeplan {

// No tiling of any family is emulated faster: the launch, plus the slowest of
// the cube, the cores' ports, L2 and memory, with every byte moved once. The
// chip must be able to multiply the workload's types.
double BoundUs(const Workload& workload);

}  // namespace cubeplan

#endif  // CUBEPLAN_PLANNER_BOUND_H_
