#include "executor/numeric/sample.h"

namespace cubeplan::numeric {

RangeSet RangeSet::Everything() {
  RangeSet all;
  all.Add({0, kFar});
  return all;
}

void RangeSet::Add(Range range) {
  range = range.Within({0, kFar});
  if (range.empty()) return;
  const auto first =
      std::ranges::lower_bound(ranges_, range.begin, {}, &Range::end);
  const auto last =
      std::ranges::upper_bound(ranges_, range.end, {}, &Range::begin);
  if (first != last) {
    range = {std::min(range.begin, first->begin),
             std::max(range.end, (last - 1)->end)};
  }
  ranges_.insert(ranges_.erase(first, last), range);
  everything_ = range.size() == kFar;
}

bool RangeSet::Intersects(Range range) const {
  if (everything_) return true;
  const auto it =
      std::ranges::upper_bound(ranges_, range.begin, {}, &Range::end);
  return it != ranges_.end() && it->begin < range.end;
}

std::vector<Range> RangeSet::Within(Range range) const {
  std::vector<Range> parts;
  for (const Range& member : ranges_) {
    if (!member.Within(range).empty()) parts.push_back(member.Within(range));
  }
  return parts;
}

int64_t RangeSet::CountBelow(int64_t end) const {
  int64_t count = 0;
  for (const Range& member : ranges_) {
    if (member.begin >= end) break;
    count += std::min(member.end, end) - member.begin;
  }
  return count;
}

Sample Sample::Everything() {
  Sample all;
  all.values.fill(RangeSet::Everything());
  return all;
}

bool Sample::everything() const {
  return std::ranges::all_of(values, &RangeSet::everything);
}

}  // namespace cubeplan::numeric
