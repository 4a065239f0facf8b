#include "client/formats/text/cells.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/formats/text/decoder.h"
#include "client/formats/text/wording.h"

namespace cubeplan::formats {
namespace {

constexpr absl::string_view kNoBreakSpace = "\xC2\xA0";
constexpr absl::string_view kNarrowSpace = "\xE2\x80\xAF";
constexpr absl::string_view kIdeographicSpace = "\xE3\x80\x80";

bool IsAnyOf(absl::string_view text,
             std::initializer_list<absl::string_view> words) {
  return std::ranges::any_of(words, [&](absl::string_view word) {
    return absl::EqualsIgnoreCase(text, word);
  });
}

bool IsDigits(absl::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

// The digits of "1,234,567", with any one mark between the groups.
std::optional<std::string> Ungrouped(absl::string_view text) {
  const size_t mark = text.find_first_of(",. _'");
  if (mark == 0 || mark > 3 || text.front() == '0') return std::nullopt;
  const std::vector<absl::string_view> groups =
      absl::StrSplit(text, text[mark]);
  const bool in_threes =
      std::all_of(groups.begin() + 1, groups.end(),
                  [](absl::string_view group) { return group.size() == 3; });
  std::string digits = absl::StrJoin(groups, "");
  if (!in_threes || !IsDigits(digits)) return std::nullopt;
  return digits;
}

// A spreadsheet saves 16777216 as 1.68E+07 if that is how it shows it.
bool HasLostDigits(absl::string_view text) {
  const size_t point = text.find('.');
  const size_t e = text.find_first_of("eE");
  int64_t exponent = 0;
  return point < e && e != absl::string_view::npos &&
         absl::SimpleAtoi(text.substr(e + 1), &exponent) &&
         std::cmp_less(e - point - 1, exponent);
}

}  // namespace

absl::string_view Trimmed(absl::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    text = absl::StripAsciiWhitespace(text);
    for (const absl::string_view space : {kNoBreakSpace, kIdeographicSpace}) {
      text = absl::StripSuffix(absl::StripPrefix(text, space), space);
    }
  }
  return text;
}

std::string Quoted(absl::string_view text) {
  const absl::string_view shown = Clipped(text, 80);
  return absl::StrCat("'", absl::Utf8SafeCEscape(ValidUtf8(shown)),
                      shown.size() < text.size() ? "...'" : "'");
}

bool MeansBlank(absl::string_view text) {
  return IsAnyOf(text, {"", "-", "n/a", "#n/a", "na", "nan", "null"});
}

absl::StatusOr<int64_t> ParseInteger(absl::string_view text) {
  int64_t integer = 0;
  if (absl::SimpleAtoi(text, &integer)) return integer;
  double real = 0;
  if (!absl::SimpleAtod(text, &real) || real != std::floor(real)) {
    return Invalid(Quoted(text), " is not a whole number; write digits alone");
  }
  if (std::abs(real) >= 0x1p53)
    return Invalid(Quoted(text), " is past every limit");
  if (HasLostDigits(text)) {
    return Invalid(Quoted(text),
                   " may have been rounded; write all its digits");
  }
  return static_cast<int64_t>(real);
}

absl::StatusOr<bool> ParseFlag(absl::string_view text) {
  bool flag = false;
  if (absl::SimpleAtob(text, &flag)) return flag;
  const absl::StatusOr<int64_t> number = ParseInteger(text);
  if (number.ok() && (*number == 0 || *number == 1)) return *number == 1;
  return Invalid(Quoted(text), " is neither 0 nor 1");
}

absl::StatusOr<double> ParseTime(absl::string_view text) {
  double us = 0;
  if (!absl::SimpleAtod(text, &us) || !std::isfinite(us) || us < 0) {
    return Invalid(Quoted(text),
                   " is not a time; write microseconds, such as 12.5");
  }
  return us;
}

absl::StatusOr<std::string> PlainNumber(absl::string_view text, CellType type,
                                        char separator) {
  if (IsDigits(text)) return std::string(text);
  std::string spaced = absl::StrReplaceAll(
      Narrowed(text), {{kNoBreakSpace, " "}, {kNarrowSpace, " "}});
  if (IsDigits(spaced)) return spaced;
  const std::optional<std::string> as_thousands = Ungrouped(spaced);

  std::optional<std::string> as_decimal;
  const size_t mark = spaced.find_last_of(".,");
  if (mark != std::string::npos && spaced.find(spaced[mark]) == mark) {
    const std::string whole = spaced.substr(0, mark);
    const std::string digits = Ungrouped(whole).value_or(whole);
    const std::string fraction = spaced.substr(mark + 1);
    if (IsDigits(digits) && IsDigits(fraction)) {
      as_decimal = absl::StrCat(digits, ".", fraction);
    }
  }
  if (!as_thousands || !as_decimal) {
    return as_thousands.value_or(as_decimal.value_or(std::string(text)));
  }

  // One mark before three digits. A file with commas has decimal points; one
  // with semicolons may have either mark.
  const bool is_comma = spaced[mark] == ',';
  if (separator == ',') return is_comma ? *as_thousands : *as_decimal;
  if (type == CellType::kReal) {
    if (!is_comma || separator == ';') return *as_decimal;
  } else if (is_comma && !absl::EndsWith(spaced, "000")) {
    return *as_thousands;
  }
  return Invalid(Quoted(text), " may be ", *as_thousands, " or ", *as_decimal,
                 "; save numbers without thousands "
                 "separators, and sizes without decimals");
}

std::string TimeText(double us) {
  std::string text = absl::StrFormat("%.4f", us);
  text.erase(text.find_last_not_of('0') + 1);
  return std::string(absl::StripSuffix(text, "."));
}

}  // namespace cubeplan::formats
