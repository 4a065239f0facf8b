// The parsers of files that describe a machine or a run, and of arguments. Each
// input is offered to every parser of its target.

#include <cmath>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/formats/import/profiler_files.h"
#include "client/formats/input.h"
#include "client/formats/kit_results.h"
#include "client/formats/plan_table.h"
#include "client/formats/settings.h"
#include "client/formats/timings.h"
#include "planner/planner.h"
#include "proto/transport.h"
#include "server/rpc/access.h"
#include "tests/fuzz/targets.h"

namespace cubeplan::fuzz {
namespace {

// Any chip and any constants that are accepted must give a plan or a reason.
void CheckPlans(Query query) {
  query.problem = {.m = 300, .n = 500, .k = 700};
  query.effort = Effort::kFast;
  const absl::StatusOr<Plan> plan = FindPlan(query);
  if (!Accepted(plan.status()) || plan->status != PlanStatus::kOk) return;
  Require(plan->predicted_us > 0 && std::isfinite(plan->predicted_us),
          "a plan has a time");
}

bool ReadSettings(absl::string_view bytes) {
  const std::string path = ScratchFile("OpBasicInfo.csv", bytes);
  ScratchFile("PipeUtilization.csv", bytes);
  const auto chip = formats::ReadChipFile(path);
  if (Accepted(chip.status())) CheckPlans({.chip = *chip});

  const auto constants = formats::ReadCalibrationFile(path);
  if (Accepted(constants.status())) {
    CheckPlans({.chip = *FindChip("910B1"), .calibration = *constants});
  }

  const auto time =
      formats::ReadOpProfile(std::filesystem::path(path).parent_path());
  if (Accepted(time.status())) Require(time->duration_us > 0, "a time is > 0");
  return chip.ok() || constants.ok() || time.ok();
}

bool ReadResults(absl::string_view bytes) {
  const auto results =
      formats::ReadKitResults(ScratchFile("results.tsv", bytes));
  if (!Accepted(results.status())) return false;
  for (const auto& [number, found] : results->cases) {
    for (const formats::KernelTime& run : found.runs) {
      Require(run.duration_us > 0 && std::isfinite(run.duration_us) &&
                  run.clock_mhz >= 0 && !results->devices.empty(),
              "a run has a time and a device");
    }
  }
  return true;
}

bool ReadKitSettings(absl::string_view bytes) {
  const auto kit = formats::ReadKitSettings(ScratchFile("kit.json", bytes), 3);
  if (!Accepted(kit.status())) return false;
  Require(kit->repeats >= 3, "a kit has enough runs for a median");
  return true;
}

// Each line is the path of an empty file in the folder.
bool SearchFolder(absl::string_view listing) {
  namespace fs = std::filesystem;
  const fs::path folder =
      fs::path(ScratchFile("unused", "")).replace_filename("run");
  std::error_code ignored;
  fs::remove_all(folder, ignored);
  fs::create_directory(folder, ignored);
  for (const absl::string_view line : absl::StrSplit(listing, '\n')) {
    // Nothing may be made outside the folder, or too deep to remove.
    if (absl::StrContains(line, "..") || absl::StrContains(line, '\0') ||
        line.size() > 200)
      continue;
    const fs::path file = folder / fs::path(std::string(line)).relative_path();
    fs::create_directories(file.parent_path(), ignored);
    std::ofstream(file).close();
  }
  const auto found = formats::FindInputIn(folder);
  if (!Accepted(found.status())) return false;
  Require(fs::is_regular_file(*found), "a folder's input is a file", *found);
  return true;
}

bool ReadArgument(absl::string_view text) {
  formats::Row row = {{"chip", "910B1"}};
  const bool is_shape = Accepted(formats::SetShape(text, row)) &&
                        Accepted(formats::ToQuery(row).status());
  std::istringstream model(R"({"model_type": "llama", "hidden_size": 64,
      "intermediate_size": 64, "num_attention_heads": 1, "vocab_size": 64,
      "num_hidden_layers": 1})");
  const bool is_tokens =
      Accepted(formats::OpenInput(
                   std::make_shared<formats::Source>(model, "config.json"),
                   {.defaults = {{"chip", "910B1"}},
                    .model = {.tokens = std::string(text)}})
                   .status());
  const bool is_address = Accepted(ParseAddress(text).status());
  const bool is_name = Accepted(FindChip(text).status()) ||
                       Accepted(ParseDataType(text).status());
  const bool is_token_file =
      Accepted(Tokens::Load(ScratchFile("tokens", text)).status());
  return is_shape || is_tokens || is_address || is_name || is_token_file;
}

}  // namespace

std::vector<Target> SmallInputTargets() {
  const std::string platform =
      "[version]\nSoC_version=Mine\nNpuArch=2201\n[SoCInfo]\ncube_core_cnt=8\n"
      "vector_core_cnt=16\nl2_size=33554432\n[AICoreSpec]\ncube_freq=1000\n"
      "l0_a_size=65536\nl0_b_size=65536\nl0_c_size=131072\nl1_size=524288\n"
      "ub_size=196608\nbt_size=1024\nfb0_size=2048 # a comment\n"
      "[AICoreMemoryRates]\nddr_rate=32\nl2_rate=110\n";
  const std::string calibration = formats::CalibrationText(
      {{{"2201.launch_cycles", 9000}, {"2201.matmul_v3.tile_cycles", 1.5}}});
  // One table that serves as both of msopprof's.
  const std::string op_profile =
      "Op Name,Task Duration(us),sub_block_id,aic_time(us),aic_cube_time(us)\n"
      "matmul,12.5,cube0,11,9\nmatmul,13,vector0,NA,NA\n";
  return {
      {"settings", ReadSettings, {platform, calibration, op_profile}},
      {"kit_results",
       ReadResults,
       {"kit\t1f\ndevice\tAscend910B3\t20\t\tcard\nsoftware\ttorch 2\n"
        "start\t0\nunsure\t0\tno log\npipes\t0\t1\t2\t3\t4\t0\n"
        "time\t0\t12.5\t1800\nstart\t1\nstopped\t1\nfail\t1\tit hung\n"
        "checked\t2\ntime\t3\t1"}},
      {"kit_settings",
       ReadKitSettings,
       {R"({"format": "cubeplan-kit", "version": 1, "id": "1f", "suite": false,
               "repeats": 5, "cases": [{"case": 0}]})"}},
      {"profile_folder",
       SearchFolder,
       {"a_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv\n"
        "a_pt/ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_0.db\n"
        "a_pt/PROF_1/mindstudio_profiler_output/op_summary_1.csv\n"
        "a_pt/PROF_1/msprof_1.db\n",
        "config.json\n.git/kernel_details.csv\nOPPROF_1/OpBasicInfo.csv"}},
      {"arguments",
       ReadArgument,
       {"1:64x128X256", "1,16,32:4096", "[::1]:7910", "unix:///run/a",
        "Ascend910B1", "torch.bfloat16", "# all\nabc\ndef read-only\n"}}};
}

}  // namespace cubeplan::fuzz
