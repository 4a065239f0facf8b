#include "client/formats/import/headings.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/formats/text/cells.h"
#include "client/formats/text/csv.h"

namespace cubeplan::formats {
namespace {

// A heading that starts so is the user's word that it only describes the row.
constexpr absl::string_view kRemarkPrefix = "note";

// These name a tiling with an axis, an operand or a buffer before or after.
constexpr absl::string_view kStems[] = {
    "base",  "single",    "singlecore", "tile", "tilesize", "tiles",
    "block", "blocksize", "blocks",     "blk",  "step",     "depth",
    "db",    "l0",        "l1",         "l2",   "groupsize"};
// These do so anywhere in a heading.
constexpr absl::string_view kParts[] = {
    "tiling",  "tileshape",  "blockshape",   "l1tile",   "l0tile",  "l2tile",
    "swizzle", "splitk",     "doublebuffer", "pingpong", "corenum", "blockdim",
    "iterate", "singlecore", "l1shape",      "l0shape"};
// These do so at its end, as in best_tile_m.
constexpr absl::string_view kEnds[] = {"basem",  "basen",  "basek",
                                       "tilem",  "tilen",  "tilek",
                                       "blockm", "blockn", "blockk"};
// And these as all of it.
constexpr absl::string_view kWholes[] = {
    "tile",      "tiles",    "tilesize",   "base",      "single",    "bm",
    "bn",        "bk",       "m0",         "n0",        "k0",        "core",
    "usedcores", "numcores", "blocknum",   "numblocks", "numstages", "calorder",
    "repacka",   "repackb",  "mxtypepara", "batchnum"};

bool IsAxis(absl::string_view letters) {
  return !letters.empty() && letters.size() <= 3 &&
         letters.find_first_not_of("mnkabcl01") == absl::string_view::npos &&
         letters != "mb" && letters != "all";
}

}  // namespace

absl::string_view ColumnSpelled(absl::string_view heading) {
  heading = Trimmed(heading);
  // In other letter cases these may well be something else, such as kB.
  if (heading == "Ka" || heading == "Kb") return "k";
  if (const std::string key = HeadingKey(heading);
      key == "isbias" || key == "is_bias")
    return "bias";
  const Column* column = FindColumn(NearMiss(heading));
  return column != nullptr && column->part == ColumnPart::kTiling
             ? column->name
             : absl::string_view();
}

bool LooksLikeTiling(absl::string_view heading) {
  const std::string lower = absl::AsciiStrToLower(heading);
  // Without a unit in brackets.
  std::string letters = lower.substr(0, lower.find_first_of("([", 1));
  std::erase_if(letters, [](char c) {
    return absl::ascii_ispunct(c) || absl::ascii_isspace(c);
  });
  if (absl::StartsWith(letters, kRemarkPrefix) ||
      absl::EndsWith(lower, "_us") || absl::EndsWith(lower, "(us)")) {
    return false;
  }
  const auto has_stem = [&](absl::string_view stem) {
    absl::string_view rest = letters;
    return (absl::ConsumePrefix(&rest, stem) ||
            absl::ConsumeSuffix(&rest, stem)) &&
           IsAxis(rest);
  };
  const auto has_part = [&](absl::string_view part) {
    return absl::StrContains(letters, part);
  };
  return std::ranges::any_of(kStems, has_stem) ||
         std::ranges::any_of(kParts, has_part) ||
         std::ranges::any_of(kEnds,
                             [&](absl::string_view end) {
                               return absl::EndsWith(letters, end);
                             }) ||
         std::ranges::count(kWholes, absl::string_view(letters)) > 0;
}

absl::Status CheckUnderstood(const Row& row) {
  for (const auto& [heading, cell] : row.cells()) {
    const absl::string_view text = Trimmed(cell);
    if (FindColumn(heading) != nullptr || MeansBlank(text)) continue;
    const auto refuse = [&](const auto&... why) {
      return row.Error(
          heading, absl::StrCat(why..., "; if it is only a remark, start its ",
                                "heading with ", kRemarkPrefix, "_"));
    };
    absl::string_view meant = ColumnSpelled(heading);
    if (const Column* near = FindColumn(NearMiss(heading));
        near != nullptr && near->part == ColumnPart::kProblem) {
      meant = near->name;
    }
    if (!meant.empty()) {
      const absl::StatusOr<int64_t> number = ParseInteger(text);
      if (text == row.Get(meant) ||
          (number.ok() && number == ParseInteger(row.Get(meant)))) {
        continue;
      }
      return refuse("it is not read, and ", meant, " does not hold its ",
                    Quoted(text), "; keep one column, named ", meant);
    }
    if (text != "0" && LooksLikeTiling(heading)) {
      return refuse(
          "it looks like part of a tiling and is not understood, so another "
          "tiling would be taken for yours; give it in the plan table's "
          "columns, such as base_m or cores");
    }
  }
  return absl::OkStatus();
}

}  // namespace cubeplan::formats
