#include "kernels/matmul_api/formats/tiling_dump.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "domain/status_macros.h"
#include "kernels/matmul_api/formats/formats.h"

namespace cubeplan::formats::matmul_api {
namespace {

constexpr size_t kMaxTilings = 20'000;
constexpr size_t kMaxFields = 100;
// A cell of a table may quote a line or two of a log.
constexpr size_t kFieldsOfADump = 8;

using Field = std::pair<std::string, int64_t>;

std::string StructName(absl::string_view printed) {
  static const auto* const names = new auto(TCubeFields());
  // The share* fields are printed as usedL1Size and so on.
  std::string name(printed);
  if (absl::StartsWith(name, "used") && absl::EndsWith(name, "Size"))
    name.replace(0, 4, "share");
  for (const absl::string_view known : *names) {
    if (absl::EqualsIgnoreCase(name, known)) return std::string(known);
  }
  return std::string(printed);
}

std::vector<Field> FieldsOn(absl::string_view line) {
  constexpr absl::string_view kMark = "atmulTiling:";
  line = absl::StripAsciiWhitespace(line);
  if (const size_t at = line.find(kMark); at != absl::string_view::npos) {
    line.remove_prefix(at + kMark.size());
  } else if (!absl::ConsumePrefix(&line, "tiling.")) {
    return {};
  }
  const std::vector<absl::string_view> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t=:,"), absl::SkipEmpty());
  std::vector<Field> fields;
  for (size_t i = 1; i < words.size(); ++i) {
    int32_t value = 0;
    // A ratio, such as L1Ratio, may happen to be whole.
    if (absl::ascii_isalpha(words[i - 1][0]) &&
        !absl::EndsWith(words[i - 1], "Ratio") &&
        absl::SimpleAtoi(words[i], &value)) {
      fields.emplace_back(StructName(words[i - 1]), value);
    }
  }
  return fields;
}

}  // namespace

bool IsTilingDump(absl::string_view head) {
  if (!absl::StrContains(head, "baseM") || absl::StrContains(head, '\0'))
    return false;
  std::set<std::string> names;
  for (const absl::string_view line :
       absl::StrSplit(head, absl::ByAnyChar("\r\n"))) {
    for (Field& field : FieldsOn(line)) names.insert(std::move(field.first));
  }
  return names.size() >= kFieldsOfADump && names.contains("baseM");
}

absl::StatusOr<std::vector<DumpedTiling>> ReadTilingDump(Source& source) {
  std::vector<DumpedTiling> tilings;
  std::map<decltype(DumpedTiling::fields), size_t> index;
  DumpedTiling current;
  const auto end_tiling = [&] {
    if (current.fields.empty()) return;
    const auto [at, is_new] = index.try_emplace(current.fields, tilings.size());
    if (is_new) {
      tilings.push_back(std::move(current));
    } else {
      ++tilings[at->second].count;
    }
    current = {};
  };
  for (std::string line; source.NextLine(line);) {
    std::vector<Field> fields = FieldsOn(line);
    const bool is_whole = fields.size() >= kFieldsOfADump;
    if (is_whole) end_tiling();
    for (Field& field : fields) {
      // Nothing marks the end of a tiling but that a field comes again. The
      // log lacks usedCoreNum, with which PrintTilingData starts.
      if (current.fields.contains(field.first) ||
          (field.first == "usedCoreNum" && absl::StartsWith(line, "tiling."))) {
        end_tiling();
      }
      if (current.fields.empty()) current.line = source.line_number();
      current.fields.insert(std::move(field));
      if (tilings.size() >= kMaxTilings || current.fields.size() > kMaxFields) {
        return source.Error("the log is past the limit of ", kMaxTilings,
                            " distinct tilings, or of ", kMaxFields,
                            " fields in one; split it");
      }
    }
    if (is_whole) end_tiling();
  }
  CUBEPLAN_RETURN_IF_ERROR(source.status());
  end_tiling();
  return tilings;
}

}  // namespace cubeplan::formats::matmul_api
