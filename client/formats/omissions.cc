#include "client/formats/omissions.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/formats/text/cells.h"
#include "client/formats/text/wording.h"

namespace cubeplan::formats {
namespace {

// Without the row's place, so that rows which fail alike are counted together.
std::string FailureOf(const CheckedRow& row) {
  absl::string_view cause = row.plan.message;
  if (absl::ConsumePrefix(&cause, row.row.origin())) {
    cause = absl::StripPrefix(absl::StripPrefix(cause, ": "), ", ");
  }
  return absl::StrCat(NameOf(row.plan.status), ": ", cause);
}

// One note for each of the first reasons, with its first rows.
std::vector<std::string> OmissionNotes(const Exported& out) {
  constexpr size_t kMostNotes = 20;
  constexpr size_t kExamples = 3;
  auto reasons = GroupedBy(out.omitted, [](auto& one) { return one.second; });
  std::vector<std::string> notes;
  for (auto& rows : absl::MakeSpan(reasons).subspan(0, kMostNotes)) {
    // An interval is left out once for each of its keys.
    rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
    std::vector<std::string> names;
    for (const auto& one : absl::MakeSpan(rows).subspan(0, kExamples)) {
      const Row& row = one.first->row;
      names.push_back(row.Has("id") ? Quoted(row.Get("id")) : row.origin());
      if (!names.back().empty()) continue;
      // A shape from the command line has neither.
      const Problem& p = one.first->query.problem;
      names.back() = absl::StrCat(p.m, "x", p.n, "x", p.k);
    }
    if (rows.size() > kExamples) names.emplace_back("...");
    notes.push_back(
        absl::StrFormat("%s not written (%s): %s", Counted(rows.size(), "row"),
                        absl::StrJoin(names, "; "), rows[0].second));
  }
  if (reasons.size() > kMostNotes) {
    notes.push_back(absl::StrCat("and ", reasons.size() - kMostNotes,
                                 " more reasons for rows not written"));
  }
  return notes;
}

}  // namespace

void OmitAsFailed(const CheckedRow& row, Exported& out) {
  ++out.failed_rows;
  out.Omit(row, FailureOf(row));
}

void SumUpOmissions(Exported& out) {
  if (out.files.empty()) out.Note("nothing to write");
  const std::vector<std::string> omissions = OmissionNotes(out);
  out.notes.insert(out.notes.begin(), omissions.begin(), omissions.end());
}

}  // namespace cubeplan::formats
