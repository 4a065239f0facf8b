#ifndef CUBEPLAN_PLANNER_RANGE_COVER_H_
#define CUBEPLAN_PLANNER_RANGE_COVER_H_

// How a range of M is cut into segments, and how intervals of whole segments
// cover it at the least cost. ranges.cc supplies the rows and their costs.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "planner/baseline_guard.h"
#include "planner/policy.h"
#include "planner/search.h"

namespace cubeplan {

// How one row serves one segment.
struct Service {
  // The weighted logarithm of its time there.
  double cost = std::numeric_limits<double>::infinity();
  bool is_guarded = false;  // The guard has looked, and found `loss`.
  std::optional<Loss> loss;
};

// A candidate at the top of one segment, as the row of an interval.
struct Row {
  size_t candidate = 0;
  // Emulated over estimated. What the estimate misses at the top, it likely
  // misses below.
  double correction = 1;
  std::vector<Service> services;  // By segment, up to its own.
};

struct Segment {
  int64_t low = 0;
  int64_t top = 0;
  std::vector<int64_t> probes;  // The Ms at which a search checks its tilings.
  SearchResult found;
  Choice choice;
  std::vector<Row> rows;  // The policy's choice first.
};

struct Interval {
  size_t first = 0;  // Segments.
  size_t last = 0;
  size_t row = 0;  // Among those of `last`.
};

// Those of M from `m_min` to `problem.m`. Their tops are multiples of 16,
// evenly spaced within each doubling of M.
std::vector<Segment> SegmentsOf(const Problem& problem, int64_t m_min);

// The cover of least cost, in ascending order. Where `most_intervals` are too
// few to be legal, it has as many as it takes. It is empty if there is none.
std::vector<Interval> CheapestCover(absl::Span<const Segment> segments,
                                    size_t most_intervals);

}  // namespace cubeplan

#endif  // CUBEPLAN_PLANNER_RANGE_COVER_H_
