#ifndef CUBEPLAN_DOMAIN_ENUM_NAMES_H_
#define CUBEPLAN_DOMAIN_ENUM_NAMES_H_

#include <cstddef>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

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

namespace internal {
// The index of `text` among `names`.
absl::StatusOr<size_t> FindName(absl::string_view text, absl::string_view what,
                                absl::Span<const absl::string_view> names);
}  // namespace internal

// The inverse of NameOf, in any letter case. The error lists the names.
template <typename Enum>
absl::StatusOr<Enum> ParseEnum(absl::string_view text) {
  const absl::StatusOr<size_t> index =
      internal::FindName(text, EnumNames<Enum>::kWhat, EnumNames<Enum>::kNames);
  if (!index.ok()) return index.status();
  return static_cast<Enum>(*index);
}

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_ENUM_NAMES_H_
