#ifndef CUBEPLAN_EXECUTOR_NUMERIC_SAMPLE_H_
#define CUBEPLAN_EXECUTOR_NUMERIC_SAMPLE_H_

// Which part of a problem is computed.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "executor/schedule/storage.h"

namespace cubeplan::numeric {

// Past every coordinate of a problem, padding included.
inline constexpr int64_t kFar = int64_t{1} << 40;

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  Range Plus(int64_t offset) const { return {begin + offset, end + offset}; }
  Range Within(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
};

class RangeSet {
 public:
  RangeSet() = default;
  static RangeSet Everything();

  void Add(Range range);

  bool everything() const { return everything_; }
  bool Intersects(Range range) const;
  // The members that lie in `range`, in ascending order.
  std::vector<Range> Within(Range range) const;
  // How many members lie below `end`.
  int64_t CountBelow(int64_t end) const;

 private:
  std::vector<Range> ranges_;  // Ascending, with gaps between them.
  bool everything_ = false;
};

// The axes of a Point that a problem has too.
inline constexpr Axis kProblemAxes[] = {&Point::batch, &Point::m, &Point::n,
                                        &Point::k};

template <typename T>
struct PerAxis {
  std::array<T, std::size(kProblemAxes)> values = {};

  static bool Has(Axis axis) { return IndexOf(axis) < std::size(kProblemAxes); }
  T& operator[](Axis axis) { return values[IndexOf(axis)]; }
  const T& operator[](Axis axis) const { return values[IndexOf(axis)]; }

 private:
  static size_t IndexOf(Axis axis) {
    return std::ranges::find(kProblemAxes, axis) - kProblemAxes;
  }
};

// What an instruction or a subtree works on, relative to its Point. An empty
// range says that it has nothing to do with that axis.
using Box = PerAxis<Range>;

// The elements of C whose batch, m and n are all in their sets are computed
// and checked. A and B are zero outside the set of k, so that the steps there
// can be left out.
struct Sample : PerAxis<RangeSet> {
  static Sample Everything();

  // The problem's sizes. A set that holds an axis's last position goes on past
  // it, over any padding.
  Point extents = {kFar, kFar, kFar, kFar};
  // False if no task was found for one of the schedule's routines.
  bool has_every_class = true;

  bool everything() const;
  // Whether the box at `at` meets the sample on `axis`, or is silent on it.
  bool Meets(const Box& box, const Point& at, Axis axis) const {
    return box[axis].empty() ||
           (*this)[axis].Intersects(box[axis].Plus(at.*axis));
  }
  bool MeetsInC(const Box& box, const Point& at) const {
    return Meets(box, at, &Point::batch) && Meets(box, at, &Point::m) &&
           Meets(box, at, &Point::n);
  }
};

// A fixed pseudo-random function, so that every run sees the same numbers.
constexpr uint64_t Scramble(uint64_t x) {
  x = (x + 1) * 0x9E3779B97F4A7C15;
  x = (x ^ (x >> 32)) * 0xD6E8FEB86659FD93;
  return x ^ (x >> 32);
}

}  // namespace cubeplan::numeric

#endif  // CUBEPLAN_EXECUTOR_NUMERIC_SAMPLE_H_
