#ifndef CUBEPLAN_DOMAIN_CORE_H_
#define CUBEPLAN_DOMAIN_CORE_H_

#include "domain/chip.h"

namespace cubeplan {

// A chip with no name, cores, clock, L2 or memory, but with the buffers and
// L1-to-L0 rates that every SoC of `arch` has. The rates are the documented
// ones: the 2201 platform files give twice what the silicon does.
Chip CoreOf(Arch arch);

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_CORE_H_
