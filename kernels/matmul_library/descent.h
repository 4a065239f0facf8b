#ifndef CUBEPLAN_KERNELS_MATMUL_LIBRARY_DESCENT_H_
#define CUBEPLAN_KERNELS_MATMUL_LIBRARY_DESCENT_H_

#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "domain/pipe.h"
#include "domain/tiling.h"
#include "kernels/kernel.h"

namespace cubeplan::matmul_library {

inline constexpr absl::string_view kSpreadTitle = "Spread C over the cores";
inline constexpr absl::string_view kStaggerRelief =
    "fewer cores ask for one address at once";

// Builds a ladder from the top, by taking back one decision of a legal tiling
// after another. Each step frees buffers, so each tiling is legal too.
class Descent {
 public:
  explicit Descent(const Tiling& top) : above_(top), tiling_(top) {}

  // Edit this, then call Undid.
  Tiling& tiling() { return tiling_; }

  // Names the decision that the edits since the last call took back, if they
  // changed anything. The arguments are those of LadderStep.
  void Undid(absl::string_view title, absl::string_view relief = "",
             std::optional<Pipe> pipe = std::nullopt);

  // The decisions that families share.
  void UndoStagger();
  void UndoL0c();      // Its second buffer and the unit flag.
  void UndoPackets();  // All of MDL's, down to one buffer of one block.
  void UndoL1Buffers();
  void UndoL0Buffers();
  // With `is_block`, single_m and single_n follow the base block.
  void UndoBaseBlock(bool is_block);

  // The steps from the bottom up.
  std::vector<LadderStep> Ladder() &&;

 private:
  Tiling above_;
  Tiling tiling_;
  std::vector<LadderStep> steps_;
};

}  // namespace cubeplan::matmul_library

#endif  // CUBEPLAN_KERNELS_MATMUL_LIBRARY_DESCENT_H_
