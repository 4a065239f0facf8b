// Keeps the fuzzers in working order between their long runs.

#include <random>

#include "gtest/gtest.h"
#include "tests/fuzz/targets.h"

namespace cubeplan::fuzz {
namespace {

TEST(FuzzTest, EachSeedIsAcceptedAndItsMutantsBreakNoPromise) {
  std::mt19937 engine(1);
  for (const Target& target : AllTargets()) {
    for (const std::string& seed : target.seeds) {
      EXPECT_TRUE(target.run(seed)) << target.name << ": " << seed;
      for (int i = 0; i < 20; ++i) {
        std::string mutant = seed;
        mutant[engine() % seed.size()] = static_cast<char>(engine());
        target.run(mutant);
      }
    }
  }
}

}  // namespace
}  // namespace cubeplan::fuzz
