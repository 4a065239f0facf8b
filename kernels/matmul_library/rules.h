#ifndef CUBEPLAN_KERNELS_MATMUL_LIBRARY_RULES_H_
#define CUBEPLAN_KERNELS_MATMUL_LIBRARY_RULES_H_

// The rules that the cube and the vendor's Matmul library impose, for the
// families to pick from. docs/rules.md states each.

#include <cstdint>
#include <vector>

#include "domain/plan.h"
#include "domain/tiling.h"
#include "kernels/findings.h"
#include "kernels/kernel.h"
#include "kernels/matmul_library/footprint.h"

namespace cubeplan::matmul_library {

// The cells that rules divide by. Once one is out of range, only the rules
// that need no size can be judged.
inline constexpr CellRange kSizeRanges[] = {
    {&Tiling::single_m, 1}, {&Tiling::single_n, 1}, {&Tiling::single_k, 1},
    {&Tiling::base_m, 1},   {&Tiling::base_n, 1},   {&Tiling::base_k, 1},
    {&Tiling::depth_a1, 1}, {&Tiling::depth_b1, 1}, {&Tiling::step_m, 1},
    {&Tiling::step_n, 1},   {&Tiling::step_ka, 1},  {&Tiling::step_kb, 1}};

inline constexpr CellRange kSwitchRanges[] = {
    {&Tiling::db_l0a, 1, 2},    {&Tiling::db_l0b, 1, 2},
    {&Tiling::db_l0c, 1, 2},    {&Tiling::iterate_order, 0, 1},
    {&Tiling::k_shift, 0, 1},   {&Tiling::preload, 0, 2},
    {&Tiling::unit_flag, 0, 1}, {&Tiling::constant_tiling, 0, 1}};

inline constexpr UnusedCell kMxCells[] = {{&Tiling::mx_factor_m},
                                          {&Tiling::mx_factor_n},
                                          {&Tiling::mx_factor_ka},
                                          {&Tiling::mx_factor_kb}};

// How many blocks a kernel keeps in each L0 buffer.
struct L0Use {
  int64_t a_slots = 1;
  int64_t b_slots = 1;
  int64_t c_slots = 1;
  bool unit_flag = false;  // The library then allocates one tile of L0C.
};

constexpr L0Use LibraryL0Use(const Tiling& t, bool unit_flag) {
  return {.a_slots = L0Slots(t),
          .b_slots = L0Slots(t),
          .c_slots = t.db_l0c == 2 ? 2 : 1,
          .unit_flag = unit_flag};
}

// These take any tiling.

// `dtype`, and `even-inner` as far as it is about the problem.
void CheckTypes(const Workload& workload, Findings& findings);
// `pitch`.
void CheckPitch(const Workload& workload, Findings& findings);
// `align-nz` and `even-inner`, for where the groups start in A.
void CheckGroupStarts(const Problem& problem, Findings& findings);
// `deterministic`, for a tiling whose cell `column` staggers K.
void CheckStagger(const Workload& workload, absl::string_view column,
                  Findings& findings);
// `cores`.
void CheckCores(const Workload& workload, const Tiling& tiling,
                Findings& findings);

// These take a tiling within kSizeRanges.

// `align-mn`, `align-k`, `align-narrow`, `mmad-range` and `mx-k`.
void CheckBaseBlock(const Problem& problem, const Tiling& tiling,
                    Findings& findings);
// `align-nz`, `even-inner` and `mx-k`, for where the slices start.
void CheckSlices(const Problem& problem, const Tiling& tiling,
                 Findings& findings);
// `l0a-fit`, `l0b-fit`, `l0c-fit`, `bias-fit`, `mx-l0-scale` and `l1-fit`.
void CheckCapacities(const Workload& workload, const Tiling& tiling,
                     const L0Use& use, Findings& findings);
// The `mdl-` rules but for `mdl-preload`.
void CheckMdl(const Tiling& tiling, Findings& findings);

std::vector<BufferFill> Buffers(const Workload& workload, const Tiling& tiling,
                                const L0Use& use);

}  // namespace cubeplan::matmul_library

#endif  // CUBEPLAN_KERNELS_MATMUL_LIBRARY_RULES_H_
