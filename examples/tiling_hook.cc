// A framework's tiling hook: plan a layer once, then tile every step with no
// call.
//
// usage: tiling_hook ADDRESS

#include <cubeplan/client.h>

#include <cstdint>
#include <iostream>

namespace {

constexpr int64_t kMaxTokens = 512;

absl::Status Run(const char* address) {
  const auto client = cubeplan::Client::Create(
      {.addresses = {address}, .wait_for_server = true});
  if (!client.ok()) return client.status();
  const absl::StatusOr<cubeplan::Chip> chip = cubeplan::FindChip("910B3");
  if (!chip.ok()) return chip.status();

  // When the model is loaded.
  constexpr auto kBf16 = cubeplan::DataType::kBf16;
  cubeplan::Query layer{.chip = *chip,
                        .problem = {.m = kMaxTokens,
                                    .n = 6144,
                                    .k = 4096,
                                    .a_dtype = kBf16,
                                    .b_dtype = kBf16,
                                    .c_dtype = kBf16,
                                    .trans_b = true},
                        .m_min = 1,
                        .effort = cubeplan::Effort::kFast};
  const auto intervals = (*client)->FindRangePlans(layer);
  if (!intervals.ok()) return intervals.status();
  layer.m_min = 0;

  // At each step.
  for (const int64_t tokens : {1, 37, 500}) {
    layer.problem.m = tokens;
    const absl::StatusOr<cubeplan::Tiling> tiling = (*client)->TilingFor(layer);
    if (!tiling.ok()) return tiling.status();
    std::cout << "m=" << tokens << ": " << tiling->cores << " cores, base "
              << tiling->base_m << "x" << tiling->base_n << "x"
              << tiling->base_k << "\n";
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
