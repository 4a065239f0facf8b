#include "client/cli/options.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/text.h"

namespace cubeplan::cli {
namespace {

using formats::ColumnPart;

// The groups of flags that several commands share.
enum Takes : uint16_t {
  kShape = 1 << 0,
  kFile = 1 << 1,
  kProblem = 1 << 2,
  kSearch = 1 << 3,
  kModel = 1 << 4,
  kTable = 1 << 5,  // It prints a table.
  kService = 1 << 6,
  kAboutShape = kShape | kProblem | kSearch | kTable | kService,
  kAboutFile = kFile | kProblem | kService,
};

struct CommandSpec {
  Command command;
  const char* family;  // Of a command of two words, the first.
  const char* name;
  int takes;
  const char* summary;
  const char* example;
};

constexpr CommandSpec kCommands[] = {
    {Command::kPlan, "", "plan", kAboutShape,
     "Find the best tiling of a shape or a range of M",
     "plan 8192x8192x8192 --dtype fp16 --trans-b --chip 910B1"},
    {Command::kLookup, "", "lookup", kAboutShape,
     "Give a stored plan, and never search",
     "lookup 8192x8192x8192 --dtype fp16 --trans-b --chip 910B1"},
    {Command::kExplain, "", "explain", kAboutShape,
     "Give the reasons for a plan, and what else helps",
     "explain 16x6144x4096 --dtype bf16 --chip 910B4 --trace trace.json"},
    {Command::kTune, "", "tune", kAboutFile | kSearch | kModel | kTable,
     "Plan a table, a profiler export or a config.json",
     "tune config.json --chip 910B4 --tp 8 --tokens 1:4096 -o plans.csv"},
    {Command::kEvaluate, "", "evaluate", kAboutFile | kModel | kTable,
     "Check given tilings, and emulate their times",
     "evaluate plans.csv --format csv"},
    {Command::kVerify, "", "verify", kAboutFile | kModel | kTable,
     "Run real numbers through the emulated buffers", "verify plans.csv"},
    {Command::kExport, "", "export", kAboutFile,
     "Write plans in the form that a kernel loads",
     "export plans.csv --to header -o tiling.h"},
    {Command::kReport, "", "report", kAboutFile | kModel,
     "Write one HTML page about a table of plans",
     "report plans.csv -o report.html"},
    {Command::kMeasure, "", "measure", kAboutFile | kSearch | kTable,
     "Time the best few tilings on your own card",
     "measure plans.csv --run ./time_matmul.sh -o measured.csv"},
    {Command::kCalibrate, "", "calibrate", kProblem | kService,
     "Fit the timing model to measured times",
     "calibrate timings.csv -o calibration.json"},
    {Command::kChips, "", "chips", kTable | kService, "List the chips",
     "chips --format csv"},
    {Command::kJobsList, "jobs", "list", kTable | kService, "List the jobs",
     "jobs list --server 127.0.0.1:7910"},
    {Command::kJobsWatch, "jobs", "watch", kTable | kService,
     "Wait for a job to end", "jobs watch 1 --server 127.0.0.1:7910"},
    {Command::kJobsResults, "jobs", "results", kTable | kService,
     "Give the rows that a job has finished",
     "jobs results 1 --server 127.0.0.1:7910 -o plans.csv"},
    {Command::kJobsCancel, "jobs", "cancel", kTable | kService,
     "Stop a job, and keep its finished rows",
     "jobs cancel 1 --server 127.0.0.1:7910"},
    {Command::kStoreStats, "store", "stats", kTable | kService,
     "Count what the store holds", "store stats"},
    {Command::kStoreList, "store", "list", kTable | kService,
     "List the stored plans or measurements",
     "store list --measurements -o timings.csv"},
    {Command::kStorePrune, "store", "prune", kTable | kService,
     "Delete plans, ended jobs or measurements",
     "store prune --stale --jobs --older-than 30"},
    {Command::kStoreCheck, "store", "check", kService, "Look for damage",
     "store check --db team.db"},
    {Command::kStoreBackup, "store", "backup", 0,
     "Copy the whole store, even while it is in use",
     "store backup backup.db --db team.db"},
    {Command::kStoreExport, "store", "export", 0,
     "Write a snapshot, for clients or for another store",
     "store export plans.snapshot"},
    {Command::kStoreMerge, "store", "merge", 0,
     "Take in a snapshot or another store", "store merge plans.snapshot"},
};

struct ColumnHelp {
  const char* column;
  const char* value;
  const char* help;
};

// The flags of the other columns are only listed, to keep the help short.
constexpr ColumnHelp kColumnHelp[] = {
    {"chip", "NAME", "Such as 910B1; `cubeplan chips` lists them"},
    {"kernel", "NAME", "matmul_api (default), matmul_v3 or catlass"},
    {"dtype", "TYPE", "Of A, B and C: fp16, bf16, fp32, hf32, int8, ..."},
    {"c_dtype", "TYPE", "Of C alone"},
    {"trans_a", "", "A is stored [k,m]"},
    {"trans_b", "", "B is stored [n,k], as a linear layer's weight is"},
    {"b_format", "ND|NZ", "How B lies in memory"},
    {"bias", "", "A row is added to C"},
    {"batch", "N", "Independent matmuls in one launch"},
    {"groups", "N", "Experts; M counts the rows of all of them"},
    {"cache", "cold|warm", "Warm: the last launch left the operands in L2"},
    {"max_cores", "N", "Use at most this many cube cores"},
    {"deterministic", "", "No atomics, no summation order that depends on M"},
};

std::string FlagOf(absl::string_view column) {
  return "--" + absl::StrReplaceAll(column, {{"_", "-"}});
}

// CLI11 would read "010" as octal, and let "nan" through a range.
template <typename Number>
CLI::Option* AddNumber(CLI::App& app, const std::string& name, double low,
                       double high, const std::function<void(Number)>& set,
                       const std::string& help) {
  const auto parse = [=](const std::string& text) {
    constexpr bool kWhole = std::is_integral_v<Number>;
    double value = 0;
    if (!absl::SimpleAtod(text, &value) || !(value >= low && value <= high) ||
        (kWhole && value != std::floor(value))) {
      throw CLI::ValidationError(absl::StrCat(
          name, " is '", text, "'; it must be a ", kWhole ? "whole " : "",
          "number from ", low, " to ", static_cast<int64_t>(high)));
    }
    set(static_cast<Number>(value));
  };
  return app.add_option_function<std::string>(name, parse, help)
      ->type_name("N");
}

template <typename Number>
CLI::Option* AddNumber(CLI::App& app, const std::string& name, double low,
                       double high, Number& target, const std::string& help) {
  return AddNumber<Number>(
      app, name, low, high, [&target](Number value) { target = value; }, help);
}

template <typename Enum>
CLI::Option* AddEnum(CLI::App& app, const std::string& name, Enum& target,
                     const std::string& help) {
  const auto parse = [name, &target](const std::string& text) {
    const absl::StatusOr<Enum> value = ParseEnum<Enum>(text);
    if (!value.ok()) {
      throw CLI::ValidationError(name, std::string(value.status().message()));
    }
    target = *value;
  };
  return app.add_option_function<std::string>(name, parse, help)
      ->type_name(absl::StrJoin(EnumNames<Enum>::kNames, "|"));
}

CLI::Option* AddPath(CLI::App& app, const std::string& name,
                     std::string& target, const std::string& help) {
  const auto set = [name, &target](const std::string& path) {
    // An unset shell variable must not pass for "the default".
    if (path.empty()) throw CLI::ValidationError(name, "the path is empty");
    target = path;
  };
  return app.add_option_function<std::string>(name, set, help)
      ->type_name("PATH");
}

CLI::Option* AddColumnFlag(CLI::App& app, const formats::Column& column,
                           formats::Row& cells) {
  const absl::string_view name = column.name;
  const auto set = [&cells, name](const std::string& text) {
    cells.Set(name, text);
  };
  return column.type == formats::CellType::kFlag
             ? app.add_flag(FlagOf(name))->each(set)
             : app.add_option_function<std::string>(FlagOf(name), set);
}

// Returns the help text for the flags that have no line of their own.
std::string AddProblemFlags(CLI::App& app, Options& options) {
  app.option_defaults()->group("Problem");
  std::string problem;
  std::string tiling;
  for (const formats::Column& column : formats::KnownColumns()) {
    if (column.part > ColumnPart::kTiling) continue;
    CLI::Option* flag = AddColumnFlag(app, column, options.cells);
    const auto* help = std::ranges::find_if(
        kColumnHelp, [&](const auto& h) { return h.column == column.name; });
    if (help != std::end(kColumnHelp)) {
      flag->description(help->help)->type_name(help->value);
    } else {
      flag->group("");
      absl::StrAppend(column.part == ColumnPart::kTiling ? &tiling : &problem,
                      FlagOf(column.name), " ");
    }
  }
  AddPath(app, "--chip-file", options.chip_file,
          "A platform .ini, for a chip that is not built in");
  AddPath(app, "--calibration", options.calibration_file,
          "Timing constants from `cubeplan calibrate`");
  return absl::StrCat(
      "Each column of the plan table is a flag, which fills the cells left "
      "blank:\n",
      Wrapped("  ", problem),
      "A search keeps the tiling cells that are given:\n",
      Wrapped("  ", tiling), "\n");
}

void AddSearchFlags(CLI::App& app, Options& options) {
  app.option_defaults()->group("Search");
  AddEnum(app, "--effort", options.effort, "Default: normal");
  AddNumber(app, "--top", 1, kMaxTop, options.top,
            "How many different tilings to give");
  app.add_flag("--improve", options.improve,
               "The given tiling is the baseline to beat");
  AddNumber<double>(
      app, "--deadline", 0.001, 1e6,
      [&](double seconds) { options.deadline = absl::Seconds(seconds); },
      "Cut each search short, with its best plan so far")
      ->type_name("SECONDS");
}

void AddModelFlags(CLI::App& app, formats::ModelOptions& model) {
  app.option_defaults()->group("For a config.json");
  AddNumber(app, "--tp", 1, kMaxBatch, model.tensor_parallel,
            "Tensor-parallel ranks");
  AddNumber(app, "--ep", 1, kMaxBatch, model.expert_parallel,
            "Expert-parallel ranks");
  app.add_option("--tokens", model.tokens,
                 "Such as 1,16,256 or 1:4096 (the default)")
      ->type_name("LIST");
}

void AddStoreFlag(CLI::App& app, Options& options) {
  AddPath(app, "--db", options.store_path,
          "The store; default: ~/.cache/cubeplan/store.db");
}

void AddServiceFlags(CLI::App& app, Options& options) {
  app.option_defaults()->group("Service");
  ClientOptions& client = options.client;
  AddStoreFlag(app, options);
  AddNumber(app, "--threads", 1, 1024, options.threads,
            "Default: one for each core");
  CLI::Option* server =
      app.add_option("--server", client.addresses,
                     "Ask servers instead: HOST:PORT or unix:PATH")
          ->type_name("ADDR,...")
          ->delimiter(',')
          ->allow_extra_args(false)
          ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  server->excludes("--db");
  for (CLI::Option* flag : {
           app.add_flag("--tls", client.tls, "Trust the system's authorities"),
           AddPath(app, "--tls-ca", client.tls_ca_file, "Trust this authority"),
           AddPath(app, "--tls-cert", client.tls_cert_file,
                   "Your certificate, for mutual TLS"),
           AddPath(app, "--tls-key", client.tls_key_file, "Its key"),
           app.add_option("--tls-server-name", client.tls_server_name,
                          "The name in the server's certificate")
               ->type_name("NAME"),
           AddPath(app, "--token-file", client.token_file, "A bearer token"),
       }) {
    flag->needs(server);
  }
}

void AddFormatFlag(CLI::App& app, Options& options) {
  AddEnum(app, "--format", options.format, "Default: text, or as -o ends");
}

void AddExpandFlag(CLI::App& app, Options& options) {
  app.add_flag("--expand", options.expand, "Give a row for each M of a range");
}

void AddMeasureFlags(CLI::App& app, Options& options) {
  options.top = 4;
  app.add_option("--run", options.run,
                 "Times the tiling in $CUBEPLAN_*; prints us last")
      ->type_name("COMMAND")
      ->required();
  AddNumber(app, "--repeats", 3, 1000, options.repeats,
            "Runs of each tiling; default: 5");
  AddNumber(app, "--timeout", 0.001, 1e6, options.run_timeout_seconds,
            "For each run; default: 300")
      ->type_name("SECONDS");
}

void AddCalibrateFlags(CLI::App& app, Options& options) {
  app.add_option("FILE", options.timing_files,
                 "Plan tables with duration_us, or timed transfers")
      ->type_name("")
      ->required();
  AddPath(app, "-o,--output", options.output, "Where the constants go");
  AddEnum(app, "--format", options.format,
          "json, csv: the rows, with held-out predictions");
  AddNumber(app, "--folds", 0, 20, options.folds,
            "For cross-validation by shape; default: 5");
  app.add_flag("--from-scratch", options.from_scratch,
               "Start from documented figures, not fitted ones");
}

void AddPruneFlags(CLI::App& app, PruneOptions& prune) {
  app.add_flag("--stale", prune.stale_plans, "Plans of other versions");
  app.add_flag("--plans", prune.all_plans, "All plans");
  app.add_flag("--jobs", prune.ended_jobs, "Jobs that have ended");
  app.add_flag("--measurements", prune.measurements, "Measured times");
  AddNumber<double>(
      app, "--older-than", 0, 1e5,
      [&](double days) { prune.older_than = absl::Hours(24 * days); },
      "Spare whatever is younger")
      ->type_name("DAYS");
}

void AddOwnFlags(CLI::App& app, Command command, Options& options) {
  switch (command) {
    case Command::kPlan:
    case Command::kLookup:
      AddExpandFlag(app, options);
      break;
    case Command::kExplain:
      AddPath(app, "--trace", options.trace_file,
              "Write a trace that Perfetto opens");
      break;
    case Command::kTune:
      AddExpandFlag(app, options);
      app.add_flag("--detach", options.detach,
                   "Leave a job on --server, and print its id");
      app.add_option("--request-id", options.request_id,
                     "The same id again makes no second job");
      break;
    case Command::kExport:
      options.top = 4;
      AddEnum(app, "--to", options.export_target, "")->required();
      AddPath(app, "-o,--output", options.output, "A file, a folder/ or -")
          ->required();
      AddNumber(app, "--top", 1, kMaxTop, options.top,
                "Triton configurations for a row; default: 4");
      break;
    case Command::kReport:
      AddPath(app, "-o,--output", options.output, "A file, a folder/ or -")
          ->required();
      break;
    case Command::kMeasure:
      AddMeasureFlags(app, options);
      break;
    case Command::kCalibrate:
      AddCalibrateFlags(app, options);
      break;
    case Command::kChips:
      AddPath(app, "--chip-file", options.chip_file,
              "Show how this platform .ini is read");
      break;
    case Command::kJobsWatch:
    case Command::kJobsResults:
    case Command::kJobsCancel:
      AddNumber(app, "ID", 1, 1e15, options.job_id, "The job's number")
          ->type_name("")
          ->required();
      break;
    case Command::kStoreList:
      app.add_flag("--measurements", options.list_measurements,
                   "List measured times, not plans");
      break;
    case Command::kStorePrune:
      AddPruneFlags(app, options.prune);
      break;
    case Command::kStoreBackup:
    case Command::kStoreExport:
      AddPath(app, "FILE,-o,--output", options.output, "The file to write")
          ->required();
      AddStoreFlag(app, options);
      break;
    case Command::kStoreMerge:
      AddPath(app, "FILE", options.input, "The file to read")->required();
      AddStoreFlag(app, options);
      break;
    default:
      break;
  }
}

void AddFlags(CLI::App& app, const CommandSpec& spec, Options& options) {
  if (spec.takes & kShape) {
    app.add_option("SHAPE", options.input,
                   "MxNxK; M may be a range, as in 1:4096x6144x4096")
        ->type_name("");
  }
  if (spec.takes & kFile) {
    app.add_option("FILE", options.input, "A file, - or a shape MxNxK")
        ->type_name("")
        ->required();
  }
  AddOwnFlags(app, spec.command, options);
  if (spec.takes & kTable) {
    AddFormatFlag(app, options);
    AddPath(app, "-o,--output", options.output, "Default: standard output");
  }
  std::string footer;
  if (spec.takes & kProblem) footer = AddProblemFlags(app, options);
  if (spec.takes & kSearch) AddSearchFlags(app, options);
  if (spec.takes & kModel) AddModelFlags(app, options.model);
  if (spec.takes & kService) AddServiceFlags(app, options);
  app.footer(absl::StrCat(footer, "Example:\n  cubeplan ", spec.example));
}

// Adds every command, but the flags of only the one that `words` begin with.
// Returns that one, or its family, or `root`.
CLI::App* AddCommands(CLI::App& root, const std::vector<std::string>& words,
                      Options& options) {
  std::map<std::string, CLI::App*> families = {{"", &root}};
  CLI::App* chosen = &root;
  for (const CommandSpec& spec : kCommands) {
    const std::string family = spec.family;
    CLI::App*& parent = families[family];
    if (parent == nullptr) {
      parent = root.add_subcommand(
          family, family == "jobs" ? "Follow the batch jobs of a server"
                                   : "Look after the stored plans");
      parent->group("Commands");
      parent->footer(absl::StrCat("Example:\n  cubeplan ", spec.example));
      if (words[0] == family) chosen = parent;
    }
    CLI::App* app =
        parent->add_subcommand(spec.name, spec.summary)->group("Commands");
    if (family.empty() ? words[0] == spec.name
                       : words[0] == family && words[1] == spec.name) {
      options.command = spec.command;
      AddFlags(*app, spec, options);
      chosen = app;
    }
  }
  return chosen;
}

// Leaves out the notes on which flag needs which, so that lines stay short.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() {
    column_width(28);
    label("SUBCOMMAND", "COMMAND");
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_size() == 0 ? "" : " " + option->get_type_name();
  }
};

void InferFormat(const CLI::App& app, Options& options) {
  const CLI::Option* flag = app.get_option_no_throw("--format");
  if (options.command == Command::kCalibrate || flag == nullptr ||
      flag->count() > 0) {
    return;
  }
  if (absl::EndsWithIgnoreCase(options.output, ".csv")) {
    options.format = OutputFormat::kCsv;
  } else if (absl::EndsWithIgnoreCase(options.output, ".json")) {
    options.format = OutputFormat::kJson;
  }
}

}  // namespace

absl::StatusOr<Options> ParseOptions(int argc, const char* const* argv) {
  Options options;
  CLI::App root("Plans matmul tilings for Ascend NPUs, with no card needed.",
                "cubeplan");
  root.formatter(std::make_shared<HelpFormatter>());
  root.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  root.require_subcommand(0, 1);
  const std::vector<std::string> words = {argc > 1 ? argv[1] : "",
                                          argc > 2 ? argv[2] : ""};
  const CLI::App* app = AddCommands(root, words, options);
  root.set_version_flag("--version", "", "Print the versions and exit");
  root.footer(absl::StrCat(
      "Exit codes: 0 done; 1 a row is illegal or failed; 2 bad usage, input or "
      "output;\n3 lookup found nothing; 4 the server or the store failed.\n\n"
      "Example:\n  cubeplan ",
      kCommands[0].example));

  std::string problem;
  try {
    root.parse(argc, argv);
  } catch (const CLI::CallForVersion&) {
    return Options{.command = Command::kVersion};
  } catch (const CLI::CallForHelp&) {
    return Options{.help =
                       absl::StrReplaceAll(root.help(), {{"\n\n\n", "\n\n"}})};
  } catch (const CLI::ParseError& error) {
    problem = error.what();
  }
  if (options.command == Command::kHelp) {
    std::vector<std::string> names;
    for (const CLI::App* command : app->get_subcommands({})) {
      names.push_back(command->get_name());
    }
    const std::string& word = words[app == &root ? 0 : 1];
    problem = absl::StrCat(
        word.empty() ? "a command is needed" : "'" + word + "' is no command",
        "; the commands are ", absl::StrJoin(names, ", "));
  }
  if (problem.empty()) {
    InferFormat(*app, options);
    return options;
  }
  std::string path;
  for (; app != nullptr; app = app->get_parent()) {
    path = absl::StrCat(app->get_name(), " ", path);
  }
  return absl::InvalidArgumentError(
      absl::StrCat(problem, ". See `", path, "--help`"));
}

}  // namespace cubeplan::cli
