#ifndef CUBEPLAN_CLIENT_FORMATS_KIT_RESULTS_H_
#define CUBEPLAN_CLIENT_FORMATS_KIT_RESULTS_H_

// What comes back with a measuring kit: its kit.json, and what its runners
// append to its results.tsv. Each line of that is a kind and its cells, parted
// by tabs; docs/measure.md lists them.

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/formats/timings.h"

namespace cubeplan::formats {

// The format of the kit. Raise it when an older kit would be misread.
inline constexpr int64_t kKitVersion = 1;

struct KitSettings {
  std::string id;
  bool is_suite = false;
  int64_t repeats = 0;
};

absl::StatusOr<KitSettings> ReadKitSettings(const std::string& path,
                                            int64_t least_repeats);

struct KitDevice {
  std::string name;
  int64_t cube_cores = 0;
  bool is_stand_in = false;
};

struct CaseResults {
  std::vector<KernelTime> runs;
  std::string failure;  // Empty unless it failed.
  std::string doubt;    // Why the runs may be those of another tiling.
};

struct KitResults {
  std::string kit_id;
  std::vector<KitDevice> devices;  // One for each process.
  std::set<std::string> software;
  std::map<int64_t, CaseResults> cases;
};

// Leaves out a last line that has no end, since its writer may have died in it.
absl::StatusOr<KitResults> ReadKitResults(const std::string& path);

}  // namespace cubeplan::formats

#endif  // CUBEPLAN_CLIENT_FORMATS_KIT_RESULTS_H_
