#ifndef CUBEPLAN_TESTS_PLANNER_QUERIES_H_
#define CUBEPLAN_TESTS_PLANNER_QUERIES_H_

#include <cmath>
#include <cstdint>
#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "domain/arith.h"
#include "domain/query.h"
#include "kernels/registry.h"
#include "tests/schedules/random_case.h"
#include "tests/support/status_matchers.h"

namespace cubeplan {

// fp16, with B stored as a weight is.
inline Query QueryOf(int64_t m, int64_t n, int64_t k,
                     const std::string& kernel = "matmul_api",
                     absl::string_view chip = "910B1") {
  return {.chip = ValueOrFail(FindChip(chip)),
          .kernel = kernel,
          .problem = {.m = m, .n = n, .k = k, .trans_b = true}};
}

// A problem that has a legal tiling, on any chip of its architecture. Half of
// them grow along some axes, up to the limits.
inline Query RandomQuery(uint64_t seed) {
  Query query =
      MakeRandomCase(kEveryTemplate[seed % std::size(kEveryTemplate)], seed)
          .query;
  query.tiling = {};
  std::mt19937_64 engine(seed);
  std::vector<Chip> chips = AllChips();
  std::erase_if(chips,
                [&](const Chip& c) { return c.arch != query.chip.arch; });
  query.chip = chips[engine() % chips.size()];
  if (engine() % 4 == 0) query.constraints.max_cores = 1 + engine() % 19;
  if (engine() % 6 == 0)
    query.constraints.l1_budget_bytes = (32 + engine() % 400) * kKiB;
  query.constraints.deterministic = engine() % 6 == 0;
  Problem& p = query.problem;
  if (engine() % 2 == 0) return query;
  p.lda = p.ldb = p.ldc = 0;
  // The rows of an ND operand have a limit of their own.
  const bool long_rows =
      query.chip.arch == Arch::k3510 || query.kernel == "matmul_v3";
  const int64_t most =
      long_rows && engine() % 4 == 0 ? int64_t{1} << 19 : 65535;
  for (int64_t* size : {&p.m, &p.n, &p.k}) {
    const int64_t factor = 1 + engine() % (int64_t{1} << engine() % 12);
    if (*size * factor <= most) *size *= factor;
  }
  return query;
}

inline std::string Label(const Query& query, const Tiling& tiling = {}) {
  return absl::StrCat(
      query.kernel, " ", RandomCase{query, tiling}.Describe(),
      " max_cores=", query.constraints.max_cores,
      " l1_budget_bytes=", query.constraints.l1_budget_bytes,
      " deterministic=", query.constraints.deterministic ? 1 : 0);
}

inline bool Obeys(const Query& query, const Tiling& tiling) {
  const BoundQuery bound = ValueOrFail(Bind(query));
  return BreaksNoRule(bound.kernel->Check(bound.workload, tiling));
}

}  // namespace cubeplan

#endif  // CUBEPLAN_TESTS_PLANNER_QUERIES_H_
