#ifndef CUBEPLAN_TESTS_BENCH_RTT_RTT_H_
#define CUBEPLAN_TESTS_BENCH_RTT_RTT_H_

#include <sched.h>

namespace cubeplan {

// While it lives, all threads of the process run on one core, and so do the
// threads and processes that they start.
class OnOneCore {
 public:
  OnOneCore();
  ~OnOneCore();
  OnOneCore(const OnOneCore&) = delete;
  OnOneCore& operator=(const OnOneCore&) = delete;

 private:
  cpu_set_t before_;
};

// The unit of the benchmarks: the median time of an empty gRPC call over
// loopback TCP, with gRPC's default settings at both ends. Both are on one
// core, since waking another takes a time that varies severalfold.
double MeasureRttUs(int calls = 3000);

}  // namespace cubeplan

#endif  // CUBEPLAN_TESTS_BENCH_RTT_RTT_H_
