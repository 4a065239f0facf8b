// What a C++ program may use of release 0.2, beyond 0.1's. It is given the
// address of a server, and is never edited.

#include <cubeplan/client.h>
#include <cubeplan/planner.h>

#include <iostream>
#include <string>
#include <tuple>
#include <vector>

namespace release_0_2 {

auto Enums() {
  using enum cubeplan::Cann;
  return std::tuple(std::vector{kAll, k8_5, k9_0, k9_1, k9_2},
                    cubeplan::Arch::k2002, cubeplan::Quant::kToken);
}

// Designated initialisers also hold the fields to their order.
auto Values() {
  return std::tuple(
      cubeplan::Problem{.k_bank_rounded = true,
                        .group_rows = {cubeplan::kMaxListedGroups},
                        .scale_group = 1},
      cubeplan::Constraints{.deterministic = true,
                            .allow_rounding = true,
                            .cann = cubeplan::Cann::k9_0,
                            .clock_mhz = 1},
      cubeplan::Tiling{.mx_factor_kb = 1, .named_cells = {1}},
      cubeplan::Plan{.verification = "",
                     .stock_us = 1.0,
                     .error_ratio = 1.0,
                     .warned_rules = {""},
                     .other_operator_likely = true,
                     .stock_kernel = "",
                     .stock_reason = "",
                     .low_us = 1.0,
                     .high_us = 1.0},
      cubeplan::Explanation{.trace_truncated = true,
                            .terms = {{.name = "", .meaning = "", .us = 1.0}}},
      cubeplan::Measurement{.pipe_us = {},
                            .source = "",
                            .is_host_timed = true,
                            .prologue_max_us = 1.0},
      cubeplan::KernelInfo{
          .name = "", .summary = "", .templates = {""}, .cells = {""}},
      cubeplan::ClientOptions{.cache_entries = 1,
                              .warn = [](const std::string&) {}});
}

absl::Status Run(const std::string& address) {
  const auto chip = cubeplan::FindChip("910B3");
  if (!chip.ok()) return chip.status();
  const cubeplan::Query query = {
      .chip = *chip,
      .kernel = "stock",
      .problem = {.m = 128,
                  .n = 1024,
                  .k = 2048,
                  .a_dtype = cubeplan::DataType::kInt8,
                  .b_dtype = cubeplan::DataType::kInt8,
                  .c_dtype = cubeplan::DataType::kBf16,
                  .trans_b = true,
                  .quant = cubeplan::Quant::kToken},
      .constraints = {.cann = cubeplan::Cann::k9_0, .clock_mhz = 1650}};
  const auto embedded = cubeplan::FindPlan(query);
  if (!embedded.ok()) return embedded.status();
  const auto client = cubeplan::Client::Create({.addresses = {address}});
  if (!client.ok()) return client.status();
  const auto served = (*client)->FindPlan(query);
  if (!served.ok()) return served.status();
  const auto kernels = (*client)->ListKernels();
  if (!kernels.ok()) return kernels.status();
  for (const cubeplan::KernelInfo& kernel : *kernels) {
    if (kernel.name == embedded->stock_kernel &&
        served->status == cubeplan::PlanStatus::kOk &&
        served->tiling == embedded->tiling) {
      return absl::OkStatus();
    }
  }
  return absl::InternalError("the server and the library disagree");
}

}  // namespace release_0_2

int main(int argc, char** argv) {
  release_0_2::Enums();
  release_0_2::Values();
  const absl::Status status = release_0_2::Run(argc > 1 ? argv[1] : "");
  std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
