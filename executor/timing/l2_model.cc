#include "executor/timing/l2_model.h"

#include <algorithm>
#include <numeric>

#include "executor/timing/hardware_constants.h"

namespace cubeplan {

double MissShare(const Machine& machine, double distance_bytes) {
  const HardwareConstants& hw = machine.constants();
  const double fade =
      (distance_bytes / machine.chip().l2_bytes - hw.l2_hit_below_ratio) /
      hw.l2_fade_ratio;
  if (fade <= 0) return 0;
  return fade >= 1 ? 1 : fade * fade * (3 - 2 * fade);
}

MemoryTraffic TrafficPastL2(const Machine& machine, const Traffic& traffic,
                            const PerStream& read_bytes,
                            const PerStream& written_bytes) {
  MemoryTraffic past;
  if (traffic.windows.empty()) return past;
  absl::InlinedVector<double, 7> miss_after;  // A window of each level.
  for (const Window& window : traffic.windows) {
    const auto& bytes = window.bytes.values;
    miss_after.push_back(
        MissShare(machine, std::accumulate(bytes.begin(), bytes.end(), 0.0)));
  }

  for (size_t index = 0; index < kStreamCount; ++index) {
    const auto stream = static_cast<Stream>(index);
    const double requested = read_bytes[stream] + written_bytes[stream];
    if (requested == 0) continue;
    const double distinct =
        std::min(requested, traffic.windows.back().bytes[stream]);

    // Going outwards, each level finds some of the remaining bytes repeated.
    double remaining = requested;
    double missed_again = 0;
    for (size_t level = 0; level < traffic.windows.size(); ++level) {
      const Window& window = traffic.windows[level];
      const double left =
          std::clamp(window.count * window.bytes[stream], distinct, remaining);
      if (level > 0) missed_again += (remaining - left) * miss_after[level - 1];
      remaining = left;
    }

    if (read_bytes[stream] > 0 && written_bytes[stream] == 0) {
      past.read_bytes[stream] =
          missed_again +
          distinct *
              MissShare(machine, traffic.first_touch_distance_bytes[stream]);
    } else {
      // A line is allocated without a read. One that is touched again after
      // its eviction has gone out and comes back; the rest go out in the end,
      // unless L2 holds the whole phase.
      past.read_bytes[stream] = missed_again;
      past.written_bytes[stream] = missed_again + distinct * miss_after.back();
    }
  }
  return past;
}

}  // namespace cubeplan
