#include "client/cli/layout.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace cubeplan::cli {

std::string Columns(const std::vector<std::vector<std::string>>& rows,
                    absl::string_view align) {
  std::vector<int> widths(align.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max<int>(widths[i], row[i].size());
    }
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const int width = align[i] == 'l' ? -widths[i] : widths[i];
      absl::StrAppendFormat(&line, "%*s  ", width, Printable(row[i]));
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

std::string Wrapped(absl::string_view label, absl::string_view text) {
  constexpr size_t kScreenColumns = 80;
  std::string done;
  std::string line(label);
  const std::string printable = Printable(text);
  for (const absl::string_view word :
       absl::StrSplit(printable, ' ', absl::SkipEmpty())) {
    const bool first = line.size() == label.size();
    if (first) {
      absl::StrAppend(&line, word);
    } else if (line.size() + 1 + word.size() <= kScreenColumns) {
      absl::StrAppend(&line, " ", word);
    } else {
      absl::StrAppend(&done, line, "\n");
      line = absl::StrCat(std::string(label.size(), ' '), word);
    }
  }
  return absl::StrCat(done, line, "\n");
}

std::string Printable(absl::string_view text) {
  std::string printable(text);
  std::ranges::replace_if(printable, absl::ascii_iscntrl, ' ');
  return printable;
}

}  // namespace cubeplan::cli
