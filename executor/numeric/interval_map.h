#ifndef CUBEPLAN_EXECUTOR_NUMERIC_INTERVAL_MAP_H_
#define CUBEPLAN_EXECUTOR_NUMERIC_INTERVAL_MAP_H_

#include <cstdint>
#include <limits>

#include "absl/container/btree_map.h"

namespace cubeplan::numeric {

// A State for every address from 0 up, stored once for each stretch between the
// ends of earlier updates. Its size follows the accesses, not the addresses.
template <typename State>
class IntervalMap {
 public:
  // Calls `visit(begin, end, state)` on each stretch of [begin, end) in order,
  // until it returns false. Returns whether it never did.
  template <typename Visitor>
  bool Visit(int64_t begin, int64_t end, Visitor visit) const {
    for (auto it = by_end_.upper_bound(begin); begin < end; ++it) {
      const int64_t stop = it->first < end ? it->first : end;
      if (!visit(begin, stop, it->second)) return false;
      begin = stop;
    }
    return true;
  }

  // Likewise, but `update` may change the states.
  template <typename Updater>
  bool Update(int64_t begin, int64_t end, Updater update) {
    if (begin >= end) return true;
    auto it = by_end_.lower_bound(begin);
    if (it->first != begin) it = Split(it, begin);
    while (begin < end) {
      if ((++it)->first > end) it = Split(it, end);
      if (!update(begin, it->first, it->second)) return false;
      begin = it->first;
    }
    return true;
  }

 private:
  using Map = absl::btree_map<int64_t, State>;

  // Cuts a stretch at `address`, and returns the part before it.
  typename Map::iterator Split(typename Map::iterator stretch,
                               int64_t address) {
    return by_end_.insert(stretch, {address, stretch->second});
  }

  // Each stretch under the address past its last byte.
  Map by_end_ = {{std::numeric_limits<int64_t>::max(), State()}};
};

}  // namespace cubeplan::numeric

#endif  // CUBEPLAN_EXECUTOR_NUMERIC_INTERVAL_MAP_H_
