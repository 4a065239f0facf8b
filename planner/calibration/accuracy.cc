#include "planner/calibration/accuracy.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

namespace cubeplan {

Accuracy Score(absl::Span<const ScoredTime> times) {
  Accuracy accuracy{.rows = std::ssize(times)};
  if (times.empty()) return accuracy;
  std::vector<double> errors;
  std::map<int64_t, std::vector<ScoredTime>> problems;
  for (const ScoredTime& time : times) {
    errors.push_back(std::abs(time.predicted_us / time.measured_us - 1));
    problems[time.problem].push_back(time);
  }
  std::ranges::sort(errors);
  const size_t rows = errors.size();
  accuracy.median_error = (errors[(rows - 1) / 2] + errors[rows / 2]) / 2;
  accuracy.p90_error = errors[(9 * rows + 9) / 10 - 1];

  constexpr double kApartRatio = 1.05;
  int64_t contests = 0;
  int64_t in_order = 0;
  for (auto& [problem, tilings] : problems) {
    if (tilings.size() < 2) continue;
    std::ranges::sort(tilings, {}, &ScoredTime::measured_us);
    const double best_us = tilings.front().measured_us;
    const ScoredTime chosen =
        std::ranges::min(tilings, {}, [](const ScoredTime& t) {
          return std::pair(t.predicted_us, -t.measured_us);
        });
    accuracy.regret += chosen.measured_us / best_us - 1;
    ++contests;
    for (const ScoredTime& slower : tilings) {
      if (slower.measured_us > kContenderRatio * best_us) break;
      for (const ScoredTime& faster : tilings) {
        if (slower.measured_us <= kApartRatio * faster.measured_us) break;
        ++accuracy.pairs;
        if (faster.predicted_us < slower.predicted_us) ++in_order;
      }
    }
  }
  if (contests > 0) accuracy.regret /= contests;
  if (accuracy.pairs > 0) {
    accuracy.pairs_in_order = static_cast<double>(in_order) / accuracy.pairs;
  }
  return accuracy;
}

}  // namespace cubeplan
