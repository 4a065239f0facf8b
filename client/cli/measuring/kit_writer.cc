// Decides how each candidate reaches the card, and writes the kit.

#include <algorithm>
#include <limits>
#include <set>
#include <sstream>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/exit_code.h"
#include "client/cli/measuring/checks.h"
#include "client/cli/measuring/kit.h"
#include "client/formats/bank/bank.h"
#include "client/formats/kit_results.h"
#include "client/formats/table_writer.h"
#include "client/formats/text/cells.h"
#include "client/formats/text/json.h"
#include "domain/operands.h"
#include "domain/status_macros.h"
#include "domain/stock.h"
#include "kit_assets.h"

namespace cubeplan::cli {
namespace {

namespace fs = std::filesystem;
using formats::JsonString;

constexpr absl::string_view kProjectTarget = "kernel";

// How a candidate's tiling gets to its kernel.
struct Delivery {
  std::string obstacle;  // Empty if it does.
  bool in_project = false;
  std::vector<formats::OutputFile> bank;  // Its entries, if it needs any.
};

// A range is timed at its largest M.
Result AtLargestM(Result row) {
  row.query.m_min = row.plan.m_min = row.plan.m_max = 0;
  row.row.Set("m_min", "");
  row.row.Set("m_max", "");
  return row;
}

int64_t HintOf(const Result& row) {
  return formats::ParseInteger(row.row.Get("tuning_config")).value_or(0);
}

std::string WhyOmitted(const formats::Exported& exported) {
  return exported.omitted.empty() ? absl::StrJoin(exported.notes, " ")
                                  : exported.omitted[0].second;
}

// The types of which stock_problem.py can make tensors.
bool HasTensors(DataType type) { return BitsOf(type) >= 16 || IsInteger(type); }

absl::StatusOr<Delivery> DeliveryOf(const Result& given, Client& client) {
  const Result row = AtLargestM(given);
  const Problem& p = row.query.problem;
  if (HasProject(row.query.kernel)) {
    CUBEPLAN_ASSIGN_OR_RETURN(const formats::Exported project,
                              ExportRows(kProjectTarget, {&row, 1}, client));
    return Delivery{project.files.empty() ? WhyOmitted(project) : "", true};
  }
  if (OperatorTypesOf(row).empty()) {
    return Delivery{absl::StrCat("no built-in runner has the kernel ",
                                 row.query.kernel, "; give yours with --run")};
  }
  for (const DataType type : {p.a_dtype, p.b_dtype, p.c_dtype}) {
    if (HasTensors(type)) continue;
    return Delivery{absl::StrCat("the built-in runner makes no tensors of ",
                                 NameOf(type), "; give yours with --run")};
  }
  if (formats::IsOperatorDefault(row) ||
      (HintOf(row) > 0 && row.plan.deployable)) {
    return Delivery{};
  }
  // To run it would time the default under this tiling's name.
  if (formats::FamilyOf(row.query.kernel).bank == nullptr)
    return Delivery{
        "an eager call of torch_npu cannot make the stock operator run this "
        "tiling"};
  CUBEPLAN_ASSIGN_OR_RETURN(
      formats::Exported bank,
      ExportRows(formats::kBankExporter.target, {&row, 1}, client));
  if (bank.files.empty())
    return Delivery{"no bank can hold it: " + WhyOmitted(bank)};
  return Delivery{.bank = std::move(bank.files)};
}

// The cases that share a process.
struct Batch {
  std::vector<int64_t> cases;
  std::set<std::string> keys;
  std::map<std::string, std::string> bank;  // By the name of each file.
};

// A process reads its bank once, and a key has one entry. The first batch has
// none, for the defaults: an entry also reaches other problems than its own.
void Place(int64_t number, const Result& row, const Delivery& delivery,
           std::vector<Batch>& batches) {
  std::vector<std::string> keys;
  for (const formats::OutputFile& file : delivery.bank) {
    const formats::Bank& bank = *formats::FamilyOf(row.query.kernel).bank;
    for (const formats::Row& key : bank.keys_of(row.query.problem))
      keys.push_back(file.name + formats::PackedKey(key));
  }
  const auto is_taken = [&](size_t index) {
    return std::ranges::any_of(keys, [&](const std::string& key) {
      return index == 0 || batches[index].keys.contains(key);
    });
  };
  size_t index = 0;
  while (index < batches.size() && is_taken(index)) ++index;
  if (index == batches.size()) batches.emplace_back();
  Batch& batch = batches[index];
  batch.cases.push_back(number);
  batch.keys.insert(keys.begin(), keys.end());
  for (const formats::OutputFile& file : delivery.bank)
    batch.bank[file.name] += file.contents;
}

// For every group, also the idle ones. Empty unless the operator has groups.
std::vector<int64_t> GroupRowsOf(const Result& row) {
  const Problem& p = row.query.problem;
  if (!row.row.Has("tuning_config") && p.groups == 1) return {};
  std::vector<int64_t> rows = p.group_rows;
  for (int64_t i = 0; p.group_rows.empty() && i < MatrixCount(p); ++i)
    rows.push_back(MatrixRows(p, i));
  rows.resize(p.groups);
  return rows;
}

std::string CaseJson(int64_t number, const Result& row, bool has_entry) {
  const Problem& p = row.query.problem;
  std::string json = absl::StrCat("{\"case\": ", number);
  const auto add = [&](absl::string_view name, const auto&... value) {
    absl::StrAppend(&json, ", \"", name, "\": ", value...);
  };
  const auto add_name = [&](absl::string_view name, auto value) {
    add(name, JsonString(NameOf(value)));
  };
  const auto add_flag = [&](absl::string_view name, bool value) {
    add(name, value ? "true" : "false");
  };
  add("m", p.m);
  add("n", p.n);
  add("k", p.k);
  add("batch", p.batch);
  add("group_rows", "[", absl::StrJoin(GroupRowsOf(row), ", "), "]");
  add("scale_group", p.scale_group);
  add("lda", p.lda);
  add("ldb", p.ldb);
  add("ldc", p.ldc);
  add_name("a_dtype", p.a_dtype);
  add_name("b_dtype", p.b_dtype);
  add_name("c_dtype", p.c_dtype);
  add_name("bias_dtype", BiasTypeOf(p));
  add_name("a_format", p.a_format);
  add_name("b_format", p.b_format);
  add_name("quant", p.quant);
  add_name("epilogue", p.epilogue);
  add_name("cache", p.cache);
  add_flag("trans_a", p.trans_a);
  add_flag("trans_b", p.trans_b);
  add_flag("bias", p.bias);
  add("operators", "[\"", absl::StrJoin(OperatorTypesOf(row), "\", \""), "\"]");
  add_flag("converts", WarnsOf(row.plan, kConversionRule));
  add_flag("has_entry", has_entry);
  add("hint", HintOf(row));
  // The tiling of a closed tiler is only our guess.
  add("blocks",
      !has_entry && row.plan.baseline_approximate ? 0 : row.plan.tiling->cores);
  return json + "}";
}

class KitMaker {
 public:
  explicit KitMaker(Client& client) : client_(client) {}

  absl::Status Offer(const Trial& trial, size_t trial_number,
                     Candidate& candidate) {
    const Result& row = candidate.result;
    CUBEPLAN_ASSIGN_OR_RETURN(Delivery delivery, DeliveryOf(row, client_));
    if (delivery.obstacle.empty() && !entries_.empty() &&
        row.query.chip != chip()) {
      delivery.obstacle = absl::StrCat("this run is on an ", chip().name,
                                       "; measure each chip's rows apart");
    }
    if (!delivery.obstacle.empty()) {
      candidate.failure = absl::FailedPreconditionError(delivery.obstacle);
      return absl::OkStatus();
    }
    formats::Row cells = row.row;
    cells.Set(kTrialColumn, trial_number);
    if (candidate.is_baseline) {
      cells.Set(kRoleColumn,
                trial.baseline_is_vendors ? kVendorsRole : kUsersRole);
    }
    entries_.push_back({&candidate, std::move(delivery), std::move(cells)});
    return absl::OkStatus();
  }

  absl::StatusOr<KitFiles> Finish(const Options& options,
                                  std::vector<std::string> columns) {
    out_.kit = {.is_suite = options.suite,
                .repeats = options.repeats > 0 ? options.repeats : kLeastRuns};
    if (entries_.empty()) return std::move(out_);
    CUBEPLAN_RETURN_IF_ERROR(AddProject());
    AddStockCases();
    CUBEPLAN_RETURN_IF_ERROR(AddTable(std::move(columns)));
    out_.files.insert(out_.files.end(),
                      {{"README.md", kKitReadme},
                       {"run.py", kKitDriver},
                       {"stock_runner.py", kKitStockRunner},
                       {"stock_problem.py", kKitStockProblem}});
    AddSettings(options);
    return std::move(out_);
  }

 private:
  struct Entry {
    Candidate* candidate = nullptr;
    Delivery delivery;
    formats::Row cells;  // Its row of cases.csv.
  };

  const Chip& chip() const { return entries_[0].candidate->result.query.chip; }

  int64_t Number(Entry& entry) {
    const int64_t number = std::ssize(out_.kit.cases);
    out_.kit.cases[number] = entry.candidate;
    entry.cells.Set(kCaseColumn, number);
    return number;
  }

  // The project numbers its own cases from 0, so they come first.
  absl::Status AddProject() {
    std::vector<Result> rows;
    std::vector<int64_t> numbers;
    for (Entry& entry : entries_) {
      if (!entry.delivery.in_project) continue;
      numbers.push_back(Number(entry));
      rows.push_back(AtLargestM(entry.candidate->result));
    }
    if (rows.empty()) return absl::OkStatus();
    CUBEPLAN_ASSIGN_OR_RETURN(formats::Exported project,
                              ExportRows(kProjectTarget, rows, client_));
    if (!project.omitted.empty()) {
      return formats::Invalid("these rows cannot share the kernel's project: ",
                              WhyOmitted(project));
    }
    for (formats::OutputFile& file : project.files) {
      file.name = "kernel/" + file.name;
      out_.files.push_back(std::move(file));
    }
    batches_.push_back(absl::StrCat(R"({"runner": "kernel", "cases": [)",
                                    absl::StrJoin(numbers, ", "), "]}"));
    return absl::OkStatus();
  }

  void AddStockCases() {
    std::vector<Batch> batches(1);
    for (Entry& entry : entries_) {
      if (entry.delivery.in_project) continue;
      const Result& row = entry.candidate->result;
      const int64_t number = Number(entry);
      cases_.push_back(CaseJson(number, row, !entry.delivery.bank.empty()));
      Place(number, row, entry.delivery, batches);
    }
    for (size_t i = 0; i < batches.size(); ++i) {
      if (batches[i].cases.empty()) continue;
      const std::string root = absl::StrCat("banks/", i);
      for (auto& [name, lines] : batches[i].bank) {
        out_.files.push_back(
            {absl::StrCat(root, "/", chip().name, "/unified_bank/", name),
             std::move(lines)});
      }
      batches_.push_back(absl::StrCat(
          R"({"runner": "stock", "bank": ")", root, R"(", "cases": [)",
          absl::StrJoin(batches[i].cases, ", "), "]}"));
    }
  }

  absl::Status AddTable(std::vector<std::string> columns) {
    columns.insert(columns.begin(),
                   {std::string(kCaseColumn), std::string(kTrialColumn),
                    std::string(kRoleColumn)});
    std::ostringstream table;
    formats::TableWriter writer(table, formats::TableFormat::kCsv,
                                formats::OutputColumns(std::move(columns)));
    for (const Entry& entry : entries_) writer.Write(entry.cells);
    CUBEPLAN_RETURN_IF_ERROR(writer.Finish());
    out_.files.push_back({kKitCasesFile, table.str()});
    return absl::OkStatus();
  }

  // Another timeout or more repeats leave the id, and so the times taken.
  void AddSettings(const Options& options) {
    double least_clock_mhz = std::numeric_limits<double>::infinity();
    for (const Entry& entry : entries_) {
      least_clock_mhz = std::min(least_clock_mhz,
                                 LeastClockMhz(entry.candidate->result.query));
    }
    std::string all;
    for (const formats::OutputFile& file : out_.files) all += file.contents;
    out_.kit.id = absl::StrFormat("%016x", std::hash<std::string>()(all));
    out_.files.push_back(
        {kKitSettingsFile,
         absl::StrFormat(
             R"({"format": "cubeplan-kit", "version": %d, "id": "%s", "suite": %s,
 "repeats": %d, "timeout_s": %s, "least_clock_mhz": %s,
 "chip": {"name": %s, "cube_cores": %d, "l2_bytes": %d},
 "batches": [
  %s],
 "cases": [
  %s]}
)",
             formats::kKitVersion, out_.kit.id,
             options.suite ? "true" : "false", out_.kit.repeats,
             formats::JsonNumber(options.run_timeout_seconds),
             formats::JsonNumber(least_clock_mhz), JsonString(chip().name),
             chip().cube_cores, chip().l2_bytes,
             absl::StrJoin(batches_, ",\n  "),
             absl::StrJoin(cases_, ",\n  "))});
  }

  Client& client_;
  std::vector<Entry> entries_;
  std::vector<std::string> batches_;  // As JSON, like the next.
  std::vector<std::string> cases_;
  KitFiles out_;
};

absl::Status CheckMayWrite(const Kit& kit, const fs::path& folder) {
  std::error_code error;
  if (!fs::exists(folder, error)) return absl::OkStatus();
  if (!fs::is_directory(folder, error) ||
      (!IsKit(folder) && !fs::is_empty(folder, error))) {
    return formats::Invalid(folder.string(),
                            " is there already, and is no kit; name a new or "
                            "empty folder");
  }
  const fs::path path = folder / kKitResultsFile;
  if (!fs::exists(path, error)) return absl::OkStatus();
  CUBEPLAN_ASSIGN_OR_RETURN(const formats::KitResults results,
                            formats::ReadKitResults(path));
  if (results.kit_id == kit.id || results.cases.empty()) {
    if (results.kit_id != kit.id) fs::remove(path, error);
    return absl::OkStatus();
  }
  return formats::Invalid(path.string(),
                          " holds the times of another kit; name a new folder");
}

}  // namespace

bool HasProject(absl::string_view kernel) {
  return std::ranges::count(formats::FamilyOf(kernel).exporters, kProjectTarget,
                            &formats::Exporter::target) > 0;
}

absl::StatusOr<std::string> ObstacleToKit(const Result& row, Client& client) {
  CUBEPLAN_ASSIGN_OR_RETURN(Delivery delivery, DeliveryOf(row, client));
  return std::move(delivery.obstacle);
}

absl::StatusOr<KitFiles> MakeKit(const Options& options,
                                 std::vector<std::string> columns,
                                 Client& client, std::vector<Trial>& trials) {
  KitMaker maker(client);
  for (size_t i = 0; i < trials.size(); ++i) {
    for (Candidate& candidate : trials[i].candidates) {
      CUBEPLAN_RETURN_IF_ERROR(maker.Offer(trials[i], i, candidate));
    }
  }
  return maker.Finish(options, std::move(columns));
}

absl::Status WriteKit(const KitFiles& kit, const fs::path& folder) {
  CUBEPLAN_RETURN_IF_ERROR(AsBadUsage(CheckMayWrite(kit.kit, folder)));
  std::error_code ignored;  // Writing gives the reason.
  // An earlier kit's entries would pass for this one's defaults.
  fs::remove_all(folder / "banks", ignored);
  fs::remove(folder / "checked.tsv", ignored);
  // The settings are the last file, but the first to be written: they mark the
  // folder as a kit, which a second try may then write over.
  for (auto file = kit.files.rbegin(); file != kit.files.rend(); ++file) {
    const fs::path path = folder / file->name;
    fs::create_directories(path.parent_path(), ignored);
    CUBEPLAN_RETURN_IF_ERROR(AsBadUsage(
        formats::Destination(path).Write({{path.filename(), file->contents}})));
  }
  return absl::OkStatus();
}

}  // namespace cubeplan::cli
