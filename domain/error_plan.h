#ifndef CUBEPLAN_DOMAIN_ERROR_PLAN_H_
#define CUBEPLAN_DOMAIN_ERROR_PLAN_H_

#include <string>

#include "absl/strings/string_view.h"
#include "domain/plan.h"

namespace cubeplan {

// The answer to a row that failed: one bad row never costs the others.
inline Plan ErrorPlan(absl::string_view message) {
  return {.status = PlanStatus::kError, .message = std::string(message)};
}

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_ERROR_PLAN_H_
