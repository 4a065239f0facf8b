#include "client/formats/text/fields.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/formats/text/cells.h"

namespace cubeplan::formats {

Fields::Fields(const std::vector<Row::Cell>& cells, absl::string_view origin)
    : origin_(origin) {
  for (const auto& [path, text] : cells) {
    values_[absl::AsciiStrToLower(path)] = std::string(Trimmed(text));
  }
}

absl::string_view Fields::Text(absl::string_view path) const {
  const auto found = values_.find(absl::AsciiStrToLower(path));
  return found == values_.end() ? absl::string_view() : found->second;
}

std::vector<absl::string_view> Fields::List(absl::string_view path) const {
  std::vector<absl::string_view> elements;
  while (true) {
    const absl::string_view next =
        Text(absl::StrCat(path, ".", elements.size()));
    if (next.empty()) return elements;
    elements.push_back(next);
  }
}

absl::string_view Fields::Required(absl::string_view path) {
  const absl::string_view text = Text(path);
  if (text.empty()) Fail(path, "it is missing");
  return text;
}

int64_t Fields::Integer(absl::string_view path, int64_t least, int64_t most) {
  const absl::StatusOr<int64_t> value = ParseInteger(Required(path));
  if (!value.ok()) {
    Fail(path, value.status().message());
  } else if (*value < least || *value > most) {
    Fail(path, absl::StrCat("it is ", *value, ", and must be from ", least,
                            " to ", most));
  } else {
    return *value;
  }
  return least;
}

bool Fields::Flag(absl::string_view path) {
  const absl::StatusOr<bool> value = ParseFlag(Required(path));
  if (!value.ok()) Fail(path, value.status().message());
  return value.value_or(false);
}

double Fields::Real(absl::string_view path) {
  double value = 0;
  if (absl::SimpleAtod(Required(path), &value) && std::isfinite(value)) {
    return value;
  }
  Fail(path, absl::StrCat(Quoted(Text(path)), " is not a number"));
  return 0;
}

void Fields::Fail(absl::string_view path, absl::string_view what) {
  status_.Update(absl::InvalidArgumentError(
      absl::StrCat(origin_, ", ", path, ": ", what)));
}

}  // namespace cubeplan::formats
