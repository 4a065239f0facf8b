#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/fuzz/targets.h"

namespace cubeplan::fuzz {
namespace {

struct Folder {
  Folder() { Require(mkdtemp(path.data()) != nullptr, "a scratch folder"); }
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string path =
      std::filesystem::temp_directory_path() / "cubeplan-fuzz-XXXXXX";
};

}  // namespace

std::string ScratchFile(const std::string& name, absl::string_view bytes) {
  static const Folder kFolder;
  const std::string path = kFolder.path + "/" + name;
  // Overwriting would make ext4 flush the file.
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace cubeplan::fuzz
