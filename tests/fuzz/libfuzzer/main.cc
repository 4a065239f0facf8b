// fuzz --target=NAME [libFuzzer's arguments], or fuzz --list. It first writes
// the target's seeds into the folder NAME.

#include <cstdint>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "tests/fuzz/targets.h"

namespace {

bool (*chosen)(absl::string_view bytes) = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const std::string first = *argc > 1 ? (*argv)[1] : "";
  for (const cubeplan::fuzz::Target& target : cubeplan::fuzz::AllTargets()) {
    if (first == "--list") std::cout << target.name << "\n";
    if (first != "--target=" + target.name) continue;
    chosen = target.run;
    std::filesystem::create_directories(target.name);
    for (size_t i = 0; i < target.seeds.size(); ++i) {
      std::ofstream(absl::StrCat(target.name, "/seed", i)) << target.seeds[i];
    }
    return 0;
  }
  if (first != "--list") std::cerr << "give --target=NAME, or --list\n";
  std::exit(first == "--list" ? 0 : 2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  chosen({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
