#include "executor/timing/l2_model.h"

#include <algorithm>
#include <numeric>

#include "absl/types/span.h"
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

namespace {

// The share of a stream's repeated accesses that miss, if each is `stretch`
// times as far from the last as the footprint of the window between them.
double RepeatMissShare(const Machine& machine, const Traffic& traffic,
                       absl::Span<const double> footprint_bytes, Stream stream,
                       double requested, double distinct, double stretch) {
  if (requested <= distinct) return 0;
  // Going outwards, each level finds some of the remaining bytes repeated.
  double remaining = requested;
  double missed = 0;
  for (size_t level = 0; level < traffic.windows.size(); ++level) {
    const Window& window = traffic.windows[level];
    const double left =
        std::clamp(window.count * window.bytes[stream], distinct, remaining);
    if (level > 0 && left < remaining) {
      missed += (remaining - left) *
                MissShare(machine, stretch * footprint_bytes[level - 1]);
    }
    remaining = left;
  }
  return missed / (requested - distinct);
}

}  // namespace

MemoryTraffic TrafficPastL2(const Machine& machine, const Traffic& traffic,
                            const PhaseDemand& demand) {
  MemoryTraffic past;
  if (traffic.windows.empty()) return past;
  absl::InlinedVector<double, 7> footprint_bytes;
  for (const Window& window : traffic.windows) {
    const auto& bytes = window.bytes.values;
    footprint_bytes.push_back(std::accumulate(bytes.begin(), bytes.end(), 0.0));
  }

  for (size_t index = 0; index < kStreamCount; ++index) {
    const auto stream = static_cast<Stream>(index);
    const double read = demand.read_bytes[stream];
    const double added = demand.atomic_bytes[stream];
    const double stored = demand.written_bytes[stream] - added;
    const double requested = read + added + stored;
    if (requested == 0) continue;
    const double distinct =
        std::min(requested, traffic.windows.back().bytes[stream]);
    const auto repeat_miss = [&](double stretch) {
      return RepeatMissShare(machine, traffic, footprint_bytes, stream,
                             requested, distinct, stretch);
    };
    const double again = repeat_miss(1);

    // A plain store allocates its line without reading it.
    const double first_fetches = std::max(0.0, distinct - stored);
    past.read_bytes[stream] =
        first_fetches *
            MissShare(machine, traffic.first_touch_distance_bytes[stream]) +
        (read + added - first_fetches) * again;

    // A written line goes out if it is evicted before it is written again. A
    // workspace is read in between, so that takes twice as long. What is never
    // written again goes out unless L2 holds the whole phase.
    if (read > 0) {
      past.written_bytes[stream] =
          added * again + (stored > 0 ? stored * repeat_miss(2) : 0);
    } else {
      past.written_bytes[stream] =
          (requested - distinct) * again +
          distinct * MissShare(machine, footprint_bytes.back());
    }
  }
  return past;
}

}  // namespace cubeplan
