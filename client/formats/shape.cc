#include "client/formats/shape.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace cubeplan::formats {

absl::Status SetShape(absl::string_view shape, Row& row) {
  const std::vector<absl::string_view> sizes =
      absl::StrSplit(shape, absl::ByAnyChar("xX"));
  const std::vector<absl::string_view> m =
      absl::StrSplit(sizes.empty() ? "" : sizes[0], ':');
  if (sizes.size() != 3 || m.size() > 2 || std::ranges::count(sizes, "") > 0 ||
      std::ranges::count(m, "") > 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", shape, "' is no shape: write MxNxK, such as 16x6144x4096, or ",
        "1:4096x6144x4096 for a range of M"));
  }
  row.Set("m", m.back());
  row.Set("n", sizes[1]);
  row.Set("k", sizes[2]);
  if (m.size() == 2) {
    row.Set("m_min", m[0]);
    row.Set("m_max", m[1]);
  }
  return absl::OkStatus();
}

}  // namespace cubeplan::formats
