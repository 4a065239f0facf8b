// Kills a server at random moments while a client writes, and then looks for
// everything that was acknowledged.
//
// usage: service_kills_bench [ROUNDS]

#include <cstdlib>

#include "absl/strings/str_format.h"
#include "tests/harness/harness.h"

int main(int argc, char** argv) {
  const int rounds = argc > 1 ? std::atoi(argv[1]) : 1000;
  const auto report = cubeplan::harness::KillAtRandom(rounds, /*seed=*/2);
  absl::PrintF(
      "%d kill -9, after %d plans, %d measurements and %d jobs were "
      "acknowledged\nlost or damaged: %d (target 0)\n",
      rounds, report.plans, report.measurements, report.jobs,
      report.losses.size());
  for (const std::string& loss : report.losses) absl::PrintF("  %s\n", loss);
  return report.losses.empty() ? 0 : 1;
}
