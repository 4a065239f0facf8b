#include "executor/timing/hardware_constants.h"

namespace cubeplan {
namespace {

using H = HardwareConstants;

// Name, priors and shipped values, each for 2201 and then 3510. The shipped
// ones are what `cubeplan calibrate --from-scratch` makes of the published
// timings.
constexpr HardwareConstantField kFields[] = {
    {{"launch_cycles", {4800, 2500}, {6768, 2500}}, &H::launch_cycles},
    {{"launch_per_core_cycles", {15, 15}, {9.388, 15}},
     &H::launch_per_core_cycles},
    {{"barrier_cycles", {3600, 2000}, {4967, 2000}}, &H::barrier_cycles},
    {{"flag_cycles", {13, 16}, {9.496, 15.81}}, &H::flag_cycles},
    {{"queue_depth_instructions", {40, 40}, {48.63, 28.03}},
     &H::queue_depth_instructions},
    {{"mmad_latency_cycles", {54, 88}, {34.7, 87.54}}, &H::mmad_latency_cycles},
    {{"mmad_issue_cycles", {7, 4}, {12.97, 3.993}}, &H::mmad_issue_cycles},
    {{"l0_load_setup_cycles", {23, 13}, {21.11, 13.05}},
     &H::l0_load_setup_cycles},
    {{"l1_conflict_cycles_per_kib", {1.2, 0.8}, {1.314, 0.787}},
     &H::l1_conflict_cycles_per_kib},
    {{"vector_bytes_per_cycle", {256, 256}, {118.1, 256}},
     &H::vector_bytes_per_cycle},
    {{"vector_repack_ratio", {3, 3}, {8.001, 3}}, &H::vector_repack_ratio},
    {{"vector_setup_cycles", {30, 30}, {31.01, 30}}, &H::vector_setup_cycles},
    {{"copy_setup_cycles", {40, 30}, {33.44, 30.99}}, &H::copy_setup_cycles},
    {{"ub_copy_setup_cycles", {15, 30}, {12.14, 30.83}},
     &H::ub_copy_setup_cycles},
    {{"read_latency_cycles", {40, 500}, {50.19, 422.3}},
     &H::read_latency_cycles},
    {{"miss_latency_cycles", {200, 200}, {178.4, 193.6}},
     &H::miss_latency_cycles},
    {{"request_cycles", {3.3, 1.3}, {3.013, 1.321}}, &H::request_cycles},
    {{"piece_ratio", {0.7, 0.2}, {0.6869, 0.2}}, &H::piece_ratio},
    {{"narrow_row_cycles", {14.4, 4}, {15.72, 4}}, &H::narrow_row_cycles},
    {{"port_bytes_per_cycle", {135, 100}, {116, 121.6}},
     &H::port_bytes_per_cycle},
    {{"miss_bytes_per_cycle", {66, 66}, {43.72, 69.34}},
     &H::miss_bytes_per_cycle},
    {{"vector_port_bytes_per_cycle", {60, 60}, {68.44, 49.39}},
     &H::vector_port_bytes_per_cycle},
    {{"l2_rate_ratio", {1.0, 0.9}, {1.41, 1.209}}, &H::l2_rate_ratio},
    {{"l2_write_rate_ratio", {0.4, 0.6}, {0.6987, 0.6028}},
     &H::l2_write_rate_ratio},
    {{"write_interference_ratio", {0.5, 0.3}, {0.4278, 0.2986}},
     &H::write_interference_ratio},
    {{"l2_request_bytes", {256, 128}, {353.9, 131.6}}, &H::l2_request_bytes},
    {{"slice_conflict_ratio", {0.12, 0.02}, {0.05886, 0.01968}},
     &H::slice_conflict_ratio},
    {{"same_line_cycles", {0.03, 0.03}, {0.02464, 0.02886}},
     &H::same_line_cycles},
    {{"queueing_ratio", {0.2, 0.2}, {0.2149, 0.191}}, &H::queueing_ratio},
    {{"l2_hit_below_ratio", {0.5, 0.5}, {0.7325, 0.4693}},
     &H::l2_hit_below_ratio},
    {{"l2_fade_ratio", {0.8, 0.8}, {0.9415, 0.8264}}, &H::l2_fade_ratio},
    {{"memory_rate_ratio", {1.05, 1.0}, {0.9329, 0.9762}},
     &H::memory_rate_ratio},
    {{"spare_memory_ratio", {0.4, 0.4}, {0.2052, 0.4}}, &H::spare_memory_ratio},
    {{"write_back_ratio", {1.4, 1.2}, {1.455, 1.2}}, &H::write_back_ratio},
    {{"unaligned_ratio", {1.25, 1.05}, {1.41, 1.021}}, &H::unaligned_ratio},
    {{"bank_conflict_cycles", {60, 6}, {62.41, 6}}, &H::bank_conflict_cycles},
    {{"bank_busy_cycles", {10, 1}, {8.352, 1}}, &H::bank_busy_cycles},
    {{"lockstep_ratio", {2, 2}, {3.51, 1.999}}, &H::lockstep_ratio},
    {{"miss_spread_ratio", {1, 1}, {0.5547, 0.9999}}, &H::miss_spread_ratio},
    {{"miss_exposed_ratio", {0.5, 0.4}, {0.7916, 0.4422}},
     &H::miss_exposed_ratio},
    {{"fixpipe_setup_cycles", {100, 150}, {129.5, 146.9}},
     &H::fixpipe_setup_cycles},
    {{"fixpipe_bytes_per_cycle", {160, 110}, {166.5, 116.5}},
     &H::fixpipe_bytes_per_cycle},
    {{"write_request_cycles", {2.5, 1.5}, {1.293, 1.462}},
     &H::write_request_cycles},
    {{"partial_write_cycles", {2, 1}, {1.506, 1}}, &H::partial_write_cycles},
    {{"write_latency_cycles", {60, 60}, {42.58, 59.88}},
     &H::write_latency_cycles},
    {{"atomic_bytes_per_cycle", {60, 60}, {86.27, 60}},
     &H::atomic_bytes_per_cycle},
    {{"atomic_request_ratio", {2, 2}, {3.425, 2}}, &H::atomic_request_ratio},
    {{"write_queueing_ratio", {0.6, 0.4}, {0.9104, 0.3997}},
     &H::write_queueing_ratio},
    {{"write_stall_ratio", {0.5, 0.3}, {0.4567, 0.2997}},
     &H::write_stall_ratio},
    {{"output_write_ratio", {1.3, 1}, {1.305, 0.9987}}, &H::output_write_ratio},
};

}  // namespace

absl::Span<const HardwareConstantField> HardwareConstantFields() {
  return kFields;
}

}  // namespace cubeplan
