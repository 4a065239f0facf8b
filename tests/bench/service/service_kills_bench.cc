// Kills a server at random moments while a client writes, and then looks for
// everything that was acknowledged.
//
// usage: service_kills_bench [ROUNDS]

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "tests/harness/harness.h"

int main(int argc, char** argv) {
  int rounds = 1000;
  if (argc > 1 && !absl::SimpleAtoi(argv[1], &rounds)) return 2;
  const auto report = cubeplan::harness::KillAtRandom(rounds, /*seed=*/2);
  absl::PrintF(
      "%d kill -9, after %d plans, %d measurements and %d jobs were "
      "acknowledged\nlost or damaged: %d (target 0)\n",
      rounds, report.plans, report.measurements, report.jobs,
      report.losses.size());
  for (const std::string& loss : report.losses) absl::PrintF("  %s\n", loss);
  return report.losses.empty() ? 0 : 1;
}
