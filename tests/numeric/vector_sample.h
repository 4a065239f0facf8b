#ifndef CUBEPLAN_TESTS_NUMERIC_VECTOR_SAMPLE_H_
#define CUBEPLAN_TESTS_NUMERIC_VECTOR_SAMPLE_H_

// The vendor's first vector sample, as an example of writing a schedule: C =
// A + B for fp32 tensors of 8 x 2048, with a row for each of 8 vector cores.

#include <cstdint>

#include "executor/schedule/schedule.h"

namespace cubeplan::vector_sample {

inline constexpr int64_t kRows = 8;
inline constexpr int64_t kCols = 2048;

// Each core copies its whole row in, adds it and copies it out, and a barrier
// over all pipes follows each stage.
Schedule WithBarriers();

// Each core passes its row in pieces through queues of two slots, so that the
// copies of one piece overlap the add of another.
Schedule WithQueues();

}  // namespace cubeplan::vector_sample

#endif  // CUBEPLAN_TESTS_NUMERIC_VECTOR_SAMPLE_H_
