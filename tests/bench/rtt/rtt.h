#ifndef CUBEPLAN_TESTS_BENCH_RTT_RTT_H_
#define CUBEPLAN_TESTS_BENCH_RTT_RTT_H_

namespace cubeplan {

// The unit of the benchmarks: the median time of an empty gRPC call over
// loopback TCP, with gRPC's default settings at both ends.
double MeasureRttUs(int calls = 3000);

}  // namespace cubeplan

#endif  // CUBEPLAN_TESTS_BENCH_RTT_RTT_H_
