#include "client/cli/comparing/comparison.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/cli/printing/console.h"
#include "client/cli/printing/layout.h"
#include "client/cli/printing/output.h"
#include "client/formats/plan_table.h"
#include "client/formats/text/cells.h"
#include "client/formats/text/wording.h"
#include "domain/arith.h"
#include "domain/status_macros.h"

namespace cubeplan::cli {
namespace {

using formats::Row;

constexpr absl::string_view kWhatIsTimed =
    "Times are emulated, not measured: the matmuls of one pass on one rank, "
    "each on the stock operator that would run it. Attention and "
    "communication are left out, so a pass takes longer, and more ranks gain "
    "less than they seem to.";
constexpr absl::string_view kWhatFits =
    "`fits` holds the weights alone against the chip's memory. The KV cache, "
    "activations and buffers need the rest.";

Row RowOf(const Combination& c) {
  const formats::ModelOptions& ranks = c.serving.model;
  Row row = {{"chip", c.chip.name},
             {"tp", ranks.tensor_parallel},
             {"ep", ranks.expert_parallel},
             {"dp", ranks.data_parallel},
             {"dtype", c.dtype},
             {"b_dtype", c.b_dtype},
             {"b_format", c.serving.defaults.Get("b_format")},
             {"tokens", c.tokens},
             {"phase", NameOf(c.phase())},
             {"status",
              NameOf(c.failure.empty() ? PlanStatus::kOk : PlanStatus::kError)},
             {"message", c.failure},
             {formats::kNotesColumn, absl::StrJoin(c.notes, "; ")}};
  if (c.weight_bytes > 0) row.Set("weight_bytes", c.weight_bytes);
  if (c.chip.memory_bytes > 0) row.Set("memory_bytes", c.chip.memory_bytes);
  if (c.fits().has_value()) row.Set("fits", *c.fits() ? 1 : 0);
  if (!c.failure.empty()) return row;
  row.Set("matmul_us", formats::TimeText(c.matmul_us));
  row.Set("low_us", formats::TimeText(c.low_us));
  row.Set("high_us", formats::TimeText(c.high_us));
  row.Set("time_kind", NameOf(TimeKind::kEmulated));
  row.Set("confidence", NameOf(c.confidence));
  return row;
}

// Reasons and notes tend to repeat, so the lines only number them.
class Footnotes {
 public:
  // Those that hold for all of `list` need no number.
  explicit Footnotes(const std::vector<Combination>& list) {
    for (const std::string& note : list.front().notes) {
      if (std::ranges::all_of(list, [&](const Combination& c) {
            return std::ranges::count(c.notes, note) > 0;
          })) {
        common_.push_back(note);
      }
    }
  }

  std::string MarksFor(const Combination& c) {
    std::string marks = c.failure.empty() ? "" : Mark(c.failure);
    for (const std::string& note : c.notes) {
      if (std::ranges::count(common_, note) == 0) marks += Mark(note);
    }
    return marks;
  }

  std::string Text() const {
    std::string text;
    for (size_t i = 0; i < numbered_.size(); ++i) {
      text += Wrapped(absl::StrCat("[", i + 1, "] "), Printable(numbered_[i]));
    }
    for (const std::string& note : common_) {
      text += Wrapped("Note: ", Printable(note));
    }
    return text;
  }

 private:
  std::string Mark(const std::string& note) {
    const size_t index = std::ranges::find(numbered_, note) - numbered_.begin();
    if (index == numbered_.size()) numbered_.push_back(note);
    return absl::StrCat("[", index + 1, "]");
  }

  std::vector<std::string> common_;
  std::vector<std::string> numbered_;
};

std::string GibText(int64_t bytes) {
  return bytes == 0 ? "?" : absl::StrFormat("%.1f", 1.0 * bytes / kGiB);
}

std::vector<std::string> LineOf(const Combination& c, Footnotes& footnotes) {
  const formats::ModelOptions& ranks = c.serving.model;
  std::string type = c.dtype;
  if (!c.b_dtype.empty() && c.b_dtype != c.dtype) {
    absl::StrAppend(&type, type.empty() ? "" : "/", c.b_dtype);
  }
  if (c.serving.defaults.Has("b_format")) {
    absl::StrAppend(&type, " ", c.serving.defaults.Get("b_format"));
  }
  const bool is_timed = c.failure.empty();
  const char* no_verdict = is_timed ? "?" : "-";
  return Cells(
      absl::StripPrefix(c.chip.name, "Ascend"), ranks.tensor_parallel,
      ranks.expert_parallel, ranks.data_parallel, type,
      is_timed ? absl::StrFormat("%.2f", c.matmul_us / 1000) : "-",
      is_timed ? absl::StrFormat("%.1f-%.1f", c.low_us / 1000, c.high_us / 1000)
               : "-",
      c.weight_bytes == 0 ? "-"
                          : absl::StrCat(GibText(c.weight_bytes), " of ",
                                         GibText(c.chip.memory_bytes)),
      c.fits().has_value() ? (*c.fits() ? "yes" : "no") : no_verdict,
      footnotes.MarksFor(c));
}

std::string ComparisonText(const formats::ServedModel& whole,
                           const std::vector<Combination>& list) {
  std::string text =
      absl::StrFormat("%s, %.4g billion parameters\n", Printable(whole.name),
                      whole.parameters / 1e9);
  Footnotes footnotes(list);
  for (auto at = list.begin(); at != list.end();) {
    const Combination& first = *at;
    std::vector<std::vector<std::string>> lines = {
        {"chip", "tp", "ep", "dp", "type", "matmul ms", "range", "weights GiB",
         "fits", ""}};
    for (; at != list.end() && at->tokens == first.tokens; ++at) {
      lines.push_back(LineOf(*at, footnotes));
    }
    absl::StrAppend(&text, "\nA ", NameOf(first.phase()), " of ",
                    Counted(first.tokens, "token"), "\n",
                    Columns(lines, "lrrrlrrrll"));
  }
  return absl::StrCat(text, "\n", footnotes.Text(), Wrapped("", kWhatIsTimed),
                      Wrapped("", kWhatFits));
}

}  // namespace

absl::Status PrintComparison(const Options& options,
                             const formats::ServedModel& whole,
                             const std::vector<Combination>& list) {
  CUBEPLAN_ASSIGN_OR_RETURN(
      const auto output,
      Output::Open(options.output, options.format,
                   {"chip",      "tp",         "ep",           "dp",
                    "dtype",     "b_dtype",    "b_format",     "tokens",
                    "phase",     "matmul_us",  "low_us",       "high_us",
                    "time_kind", "confidence", "weight_bytes", "memory_bytes",
                    "fits",      "status",     "message",      "notes"},
                   {"tp", "ep", "dp", "tokens", "matmul_us", "weight_bytes",
                    "memory_bytes", "fits"}));
  if (output->is_text()) {
    return output->Finish(output->Write(ComparisonText(whole, list)));
  }
  Say(kWhatIsTimed);
  Say(kWhatFits);
  absl::Status written;
  for (const Combination& c : list) written.Update(output->Write(RowOf(c)));
  return output->Finish(written);
}

}  // namespace cubeplan::cli
