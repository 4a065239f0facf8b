// One model over chips, ranks, types and layouts: a row for each combination.

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/cli/asking/service.h"
#include "client/cli/commands/commands.h"
#include "client/cli/comparing/comparison.h"
#include "client/cli/printing/console.h"
#include "client/formats/models/served_model.h"
#include "client/formats/plan_table.h"
#include "client/formats/settings.h"
#include "client/formats/text/cells.h"
#include "client/formats/text/json.h"
#include "domain/arith.h"
#include "domain/parse_enum.h"
#include "domain/status_macros.h"
#include "domain/stock.h"

namespace cubeplan::cli {
namespace {

using formats::InputOptions;
using formats::Phase;
using formats::Row;

constexpr int64_t kMostCombinations = 10'000;
constexpr int64_t kDecodeTokens = 16;
constexpr int64_t kPrefillTokens = 4096;

// --- What is asked

// Without repeats, in the user's order.
template <typename Value>
std::vector<Value> Choices(const std::vector<Value>& given, Value otherwise) {
  std::vector<Value> choices;
  for (const Value& value : given) {
    if (std::ranges::count(choices, value) == 0) choices.push_back(value);
  }
  if (choices.empty()) choices.push_back(std::move(otherwise));
  return choices;
}

// In cubeplan's spelling. Without any, one blank.
template <typename Parse>
absl::StatusOr<std::vector<std::string>> NamedChoices(
    absl::string_view flag, const std::vector<std::string>& given,
    Parse parse) {
  std::vector<std::string> names;
  for (const std::string& text : given) {
    const auto value = parse(text);
    if (!value.ok()) {
      return formats::Invalid(flag, ": ", value.status().message());
    }
    names.emplace_back(NameOf(*value));
  }
  return Choices(names, {});
}

// A combination for each chip, with all that the others will share.
absl::StatusOr<std::vector<Combination>> OnEachChip(const Options& options) {
  CUBEPLAN_RETURN_IF_ERROR(formats::CheckCells(options.cells));
  InputOptions serving = {.defaults = options.cells, .model = options.model};
  serving.defaults.Set("kernel", kStockKernel);
  std::vector<std::string> names = options.alternatives.chips;
  if (!options.chip_file.empty()) {
    CUBEPLAN_ASSIGN_OR_RETURN(serving.own_chip,
                              formats::ReadChipFile(options.chip_file));
    names.push_back(serving.own_chip->name);
  }
  if (names.empty()) {
    return formats::Invalid(
        "a chip is needed; pass --chip, as in --chip 910B3,910B4, or "
        "--chip-file");
  }
  std::vector<Combination> list;
  for (const std::string& name : names) {
    CUBEPLAN_ASSIGN_OR_RETURN(
        Chip chip, formats::ChipOf({{"chip", name}}, serving.own_chip));
    if (std::ranges::count(list, chip, &Combination::chip) > 0) continue;
    serving.defaults.Set("chip", chip.name);
    list.push_back({.serving = serving, .chip = std::move(chip)});
  }
  return list;
}

// Replaces each combination by one for each of `choices`.
template <typename Value, typename Set>
absl::Status Multiply(std::vector<Combination>& list,
                      const std::vector<Value>& choices, Set set) {
  if (std::ssize(list) * std::ssize(choices) > kMostCombinations) {
    return formats::Invalid("the lists make more than the limit of ",
                            kMostCombinations, " combinations; shorten them");
  }
  std::vector<Combination> product;
  for (const Combination& combination : list) {
    for (const Value& choice : choices) {
      set(product.emplace_back(combination), choice);
    }
  }
  list = std::move(product);
  return absl::OkStatus();
}

// So that weight-only types can stand beside others, which have no such groups.
void KeepScaleGroupForWeightOnly(Row& flags) {
  if (!flags.Has("dtype")) return;
  if (!flags.Has("b_dtype") || flags.Get("b_dtype") == flags.Get("dtype")) {
    flags.Set("scale_group", "");
  }
}

// Passes of the same size stand together, since only those compare.
absl::StatusOr<std::vector<Combination>> Combinations(const Options& options) {
  const Alternatives& given = options.alternatives;
  CUBEPLAN_ASSIGN_OR_RETURN(std::vector<Combination> list, OnEachChip(options));
  using formats::ModelOptions;
  for (const auto& [counts, ranks] :
       {std::pair(&given.tensor_parallel, &ModelOptions::tensor_parallel),
        {&given.expert_parallel, &ModelOptions::expert_parallel},
        {&given.data_parallel, &ModelOptions::data_parallel}}) {
    CUBEPLAN_RETURN_IF_ERROR(
        Multiply(list, Choices<int64_t>(*counts, 1),
                 [field = ranks](Combination& c, int64_t n) {
                   c.serving.model.*field = n;
                 }));
  }
  const auto by_cell = [&](absl::string_view column,
                           const std::vector<std::string>& texts,
                           auto parse) -> absl::Status {
    CUBEPLAN_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                              NamedChoices(FlagOf(column), texts, parse));
    return Multiply(list, names, [&](Combination& c, const std::string& name) {
      c.serving.defaults.Set(column, name);
    });
  };
  CUBEPLAN_RETURN_IF_ERROR(by_cell("dtype", given.dtypes, ParseDataType));
  CUBEPLAN_RETURN_IF_ERROR(by_cell("b_dtype", given.b_dtypes, ParseDataType));
  CUBEPLAN_RETURN_IF_ERROR(
      by_cell("b_format", given.b_formats, ParseEnum<Format>));
  for (Combination& c : list) KeepScaleGroupForWeightOnly(c.serving.defaults);

  const bool is_prefill = options.model.phase == Phase::kPrefill;
  std::vector<Combination> passes;
  for (const int64_t tokens :
       Choices(given.tokens, is_prefill ? kPrefillTokens : kDecodeTokens)) {
    passes.push_back({.tokens = tokens});
  }
  CUBEPLAN_RETURN_IF_ERROR(
      Multiply(passes, list, [](Combination& pass, const Combination& way) {
        pass.chip = way.chip;
        pass.serving = way.serving;
        pass.serving.model.tokens = absl::StrCat(pass.tokens);
      }));
  return passes;
}

absl::StatusOr<formats::Fields> ReadConfig(const Options& options) {
  if (std::error_code ignored;
      std::filesystem::equivalent(options.input, options.output, ignored)) {
    return formats::Invalid("the output would replace the input ",
                            options.input, "; give -o another name");
  }
  CUBEPLAN_ASSIGN_OR_RETURN(const auto source,
                            formats::Source::Open(options.input));
  CUBEPLAN_RETURN_IF_ERROR(source->ReadAsText(options.encoding));
  if (!absl::StartsWith(absl::StripAsciiWhitespace(source->head()), "{")) {
    return source->Error(
        "`compare` needs a model's config.json, and this is none; `cubeplan "
        "advise` takes a profile or a table");
  }
  CUBEPLAN_ASSIGN_OR_RETURN(const std::string text, source->ReadRest());
  return formats::Fields::OfJson(text, source->name());
}

// --- The times

// The different problems of all combinations. Many recur, such as a router's.
class Problems {
 public:
  explicit Problems(Calibration calibration)
      : calibration_(std::move(calibration)) {}

  size_t Add(Row row, const std::optional<Chip>& own_chip) {
    for (const char* label : {"id", "count", "tokens", "m_per_token"}) {
      row.Set(label, "");
    }
    row.set_origin("");
    const auto [place, is_new] =
        places_.try_emplace(row.cells(), places_.size());
    if (is_new) {
      absl::StatusOr<Query> query = formats::ToQuery(row, own_chip);
      if (query.ok()) query->calibration = calibration_;
      questions_.push_back({std::move(row), std::move(query)});
    }
    return place->second;
  }

  // A plan for each problem, in the order of their places.
  absl::StatusOr<std::vector<Plan>> Evaluate(Service& service) && {
    std::vector<Plan> plans;
    Progress progress;
    CUBEPLAN_RETURN_IF_ERROR(
        service.Ask(Operation::kEvaluate, std::move(questions_),
                    [&](const Question& question, Answer answer) {
                      plans.push_back(ResultsOf(Operation::kEvaluate, question,
                                                std::move(answer))
                                          .front()
                                          .plan);
                      progress.Update(std::ssize(plans), std::ssize(places_));
                      return absl::OkStatus();
                    }));
    return plans;
  }

 private:
  Calibration calibration_;
  std::map<std::vector<Row::Cell>, size_t> places_;
  std::vector<Question> questions_;
};

void ListLaunches(const formats::Fields& config, Problems& problems,
                  Combination& c) {
  const Row& flags = c.serving.defaults;
  c.dtype = std::string(flags.Get("dtype"));
  c.b_dtype = std::string(flags.Get("b_dtype"));
  absl::StatusOr<formats::ServedModel> model =
      formats::ServeModel(config, c.serving);
  if (!model.ok()) {
    c.failure = std::string(
        absl::StripPrefix(model.status().message(), config.origin() + ", "));
    return;
  }
  const formats::ModelOptions& ranks = c.serving.model;
  const int64_t all_ranks =
      SaturatingProduct(ranks.tensor_parallel, ranks.data_parallel);
  if (ranks.expert_parallel > all_ranks) {
    c.failure = absl::StrCat("--ep ", ranks.expert_parallel,
                             " needs as many ranks, and --tp x --dp is ",
                             all_ranks, "; raise --dp or --tp");
    return;
  }
  c.weight_bytes = model->weight_bytes;
  c.dtype = std::string(NameOf(model->a_dtype));
  c.b_dtype = std::string(NameOf(model->b_dtype));
  c.notes = std::move(model->notes);
  if (!model->vision_rows.empty()) {
    c.notes.emplace_back(
        "the prompt is text, so the vision tower is weighed but not timed");
  }
  if (ranks.expert_parallel > 1 && ranks.expert_parallel < all_ranks) {
    c.notes.emplace_back(
        "vLLM deals the experts to all ranks, so there --ep is --tp x --dp");
  }
  if (c.chip.memory_bytes == 0) {
    c.notes.push_back(
        absl::StrCat("the memory of ", c.chip.name,
                     " is not known, so neither is whether the weights fit"));
  }
  for (Row& row : model->rows) {
    row.FillBlanksFrom(flags);
    c.launches.push_back({.layer = std::string(row.Get("id")),
                          .count = formats::CountOf(row).value_or(1),
                          .problem = problems.Add(row, c.serving.own_chip)});
  }
}

void SumTimes(const std::vector<Plan>& plans, Combination& c) {
  for (const Launch& launch : c.launches) {
    const Plan& plan = plans[launch.problem];
    if (plan.status != PlanStatus::kOk) {
      // `compare` times only the stock operators, and has no such flag.
      c.failure = absl::StrCat(
          launch.layer, ": ",
          absl::StripSuffix(plan.message, ", or name a kernel with --kernel"));
      return;
    }
    c.matmul_us += launch.count * plan.predicted_us;
    c.low_us += launch.count * plan.low_us;
    c.high_us += launch.count * plan.high_us;
    c.confidence = std::min(c.confidence, plan.confidence);
  }
}

}  // namespace

CommandResult RunCompare(const Options& options) {
  CUBEPLAN_ASSIGN_OR_RETURN(const formats::Fields config,
                            AsBadUsage(ReadConfig(options)));
  CUBEPLAN_ASSIGN_OR_RETURN(std::vector<Combination> list,
                            AsBadUsage(Combinations(options)));
  // On one rank, whatever fails is the file's fault, and no combination's.
  InputOptions unsharded = list.front().serving;
  unsharded.model = {.tokens = "1"};
  CUBEPLAN_ASSIGN_OR_RETURN(const formats::ServedModel whole,
                            formats::ServeModel(config, unsharded));
  Calibration calibration;
  if (!options.calibration_file.empty()) {
    CUBEPLAN_ASSIGN_OR_RETURN(
        calibration,
        AsBadUsage(formats::ReadCalibrationFile(options.calibration_file)));
  }

  Problems problems(std::move(calibration));
  for (Combination& c : list) ListLaunches(config, problems, c);
  CUBEPLAN_ASSIGN_OR_RETURN(Service service, Service::Connect(options));
  CUBEPLAN_ASSIGN_OR_RETURN(const std::vector<Plan> plans,
                            std::move(problems).Evaluate(service));
  for (Combination& c : list) SumTimes(plans, c);

  CUBEPLAN_RETURN_IF_ERROR(PrintComparison(options, whole, list));
  const bool failed = std::ranges::any_of(
      list, [](const Combination& c) { return !c.failure.empty(); });
  return failed ? ExitCode::kRowFailed : ExitCode::kDone;
}

}  // namespace cubeplan::cli
