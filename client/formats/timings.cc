#include "client/formats/timings.h"

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/formats/columns.h"
#include "client/formats/text/cells.h"
#include "client/formats/text/csv.h"
#include "client/formats/text/source.h"
#include "domain/status_macros.h"

namespace cubeplan::formats {
namespace {

namespace fs = std::filesystem;

// In the order of TransferMeasurement::Pattern.
constexpr absl::string_view kPatterns[] = {"once",
                                           "whole_x4",
                                           "quarters_x4",
                                           "all_cores_same_order",
                                           "all_cores_rotated",
                                           "serial_copies",
                                           "serial_slope"};
constexpr absl::string_view kPaths[] = {"gm_to_l1_nd2nz", "gm_to_ub"};

absl::StatusOr<size_t> ParsePattern(absl::string_view text) {
  return internal::FindName(text, "pattern", kPatterns);
}

absl::StatusOr<size_t> ParsePath(absl::string_view text) {
  return internal::FindName(text, "path", kPaths);
}

// The vendor's samples name only a family; these are the parts they ran on.
absl::StatusOr<Chip> TransferChip(Row row,
                                  const std::optional<Chip>& own_chip) {
  if (absl::EqualsIgnoreCase(row.Get("chip"), "910B")) row.Set("chip", "910B1");
  if (row.Get("chip") == "950") row.Set("chip", "950PR_9589");
  return ChipOf(row, own_chip);
}

// The column closest to the time of the copies alone.
absl::string_view TimeColumn(const Row& row) {
  for (const absl::string_view column : {"mte2_us", "aicore_us"}) {
    if (row.Has(column)) return column;
  }
  return "duration_us";
}

struct SmallTable {
  CsvHeader header;
  std::vector<CsvRecord> records;
};

// Reads a table that has a column with the key `required`.
absl::StatusOr<SmallTable> ReadTable(const fs::path& path,
                                     absl::string_view required) {
  constexpr size_t kMaxRecords = 65536;
  CUBEPLAN_ASSIGN_OR_RETURN(const auto source, Source::Open(path.string()));
  const std::optional<CsvHeader> header = FindCsvHeader(
      source->head(), [&](absl::string_view key) { return key == required; });
  if (!header.has_value()) {
    return source->Error(absl::StrCat("it has no column ", required));
  }
  SmallTable table{.header = *header};
  CsvReader reader(*source, *header);
  for (CsvRecord record; reader.Next(record);) {
    table.records.push_back(record);
    if (table.records.size() > kMaxRecords) {
      return source->Error(
          absl::StrCat("it is past the limit of ", kMaxRecords, " rows"));
    }
  }
  CUBEPLAN_RETURN_IF_ERROR(source->status());
  return table;
}

// Vector cores have rows too, with no number in the cube's columns.
absl::StatusOr<PerPipe> ReadPipeTimes(const fs::path& path) {
  CUBEPLAN_ASSIGN_OR_RETURN(const SmallTable table,
                            ReadTable(path, "aic_time_us"));
  PerPipe pipe_us;
  double cube_cores = 0;
  for (const CsvRecord& record : table.records) {
    const auto time = [&](absl::string_view key) {
      return ParseTime(record.Cell(table.header.Find({key}))).value_or(0);
    };
    if (time("aic_time_us") == 0) continue;
    ++cube_cores;
    for (const PipeColumn& column : kPipeColumns) {
      pipe_us[column.pipe] += time(absl::StrCat(
          "aic_", absl::AsciiStrToLower(NameOf(column.pipe)), "_time_us"));
    }
  }
  for (double& us : pipe_us.values) us /= std::max(cube_cores, 1.0);
  return pipe_us;
}

// The CSV files in or below `folder` whose names start with `stem`.
absl::StatusOr<std::vector<fs::path>> FindTables(const fs::path& folder,
                                                 absl::string_view stem) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, error), end;
       !error && at != end; at.increment(error)) {
    const std::string name = at->path().filename().string();
    if (absl::StartsWith(name, stem) && absl::EndsWith(name, ".csv")) {
      paths.push_back(at->path());
    }
  }
  if (error) {
    return absl::InvalidArgumentError(
        absl::StrCat(folder.string(), ": cannot read it: ", error.message()));
  }
  std::ranges::sort(paths);
  return paths;
}

struct Launch {
  double duration_us = 0;
  std::string kernel;
  fs::path folder;
};

absl::Status AddLaunches(const fs::path& path, std::vector<Launch>& launches) {
  CUBEPLAN_ASSIGN_OR_RETURN(const SmallTable table,
                            ReadTable(path, "task_duration_us"));
  for (const CsvRecord& record : table.records) {
    const absl::string_view text =
        record.Cell(table.header.Find({"task_duration_us"}));
    const double us = ParseTime(text).value_or(0);
    if (us == 0) {
      return absl::InvalidArgumentError(absl::StrCat(
          path.string(), ", line ", record.line,
          ", column Task Duration(us): ", Quoted(text), " is not a time"));
    }
    launches.push_back(
        {us, std::string(record.Cell(table.header.Find({"op_name"}))),
         path.parent_path()});
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TransferMeasurement> ToTransfer(
    const Row& row, const std::optional<Chip>& own_chip) {
  using Pattern = TransferMeasurement::Pattern;
  CellReader cells(row);
  const auto size = [&](absl::string_view column, bool required) {
    if (required) cells.Require(column);
    const int64_t value = cells.Integer(column);
    if (row.Has(column) && (value < 1 || value > kMaxDimension)) {
      cells.Fail(column, absl::StrCat("it must be from 1 to ", kMaxDimension));
    }
    return value;
  };
  cells.Require("pattern");
  const auto pattern =
      static_cast<Pattern>(cells.Read("pattern", ParsePattern).value_or(0));
  const bool is_slope = pattern == Pattern::kSerialSlope;
  const absl::string_view time = is_slope ? "us_per_copy" : TimeColumn(row);
  cells.Require(time);
  TransferMeasurement transfer{
      .pattern = pattern,
      .to_l1 = cells.Read("path", ParsePath).value_or(0) == 0,
      .cores = size("cores", true),
      .rows_per_copy = size("tile_rows", true),
      .row_bytes = size("row_bytes", true),
      .pitch_bytes = size("pitch_bytes", false),
      .copies_per_core = size("copies_per_core", !is_slope),
      .duration_us = cells.Time(time)};
  if (transfer.duration_us == 0) cells.Fail(time, "a time must be above 0");
  CUBEPLAN_RETURN_IF_ERROR(cells.status());
  CUBEPLAN_ASSIGN_OR_RETURN(transfer.chip, TransferChip(row, own_chip));
  return transfer;
}

absl::StatusOr<KernelTime> ReadOpProfile(const std::string& folder) {
  CUBEPLAN_ASSIGN_OR_RETURN(const std::vector<fs::path> summaries,
                            FindTables(folder, "OpBasicInfo"));
  std::vector<Launch> launches;
  for (const fs::path& path : summaries) {
    CUBEPLAN_RETURN_IF_ERROR(AddLaunches(path, launches));
  }
  if (launches.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        folder,
        ": no OpBasicInfo.csv in it holds a time; did msopprof finish?"));
  }
  for (const Launch& launch : launches) {
    if (launch.kernel == launches.front().kernel) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        folder, ": it holds several kernels, ", Quoted(launches.front().kernel),
        " and ", Quoted(launch.kernel),
        "; choose one with msopprof's --kernel-name"));
  }
  std::ranges::sort(launches, {}, &Launch::duration_us);
  const Launch& median = launches[(launches.size() - 1) / 2];
  KernelTime time{.duration_us = median.duration_us};
  CUBEPLAN_ASSIGN_OR_RETURN(const std::vector<fs::path> pipes,
                            FindTables(median.folder, "PipeUtilization"));
  if (!pipes.empty()) {
    CUBEPLAN_ASSIGN_OR_RETURN(time.pipe_us, ReadPipeTimes(pipes.front()));
  }
  return time;
}

}  // namespace cubeplan::formats
