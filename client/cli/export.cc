// `cubeplan export`. A row's own verdict is never trusted: each is evaluated
// again, so that no illegal tiling is written.

#include "client/formats/export.h"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/console.h"
#include "client/cli/questions.h"
#include "client/cli/service.h"
#include "client/formats/destination.h"
#include "client/formats/text/wording.h"
#include "domain/status_macros.h"
#include "domain/tiling_fields.h"

namespace cubeplan::cli {
namespace {

// All that Triton takes of a tiling: its compiler owns the rest.
auto BlockOf(const Tiling& t) {
  return std::tuple(t.base_m, t.base_n,
                    std::min(t.step_ka, t.step_kb) * t.base_k);
}

// Gives `plan` runners-up from `found`, until it has `count` different blocks.
void AddOtherBlocks(const Plan& found, int64_t count, Plan& plan) {
  std::vector<Alternative> others = found.runners_up;
  others.insert(others.begin(), {*found.tiling, found.predicted_us});
  std::set blocks = {BlockOf(*plan.tiling)};
  for (const Alternative& other : others) {
    if (std::ssize(blocks) < count &&
        blocks.insert(BlockOf(other.tiling)).second) {
      plan.runners_up.push_back(other);
    }
  }
}

// Triton's autotuner should get several blocks: the row's own, and the best of
// a fresh search.
absl::Status AddRunnersUp(Service& service, int64_t count,
                          std::vector<Result>& rows) {
  std::vector<Question> searches;
  std::vector<Plan*> plans;
  for (Result& row : rows) {
    if (row.plan.status != PlanStatus::kOk) continue;
    Query search = row.query;
    search.tiling = {};
    search.m_min = 0;
    search.top = kMaxTop;
    searches.push_back({.query = std::move(search)});
    plans.push_back(&row.plan);
  }
  auto next = plans.begin();
  return service.Ask(Operation::kPlan, std::move(searches),
                     [&](const Question&, const Answer& answer) {
                       Plan& plan = **next++;
                       if (answer.status.ok() && answer.plans[0].tiling) {
                         AddOtherBlocks(answer.plans[0], count, plan);
                       }
                       return absl::OkStatus();
                     });
}

}  // namespace

Outcome RunExport(const Options& options) {
  using formats::ExportTarget;
  if (options.export_target == ExportTarget::kTCubeTiling &&
      options.output == "-" && isatty(STDOUT_FILENO) != 0) {
    return absl::InvalidArgumentError(
        "a TCubeTiling is bytes, not for a terminal; give -o a file");
  }
  CUBEPLAN_ASSIGN_OR_RETURN(Questions questions,
                            Questions::Open(options, options.input));
  CUBEPLAN_ASSIGN_OR_RETURN(Service service,
                            Service::Connect(options, questions));
  std::vector<Result> rows;
  int64_t untuned = 0;
  CUBEPLAN_RETURN_IF_ERROR(service.Ask(
      Operation::kEvaluate, questions,
      [&](const Question& question, Answer answer) {
        untuned += question.query.ok() && IsBlank(question.query->tiling);
        rows.push_back(
            ResultsOf(Operation::kEvaluate, question, std::move(answer))[0]);
        return absl::OkStatus();
      }));
  if (untuned > 0) {
    Warn(absl::StrCat("no tiling is given for ", Counted(untuned, "row"),
                      ", so the vendor's is taken; export does not search, but "
                      "takes the output of `cubeplan tune --format csv`"));
  }
  if (options.export_target == ExportTarget::kTriton && options.top > 1) {
    CUBEPLAN_RETURN_IF_ERROR(AddRunnersUp(service, options.top, rows));
  }

  const formats::Destination destination(options.output);
  absl::Status service_failure;
  const auto evaluate = [&](const Query& query) {
    absl::StatusOr<Plan> plan = service.client().Evaluate(query);
    if (!absl::IsInvalidArgument(plan.status())) {
      service_failure.Update(plan.status());
    }
    return plan;
  };
  const absl::StatusOr<formats::Exported> exported =
      formats::Export(options.export_target, rows,
                      {.to_folder = destination.is_folder(),
                       .evaluate = evaluate,
                       .existing = [&](absl::string_view name) {
                         return destination.Read(name);
                       }});
  CUBEPLAN_RETURN_IF_ERROR(service_failure);
  CUBEPLAN_RETURN_IF_ERROR(AsBadUsage(exported.status()));
  if (!exported->files.empty()) {
    CUBEPLAN_RETURN_IF_ERROR(AsBadUsage(destination.Write(exported->files)));
  }
  for (const std::string& note : exported->notes) Say(note);
  if (options.output != "-" && !exported->files.empty()) {
    const size_t more = exported->files.size() - 1;
    Say(absl::StrCat("wrote ", destination.PathOf(exported->files[0].name),
                     more > 0 ? absl::StrCat(" and ", more, " more") : ""));
  }
  return exported->failed_rows > 0 ? ExitCode::kRowFailed : ExitCode::kDone;
}

}  // namespace cubeplan::cli
