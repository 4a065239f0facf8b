#include "executor/timing/hardware_constants.h"

namespace cubeplan {
namespace {

using H = HardwareConstants;

// Name, priors and shipped values, each for 2201 and then 3510. The shipped
// ones are what `cubeplan calibrate --from-scratch` makes of the published
// timings.
constexpr HardwareConstantField kFields[] = {
    {{"launch_cycles", {4800, 2500}, {6647, 2500}}, &H::launch_cycles},
    {{"launch_per_core_cycles", {15, 15}, {9.219, 15}},
     &H::launch_per_core_cycles},
    {{"barrier_cycles", {3600, 2000}, {5470, 2000}}, &H::barrier_cycles},
    {{"flag_cycles", {13, 16}, {9.744, 15.79}}, &H::flag_cycles},
    {{"queue_depth_instructions", {40, 40}, {49.68, 28.07}},
     &H::queue_depth_instructions},
    {{"mmad_latency_cycles", {54, 88}, {35.29, 88.26}},
     &H::mmad_latency_cycles},
    {{"mmad_issue_cycles", {7, 4}, {11.25, 4.002}}, &H::mmad_issue_cycles},
    {{"l0_load_setup_cycles", {23, 13}, {21.16, 13.06}},
     &H::l0_load_setup_cycles},
    {{"l1_conflict_cycles_per_kib", {1.2, 0.8}, {1.161, 0.7965}},
     &H::l1_conflict_cycles_per_kib},
    {{"vector_bytes_per_cycle", {256, 256}, {211.7, 256}},
     &H::vector_bytes_per_cycle},
    {{"vector_setup_cycles", {30, 30}, {30.92, 30}}, &H::vector_setup_cycles},
    {{"copy_setup_cycles", {40, 30}, {28.46, 30.48}}, &H::copy_setup_cycles},
    {{"ub_copy_setup_cycles", {15, 30}, {13.23, 30.75}},
     &H::ub_copy_setup_cycles},
    {{"read_latency_cycles", {40, 500}, {42.64, 415.2}},
     &H::read_latency_cycles},
    {{"miss_latency_cycles", {200, 200}, {164.9, 210.3}},
     &H::miss_latency_cycles},
    {{"request_cycles", {3.3, 1.3}, {3.104, 1.106}}, &H::request_cycles},
    {{"piece_ratio", {0.7, 0.2}, {0.6744, 0.2}}, &H::piece_ratio},
    {{"narrow_row_cycles", {14.4, 4}, {15.74, 4}}, &H::narrow_row_cycles},
    {{"port_bytes_per_cycle", {135, 100}, {111.6, 125.4}},
     &H::port_bytes_per_cycle},
    {{"miss_bytes_per_cycle", {66, 66}, {62.93, 78.58}},
     &H::miss_bytes_per_cycle},
    {{"vector_port_bytes_per_cycle", {60, 60}, {33.63, 57.75}},
     &H::vector_port_bytes_per_cycle},
    {{"l2_rate_ratio", {1.0, 0.9}, {1.32, 1.255}}, &H::l2_rate_ratio},
    {{"l2_write_rate_ratio", {0.4, 0.6}, {0.5768, 0.6}},
     &H::l2_write_rate_ratio},
    {{"l2_request_bytes", {256, 128}, {345.4, 126.8}}, &H::l2_request_bytes},
    {{"same_line_cycles", {0.03, 0.03}, {0.01801, 0.0266}},
     &H::same_line_cycles},
    {{"queueing_ratio", {0.2, 0.2}, {0.2056, 0.1758}}, &H::queueing_ratio},
    {{"l2_hit_below_ratio", {0.55, 0.55}, {0.2691, 0.3774}},
     &H::l2_hit_below_ratio},
    {{"l2_fade_ratio", {0.9, 0.9}, {1.617, 0.7898}}, &H::l2_fade_ratio},
    {{"memory_rate_ratio", {1.05, 1.0}, {1.129, 0.9747}},
     &H::memory_rate_ratio},
    {{"spare_memory_ratio", {0.4, 0.4}, {0.579, 0.4}}, &H::spare_memory_ratio},
    {{"memory_queueing_ratio", {0.6, 0.4}, {0.811, 0.1999}},
     &H::memory_queueing_ratio},
    {{"write_back_ratio", {1.4, 1.2}, {3.2, 1.197}}, &H::write_back_ratio},
    {{"unaligned_ratio", {1.25, 1.05}, {1.441, 0.9951}}, &H::unaligned_ratio},
    {{"bank_conflict_cycles", {60, 6}, {34.06, 6}}, &H::bank_conflict_cycles},
    {{"lockstep_ratio", {2, 2}, {2.524, 1.988}}, &H::lockstep_ratio},
    {{"miss_spread_ratio", {1, 1}, {0.8924, 1}}, &H::miss_spread_ratio},
    {{"miss_exposed_ratio", {0.5, 0.5}, {0.755, 0.4061}},
     &H::miss_exposed_ratio},
    {{"fixpipe_setup_cycles", {100, 150}, {131.4, 147.1}},
     &H::fixpipe_setup_cycles},
    {{"fixpipe_bytes_per_cycle", {128, 110}, {281, 115.5}},
     &H::fixpipe_bytes_per_cycle},
    {{"write_request_cycles", {2.5, 1.5}, {1.292, 1.466}},
     &H::write_request_cycles},
    {{"partial_write_cycles", {2, 1}, {1.713, 1}}, &H::partial_write_cycles},
    {{"write_latency_cycles", {60, 60}, {78.05, 59.9}},
     &H::write_latency_cycles},
    {{"atomic_ratio", {1.6, 1.6}, {3.012, 1.6}}, &H::atomic_ratio},
    {{"write_stall_ratio", {0.5, 0.3}, {0.6076, 0.2996}},
     &H::write_stall_ratio},
    {{"output_write_ratio", {1.3, 1}, {1.72, 0.9998}}, &H::output_write_ratio},
};

}  // namespace

absl::Span<const HardwareConstantField> HardwareConstantFields() {
  return kFields;
}

}  // namespace cubeplan
