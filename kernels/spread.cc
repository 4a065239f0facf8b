#include "kernels/spread.h"

#include <algorithm>
#include <deque>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "executor/timing/timing.h"
#include "kernels/registry.h"

namespace cubeplan {
namespace {

// The defaults are assumptions, for an architecture with no timings. By
// Confidence:
constexpr Constant kByDistance[] = {{"spread.uncalibrated_ratio", 0.6},
                                    {"spread.extrapolated_ratio", 0.25},
                                    {"spread.calibrated_ratio", 0.15}};
// By Regime:
constexpr Constant kByRegime[] = {{"spread.short_ratio", 1.5},
                                  {"spread.split_k_ratio", 1},
                                  {"spread.memory_ratio", 1},
                                  {"spread.steady_ratio", 1}};
constexpr Constant kUnregistered = {"spread_ratio", 1};  // Of any other family.
constexpr Constant kSameTemplate = {"spread.same_template_ratio", 0.6};
constexpr Constant kOtherTemplate = {"spread.other_template_ratio", 1};

// Up to here a launch is over a tenth of the time.
constexpr double kShortUs = 25;
// Memory is the regime if it is busy for this share of the time.
constexpr double kMemoryShare = 0.7;

// In the order of AllKernels().
absl::Span<const Constant> FamilyConstants() {
  struct Table {
    std::deque<std::string> names;  // A deque, as the constants point into it.
    std::vector<Constant> constants;
  };
  static const Table* const table = [] {
    auto* all = new Table;
    for (const Kernel* kernel : AllKernels()) {
      all->names.push_back(absl::StrCat(kernel->name(), ".spread_ratio"));
      all->constants.push_back({all->names.back(), 1});
    }
    return all;
  }();
  return table->constants;
}

}  // namespace

Regime RegimeOf(const Workload& workload, const Tiling& tiling,
                const Timing& timing) {
  if (timing.task_us < kShortUs) return Regime::kShort;
  if (tiling.single_k < workload.problem.k) return Regime::kSplitK;
  const Machine& machine = workload.machine;
  const double memory_us =
      machine.Microseconds(timing.memory_bytes / machine.MemoryBytesPerCycle());
  return memory_us > kMemoryShare * timing.task_us ? Regime::kMemory
                                                   : Regime::kSteady;
}

std::array<Constant, 3> SpreadFactors(const Likeness& likeness) {
  const absl::Span<const Kernel* const> all = AllKernels();
  const auto* const found = std::ranges::find(all, likeness.kernel);
  return {found != all.end() ? FamilyConstants()[found - all.begin()]
                             : kUnregistered,
          kByDistance[static_cast<size_t>(likeness.confidence)],
          kByRegime[static_cast<size_t>(likeness.regime)]};
}

double TimeSpread(const Likeness& likeness, Arch arch,
                  const Calibration& calibration) {
  double spread = 1;
  for (const Constant& factor : SpreadFactors(likeness))
    spread *= ValueOf(factor, arch, calibration);
  return spread;
}

double SpreadOfPair(Likeness baseline, Confidence other, Arch arch,
                    const Calibration& calibration) {
  // What makes a short time unsure is its launch, which both have.
  if (baseline.regime == Regime::kShort) baseline.regime = Regime::kSteady;
  const double own = TimeSpread(baseline, arch, calibration);
  baseline.confidence = std::min(baseline.confidence, other);
  return std::max(own, TimeSpread(baseline, arch, calibration));
}

Constant RatioSpreadFactor(bool is_same_template) {
  return is_same_template ? kSameTemplate : kOtherTemplate;
}

absl::Span<const Constant> SpreadConstants() {
  static const auto* const constants = [] {
    auto* all = new std::vector<Constant>{kSameTemplate, kOtherTemplate};
    for (const absl::Span<const Constant> some :
         {absl::MakeSpan(kByDistance), absl::MakeSpan(kByRegime),
          FamilyConstants()}) {
      all->insert(all->end(), some.begin(), some.end());
    }
    return all;
  }();
  return *constants;
}

}  // namespace cubeplan
