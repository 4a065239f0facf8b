#include "client/formats/kit_results.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/formats/row.h"
#include "client/formats/text/cells.h"
#include "client/formats/text/json.h"
#include "client/formats/text/source.h"
#include "domain/status_macros.h"

namespace cubeplan::formats {
namespace {

constexpr int64_t kMaxResultsBytes = 256 * kMiB;

// Each kind of line, and the names of its cells. A star marks those that may be
// blank.
constexpr std::pair<absl::string_view, absl::string_view> kKinds[] = {
    {"kit", "id"},
    {"device", "name cube_cores *clock_mhz kind"},
    {"software", "text"},
    {"end", "processes"},
    {"start", "case"},
    {"stopped", "case"},
    {"checked", "case"},
    {"unsure", "case reason"},
    {"fail", "case *reason"},
    {"pipes", "case mac_us scalar_us mte1_us mte2_us fixpipe_us"},
    {"time", "case duration_us *clock_mhz"}};

class Reader {
 public:
  absl::Status Take(absl::string_view line, std::string origin) {
    std::vector<absl::string_view> texts = absl::StrSplit(line, '\t');
    std::ranges::transform(texts, texts.begin(), Trimmed);
    while (!texts.empty() && texts.back().empty()) texts.pop_back();
    if (texts.empty()) return absl::OkStatus();
    Row row;
    row.set_origin(std::move(origin));
    const auto* kind = std::ranges::find(
        kKinds, texts[0], [](const auto& known) { return known.first; });
    if (kind == std::end(kKinds)) {
      return row.Error("", Quoted(texts[0]) +
                               " starts no line that a runner "
                               "writes; copy the file as it is, with its tabs");
    }
    const std::vector<absl::string_view> names =
        absl::StrSplit(kind->second, ' ');
    // Only a reason, which is free text, may hold further tabs.
    if (texts.size() > names.size() + 1 &&
        !absl::EndsWith(names.back(), "reason"))
      return row.Error("", "the line has too many cells");
    texts.resize(names.size() + 1);
    for (size_t i = 0; i < names.size(); ++i) {
      absl::string_view name = names[i];
      if (!absl::ConsumePrefix(&name, "*") && texts[i + 1].empty())
        return row.Error(name, "the cell is blank");
      row.Set(name, texts[i + 1]);
    }
    CellReader cells(row);
    TakeCells(kind->first, cells);
    return cells.status();
  }

  KitResults& results() { return results_; }

 private:
  void TakeCells(absl::string_view kind, CellReader& cells) {
    const Row& row = cells.row();
    if (kind == "kit") {
      if (!results_.kit_id.empty() && results_.kit_id != row.Get("id"))
        cells.Fail("id", "the file mixes the results of two kits");
      results_.kit_id = std::string(row.Get("id"));
    } else if (kind == "software") {
      results_.software.emplace(row.Get("text"));
    } else if (kind == "device") {
      if (row.Get("kind") != "card" && row.Get("kind") != "stand-in")
        cells.Fail("kind", "it must be card or stand-in");
      results_.devices.push_back({std::string(row.Get("name")),
                                  cells.Integer("cube_cores"),
                                  row.Get("kind") == "stand-in"});
      device_mhz_ = cells.Time("clock_mhz");
    } else if (kind != "end") {
      TakeOfCase(kind, cells.Integer("case"), cells);
    }
  }

  void TakeOfCase(absl::string_view kind, int64_t number, CellReader& cells) {
    CaseResults& found = results_.cases[number];
    const std::string reason(cells.row().Get("reason"));
    if (kind == "start") {
      running_ = number;
      pipe_us_ = {};
    } else if (kind == "fail") {
      found.failure = reason.empty() ? "it failed" : reason;
    } else if (kind == "unsure") {
      found.doubt = reason;
    } else if (kind == "pipes") {
      for (const PipeColumn& column : kPipeColumns)
        pipe_us_[column.pipe] = cells.Time(column.measured);
    } else if (kind == "time") {
      KernelTime time = {cells.Time("duration_us"), pipe_us_,
                         cells.Time("clock_mhz")};
      if (time.clock_mhz == 0) time.clock_mhz = device_mhz_;
      if (time.duration_us == 0)
        cells.Fail("duration_us", "a time must be above 0");
      // So that a line which is there twice cannot pass for a second run.
      if (std::exchange(running_, std::nullopt) != number)
        cells.Fail("case", "no `start` of this case comes before its time");
      if (results_.devices.empty())
        cells.Fail("", "no `device` line says what the time was taken on");
      found.runs.push_back(std::move(time));
    }
  }

  KitResults results_;
  double device_mhz_ = 0;
  std::optional<int64_t> running_;
  PerPipe pipe_us_;  // Of the running case.
};

}  // namespace

absl::StatusOr<KitSettings> ReadKitSettings(const std::string& path,
                                            int64_t least_repeats) {
  CUBEPLAN_ASSIGN_OR_RETURN(const auto source, Source::Open(path));
  CUBEPLAN_RETURN_IF_ERROR(source->CheckText());
  CUBEPLAN_ASSIGN_OR_RETURN(const std::string text,
                            source->ReadRest(kMaxFileBytes));
  Fields fields = Fields::OfJson(text, source->name());
  if (fields.Text("version") != absl::StrCat(kKitVersion)) {
    fields.Fail("version", "this cubeplan reads only kits of version ",
                kKitVersion, "; use the one that wrote the kit");
  }
  KitSettings settings = {
      .id = std::string(fields.Text("id")),
      .is_suite = fields.Flag("suite"),
      .repeats = fields.Integer("repeats", least_repeats, 1000)};
  CUBEPLAN_RETURN_IF_ERROR(fields.status());
  return settings;
}

absl::StatusOr<KitResults> ReadKitResults(const std::string& path) {
  CUBEPLAN_ASSIGN_OR_RETURN(const auto source, Source::Open(path));
  if (source->head().empty()) return KitResults();
  CUBEPLAN_RETURN_IF_ERROR(source->CheckText());
  CUBEPLAN_ASSIGN_OR_RETURN(const std::string text,
                            source->ReadRest(kMaxResultsBytes));
  const bool has_newlines = absl::StrContains(text, '\n');
  std::vector<absl::string_view> lines =
      absl::StrSplit(text, has_newlines ? '\n' : '\r');
  lines.pop_back();
  Reader reader;
  for (size_t i = 0; i < lines.size(); ++i) {
    CUBEPLAN_RETURN_IF_ERROR(reader.Take(lines[i], source->Origin(i + 1)));
  }
  return std::move(reader.results());
}

}  // namespace cubeplan::formats
