// Reads a kit's cases back, and judges what its runners found.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/exit_code.h"
#include "client/cli/measuring/checks.h"
#include "client/cli/measuring/kit.h"
#include "client/formats/kit_results.h"
#include "client/formats/text/cells.h"
#include "domain/status_macros.h"
#include "domain/tiling_fields.h"

namespace cubeplan::cli {
namespace {

namespace fs = std::filesystem;

// The bank's name and the tilings depend on the chip, so another is no use.
absl::Status CheckDevice(const formats::KitDevice& device, const Chip& chip,
                         const fs::path& path) {
  if (device.name == chip.name && device.cube_cores == chip.cube_cores)
    return absl::OkStatus();
  return formats::Invalid(path.string(), ": the times are of ",
                          formats::Quoted(device.name), " with ",
                          device.cube_cores, " cube cores, and the kit is for ",
                          chip.name, " with ", chip.cube_cores,
                          "; give your card as --chip or --chip-file");
}

// A low clock passes, so it costs only the runs that met it.
absl::Status Judge(const formats::CaseResults& found, int64_t repeats,
                   Candidate& candidate) {
  if (!found.failure.empty()) return absl::AbortedError(found.failure);
  candidate.doubt = found.doubt;
  absl::Status clock;
  for (const formats::KernelTime& run : found.runs) {
    const absl::Status own = CheckClock(run, candidate.result.query);
    clock.Update(own);
    if (!own.ok()) continue;
    CUBEPLAN_RETURN_IF_ERROR(CheckPossible(run, candidate.result));
    candidate.runs.push_back(run);
  }
  if (std::ssize(found.runs) < repeats) {
    return absl::UnavailableError(
        absl::StrCat("it has had ", found.runs.size(), " of its ", repeats,
                     " runs; the kit's run.py goes on where it stopped"));
  }
  return std::ssize(candidate.runs) < kLeastRuns ? clock : absl::OkStatus();
}

}  // namespace

bool IsKit(const fs::path& folder) {
  std::error_code ignored;
  return fs::is_regular_file(folder / kKitSettingsFile, ignored);
}

absl::StatusOr<Kit> ReadKit(const fs::path& folder, Questions& cases,
                            Service& service, std::vector<Trial>& trials) {
  CUBEPLAN_ASSIGN_OR_RETURN(const formats::KitSettings settings,
                            AsBadUsage(formats::ReadKitSettings(
                                folder / kKitSettingsFile, kLeastRuns)));
  Kit kit = {.id = settings.id,
             .is_suite = settings.is_suite,
             .repeats = settings.repeats};
  for (const absl::string_view column :
       {kCaseColumn, kTrialColumn, kRoleColumn}) {
    if (std::ranges::count(cases.columns(), column) > 0) continue;
    return formats::Invalid((folder / kKitCasesFile).string(),
                            " has no column ", column,
                            "; give the file as the kit had it");
  }
  // By their numbers, as a spreadsheet may have sorted the rows.
  std::map<int64_t, std::map<int64_t, Candidate>> candidates;
  std::map<int64_t, Trial> by_number;
  const auto take = [&](Question question, Answer answer) -> absl::Status {
    formats::CellReader cells(question.row);
    cells.Require(kCaseColumn);
    cells.Require(kTrialColumn);
    const int64_t number = cells.Integer(kCaseColumn);
    const int64_t trial_number = cells.Integer(kTrialColumn);
    if (!kit.cases.try_emplace(number).second)
      cells.Fail(kCaseColumn, "another row has this number");
    CUBEPLAN_RETURN_IF_ERROR(cells.status());
    CUBEPLAN_RETURN_IF_ERROR(question.query.status());
    // A blank cell would be filled in, and another tiling get the case's time.
    const PartialTiling& given = question.query->tiling;
    if (given.template_name.empty() || !IsWhole(given)) {
      return question.row.Error(
          "", "part of the tiling is missing; give the file as the kit had it");
    }
    const std::string role(question.row.Get(kRoleColumn));
    Candidate candidate = {.result = ResultsOf(Operation::kEvaluate, question,
                                               std::move(answer))[0],
                           .is_baseline = !role.empty()};
    if (candidate.result.plan.status != PlanStatus::kOk) {
      return question.row.Error("",
                                "this cubeplan does not take the kit's "
                                "tiling: " +
                                    candidate.result.plan.message);
    }
    Trial& trial = by_number[trial_number];
    if (role == kUsersRole) trial.baseline_is_vendors = false;
    trial.question = std::move(question);
    candidates[trial_number][number] = std::move(candidate);
    return absl::OkStatus();
  };
  CUBEPLAN_RETURN_IF_ERROR(service.Ask(Operation::kEvaluate, cases, take));
  if (kit.cases.empty())
    return formats::Invalid((folder / kKitCasesFile).string(), " has no case");

  trials.reserve(by_number.size());
  for (auto& [trial_number, unfilled] : by_number) {
    Trial& trial = trials.emplace_back(std::move(unfilled));
    trial.candidates.reserve(candidates[trial_number].size());
    for (auto& [number, candidate] : candidates[trial_number])
      kit.cases[number] = &trial.candidates.emplace_back(std::move(candidate));
  }
  return kit;
}

absl::StatusOr<Conditions> TakeResults(const Kit& kit, const fs::path& folder) {
  const fs::path path = folder / kKitResultsFile;
  if (std::error_code ignored; !fs::exists(path, ignored)) {
    return formats::Invalid(path.string(),
                            " is not there; run the kit's run.py on the "
                            "machine with the card, and copy that file back");
  }
  CUBEPLAN_ASSIGN_OR_RETURN(formats::KitResults results,
                            AsBadUsage(formats::ReadKitResults(path)));
  if (results.kit_id.empty()) {
    return formats::Invalid(
        path.string(),
        " has no `kit` line; copy all of the file that run.py wrote");
  }
  if (results.kit_id != kit.id) {
    return formats::Invalid(path.string(),
                            " is of another kit; put it into "
                            "the folder of the kit that ran");
  }
  Conditions conditions = {.software = absl::StrJoin(results.software, "; ")};
  for (const formats::KitDevice& device : results.devices) {
    CUBEPLAN_RETURN_IF_ERROR(CheckDevice(
        device, kit.cases.begin()->second->result.query.chip, path));
    conditions.on_stand_in |= device.is_stand_in;
  }
  for (const auto& [number, candidate] : kit.cases)
    candidate->failure = Judge(results.cases[number], kit.repeats, *candidate);
  return conditions;
}

}  // namespace cubeplan::cli
