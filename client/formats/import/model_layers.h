#ifndef CUBEPLAN_CLIENT_FORMATS_IMPORT_MODEL_LAYERS_H_
#define CUBEPLAN_CLIENT_FORMATS_IMPORT_MODEL_LAYERS_H_

// The matmuls of a Hugging Face model on one rank, fused and sharded as vLLM
// does it.

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/formats/input.h"
#include "client/formats/text/fields.h"

namespace cubeplan::formats {

struct Layer {
  absl::string_view name;
  int64_t n = 0;
  int64_t k = 0;
  int64_t count = 0;  // In one forward pass.
  bool bias = false;
  int64_t heads = 0;    // Above 0, the matmul is batched over them.
  int64_t experts = 0;  // Above 0, it is grouped over this rank's experts.
  int64_t experts_per_token = 0;
  absl::string_view note;
};

// Refuses an unknown architecture, and sizes that the ranks cannot share.
absl::StatusOr<std::vector<Layer>> LayersOf(Fields& config,
                                            const ModelOptions& options);

}  // namespace cubeplan::formats

#endif  // CUBEPLAN_CLIENT_FORMATS_IMPORT_MODEL_LAYERS_H_
