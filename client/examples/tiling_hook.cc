// A framework's tiling hook: plan a layer once, then tile every step with no
// call.
//
// usage: tiling_hook ADDRESS

#include <cstdint>
#include <iostream>

#include "client/client.h"
#include "domain/status_macros.h"

namespace {

constexpr int64_t kMaxTokens = 512;

absl::Status Run(const char* address) {
  CUBEPLAN_ASSIGN_OR_RETURN(
      const auto client, cubeplan::Client::Create({.addresses = {address},
                                                   .wait_for_server = true}));

  // When the model is loaded.
  constexpr auto kBf16 = cubeplan::DataType::kBf16;
  cubeplan::Query layer{.problem = {.m = kMaxTokens,
                                    .n = 6144,
                                    .k = 4096,
                                    .a_dtype = kBf16,
                                    .b_dtype = kBf16,
                                    .c_dtype = kBf16,
                                    .trans_b = true},
                        .m_min = 1,
                        .effort = cubeplan::Effort::kFast};
  CUBEPLAN_ASSIGN_OR_RETURN(layer.chip, cubeplan::FindChip("910B3"));
  CUBEPLAN_RETURN_IF_ERROR(client->FindRangePlans(layer).status());
  layer.m_min = 0;

  // At each step.
  for (const int64_t tokens : {1, 37, 500}) {
    layer.problem.m = tokens;
    CUBEPLAN_ASSIGN_OR_RETURN(const cubeplan::Tiling tiling,
                              client->TilingFor(layer));
    std::cout << "m=" << tokens << ": " << tiling.cores << " cores, base "
              << tiling.base_m << "x" << tiling.base_n << "x" << tiling.base_k
              << "\n";
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 2 ? Run(argv[1]) : absl::InvalidArgumentError("give an address");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
