#include "kernels/matmul_library/descent.h"

#include <algorithm>
#include <utility>

#include "kernels/matmul_library/geometry.h"

namespace cubeplan::matmul_library {

void Descent::Undid(absl::string_view title, absl::string_view relief,
                    std::optional<Pipe> pipe) {
  if (tiling_ == above_) return;
  steps_.push_back({std::exchange(above_, tiling_), title, relief, pipe});
}

void Descent::UndoStagger() {
  tiling_.k_shift = 0;
  Undid("Stagger K", kStaggerRelief, Pipe::kMte2);
}

void Descent::UndoL0c() {
  tiling_.db_l0c = 1;
  Undid("Double-buffer L0C");
  tiling_.unit_flag = 0;
  Undid("Turn the unit flag on");
}

void Descent::UndoPackets() {
  Tiling& t = tiling_;
  const int64_t a_slots = PacketSlots(t.depth_a1, t.step_m * t.step_ka);
  const int64_t b_slots = PacketSlots(t.depth_b1, t.step_n * t.step_kb);
  const auto resize = [&] {
    t.depth_a1 = a_slots * t.step_ka;
    t.depth_b1 = b_slots * t.step_kb;
  };
  if (t.step_m > 1 || t.step_n > 1) {
    t.step_m = t.step_n = 1;
    resize();
    Undid("Keep several tiles' blocks in L1");
  }
  t.iterate_order = 0;
  Undid("Walk along N first");
  t.step_ka = t.step_kb = 1;
  resize();
  Undid("Copy longer packets", "there are fewer and longer copies",
        Pipe::kMte2);
  UndoL1Buffers();
}

void Descent::UndoL1Buffers() {
  tiling_.depth_a1 = tiling_.depth_b1 = 1;
  Undid("Double-buffer L1");
}

void Descent::UndoL0Buffers() {
  tiling_.db_l0a = tiling_.db_l0b = 1;
  Undid("Double-buffer L0A and L0B");
}

void Descent::UndoBaseBlock(bool is_block) {
  // Aligned for every type and layout.
  constexpr int64_t kNaiveSide = 64;
  Tiling& t = tiling_;
  t.base_m = std::min(t.base_m, kNaiveSide);
  t.base_n = std::min(t.base_n, kNaiveSide);
  t.base_k = std::min(t.base_k, kNaiveSide);
  if (is_block) {
    t.single_m = std::min(t.single_m, t.base_m);
    t.single_n = std::min(t.single_n, t.base_n);
  }
  Undid("Enlarge the base block", "there are fewer and larger instructions");
}

std::vector<LadderStep> Descent::Ladder() && {
  steps_.push_back(
      {.tiling = tiling_, .title = "Start on one core, with single buffers"});
  std::ranges::reverse(steps_);
  return std::move(steps_);
}

}  // namespace cubeplan::matmul_library
