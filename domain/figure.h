#ifndef CUBEPLAN_DOMAIN_FIGURE_H_
#define CUBEPLAN_DOMAIN_FIGURE_H_

#include <string>

#include "absl/strings/str_format.h"

namespace cubeplan {

// A time or a rate to about three digits, never in exponent form.
inline std::string Figure(double value) {
  const int decimals = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return absl::StrFormat("%.*f", decimals, value);
}

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_FIGURE_H_
