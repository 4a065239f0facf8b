#ifndef CUBEPLAN_EXECUTOR_NUMERIC_WORKERS_H_
#define CUBEPLAN_EXECUTOR_NUMERIC_WORKERS_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace cubeplan::numeric {

// The threads of one piece of work, and its way to be stopped.
class Workers {
 public:
  explicit Workers(int threads, std::function<bool()> should_stop = {})
      : threads_(threads), should_stop_(std::move(should_stop)) {}

  // Runs the jobs below `count`, and returns the failure of the lowest one,
  // whatever the number of threads.
  absl::Status ForEach(int64_t count,
                       absl::FunctionRef<absl::Status(int64_t)> job);

  // Cancelled once `should_stop` has said so. Only one thread asks at a time.
  absl::Status CheckStop();

 private:
  const int threads_;
  const std::function<bool()> should_stop_;
  std::mutex asking_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace cubeplan::numeric

#endif  // CUBEPLAN_EXECUTOR_NUMERIC_WORKERS_H_
