// Runs the program of release 0.1, which has no main. Its Client() is only
// linked, since the options that it spells out name no server.

#include <algorithm>
#include <iostream>

// Its functions return `auto`, so no header could declare them.
#include "tests/compat/0.1/program.cc"  // NOLINT(bugprone-suspicious-include)

int main() {
  release_0_1::Enums();
  release_0_1::Question();
  release_0_1::Reply();
  const auto chip = cubeplan::FindChip("910B1");
  if (!chip.ok()) return 1;
  cubeplan::Query query = {.chip = *chip,
                           .problem = {.m = 32, .n = 64, .k = 64}};
  const auto plan = cubeplan::FindPlan(query);
  if (!plan.ok()) return 1;
  const auto never = [] { return false; };
  const auto of_one_m = release_0_1::Planner(query, *plan, never);
  query.m_min = 1;
  const auto of_a_range = release_0_1::Planner(query, *plan, never);
  const auto& plans = std::get<3>(of_one_m);
  const auto& ranges = std::get<4>(of_a_range);
  const auto& explanations = std::get<5>(of_one_m);
  const auto is_ok = [](const auto& answer) {
    std::cerr << answer.status() << "\n";
    return answer.ok();
  };
  return std::ranges::all_of(plans, is_ok) &&
                 std::ranges::all_of(ranges, is_ok) &&
                 std::ranges::all_of(explanations, is_ok)
             ? 0
             : 1;
}
