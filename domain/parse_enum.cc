#include "domain/parse_enum.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace cubeplan::internal {

absl::StatusOr<size_t> FindName(absl::string_view text, absl::string_view what,
                                absl::Span<const absl::string_view> names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (absl::EqualsIgnoreCase(text, names[i])) return i;
  }
  return absl::InvalidArgumentError(absl::StrCat("unknown ", what, " '", text,
                                                 "'; use one of ",
                                                 absl::StrJoin(names, ", ")));
}

}  // namespace cubeplan::internal
