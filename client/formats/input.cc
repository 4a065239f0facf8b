#include "client/formats/input.h"

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/formats/family.h"
#include "client/formats/import/headings.h"
#include "client/formats/import/importers.h"
#include "client/formats/import/profiler_files.h"
#include "client/formats/plan_table.h"
#include "domain/status_macros.h"

namespace cubeplan::formats {
namespace {

constexpr absl::string_view kTooManyRows =
    "the table is past the limit of a million rows; split it";

std::optional<CsvHeader> FindHeader(const Source& source) {
  return FindCsvHeader(source.head(), [](absl::string_view key) {
    return FindColumn(key) != nullptr || !ColumnSpelled(key).empty() ||
           IsProfileHeading(key);
  });
}

bool IsJsonArray(absl::string_view text) {
  if (!absl::StartsWith(text, "[")) return false;
  text = absl::StripLeadingAsciiWhitespace(text.substr(1));
  return absl::StartsWith(text, "{") || absl::StartsWith(text, "]");
}

// As a key with an object: a table may hold the same word as text.
bool HasBankKey(absl::string_view json) {
  return absl::StrContains(
      absl::StrReplaceAll(json,
                          {{" ", ""}, {"\t", ""}, {"\r", ""}, {"\n", ""}}),
      "\"info_dict\":{");
}

// What a file most likely is, where no header can be found in it.
absl::string_view WhyNoTable(absl::string_view text) {
  if (absl::StrContains(text, "[SoCInfo]")) {
    return "this is a platform file, which holds no problems; pass it as "
           "--chip-file";
  }
  if (absl::StartsWith(text, "M x N x K") ||
      absl::StrContains(text, "Buffers, KiB")) {
    return "this is cubeplan's text for people; write it with --format csv";
  }
  if (absl::StrContains(text, "[INFO] ") ||
      absl::StrContains(text, "[DEBUG] ")) {
    return "this is a log, with no tiling in its first 256 KiB; keep only the "
           "tiling's lines, as `grep -i MatmulTiling` does";
  }
  if (absl::StrContains(text, "\":"))
    return "text stands before the JSON; remove it";
  return "no line names the columns m, n and k, and the file is no profiler "
         "export, config.json, tuning bank or TCubeTiling either";
}

// Null if the file is of no kind that one family reads.
const FamilyFormats* FamilyReading(absl::string_view head) {
  for (const FamilyFormats* family : AllFamilies()) {
    if (family->recognises != nullptr && family->recognises(head))
      return family;
  }
  return nullptr;
}

absl::StatusOr<Input> Import(Source& source, const InputOptions& options) {
  if (IsDatabase(source.head())) return ImportProfileDatabase(source, options);
  // A family that takes a file with a NUL byte gets it undecoded, so a reader
  // of text must not take one.
  const FamilyFormats* family = absl::StrContains(source.head(), '\0')
                                    ? FamilyReading(source.head())
                                    : nullptr;
  if (family == nullptr) {
    CUBEPLAN_RETURN_IF_ERROR(source.ReadAsText(options.encoding));
    family = FamilyReading(source.head());
  }
  if (family != nullptr) return family->import(source, options);
  const absl::string_view text = absl::StripAsciiWhitespace(source.head());
  if (text.empty()) return source.Error("the file is empty");
  const bool is_object = absl::StartsWith(text, "{");
  if ((is_object || IsJsonArray(text)) && HasBankKey(text)) {
    return ImportBank(source, options);
  }
  if (const std::string why = WhyNoProfile(text); !why.empty())
    return source.Error(why);
  if (is_object) return ImportModelConfig(source, options);
  if (IsJsonArray(text)) return ImportJsonTable(source);
  std::optional<CsvHeader> header = FindHeader(source);
  if (!header.has_value()) return source.Error(WhyNoTable(text));
  if (IsProfile(*header)) {
    return ImportProfile(source, *std::move(header), options);
  }
  return ImportCsvTable(source, *std::move(header));
}

absl::Status CheckColumns(const Source& source, const Row& defaults,
                          Input& table) {
  const auto has_any = [&](std::initializer_list<absl::string_view> names) {
    return std::ranges::any_of(names, [&](absl::string_view name) {
      return defaults.Has(name) ||
             std::count(table.columns.begin(), table.columns.end(), name) > 0;
    });
  };
  if (table.kind == InputKind::kPlanTable) {
    for (const absl::string_view name : {"m", "n", "k"}) {
      if (has_any({name}) || (name == "m" && has_any({"m_max"}))) continue;
      return source.Error("the table has no column ", name,
                          "; add one, or pass --", name);
    }
    if (!has_any({"dtype", "a_dtype", "b_dtype"})) {
      table.notes.emplace_back(
          "no dtype column and no --dtype: the problems are taken as fp16");
    }
  }
  // A profile has been given its chip, or refused.
  if (table.kind == InputKind::kProfile || has_any({"chip"}))
    return absl::OkStatus();
  return source.Error("the file names no chip; pass --chip or --chip-file");
}

bool HasTiling(const Row& row) {
  return std::ranges::any_of(KnownColumns(), [&](const Column& column) {
    return column.part == ColumnPart::kTiling && row.Has(column.name);
  });
}

void FillDefaults(const InputOptions& options, InputKind kind, Row& row) {
  // Once the pins are in, nothing tells that the row ran the vendor's tiling.
  if (options.defaults_are_pins && HasTiling(options.defaults) &&
      !HasTiling(row)) {
    KeepVendorsTime(row);
    SetMeasured(0, {}, row);
  }
  const bool had_active_groups = row.Has("active_groups");
  row.FillBlanksFrom(options.defaults);
  // A model's dense layers stand beside its grouped ones.
  if (!had_active_groups && !row.Has("groups")) row.Set("active_groups", "");
  if (kind != InputKind::kPlanTable && !row.Has("groups"))
    row.Set("group_rows", "");
  for (const FamilyFormats* family : AllFamilies()) {
    if (family->complete_row != nullptr) family->complete_row(row);
  }
}

// Counts the rows of a large file ahead, so that its refusal does not come
// after hours of work. A pipe cannot be read twice.
absl::Status CheckRowCount(const std::string& path,
                           const std::string& encoding) {
  std::error_code error;
  const auto bytes = std::filesystem::file_size(path, error);
  if (path == "-" || error || std::cmp_less(bytes, 2 * kMaxFileRows)) {
    return absl::OkStatus();
  }
  CUBEPLAN_ASSIGN_OR_RETURN(const auto source, Source::Open(path));
  CUBEPLAN_RETURN_IF_ERROR(source->ReadAsText(encoding));
  std::optional<CsvHeader> header = FindHeader(*source);
  if (!header.has_value() ||
      IsJsonArray(absl::StripAsciiWhitespace(source->head()))) {
    return absl::OkStatus();
  }
  CsvReader reader(*source, *std::move(header));
  CsvRecord record;
  for (int64_t rows = 1; reader.Next(record); ++rows) {
    if (rows > kMaxFileRows) return source->Error(kTooManyRows);
  }
  return source->status();
}

}  // namespace

absl::StatusOr<Input> OpenInput(const std::string& path,
                                const InputOptions& options) {
  CUBEPLAN_ASSIGN_OR_RETURN(auto source, Source::Open(path));
  CUBEPLAN_ASSIGN_OR_RETURN(auto input, OpenInput(std::move(source), options));
  if (input.kind == InputKind::kPlanTable) {
    CUBEPLAN_RETURN_IF_ERROR(CheckRowCount(path, options.encoding));
  }
  return input;
}

absl::StatusOr<Input> OpenInput(const std::shared_ptr<Source>& source,
                                InputOptions options) {
  if (options.own_chip.has_value() && !options.defaults.Has("chip")) {
    options.defaults.Set("chip", options.own_chip->name);
  }
  absl::StatusOr<Input> imported = Import(*source, options);
  const std::string bad_text =
      source->first_bad_line() == 0
          ? ""
          : absl::StrCat("line ", source->first_bad_line(),
                         " is not UTF-8, so some of its text is lost; name the "
                         "file's encoding, such as --encoding gbk");
  // That may be why it cannot be read.
  if (!imported.ok() && !bad_text.empty())
    return Invalid(imported.status().message(), " (", bad_text, ")");
  CUBEPLAN_ASSIGN_OR_RETURN(Input table, std::move(imported));
  if (!bad_text.empty()) {
    table.notes.insert(
        table.notes.begin(),
        absl::StrCat("warning: ", source->name(), ": ", bad_text));
  }
  table.has_byte_order_mark = source->has_byte_order_mark();
  if (table.kind != InputKind::kModelConfig &&
      options.model != ModelOptions{}) {
    return source->Error(
        "--tp, --ep, --dp, --tokens, --phase and --sampled need a model's "
        "config.json, and this is "
        "none");
  }
  CUBEPLAN_RETURN_IF_ERROR(CheckColumns(*source, options.defaults, table));
  table.next = [source, options, kind = table.kind,
                next = std::move(table.next),
                rows = int64_t{0}]() mutable -> NextRow {
    CUBEPLAN_ASSIGN_OR_RETURN(std::optional<Row> row, next());
    if (!row.has_value()) return row;
    if (++rows > kMaxFileRows) return source->Error(kTooManyRows);
    FillDefaults(options, kind, *row);
    return row;
  };
  return table;
}

absl::StatusOr<std::vector<Row>> ReadAll(const Input& input) {
  std::vector<Row> rows;
  while (true) {
    CUBEPLAN_ASSIGN_OR_RETURN(std::optional<Row> row, input.next());
    if (!row.has_value()) return rows;
    rows.push_back(*std::move(row));
  }
}

}  // namespace cubeplan::formats
