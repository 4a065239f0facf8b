#ifndef CUBEPLAN_DOMAIN_WARNINGS_H_
#define CUBEPLAN_DOMAIN_WARNINGS_H_

// The warnings that decide what may be done with a plan that is ok.

#include <algorithm>

#include "absl/strings/string_view.h"
#include "domain/plan.h"

namespace cubeplan {

// The tiling adds slices of K in a 16-bit C.
inline constexpr absl::string_view kRoundingRule = "split-k";
// Its order of summation depends on M, though the query forbids that.
inline constexpr absl::string_view kDeterministicRule = "deterministic";

// A row of a range says so where it is this much slower than the baseline.
inline constexpr double kNotableLoss = 0.03;

inline bool WarnsOf(const Plan& plan, absl::string_view rule) {
  return std::ranges::find(plan.warned_rules, rule) != plan.warned_rules.end();
}

// The tiling is wrong for another problem that shares its key in a tuning bank.
// Each family with a bank has a rule for that, whose name ends in "-key".
inline bool WarnsOfSharedKey(const Plan& plan) {
  return std::ranges::any_of(plan.warned_rules, [](const std::string& rule) {
    return rule.ends_with("-key");
  });
}

// The vendor's kernel misses a wait under this tiling, so C may be wrong.
inline bool WarnsOfRace(const Plan& plan) {
  return std::ranges::any_of(plan.warned_rules, [](const std::string& rule) {
    return rule.ends_with("-race");
  });
}

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_WARNINGS_H_
