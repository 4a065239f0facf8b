#include "client/formats/export.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/formats/export/exporters.h"
#include "client/formats/text/cells.h"
#include "client/formats/text/wording.h"
#include "client/formats/vendor/bank.h"
#include "domain/status_macros.h"

namespace cubeplan::formats {
namespace {

// The kernel that can load the target; none where block sizes of any will do.
std::optional<absl::string_view> KernelOf(ExportTarget target) {
  if (target == ExportTarget::kTriton) return std::nullopt;
  if (target == ExportTarget::kBank) return kBankKernel;
  return target == ExportTarget::kCatlass ? "catlass" : kDefaultKernel;
}

// Without the row's place, so that rows which fail alike are counted together.
std::string FailureOf(const CheckedRow& row) {
  absl::string_view cause = row.plan.message;
  if (absl::ConsumePrefix(&cause, row.row.origin())) {
    cause = absl::StripPrefix(absl::StripPrefix(cause, ": "), ", ");
  }
  return absl::StrCat(NameOf(row.plan.status), ": ", cause);
}

absl::StatusOr<Exported> Write(ExportTarget target, Rows rows,
                               const ExportOptions& options,
                               Omissions& omissions) {
  if (rows.empty()) return Exported{};
  switch (target) {
    case ExportTarget::kTCubeTiling:
      return ExportTCubeTilings(rows, options.to_folder);
    case ExportTarget::kHeader:
      return ExportHeader(rows);
    case ExportTarget::kBank:
      return ExportBank(rows, options, omissions);
    case ExportTarget::kCatlass:
      return ExportCatlass(rows);
    case ExportTarget::kTriton:
      return ExportTriton(rows, omissions);
  }
  return absl::InvalidArgumentError("unknown export target");
}

}  // namespace

void Omissions::Add(const CheckedRow& row, const std::string& reason) {
  constexpr size_t kExamples = 3;
  const auto [at, is_new] = index_.try_emplace(reason, reasons_.size());
  if (is_new) reasons_.push_back({reason});
  Reason& entry = reasons_[at->second];
  // An interval comes here once for each of its keys.
  if (std::exchange(entry.last, &row) == &row) return;
  ++entry.rows;
  if (entry.examples.size() < kExamples) {
    entry.examples.push_back(row.row.Has("id") ? Quoted(row.row.Get("id"))
                                               : row.row.origin());
  }
}

std::vector<std::string> Omissions::Notes() const {
  constexpr size_t kMostNotes = 20;
  std::vector<std::string> notes;
  for (const Reason& reason : reasons_) {
    if (notes.size() == kMostNotes) {
      notes.push_back(absl::StrCat("and ", reasons_.size() - kMostNotes,
                                   " more reasons for rows not written"));
      break;
    }
    notes.push_back(absl::StrFormat(
        "%s not written (%s%s): %s", Counted(reason.rows, "row"),
        absl::StrJoin(reason.examples, "; "),
        reason.rows > std::ssize(reason.examples) ? "; ..." : "", reason.text));
  }
  return notes;
}

absl::StatusOr<Exported> Export(ExportTarget target,
                                absl::Span<const CheckedRow> rows,
                                const ExportOptions& options) {
  const std::optional<absl::string_view> kernel = KernelOf(target);
  Omissions omissions;
  int64_t failed_rows = 0;
  std::vector<const CheckedRow*> usable;
  for (const CheckedRow& row : rows) {
    if (row.plan.status != PlanStatus::kOk || !row.plan.tiling.has_value()) {
      ++failed_rows;
      omissions.Add(row, FailureOf(row));
    } else if (kernel.has_value() && row.query.kernel != *kernel) {
      omissions.Add(row, absl::StrFormat(
                             "the plan is for the kernel %s, and --to %s takes "
                             "those for --kernel %s",
                             row.query.kernel, NameOf(target), *kernel));
    } else {
      usable.push_back(&row);
    }
  }
  CUBEPLAN_ASSIGN_OR_RETURN(Exported out,
                            Write(target, usable, options, omissions));
  if (out.files.empty()) out.notes.emplace_back("nothing to write");
  const std::vector<std::string> omitted = omissions.Notes();
  out.notes.insert(out.notes.begin(), omitted.begin(), omitted.end());
  out.failed_rows = failed_rows;
  return out;
}

}  // namespace cubeplan::formats
