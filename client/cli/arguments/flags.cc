#include "client/cli/arguments/flags.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/printing/layout.h"
#include "domain/parse_enum.h"
#include "domain/stock.h"

namespace cubeplan::cli {
namespace {

// CLI11 would read "010" as octal, and let "nan" through a range.
template <typename Number>
Number ParseNumber(const std::string& name, absl::string_view text, double low,
                   double high) {
  constexpr bool kWhole = std::is_integral_v<Number>;
  double value = 0;
  if (!absl::SimpleAtod(text, &value) || !(value >= low && value <= high) ||
      (kWhole && value != std::floor(value))) {
    throw CLI::ValidationError(absl::StrCat(
        name, " is '", text, "'; it must be a ", kWhole ? "whole " : "",
        "number from ", low, " to ", static_cast<int64_t>(high)));
  }
  return static_cast<Number>(value);
}

template <typename Number>
CLI::Option* AddNumber(CLI::App& app, const std::string& name, double low,
                       double high, const std::function<void(Number)>& set,
                       const std::string& help) {
  const auto parse = [=](const std::string& text) {
    set(ParseNumber<Number>(name, text, low, high));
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

// `target` is an Enum, or an optional one.
template <typename Target, typename Enum = Target>
CLI::Option* AddEnum(CLI::App& app, const std::string& name, Target& target,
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

void AddTargetFlag(CLI::App& app, Options& options) {
  const std::vector<formats::Exporter> targets = formats::ExportTargets();
  std::vector<absl::string_view> names(targets.size());
  std::ranges::transform(targets, names.begin(), &formats::Exporter::target);
  const auto parse = [targets, names, &options](const std::string& text) {
    const absl::StatusOr<size_t> index =
        internal::FindName(text, "export target", names);
    if (!index.ok()) {
      throw CLI::ValidationError("--to", std::string(index.status().message()));
    }
    options.export_target = targets[*index];
  };
  app.add_option_function<std::string>("--to", parse, "The form to write")
      ->type_name(absl::StrJoin(names, "|"))
      ->required();
}

// "first (default), second, or stock".
std::string KernelNames() {
  std::string text;
  for (const formats::FamilyFormats* family : formats::AllFamilies()) {
    absl::StrAppend(&text, family->kernel,
                    family->kernel == kDefaultKernel ? " (default)" : "", ", ");
  }
  return absl::StrCat(text, "or ", kStockKernel,
                      " for the operator that the framework would run");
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
  return column.type == CellType::kFlag
             ? app.add_flag(FlagOf(name))->each(set)
             : app.add_option_function<std::string>(FlagOf(name), set);
}

void AddMachineFlags(CLI::App& app, Options& options) {
  AddPath(app, "--chip-file", options.chip_file,
          "A platform .ini, for a chip that is not built in");
  AddPath(app, "--calibration", options.calibration_file,
          "Timing constants from `cubeplan calibrate`");
}

// Returns the help text for the flags that have no line of their own.
std::string AddProblemFlags(CLI::App& app, bool searches, Options& options) {
  app.option_defaults()->group("Problem");
  std::string problem;
  std::string tiling;
  for (const formats::Column& column : formats::KnownColumns()) {
    if (column.part > ColumnPart::kTiling) continue;
    CLI::Option* flag = AddColumnFlag(app, column, options.cells);
    if (!column.help.empty()) {
      flag->description(std::string(column.help))
          ->type_name(std::string(column.value_name));
    } else {
      flag->group("");
      absl::StrAppend(column.part == ColumnPart::kTiling ? &tiling : &problem,
                      FlagOf(column.name), " ");
    }
  }
  app.get_option("--kernel")->description(KernelNames());
  AddMachineFlags(app, options);
  return absl::StrCat(
      "Each column of the plan table is a flag, which fills the cells left "
      "blank:\n",
      Wrapped("  ", problem),
      searches ? "A search keeps the tiling cells that are given:\n"
               : "Blank tiling cells are derived, not searched for:\n",
      Wrapped("  ", tiling), "\n");
}

void AddEffortFlag(CLI::App& app, Options& options) {
  AddEnum(app, "--effort", options.effort,
          "How hard to search; default: normal");
}

void AddSearchFlags(CLI::App& app, Command command, Options& options) {
  app.option_defaults()->group("Search");
  AddEffortFlag(app, options);
  AddNumber(app, "--top", 1, kMaxTop, options.top,
            "How many different tilings to give");
  app.add_flag("--improve", options.improve,
               "The given tiling is the baseline to beat");
  if (command == Command::kLookup) return;
  AddNumber<double>(
      app, "--deadline", 0.001, 1e6,
      [&](double seconds) { options.deadline = absl::Seconds(seconds); },
      "Cut each search short, with its best plan so far")
      ->type_name("SECONDS");
}

void AddPassFlags(CLI::App& app, formats::ModelOptions& model) {
  AddEnum<std::optional<formats::Phase>, formats::Phase>(
      app, "--phase", model.phase,
      absl::StrCat("The kind of pass; default: decode up to ",
                   formats::kMostDecodeTokens, " tokens"));
  AddNumber(app, "--sampled", 1, kMaxDimension, model.sampled,
            "Rows of lm_head; default: all, or 1 in a prefill");
}

void AddModelFlags(CLI::App& app, formats::ModelOptions& model) {
  app.option_defaults()->group("For a config.json");
  AddNumber(app, "--tp", 1, kMaxBatch, model.tensor_parallel,
            "Tensor-parallel ranks");
  AddNumber(app, "--ep", 1, kMaxBatch, model.expert_parallel,
            "Expert-parallel ranks");
  AddNumber(app, "--dp", 1, kMaxBatch, model.data_parallel,
            "Data-parallel ranks; each has --tokens");
  app.add_option("--tokens", model.tokens,
                 "Token counts, such as 1,16,256; default: 1:4096")
      ->type_name("LIST");
  AddPassFlags(app, model);
}

// A list with commas, which the same flag again adds to.
void AddList(CLI::App& app, const std::string& name,
             const std::function<void(absl::string_view)>& add,
             const std::string& help) {
  const auto parse = [name, add](const std::string& text) {
    for (absl::string_view item : absl::StrSplit(text, ',')) {
      item = absl::StripAsciiWhitespace(item);
      if (item.empty()) throw CLI::ValidationError(name, "an item is empty");
      add(item);
    }
  };
  app.add_option_function<std::string>(name, parse, help)
      ->type_name("LIST")
      ->trigger_on_parse();
}

void AddCompareFlags(CLI::App& app, Options& options) {
  app.add_option("CONFIG", options.input, "A model's config.json, or -")
      ->type_name("")
      ->required();
  const auto names = [&](const std::string& name,
                         std::vector<std::string>& list, const char* help) {
    AddList(
        app, name, [&list](absl::string_view item) { list.emplace_back(item); },
        help);
  };
  const auto counts = [&](const std::string& name, int64_t most,
                          std::vector<int64_t>& list, const char* help) {
    const auto add = [name, most, &list](absl::string_view item) {
      list.push_back(ParseNumber<int64_t>(name, item, 1, most));
    };
    AddList(app, name, add, help);
  };
  Alternatives& lists = options.alternatives;
  names("--chip", lists.chips, "Such as 910B3,910B4; see `cubeplan chips`");
  counts("--tp", kMaxBatch, lists.tensor_parallel, "Tensor-parallel ranks");
  counts("--ep", kMaxBatch, lists.expert_parallel, "Expert-parallel ranks");
  counts("--dp", kMaxBatch, lists.data_parallel,
         "Data-parallel ranks; each has --tokens");
  names("--dtype", lists.dtypes, "Such as bf16,int8; default: the model's");
  names("--b-dtype", lists.b_dtypes, "The weights' type, if it is another");
  names("--b-format", lists.b_formats, "ND,NZ; default: as vLLM-Ascend has it");
  counts("--tokens", kMaxDimension, lists.tokens,
         "Tokens in a pass; default: 16, or 4096 in a prefill");
  AddPassFlags(app, options.model);
  for (const char* name : {"scale_group", "cann", "clock_mhz"}) {
    const formats::Column& column = *formats::FindColumn(name);
    AddColumnFlag(app, column, options.cells)
        ->description("As the column of the plan table")
        ->type_name("VALUE");
  }
  AddMachineFlags(app, options);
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
            "Searches at once; default: one for each core");
  CLI::Option* server =
      app.add_option("--server", client.addresses,
                     "Ask servers instead: HOST:PORT or unix:PATH")
          ->type_name("ADDR,...")
          ->delimiter(',')
          ->allow_extra_args(false)
          ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  server->excludes("--db", "--threads");
  for (CLI::Option* flag : {
           app.add_flag("--tls", client.tls,
                        "Use TLS, trusting the system's authorities"),
           AddPath(app, "--tls-ca", client.tls_ca_file,
                   "Use TLS, trusting this authority"),
           AddPath(app, "--tls-cert", client.tls_cert_file,
                   "Your certificate, for mutual TLS"),
           AddPath(app, "--tls-key", client.tls_key_file,
                   "The private key of that certificate"),
           app.add_option("--tls-server-name", client.tls_server_name,
                          "The name in the server's certificate")
               ->type_name("NAME"),
           AddPath(app, "--token-file", client.token_file,
                   "A file with your token for the server"),
       }) {
    flag->needs(server);
  }
}

void AddFormatFlag(CLI::App& app, Options& options) {
  AddEnum(app, "--format", options.format,
          "Default: text, or csv or json if -o ends so");
}

void AddExpandFlag(CLI::App& app, Options& options) {
  app.add_flag("--expand", options.expand, "Give a row for each M of a range");
}

void AddMeasureFlags(CLI::App& app, Options& options) {
  options.top = 4;
  CLI::Option* file = app.get_option("FILE")->required(false)->description(
      "A file, - or a shape MxNxK; or a kit that has run");
  CLI::Option* run =
      app.add_option("--run", options.run,
                     "Your own runner: times the tiling in $CUBEPLAN_*, and "
                     "prints us last")
          ->type_name("COMMAND")
          ->check([](const std::string& text) {
            // An unset shell variable must not pass for "the built-in one".
            return text.empty() ? "the command is empty" : "";
          });
  AddPath(app, "--emit", options.emit_folder,
          "Only write a kit, for a machine with a card")
      ->type_name("DIR")
      ->excludes(run);
  CLI::Option* suite =
      app.add_flag("--suite", options.suite,
                   "Time what best calibrates --chip, in place of a FILE")
          ->excludes(file);
  AddNumber(app, "--suite-size", 1, 1000, options.suite_size,
            "The cases in that suite; default: 150")
      ->needs(suite);
  AddNumber(app, "--repeats", 3, 1000, options.repeats,
            "Runs of each tiling; default: 3, or 5 with --run");
  AddNumber(app, "--timeout", 0.001, 1e6, options.run_timeout_seconds,
            "The longest that a run may take; default: 300")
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

void AddPruneFlags(CLI::App& app, Options& options) {
  PruneOptions& prune = options.prune;
  app.add_flag("--stale", prune.stale_plans, "Plans of other versions");
  app.add_flag("--plans", prune.all_plans, "All plans");
  app.add_flag("--jobs", prune.ended_jobs, "Jobs that have ended");
  app.add_flag("--measurements", prune.measurements, "Measured times");
  AddNumber<double>(
      app, "--older-than", 0, 1e5,
      [&](double days) { prune.older_than = absl::Hours(24 * days); },
      "Spare whatever is younger")
      ->type_name("DAYS");
  AddColumnFlag(app, *formats::FindColumn("id"), options.cells)
      ->description("One time, from `store list --measurements`")
      ->type_name("ID")
      ->excludes("--stale", "--plans", "--jobs", "--measurements",
                 "--older-than");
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
      app.add_flag("--terms", options.terms,
                   "List the parts of the predicted time");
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
      AddTargetFlag(app, options);
      AddPath(app, "-o,--output", options.output, "A file, a folder/ or -")
          ->required();
      AddNumber(app, "--top", 1, kMaxTop, options.top,
                "Triton configurations for a row; default: 4");
      AddEnum(app, "--triton-target", options.triton_target,
              "gfx936 is the Hygon DCU; default: ascend");
      app.add_flag("--drop-unsafe", options.drop_unsafe,
                   "Take unsafe entries out of the bank that -o names");
      break;
    case Command::kReport:
      AddPath(app, "-o,--output", options.output, "A file, a folder/ or -")
          ->required();
      break;
    case Command::kAdvise:
      AddFormatFlag(app, options);
      AddPath(app, "-o,--output", options.output,
              "Write all that the actions need, and the report")
          ->type_name("DIR");
      AddPath(app, "--before", options.before,
              "An earlier profile: say which actions took effect");
      AddEffortFlag(app, options);
      break;
    case Command::kCompare:
      AddCompareFlags(app, options);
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
      AddPruneFlags(app, options);
      break;
    case Command::kStoreBackup:
    case Command::kStoreExport:
      AddPath(app, "FILE,-o,--output", options.output, "The file to write")
          ->multi_option_policy(CLI::MultiOptionPolicy::Throw)
          ->required();
      if (command == Command::kStoreBackup) AddStoreFlag(app, options);
      break;
    case Command::kStoreMerge:
      AddPath(app, "FILE", options.input, "The file to read")->required();
      AddStoreFlag(app, options);
      break;
    default:
      break;
  }
}

}  // namespace

std::string AddFlags(CLI::App& app, Command command, int takes,
                     Options& options) {
  if (takes & kShape) {
    app.add_option("SHAPE", options.input,
                   "MxNxK; M may be a range, as in 1:4096x6144x4096")
        ->type_name("");
  }
  if (takes & kFile) {
    app.add_option("FILE", options.input, "A file, - or a shape MxNxK")
        ->type_name("")
        ->required();
  }
  if ((takes & kFile) || command == Command::kCalibrate ||
      command == Command::kCompare) {
    app.add_option("--encoding", options.encoding,
                   "The file's encoding if not UTF-8, such as gbk")
        ->type_name("NAME");
  }
  AddOwnFlags(app, command, options);
  if (takes & kTable) {
    AddFormatFlag(app, options);
    AddPath(app, "-o,--output", options.output,
            "The file to write; default: standard output");
  }
  std::string footer;
  if (takes & kProblem) footer = AddProblemFlags(app, takes & kSearch, options);
  if (takes & kSearch) AddSearchFlags(app, command, options);
  if (takes & kModel) AddModelFlags(app, options.model);
  if (takes & kService) AddServiceFlags(app, options);
  return footer;
}

}  // namespace cubeplan::cli
