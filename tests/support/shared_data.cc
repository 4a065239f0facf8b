#include "tests/support/shared_data.h"

#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"

namespace cubeplan {

std::string SharedDataPath(absl::string_view name) {
  const char* folder = std::getenv("CUBEPLAN_SHARED_DIR");
  return absl::StrCat(folder != nullptr ? folder : CUBEPLAN_DEFAULT_SHARED_DIR,
                      "/data/", name);
}

bool HasSharedData() {
  return std::filesystem::is_directory(SharedDataPath(""));
}

}  // namespace cubeplan
