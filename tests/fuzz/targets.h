#ifndef CUBEPLAN_TESTS_FUZZ_TARGETS_H_
#define CUBEPLAN_TESTS_FUZZ_TARGETS_H_

// Each target takes any bytes, and aborts if the product breaks a promise.

#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace cubeplan::fuzz {

struct Target {
  std::string name;
  // Returns whether the product accepted the input.
  bool (*run)(absl::string_view bytes);
  std::vector<std::string> seeds;  // Inputs that it accepts.
};

std::vector<Target> TableTargets();
std::vector<Target> SmallInputTargets();
std::vector<Target> WireTargets();
Target EvaluateTarget();

inline std::vector<Target> AllTargets() {
  std::vector<Target> all = {EvaluateTarget()};
  for (const auto& some :
       {TableTargets(), SmallInputTargets(), WireTargets()}) {
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

inline void Require(bool holds, absl::string_view promise,
                    absl::string_view detail = "") {
  if (holds) return;
  std::cerr << "broken: " << promise << "\n" << detail << "\n";
  std::abort();
}

// Whether `status` is ok. Bad input may only give InvalidArgument with a cause.
inline bool Accepted(const absl::Status& status) {
  Require(status.ok() ||
              (absl::IsInvalidArgument(status) && !status.message().empty()),
          "a refusal names its cause", status.ToString());
  return status.ok();
}

// Writes a file in a folder that lasts as long as the process. Returns its
// path.
std::string ScratchFile(const std::string& name, absl::string_view bytes);

}  // namespace cubeplan::fuzz

#endif  // CUBEPLAN_TESTS_FUZZ_TARGETS_H_
