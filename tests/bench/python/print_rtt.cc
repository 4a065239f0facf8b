// Prints the RTT in microseconds, for hook.py.

#include <cstdio>

#include "tests/bench/rtt/rtt.h"

int main() { std::printf("%f\n", cubeplan::MeasureRttUs(1000)); }
