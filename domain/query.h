#ifndef CUBEPLAN_DOMAIN_QUERY_H_
#define CUBEPLAN_DOMAIN_QUERY_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "domain/calibration.h"
#include "domain/chip.h"
#include "domain/enum_names.h"
#include "domain/problem.h"
#include "domain/tiling.h"

namespace cubeplan {

// How many candidates a search looks at; ordered from least to most.
enum class Effort : uint8_t { kFast, kNormal, kExhaustive };

template <>
struct EnumNames<Effort> {
  static constexpr absl::string_view kWhat = "effort";
  static constexpr absl::string_view kNames[] = {"fast", "normal",
                                                 "exhaustive"};
};

inline constexpr absl::string_view kDefaultKernel = "matmul_api";
inline constexpr int64_t kMaxTop = 32;

// One question about one problem: what a row of the plan table asks.
struct Query {
  Chip chip;
  Calibration calibration;
  std::string kernel = std::string(kDefaultKernel);
  Problem problem;
  // Above 0, the query is about every M from here to `problem.m`.
  int64_t m_min = 0;
  Constraints constraints;
  // A search keeps the filled cells; an evaluation derives the blank ones.
  PartialTiling tiling;
  // For a search: `tiling` is not pinned, but is the baseline to beat.
  bool improve = false;
  Effort effort = Effort::kNormal;
  // How many structurally different plans to return, the best included.
  int64_t top = 1;

  bool operator==(const Query&) const = default;
};

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_QUERY_H_
