#ifndef CUBEPLAN_DOMAIN_ENUM_NAMES_H_
#define CUBEPLAN_DOMAIN_ENUM_NAMES_H_

#include <cstddef>

#include "absl/strings/string_view.h"

namespace cubeplan {

// Specialised beside each enum that users spell, with `kWhat` (a noun for
// messages) and `kNames` (in the order of the enumerators).
template <typename Enum>
struct EnumNames;

// The spelling of the plan table and the command line.
template <typename Enum>
constexpr absl::string_view NameOf(Enum value) {
  return EnumNames<Enum>::kNames[static_cast<size_t>(value)];
}

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_ENUM_NAMES_H_
