#ifndef CUBEPLAN_DOMAIN_MEASUREMENT_H_
#define CUBEPLAN_DOMAIN_MEASUREMENT_H_

#include "domain/pipe.h"
#include "domain/query.h"

namespace cubeplan {

// A time taken on a card.
struct Measurement {
  // The problem and the tiling that ran; no tiling means the vendor's default.
  Query query;
  double duration_us = 0;
  PerPipe pipe_us;  // Averaged over cores; 0 where unknown.
};

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_MEASUREMENT_H_
