#include "client/cli/arguments/options.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "client/cli/arguments/completion.h"
#include "client/cli/arguments/flags.h"
#include "client/formats/text/wording.h"

namespace cubeplan::cli {
namespace {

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
    {Command::kAdvise, "", "advise", kAboutFile | kModel,
     "Say what to change, and what it saves",
     "advise kernel_details.csv -o advice/"},
    {Command::kCompare, "", "compare", kTable | kService,
     "Compare chips, ranks and types for a model",
     "compare config.json --chip 910B3,910B4 --tp 4,8 --dtype bf16,int8"},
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
     "measure shapes.csv --chip 910B3 --kernel stock -o measured.csv"},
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
    {Command::kStoreExport, "store", "export", kService,
     "Write a snapshot, for clients or for another store",
     "store export plans.snapshot"},
    {Command::kStoreMerge, "store", "merge", 0,
     "Take in a snapshot or another store", "store merge plans.snapshot"},
};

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
      app->footer(
          absl::StrCat(AddFlags(*app, spec.command, spec.takes, options),
                       "Example:\n  cubeplan ", spec.example));
      chosen = app;
    }
  }
  return chosen;
}

// Leaves out the notes on which flag needs which, so that lines stay short.
class HelpFormatter : public CLI::Formatter {
 public:
  HelpFormatter() {
    column_width(kHelpColumn);
    label("SUBCOMMAND", "COMMAND");
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_size() == 0 ? "" : " " + option->get_type_name();
  }
  // The list of kernels grows with each family, so it needs several lines.
  std::string make_option_desc(const CLI::Option* option) const override {
    const std::string indent(kHelpColumn, ' ');
    return absl::StrReplaceAll(absl::StripAsciiWhitespace(WrapWords(
                                   option->get_description(), indent, indent)),
                               {{indent, ""}});
  }

 private:
  static constexpr size_t kHelpColumn = 28;
};

std::string Unexpected(const std::vector<std::string>& words) {
  std::string text = absl::StrCat("not expected: ", absl::StrJoin(words, " "));
  for (const absl::string_view word : words) {
    const absl::string_view flag = word.substr(0, word.find('='));
    const absl::string_view column =
        formats::NearMiss(absl::StripPrefix(flag, "--"));
    if (absl::StartsWith(flag, "--") && !column.empty() &&
        flag != FlagOf(column)) {
      absl::StrAppend(&text, "; ", flag, " is spelled ", FlagOf(column));
    }
  }
  const auto is_size = [](absl::string_view word) {
    return !word.empty() && std::ranges::all_of(word, absl::ascii_isdigit);
  };
  if (bool value = false;
      words.size() == 1 && absl::SimpleAtob(words[0], &value)) {
    absl::StrAppend(&text,
                    "; a yes-or-no flag stands alone or has an equals sign, as "
                    "in --trans-b and --trans-b=0");
  } else if (words.size() == 2 && std::ranges::all_of(words, is_size)) {
    absl::StrAppend(&text, "; a shape is one word, such as 16x6144x4096");
  }
  return text;
}

Grammar GrammarOf(const CLI::App& app) {
  Grammar grammar;
  for (const CLI::App* command : app.get_subcommands({})) {
    grammar.commands.push_back(
        {command->get_name(), command->get_description()});
  }
  for (const CLI::Option* option : app.get_options()) {
    const std::string name = option->get_name(/*positional=*/true);
    if (name == "FILE" || name == "CONFIG") grammar.takes_file = true;
    const auto add = [&](const std::string& flag) {
      grammar.flags.push_back(
          {flag, option->get_description(),
           option->get_type_size() == 0 ? "" : option->get_type_name()});
    };
    for (const std::string& letter : option->get_snames()) add("-" + letter);
    for (const std::string& word : option->get_lnames()) add("--" + word);
  }
  return grammar;
}

void InferFormat(const CLI::App& app, Options& options) {
  const CLI::Option* flag = app.get_option_no_throw("--format");
  if (options.command == Command::kCalibrate ||
      options.command == Command::kAdvise || flag == nullptr ||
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

std::string FlagOf(absl::string_view column) {
  return "--" + absl::StrReplaceAll(column, {{"_", "-"}});
}

absl::StatusOr<Options> ParseOptions(int argc, const char* const* argv) {
  Options options;
  CLI::App root("Plans matmul tilings for Ascend NPUs, with no card needed.",
                "cubeplan");
  root.formatter(std::make_shared<HelpFormatter>());
  root.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  root.require_subcommand(0, 1);
  root.set_version_flag("--version", "", "Print the versions and exit");
  if (argc > 1 && argv[1] == kCompleteCommand) {
    // The last word is unfinished, so it chooses no command.
    const std::vector<std::string> typed = {argc > 3 ? argv[2] : "",
                                            argc > 4 ? argv[3] : ""};
    return Options{.help =
                       Complete(GrammarOf(*AddCommands(root, typed, options)),
                                {argv + 2, argv + argc})};
  }
  const std::vector<std::string> words = {argc > 1 ? argv[1] : "",
                                          argc > 2 ? argv[2] : ""};
  const CLI::App* app = AddCommands(root, words, options);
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
  } catch (const CLI::ExtrasError&) {
    problem = Unexpected(root.remaining(/*recurse=*/true));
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
