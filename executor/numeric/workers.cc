#include "executor/numeric/workers.h"

#include <algorithm>
#include <thread>
#include <vector>

namespace cubeplan::numeric {

absl::Status Workers::ForEach(int64_t count,
                              absl::FunctionRef<absl::Status(int64_t)> job) {
  std::atomic<int64_t> next = 0;
  std::mutex mutex;
  int64_t failed_job = count;
  absl::Status failure;
  const auto work = [&] {
    for (int64_t index = next++; index < count; index = next++) {
      absl::Status status = CheckStop();
      if (status.ok()) status = job(index);
      if (status.ok()) continue;
      // Every lower job has started, and may yet fail too.
      next = count;
      const std::lock_guard lock(mutex);
      if (index < failed_job) {
        failed_job = index;
        failure = std::move(status);
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (int64_t i = 1; i < std::min<int64_t>(threads_, count); ++i) {
      helpers.emplace_back(work);
    }
    work();
  }
  return failure;
}

absl::Status Workers::CheckStop() {
  if (should_stop_ && !stopped_) {
    const std::unique_lock lock(asking_, std::try_to_lock);
    if (lock.owns_lock() && should_stop_()) stopped_ = true;
  }
  return stopped_ ? absl::CancelledError("verification was stopped")
                  : absl::OkStatus();
}

}  // namespace cubeplan::numeric
