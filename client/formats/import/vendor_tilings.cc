// Tilings in the vendor's own forms: a tuning bank, or TCubeTiling bytes.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/formats/columns.h"
#include "client/formats/import/importers.h"
#include "client/formats/text/cells.h"
#include "client/formats/text/json.h"
#include "client/formats/vendor/bank.h"
#include "client/formats/vendor/tcube_tiling.h"
#include "domain/status_macros.h"
#include "domain/type_facts.h"

namespace cubeplan::formats {
namespace {

absl::Status ReadBankLine(absl::string_view line, DataType flagged, Row& row) {
  const absl::StatusOr<JsonCells> cells = ParseJson(line);
  if (!cells.ok()) return row.Error("", cells.status().message());
  Fields fields(*cells, row.origin());
  CUBEPLAN_ASSIGN_OR_RETURN(BankEntry entry, ReadBankEntry(fields));
  // One type code stands for two types; --dtype chooses between them.
  Problem& problem = entry.problem;
  for (DataType* type :
       {&problem.a_dtype, &problem.b_dtype, &problem.c_dtype}) {
    if (BitsOf(*type) == BitsOf(flagged) && !IsInteger(flagged))
      *type = flagged;
  }
  row.Set("kernel", kBankKernel);
  SetProblem(problem, row);
  SetTilingCells(entry.tiling, row);
  return absl::OkStatus();
}

// The cells that a bank's file name gives to each of its rows.
Row CellsOfName(const Source& source, const InputOptions& options) {
  const std::optional<BankName> name = ParseBankName(source.name());
  if (!name.has_value()) return {};
  Row cells = {{"chip", name->chip}};
  const absl::StatusOr<Chip> chip = ChipOf(cells, options.own_chip);
  if (chip.ok() && chip->cube_cores != name->cores) {
    cells.Set(kBankCoresColumn, name->cores);
    cells.Set("max_cores", name->cores);
  }
  return cells;
}

// The length of one TCubeTiling, or 0 if these bytes begin with none.
size_t RecordBytes(absl::string_view bytes) {
  for (const size_t size : {kTCubeBytes, kOldTCubeBytes}) {
    if (bytes.size() < size) continue;
    const TCubeTiling first(bytes.substr(0, size));
    const auto is_within = [&](absl::string_view field, int64_t least,
                               int64_t most) {
      return first.Get(field) >= least && first.Get(field) <= most;
    };
    // No text looks like this, nor one layout read as the other.
    if (is_within("usedCoreNum", 0, 1024) && is_within("baseM", 1, 65535) &&
        is_within("isBias", 0, 1) &&
        (bytes.size() == size || is_within("dbL0C", 1, 2))) {
      return size;
    }
  }
  return 0;
}

// The struct names no type, but the size of its L1 blocks betrays their width.
DataType LikelyType(const TCubeTiling& tiling) {
  const auto get = [&](absl::string_view field) {
    return static_cast<double>(tiling.Get(field));
  };
  const double element_bytes =
      get("shareL1Size") / get("baseK") /
      (get("depthA1") * get("baseM") + get("depthB1") * get("baseN"));
  if (element_bytes >= 4 && element_bytes < 4.5) return DataType::kFp32;
  if (element_bytes >= 1 && element_bytes < 1.5) return DataType::kInt8;
  return DataType::kFp16;
}

Row TCubeRow(const TCubeTiling& tiling, const Row& flags) {
  Row row;
  const int64_t k = std::min(tiling.Get("Ka"), tiling.Get("Kb"));
  row.Set("m", tiling.Get("M"));
  row.Set("n", tiling.Get("N"));
  row.Set("k", k);
  if (tiling.Get("Ka") > k) row.Set("lda", tiling.Get("Ka"));
  if (tiling.Get("Kb") > k) row.Set("ldb", tiling.Get("Kb"));
  row.Set("bias", tiling.Get("isBias"));
  SetTilingCells(tiling.Cells(), row);
  if (!flags.Has("dtype") && !flags.Has("a_dtype")) {
    row.Set("dtype", NameOf(LikelyType(tiling)));
    row.Set(kNotesColumn, "the type is guessed");
  }
  return row;
}

}  // namespace

absl::StatusOr<Imported> ImportBank(Source& source,
                                    const InputOptions& options) {
  const absl::string_view text = Trimmed(source.head());
  if (text.front() == '[' || Trimmed(text.substr(0, text.find('\n'))) == "{") {
    return source.Error(
        "a bank has one whole entry on each line, and the operator reads no "
        "other layout: no array around them, and no line breaks inside one");
  }
  const Row named = CellsOfName(source, options);
  Imported table{.kind = InputKind::kBank, .columns = {"id"}};
  for (const auto& [column, cell] : named.cells())
    table.columns.push_back(column);
  const DataType flagged =
      ParseDataType(options.defaults.Get("dtype")).value_or(DataType::kFp16);
  table.next = [&source, named, flagged, number = int64_t{0},
                entries = int64_t{0}]() mutable -> NextRow {
    for (std::string line; source.NextLine(line);) {
      ++number;
      if (Trimmed(line).empty()) continue;
      Row row = named;
      row.Set("id", absl::StrCat("entry_", ++entries));
      row.set_origin(source.Origin(number));
      row.set_fault(ReadBankLine(line, flagged, row));
      return row;
    }
    CUBEPLAN_RETURN_IF_ERROR(source.status());
    return std::nullopt;
  };
  return table;
}

bool IsTCubeTiling(absl::string_view head) { return RecordBytes(head) > 0; }

absl::StatusOr<Imported> ImportTCubeTiling(Source& source,
                                           const InputOptions& options) {
  const size_t record_bytes = RecordBytes(source.head());
  CUBEPLAN_ASSIGN_OR_RETURN(const std::string bytes,
                            source.ReadRest(kMaxSmallFileBytes));
  if (bytes.size() % record_bytes != 0) {
    return source.Error(absl::StrCat(
        "a TCubeTiling has ", kTCubeBytes, " bytes, or ", kOldTCubeBytes,
        " in older releases, but the file has ", bytes.size(),
        "; cut the struct out of whatever surrounds it"));
  }
  std::vector<Row> rows;
  for (size_t at = 0; at < bytes.size(); at += record_bytes) {
    Row& row = rows.emplace_back(TCubeRow(
        TCubeTiling(bytes.substr(at, record_bytes)), options.defaults));
    row.Set("id", absl::StrCat("tiling_", rows.size()));
    row.set_origin(absl::StrCat(source.name(), ", byte ", at));
  }
  return Imported{
      .kind = InputKind::kTCubeTiling,
      .columns = {"id", std::string(kNotesColumn)},
      .notes = {"a TCubeTiling holds no types, transposes, template or L2 "
                "passes; give them as flags, such as --dtype bf16 --trans-b "
                "--template mdl"},
      .next = RowsOf(std::move(rows), std::identity())};
}

}  // namespace cubeplan::formats
