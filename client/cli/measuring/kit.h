#ifndef CUBEPLAN_CLIENT_CLI_MEASURING_KIT_H_
#define CUBEPLAN_CLIENT_CLI_MEASURING_KIT_H_

// A kit is a folder that times candidates with the built-in runners, and needs
// no cubeplan to do so. Its programs are in kit/. Each candidate that it can
// run is a numbered case.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/measuring/trial.h"

namespace cubeplan::cli {

inline constexpr char kKitCasesFile[] = "cases.csv";
inline constexpr char kKitSettingsFile[] = "kit.json";
inline constexpr char kKitResultsFile[] = "results.tsv";

// The columns that cases.csv has beside the user's and the plan table's.
inline constexpr absl::string_view kCaseColumn = "kit_case";
inline constexpr absl::string_view kTrialColumn = "kit_problem";
inline constexpr absl::string_view kRoleColumn = "kit_role";
inline constexpr absl::string_view kVendorsRole = "default";
inline constexpr absl::string_view kUsersRole = "baseline";

struct Kit {
  std::string id;  // Follows its contents.
  bool is_suite = false;
  int64_t repeats = 0;
  std::map<int64_t, Candidate*> cases;  // They point into the trials.
};

// How the times were taken.
struct Conditions {
  bool on_stand_in = false;
  std::string software;
};

// --- kit_writer.cc

// Whether `export --to kernel` takes the family.
bool HasProject(absl::string_view kernel);

// Why no built-in runner can time the row; empty if one can.
absl::StatusOr<std::string> ObstacleToKit(const Result& row, Client& client);

struct KitFiles {
  Kit kit;
  std::vector<formats::OutputFile> files;  // Their names may have folders.
};

// Candidates that get no case get their failure. `columns` are the input's own.
absl::StatusOr<KitFiles> MakeKit(const Options& options,
                                 std::vector<std::string> columns,
                                 Client& client, std::vector<Trial>& trials);

// Keeps the results of an earlier run of the same kit, and refuses to replace
// anything but a kit.
absl::Status WriteKit(const KitFiles& kit, const std::filesystem::path& folder);

// --- kit_reader.cc

bool IsKit(const std::filesystem::path& folder);

// Reads a kit back. `cases` is its cases.csv.
absl::StatusOr<Kit> ReadKit(const std::filesystem::path& folder,
                            Questions& cases, Service& service,
                            std::vector<Trial>& trials);

// Gives each case its runs or its failure. That of a case which has not had all
// its runs is Unavailable.
absl::StatusOr<Conditions> TakeResults(const Kit& kit,
                                       const std::filesystem::path& folder);

}  // namespace cubeplan::cli

#endif  // CUBEPLAN_CLIENT_CLI_MEASURING_KIT_H_
