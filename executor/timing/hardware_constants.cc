#include "executor/timing/hardware_constants.h"

namespace cubeplan {
namespace {

using H = HardwareConstants;

// Name, priors and shipped values, each for 2201 and then 3510. The shipped
// ones are what `cubeplan calibrate --from-scratch` makes of the published
// timings.
constexpr HardwareConstantField kFields[] = {
    {{"launch_cycles", {4800, 2500}, {6573, 2500}}, &H::launch_cycles},
    {{"launch_per_core_cycles", {15, 15}, {8.999, 15}},
     &H::launch_per_core_cycles},
    {{"barrier_cycles", {3600, 2000}, {5131, 2000}}, &H::barrier_cycles},
    {{"flag_cycles", {13, 16}, {9.207, 15.84}}, &H::flag_cycles},
    {{"queue_depth_instructions", {40, 40}, {49.79, 28}},
     &H::queue_depth_instructions},
    {{"mmad_latency_cycles", {54, 88}, {38.32, 88.12}},
     &H::mmad_latency_cycles},
    {{"mmad_issue_cycles", {7, 4}, {7.14, 3.989}}, &H::mmad_issue_cycles},
    {{"l0_load_setup_cycles", {23, 13}, {20.45, 13.05}},
     &H::l0_load_setup_cycles},
    {{"l1_conflict_cycles_per_kib", {1.2, 0.8}, {1.247, 0.7977}},
     &H::l1_conflict_cycles_per_kib},
    {{"vector_bytes_per_cycle", {256, 256}, {94.67, 256}},
     &H::vector_bytes_per_cycle},
    {{"vector_repack_ratio", {3, 3}, {6.41, 3}}, &H::vector_repack_ratio},
    {{"vector_setup_cycles", {30, 30}, {32.01, 30}}, &H::vector_setup_cycles},
    {{"copy_setup_cycles", {40, 30}, {26.06, 30.55}}, &H::copy_setup_cycles},
    {{"ub_copy_setup_cycles", {15, 30}, {11.5, 30.71}},
     &H::ub_copy_setup_cycles},
    {{"read_latency_cycles", {40, 500}, {40.52, 405.3}},
     &H::read_latency_cycles},
    {{"miss_latency_cycles", {200, 200}, {176.5, 189}},
     &H::miss_latency_cycles},
    {{"request_cycles", {3.3, 1.3}, {3.094, 1.21}}, &H::request_cycles},
    {{"piece_ratio", {0.7, 0.2}, {0.7179, 0.2}}, &H::piece_ratio},
    {{"narrow_row_cycles", {14.4, 4}, {15.76, 4}}, &H::narrow_row_cycles},
    {{"port_bytes_per_cycle", {135, 100}, {111.6, 124.6}},
     &H::port_bytes_per_cycle},
    {{"miss_bytes_per_cycle", {66, 66}, {59.82, 75.29}},
     &H::miss_bytes_per_cycle},
    {{"vector_port_bytes_per_cycle", {60, 60}, {66.85, 58.74}},
     &H::vector_port_bytes_per_cycle},
    {{"l2_rate_ratio", {1.0, 0.9}, {2.086, 1.241}}, &H::l2_rate_ratio},
    {{"l2_write_rate_ratio", {0.4, 0.6}, {0.7238, 0.6019}},
     &H::l2_write_rate_ratio},
    {{"write_interference_ratio", {0.5, 0.3}, {0.5163, 0.2991}},
     &H::write_interference_ratio},
    {{"l2_request_bytes", {256, 128}, {254.6, 132}}, &H::l2_request_bytes},
    {{"slice_conflict_ratio", {0.12, 0.02}, {0.08167, 0.01972}},
     &H::slice_conflict_ratio},
    {{"same_line_cycles", {0.03, 0.03}, {0.02043, 0.02867}},
     &H::same_line_cycles},
    {{"queueing_ratio", {0.2, 0.2}, {0.686, 0.1825}}, &H::queueing_ratio},
    {{"l2_hit_below_ratio", {0.5, 0.5}, {0.7056, 0.3757}},
     &H::l2_hit_below_ratio},
    {{"l2_fade_ratio", {0.8, 0.8}, {0.9499, 0.8085}}, &H::l2_fade_ratio},
    {{"memory_rate_ratio", {1.05, 1.0}, {1.05, 0.9806}}, &H::memory_rate_ratio},
    {{"spare_memory_ratio", {0.4, 0.4}, {0.2266, 0.4}}, &H::spare_memory_ratio},
    {{"write_back_ratio", {1.4, 1.2}, {1.645, 1.2}}, &H::write_back_ratio},
    {{"unaligned_ratio", {1.25, 1.05}, {1.457, 1.006}}, &H::unaligned_ratio},
    {{"bank_conflict_cycles", {60, 6}, {60.82, 6}}, &H::bank_conflict_cycles},
    {{"bank_busy_cycles", {10, 1}, {7.584, 1}}, &H::bank_busy_cycles},
    {{"lockstep_ratio", {2, 2}, {3.408, 1.998}}, &H::lockstep_ratio},
    {{"miss_spread_ratio", {1, 1}, {0.6783, 0.9998}}, &H::miss_spread_ratio},
    {{"miss_exposed_ratio", {0.5, 0.4}, {0.5532, 0.4238}},
     &H::miss_exposed_ratio},
    {{"fixpipe_setup_cycles", {100, 150}, {121.6, 147}},
     &H::fixpipe_setup_cycles},
    {{"fixpipe_bytes_per_cycle", {160, 110}, {158.6, 116.7}},
     &H::fixpipe_bytes_per_cycle},
    {{"write_request_cycles", {2.5, 1.5}, {1.304, 1.462}},
     &H::write_request_cycles},
    {{"partial_write_cycles", {2, 1}, {1.514, 1}}, &H::partial_write_cycles},
    {{"write_latency_cycles", {60, 60}, {43.78, 59.87}},
     &H::write_latency_cycles},
    {{"atomic_bytes_per_cycle", {60, 60}, {84.86, 60}},
     &H::atomic_bytes_per_cycle},
    {{"atomic_request_ratio", {2, 2}, {3.472, 2}}, &H::atomic_request_ratio},
    {{"write_queueing_ratio", {0.6, 0.4}, {0.8931, 0.3995}},
     &H::write_queueing_ratio},
    {{"write_stall_ratio", {0.5, 0.3}, {0.476, 0.2994}}, &H::write_stall_ratio},
    {{"output_write_ratio", {1.3, 1}, {1.48, 0.9997}}, &H::output_write_ratio},
};

}  // namespace

absl::Span<const HardwareConstantField> HardwareConstantFields() {
  return kFields;
}

}  // namespace cubeplan
