#ifndef CUBEPLAN_CLIENT_MEASURED_SHAPES_H_
#define CUBEPLAN_CLIENT_MEASURED_SHAPES_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cache.h"
#include "client/link.h"

namespace cubeplan {

// The shapes of which a server has times. They lead to the measured tilings
// inside a range, which the server's answer to the range leaves out.
// Thread-safe.
class MeasuredShapes {
 public:
  // The server judges which times count for `range`.
  absl::StatusOr<PlanCache::Winners> WinnersIn(Link& link, const Query& range);
  // The next call reads the server's list again.
  void Forget();

 private:
  absl::StatusOr<std::set<int64_t>> MsOf(Link& link, const Problem& problem);

  std::mutex mutex_;
  std::map<std::pair<int64_t, int64_t>, std::set<int64_t>> ms_;  // By n and k.
  absl::Time expiry_ = absl::InfinitePast();
};

}  // namespace cubeplan

#endif  // CUBEPLAN_CLIENT_MEASURED_SHAPES_H_
