#include "executor/timing/hardware_constants.h"

namespace cubeplan {
namespace {

using H = HardwareConstants;

// Name, priors and shipped values, each for 2201 and then 3510. The shipped
// ones are what `cubeplan calibrate --from-scratch` makes of the published
// timings.
constexpr HardwareConstantField kFields[] = {
    {{"launch_cycles", {4000, 2500}, {4000, 2500}}, &H::launch_cycles},
    {{"launch_per_core_cycles", {20, 20}, {20, 20}},
     &H::launch_per_core_cycles},
    {{"barrier_cycles", {2000, 2000}, {2000, 2000}}, &H::barrier_cycles},
    {{"flag_cycles", {14, 16}, {14, 16}}, &H::flag_cycles},
    {{"queue_depth_instructions", {40, 40}, {40, 40}},
     &H::queue_depth_instructions},
    {{"mmad_latency_cycles", {61, 92}, {61, 92}}, &H::mmad_latency_cycles},
    {{"mmad_issue_cycles", {8, 4}, {8, 4}}, &H::mmad_issue_cycles},
    {{"l0_load_setup_cycles", {23, 13}, {23, 13}}, &H::l0_load_setup_cycles},
    {{"l0_transpose_32bit_ratio", {1.2, 1.2}, {1.2, 1.2}},
     &H::l0_transpose_32bit_ratio},
    {{"l1_conflict_ratio", {0.1, 0.05}, {0.1, 0.05}}, &H::l1_conflict_ratio},
    {{"vector_bytes_per_cycle", {256, 256}, {256, 256}},
     &H::vector_bytes_per_cycle},
    {{"vector_setup_cycles", {30, 30}, {30, 30}}, &H::vector_setup_cycles},
    {{"copy_setup_cycles", {150, 30}, {150, 30}}, &H::copy_setup_cycles},
    {{"ub_copy_setup_cycles", {20, 30}, {20, 30}}, &H::ub_copy_setup_cycles},
    {{"read_latency_cycles", {50, 500}, {50, 500}}, &H::read_latency_cycles},
    {{"miss_latency_cycles", {200, 200}, {200, 200}}, &H::miss_latency_cycles},
    {{"request_cycles", {3.6, 1.3}, {3.6, 1.3}}, &H::request_cycles},
    {{"narrow_row_cycles", {14.4, 4}, {14.4, 4}}, &H::narrow_row_cycles},
    {{"port_bytes_per_cycle", {135, 100}, {135, 100}},
     &H::port_bytes_per_cycle},
    {{"vector_port_bytes_per_cycle", {60, 60}, {60, 60}},
     &H::vector_port_bytes_per_cycle},
    {{"same_line_cycles", {0.8, 0.3}, {0.8, 0.3}}, &H::same_line_cycles},
    {{"unaligned_ratio", {1.25, 1.05}, {1.25, 1.05}}, &H::unaligned_ratio},
    {{"l2_rate_ratio", {1.0, 0.9}, {1, 0.9}}, &H::l2_rate_ratio},
    {{"memory_rate_ratio", {1.03, 1.0}, {1.03, 1}}, &H::memory_rate_ratio},
    {{"l2_hit_below_ratio", {0.45, 0.45}, {0.45, 0.45}},
     &H::l2_hit_below_ratio},
    {{"l2_fade_ratio", {0.7, 0.7}, {0.7, 0.7}}, &H::l2_fade_ratio},
    {{"queueing_ratio", {0.2, 0.2}, {0.2, 0.2}}, &H::queueing_ratio},
    {{"pitch_conflict_ratio", {0.3, 0.1}, {0.3, 0.1}},
     &H::pitch_conflict_ratio},
    {{"write_back_ratio", {1.0, 1.0}, {1, 1}}, &H::write_back_ratio},
    {{"fixpipe_setup_cycles", {300, 300}, {300, 300}},
     &H::fixpipe_setup_cycles},
    {{"fixpipe_bytes_per_cycle", {110, 95}, {110, 95}},
     &H::fixpipe_bytes_per_cycle},
    {{"write_request_cycles", {3.6, 2}, {3.6, 2}}, &H::write_request_cycles},
    {{"partial_write_cycles", {7, 3}, {7, 3}}, &H::partial_write_cycles},
    {{"write_latency_cycles", {100, 100}, {100, 100}},
     &H::write_latency_cycles},
    {{"atomic_ratio", {1.6, 1.6}, {1.6, 1.6}}, &H::atomic_ratio},
    {{"l2_write_ratio", {1.28, 1.28}, {1.28, 1.28}}, &H::l2_write_ratio},
};

}  // namespace

absl::Span<const HardwareConstantField> HardwareConstantFields() {
  return kFields;
}

}  // namespace cubeplan
