#ifndef CUBEPLAN_CLIENT_CLI_COMPARING_COMPARISON_H_
#define CUBEPLAN_CLIENT_CLI_COMPARING_COMPARISON_H_

// What `compare` finds for each way to serve a model, and how it is shown.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/arguments/options.h"
#include "client/formats/models/served_model.h"
#include "domain/plan.h"

namespace cubeplan::cli {

// One matmul of a pass.
struct Launch {
  std::string layer;
  int64_t count = 0;
  size_t problem = 0;  // Its place among the problems of all combinations.
};

struct Combination {
  formats::InputOptions serving;
  Chip chip;
  int64_t tokens = 0;

  std::vector<Launch> launches;
  int64_t weight_bytes = 0;  // 0 where the ranks cannot share the model.
  std::string dtype;
  std::string b_dtype;
  std::vector<std::string> notes;

  std::string failure;  // Why it has no time.
  double matmul_us = 0;
  double low_us = 0;
  double high_us = 0;
  Confidence confidence = Confidence::kCalibrated;  // The least of any layer.

  formats::Phase phase() const {
    return serving.model.phase.value_or(formats::UsualPhase(tokens));
  }
  // Nothing where it cannot run at all, or the chip's memory is unknown.
  std::optional<bool> fits() const {
    if (!failure.empty() || chip.memory_bytes == 0) return std::nullopt;
    return weight_bytes <= chip.memory_bytes;
  }
};

// `whole` is the model on one rank. `list` is not empty, and has the passes of
// one size together.
absl::Status PrintComparison(const Options& options,
                             const formats::ServedModel& whole,
                             const std::vector<Combination>& list);

}  // namespace cubeplan::cli

#endif  // CUBEPLAN_CLIENT_CLI_COMPARING_COMPARISON_H_
