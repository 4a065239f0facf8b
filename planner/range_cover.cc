#include "planner/range_cover.h"

#include <algorithm>
#include <bit>

#include "domain/arith.h"
#include "domain/type_facts.h"

namespace cubeplan {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr size_t kMaxSegments = 48;
// Another interval must save this share of the mean time.
constexpr double kIntervalPrice = 0.001;

std::vector<int64_t> SegmentTops(const Problem& problem, int64_t m_min) {
  for (int64_t per_octave = 64;; per_octave /= 2) {
    std::vector<int64_t> tops;
    for (int64_t m = m_min - 1; m < problem.m;) {
      const auto octave =
          static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(m)));
      // Below 16, only the count of groups with rows can change the plan.
      const int64_t least = problem.groups > 1
                                ? std::clamp<int64_t>(octave, 1, kFractalRows)
                                : kFractalRows;
      m = std::min(problem.m,
                   RoundUp(m + 1, std::max(least, octave / per_octave)));
      tops.push_back(m);
    }
    if (tops.size() <= kMaxSegments || per_octave == 1) return tops;
  }
}

}  // namespace

std::vector<Segment> SegmentsOf(const Problem& problem, int64_t m_min) {
  std::vector<Segment> segments;
  int64_t low = m_min;
  for (const int64_t top : SegmentTops(problem, m_min)) {
    segments.push_back({low, top, {low, std::max(low, top - 1)}});
    low = top + 1;
  }
  return segments;
}

std::vector<Interval> CheapestCover(absl::Span<const Segment> segments,
                                    size_t most_intervals) {
  struct Cover {
    double cost = kInfinity;
    Interval last;
  };
  const size_t size = segments.size();
  // [n][end]: the segments before `end`, in n intervals.
  std::vector<std::vector<Cover>> covers(size + 1,
                                         std::vector<Cover>(size + 1));
  covers[0][0].cost = 0;
  size_t best = 0;
  for (size_t n = 1; n <= size; ++n) {
    if (n > most_intervals && best > 0) break;
    for (size_t last = 0; last < size; ++last) {
      const std::vector<Row>& rows = segments[last].rows;
      for (size_t row = 0; row < rows.size(); ++row) {
        double cost = kIntervalPrice;
        for (size_t first = last + 1; first-- > 0;) {
          cost += rows[row].services[first].cost;
          const double total = covers[n - 1][first].cost + cost;
          if (total < covers[n][last + 1].cost) {
            covers[n][last + 1] = {total, {first, last, row}};
          }
        }
      }
    }
    if (covers[n][size].cost < covers[best][size].cost) best = n;
  }
  std::vector<Interval> intervals(best);
  for (size_t end = size; best > 0; end = intervals[--best].first) {
    intervals[best - 1] = covers[best][end].last;
  }
  return intervals;
}

}  // namespace cubeplan
