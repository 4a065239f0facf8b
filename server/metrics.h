#ifndef CUBEPLAN_SERVER_METRICS_H_
#define CUBEPLAN_SERVER_METRICS_H_

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace prometheus {
class Registry;
}  // namespace prometheus

namespace cubeplan {

// The figures that docs/operations.md lists. Thread-safe.
class Metrics {
 public:
  enum class Event : uint8_t {
    kSearch,
    kSharedSearch,
    kCutSearch,
    kStoreHit,
    kJobRow
  };

  Metrics();
  ~Metrics();

  void Count(Event event, int64_t times = 1);
  // `method` must be a literal.
  void CountCall(absl::string_view method, absl::StatusCode code,
                 absl::Duration time);
  void SetQueued(int64_t queries, int64_t batch_rows);

  std::shared_ptr<prometheus::Registry> registry() const;

 private:
  struct Series;
  std::unique_ptr<Series> series_;
};

}  // namespace cubeplan

#endif  // CUBEPLAN_SERVER_METRICS_H_
