// A bank that is on disk: reading it as a table, and merging entries into it.

#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "client/formats/bank/bank.h"
#include "client/formats/import/importers.h"
#include "client/formats/plan_table.h"
#include "client/formats/text/cells.h"
#include "client/formats/text/wording.h"
#include "domain/status_macros.h"
#include "domain/type_facts.h"
#include "domain/warnings.h"

namespace cubeplan::formats {
namespace {

// Only its file name, CHIP_CORES_AiCore_..., says which chip a bank is for.
Row CellsOfName(absl::string_view path, const InputOptions& options) {
  path.remove_prefix(path.rfind('/') + 1);
  const size_t end = path.find("_AiCore_");
  const size_t split = path.substr(0, end).rfind('_');
  int64_t cores = 0;
  if (end == absl::string_view::npos || split == absl::string_view::npos ||
      !absl::SimpleAtoi(path.substr(split + 1, end - split - 1), &cores)) {
    return {};
  }
  Row cells = {{"chip", path.substr(0, split)}};
  const absl::StatusOr<Chip> chip = ChipOf(cells, options.own_chip);
  if (chip.ok() && chip->cube_cores != cores) {
    cells.Set(kBankCoresColumn, cores);
    cells.Set("max_cores", cores);
  }
  return cells;
}

absl::Status SetEntry(absl::string_view line, const Row& flags, Row& row) {
  CUBEPLAN_ASSIGN_OR_RETURN(Query entry,
                            ReadBankEntry(Fields::OfJson(line, row.origin())));
  // One type code stands for two types; --dtype chooses between them.
  const absl::StatusOr<DataType> flagged = ParseDataType(flags.Get("dtype"));
  Problem& p = entry.problem;
  for (DataType* type : {&p.a_dtype, &p.b_dtype, &p.c_dtype}) {
    if (!flagged.ok() || IsInteger(*flagged) || IsInteger(*type)) continue;
    if (BitsOf(*type) == BitsOf(*flagged)) *type = *flagged;
  }
  row.Set("kernel", entry.kernel);
  SetProblem(p, row);
  SetTilingCells(entry.tiling, row);
  return absl::OkStatus();
}

// Why the entry must not be installed; empty if it may be. What cubeplan cannot
// judge, such as the entry of an unknown operator, is kept.
absl::StatusOr<std::string> FaultOf(const Fields& entry, const Query& setting,
                                    const ExportOptions& options) {
  const absl::StatusOr<Query> query = ReadBankEntry(entry, setting);
  if (!query.ok()) return "";
  const absl::StatusOr<Plan> plan = options.evaluate(*query);
  if (absl::IsInvalidArgument(plan.status())) return "";
  CUBEPLAN_RETURN_IF_ERROR(plan.status());
  if (plan->status != PlanStatus::kIllegal && !WarnsOfSharedKey(*plan) &&
      !WarnsOfRace(*plan)) {
    return "";
  }
  const Problem& p = query->problem;
  return absl::StrFormat("the unsafe entry for %dx%dx%d %s: %s", p.m, p.n, p.k,
                         TypesText(p), plan->message);
}

}  // namespace

absl::StatusOr<Input> ImportBank(Source& source, const InputOptions& options) {
  const absl::string_view text = Trimmed(source.head());
  if (text.front() == '[' || Trimmed(text.substr(0, text.find('\n'))) == "{") {
    return source.Error(
        "a bank has one whole entry on each line, and the operator reads no "
        "other layout: no array around them, and no line breaks inside one");
  }
  const Row named = CellsOfName(source.name(), options);
  Input table{.kind = InputKind::kBank, .columns = {"id"}};
  for (const auto& cell : named.cells()) table.columns.push_back(cell.first);
  table.next = [&source, named, options, entries = 0]() mutable -> NextRow {
    for (std::string line; source.NextLine(line);) {
      if (Trimmed(line).empty()) continue;
      Row row = named;
      row.Set("id", absl::StrCat("entry_", ++entries));
      row.set_origin(source.Origin(source.line_number()));
      row.set_fault(SetEntry(line, options.defaults, row));
      return row;
    }
    CUBEPLAN_RETURN_IF_ERROR(source.status());
    return std::nullopt;
  };
  return table;
}

absl::StatusOr<bool> UpdateBank(const std::string& name, const Query& setting,
                                const JsonCells& fresh,
                                const ExportOptions& options, Exported& out) {
  CUBEPLAN_ASSIGN_OR_RETURN(const std::string existing, options.existing(name));
  const std::map<std::string, std::string> newer(fresh.begin(), fresh.end());
  std::set<std::string> replaced;
  int64_t kept = 0, unsafe = 0, overruling = 0, added = 0;
  std::string contents;
  Source source(existing, "the existing " + name);
  for (std::string line; source.NextLine(line);) {
    if (Trimmed(line).empty()) continue;
    const Fields entry = Fields::OfJson(line, "");
    if (!entry.Has("info_dict.m")) {
      return Invalid(source.Origin(source.line_number()),
                     ": this is no bank entry, so nothing was written; mend "
                     "the file, or export to another place");
    }
    const auto rival = newer.find(PackedKey(entry));
    if (rival != newer.end() && !rival->second.empty()) {
      if (replaced.insert(rival->first).second)
        contents += rival->second + "\n";
      continue;
    }
    CUBEPLAN_ASSIGN_OR_RETURN(const std::string fault,
                              FaultOf(entry, setting, options));
    if (!fault.empty()) {
      ++unsafe;
      out.Note(options.drop_unsafe ? "took out" : "warning: kept", " line ",
               source.line_number(), " of ", name, ", ", fault);
      if (options.drop_unsafe) continue;
    }
    ++kept;
    overruling += rival != newer.end();
    absl::StrAppend(&contents, Trimmed(line), "\n");
  }
  CUBEPLAN_RETURN_IF_ERROR(source.status());
  for (const auto& [key, line] : fresh) {
    if (line.empty() || replaced.contains(key)) continue;
    ++added;
    contents += line + "\n";
  }

  if (unsafe > 0 && !options.drop_unsafe) {
    out.Note("warning: ", name, " has ", Counted(unsafe, "unsafe line"),
             ", which can give wrong sums or fail to launch; --drop-unsafe "
             "takes such lines out");
  }
  if (overruling > 0) {
    out.Note("warning: the existing ", name, " keeps ",
             Counted(overruling, "line"),
             " for rows that were not written, and the operator will go on "
             "using those; for its default, export into a new folder");
  }
  const bool drops = options.drop_unsafe && unsafe > 0;
  if (added == 0 && replaced.empty() && !drops) return false;
  out.files.push_back({name, std::move(contents)});
  out.Note(name, ": ", added, " new, ", replaced.size(), " replaced, ", kept,
           " kept");
  return true;
}

}  // namespace cubeplan::formats
