// What whole commands cost, each run as a user would, on a fresh store.

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tests/bench/rtt/rtt.h"
#include "tests/bench/targets.h"
#include "tests/support/shared_data.h"

namespace cubeplan {
namespace {

namespace fs = std::filesystem;

struct Cost {
  double seconds = 0;
  double cpu_seconds = 0;
  double peak_mib = 0;
};

// Ends the benchmark if the command fails, but for an illegal row.
Cost Run(const fs::path& folder, std::vector<std::string> words) {
  const fs::path store = folder / "store";
  fs::remove_all(store);
  fs::create_directory(store);
  words.insert(words.begin(), CUBEPLAN_PROGRAM);
  words.insert(words.end(), {"--db", store / "store.db"});
  std::vector<char*> argv(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();

  const std::string log = folder / "log";
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, 1, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&files, 2, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  const absl::Time start = absl::Now();
  pid_t child = 0;
  int status = 0;
  rusage usage = {};
  if (posix_spawn(&child, argv[0], &files, nullptr, argv.data(), environ) !=
          0 ||
      wait4(child, &status, 0, &usage) != child || !WIFEXITED(status) ||
      WEXITSTATUS(status) > 1) {
    absl::FPrintF(stderr, "cubeplan %s failed; see %s\n", words[1], log);
    std::exit(1);
  }
  posix_spawn_file_actions_destroy(&files);
  return {absl::ToDoubleSeconds(absl::Now() - start),
          absl::ToDoubleSeconds(absl::DurationFromTimeval(usage.ru_utime) +
                                absl::DurationFromTimeval(usage.ru_stime)),
          usage.ru_maxrss / 1024.0};
}

// `copies` times the same `rows` different problems.
std::string WriteTable(const fs::path& folder, int64_t rows,
                       int64_t copies = 1) {
  const fs::path path = folder / "table.csv";
  std::ofstream file(path);
  file << "chip,dtype,m,n,k\n";
  for (int64_t i = 0; i < rows * copies; ++i) {
    file << "910B1,fp16," << 1 + i % rows % 1000 << ","
         << 1024 + i % rows / 1000 * 16 << ",1024\n";
  }
  return path;
}

void Streams(const fs::path& folder) {
  const auto evaluate = [&](int64_t copies) {
    return Run(folder, {"evaluate", WriteTable(folder, 10'000, copies),
                        "--format=csv"});
  };
  // The speed of a shared core drifts. So the short table runs five times
  // before the long one and five times after it, which is as much work.
  Cost small;
  Cost large;
  for (int i = 0; i < 10; ++i) {
    if (i == 5) large = evaluate(10);
    const Cost once = evaluate(1);
    small.cpu_seconds += once.cpu_seconds / 10;
    small.peak_mib += once.peak_mib / 10;
  }
  absl::PrintF(
      "evaluate, ten times the same 10,000 rows (%.0f MiB, %.1f s) against "
      "once\n",
      large.peak_mib, large.cpu_seconds);
  bench::AtMost("  memory", large.peak_mib / small.peak_mib, "x", 1.5);
  bench::AtMost("  CPU time", large.cpu_seconds / small.cpu_seconds, "x", 11);

  const fs::path page = folder / "report.html";
  const Cost report =
      Run(folder, {"report", WriteTable(folder, 1000), "-o", page});
  absl::PrintF("report on 1,000 rows: %.1f s (CPU %.1f s), a page of %.1f MB\n",
               report.seconds, report.cpu_seconds, fs::file_size(page) / 1e6);
}

void PublishedInputs(const fs::path& folder) {
  const Cost shapes = Run(folder, {"tune", SharedDataPath("shapes.csv"),
                                   "--chip=910B1", "--format=csv"});
  bench::AtMost(
      absl::StrFormat("tune of the 120 shapes (%.2f s)", shapes.seconds),
      shapes.peak_mib, "MiB", 100);

  const Cost model = Run(
      folder, {"tune", SharedDataPath("inputs/DeepSeek-V3.config.json"),
               "--chip=910B4", "--tp=8", "--tokens=1:4096", "--format=csv"});
  const Cost compare =
      Run(folder, {"compare", SharedDataPath("inputs/DeepSeek-V3.config.json"),
                   "--chip=910B3,910B4,950PR_9599", "--tp=4,8,16",
                   "--dtype=bf16,int8", "--tokens=16,4096"});
  // Last, because a child's peak memory starts from this process's.
  const double rtt_us = MeasureRttUs();
  bench::AtMost(absl::StrFormat(
                    "DeepSeek-V3, --tp 8 --tokens 1:4096 (%.2f s, RTT %.0f us)",
                    model.seconds, rtt_us),
                model.seconds * 1e6 / rtt_us, "RTT", 200'000);
  bench::AtMost(absl::StrFormat(
                    "DeepSeek-V3, compare of 3 chips, 3 --tp, 2 types (%.2f s)",
                    compare.seconds),
                compare.seconds * 1e6 / rtt_us, "RTT", 200'000);
}

}  // namespace
}  // namespace cubeplan

int main() {
  std::string folder =
      std::filesystem::temp_directory_path() / "cubeplan-bench-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return 1;
  cubeplan::Streams(folder);
  if (cubeplan::HasSharedData()) {
    cubeplan::PublishedInputs(folder);
  } else {
    absl::PrintF("the rest needs the published data in %s\n",
                 cubeplan::SharedDataPath(""));
  }
  std::filesystem::remove_all(folder);
  return cubeplan::bench::ExitCode();
}
