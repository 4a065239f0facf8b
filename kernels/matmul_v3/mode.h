#ifndef CUBEPLAN_KERNELS_MATMUL_V3_MODE_H_
#define CUBEPLAN_KERNELS_MATMUL_V3_MODE_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "domain/enum_names.h"
#include "domain/problem.h"
#include "domain/tiling.h"

namespace cubeplan {
namespace matmul_v3 {

// The operator's schedules, with their tilingEnable values.
enum class Mode : uint8_t {
  kBase,                 // 0
  kBaseKShift,           // 10000
  kSingleCoreSplitK,     // 2
  kDeterministicSplitK,  // 3
  kMultiCoreSplitK,      // 4
  kAFullLoad,            // 10
  kBFullLoad,            // 20
};

// kBase for a template that is none of them.
Mode ModeOf(const Tiling& tiling);

// Whether the operator compiles this schedule with the unit flag.
constexpr bool UsesUnitFlag(Mode mode) {
  return mode != Mode::kSingleCoreSplitK && mode != Mode::kAFullLoad &&
         mode != Mode::kDeterministicSplitK;
}

// For such a problem the operator compiles only its base schedules.
constexpr bool HasNzOperand(const Problem& p) {
  return p.a_format == Format::kNz || p.b_format == Format::kNz;
}

// Which operands the vector cores rewrite as NZ before the cube starts. The
// operator decides this from the problem; a bank entry cannot.
struct Repacking {
  bool a = false;
  bool b = false;

  bool any() const { return a || b; }
};

Repacking RepackingOf(const Problem& problem);

// The L1 from which a core of multi_core_split_k zeroes its share of C.
int64_t ZeroingBytes(const Problem& problem, int64_t cores);

// The split-K workspaces pad their rows to this many fp32 values.
inline constexpr int64_t kWorkspaceRowUnit = 64;

}  // namespace matmul_v3

template <>
struct EnumNames<matmul_v3::Mode> {
  static constexpr absl::string_view kWhat = "template";
  static constexpr absl::string_view kNames[] = {"base",
                                                 "base_k_shift",
                                                 "single_core_split_k",
                                                 "deterministic_split_k",
                                                 "multi_core_split_k",
                                                 "a_full_load",
                                                 "b_full_load"};
};

}  // namespace cubeplan

#endif  // CUBEPLAN_KERNELS_MATMUL_V3_MODE_H_
