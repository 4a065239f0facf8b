#ifndef CUBEPLAN_DOMAIN_TILING_H_
#define CUBEPLAN_DOMAIN_TILING_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace cubeplan {

// The tiling cells of the plan table. What a cell means, and whether it is
// used at all, depends on the kernel family.
template <typename Cell>
struct TilingCells {
  // Empty in a partial tiling that leaves it open.
  std::string template_name;
  // Cube cores launched.
  Cell cores = {};
  // The ways that batch or groups are split over cores.
  Cell batch_cores = {};
  // The extent of one call of the Matmul library.
  Cell single_m = {};
  Cell single_n = {};
  Cell single_k = {};
  // The extent of one Mmad.
  Cell base_m = {};
  Cell base_n = {};
  Cell base_k = {};
  // Base blocks of L1 for A and for B, both buffers included.
  Cell depth_a1 = {};
  Cell depth_b1 = {};
  // Base blocks in one copy to L1, along each axis.
  Cell step_m = {};
  Cell step_n = {};
  Cell step_ka = {};
  Cell step_kb = {};
  // 1: one buffer. 2: two.
  Cell db_l0a = {};
  Cell db_l0b = {};
  Cell db_l0c = {};
  // 0: M varies fastest. 1: N does.
  Cell iterate_order = {};
  // L2 partitions, or passes, along each axis.
  Cell l2_m_tiles = {};
  Cell l2_n_tiles = {};
  // Blocks in a partition. 0: derived from the counts.
  Cell l2_m_blocks = {};
  Cell l2_n_blocks = {};
  // 0: diagonal. 1: row-major runs. 2: column-major runs.
  Cell l2_order = {};
  // 1: each core starts at another K packet.
  Cell k_shift = {};
  // 0: none. 1: along M. 2: along N.
  Cell preload = {};
  // 1: the tiling is a compile-time constant.
  Cell constant_tiling = {};
  // 1: FixPipe drains L0C in step with the cube.
  Cell unit_flag = {};
  // The band height and direction of CATLASS's block order.
  Cell swizzle_offset = {};
  Cell swizzle_direction = {};
  // Data packets that one MX scale packet covers. 0 without MX.
  Cell mx_factor_m = {};
  Cell mx_factor_n = {};
  Cell mx_factor_ka = {};
  Cell mx_factor_kb = {};

  bool operator==(const TilingCells&) const = default;
};

using Tiling = TilingCells<int64_t>;
// A tiling with blank cells: pins for a search, or a row to complete.
using PartialTiling = TilingCells<std::optional<int64_t>>;

struct TilingField {
  absl::string_view column;
  absl::string_view vendor_name;  // Empty where the vendor has none.
  int64_t Tiling::* value;
  std::optional<int64_t> PartialTiling::* cell;
};

// Every numeric cell, in the order of the plan table.
inline constexpr TilingField kTilingFields[] = {
    {"cores", "usedCoreNum", &Tiling::cores, &PartialTiling::cores},
    {"batch_cores", "", &Tiling::batch_cores, &PartialTiling::batch_cores},
    {"single_m", "singleCoreM", &Tiling::single_m, &PartialTiling::single_m},
    {"single_n", "singleCoreN", &Tiling::single_n, &PartialTiling::single_n},
    {"single_k", "singleCoreK", &Tiling::single_k, &PartialTiling::single_k},
    {"base_m", "baseM", &Tiling::base_m, &PartialTiling::base_m},
    {"base_n", "baseN", &Tiling::base_n, &PartialTiling::base_n},
    {"base_k", "baseK", &Tiling::base_k, &PartialTiling::base_k},
    {"depth_a1", "depthA1", &Tiling::depth_a1, &PartialTiling::depth_a1},
    {"depth_b1", "depthB1", &Tiling::depth_b1, &PartialTiling::depth_b1},
    {"step_m", "stepM", &Tiling::step_m, &PartialTiling::step_m},
    {"step_n", "stepN", &Tiling::step_n, &PartialTiling::step_n},
    {"step_ka", "stepKa", &Tiling::step_ka, &PartialTiling::step_ka},
    {"step_kb", "stepKb", &Tiling::step_kb, &PartialTiling::step_kb},
    {"db_l0a", "dbL0A", &Tiling::db_l0a, &PartialTiling::db_l0a},
    {"db_l0b", "dbL0B", &Tiling::db_l0b, &PartialTiling::db_l0b},
    {"db_l0c", "dbL0C", &Tiling::db_l0c, &PartialTiling::db_l0c},
    {"iterate_order", "iterateOrder", &Tiling::iterate_order,
     &PartialTiling::iterate_order},
    {"l2_m_tiles", "l2MTileCnt", &Tiling::l2_m_tiles,
     &PartialTiling::l2_m_tiles},
    {"l2_n_tiles", "l2NTileCnt", &Tiling::l2_n_tiles,
     &PartialTiling::l2_n_tiles},
    {"l2_m_blocks", "l2MTileBlock", &Tiling::l2_m_blocks,
     &PartialTiling::l2_m_blocks},
    {"l2_n_blocks", "l2NTileBlock", &Tiling::l2_n_blocks,
     &PartialTiling::l2_n_blocks},
    {"l2_order", "l2IterateOrder", &Tiling::l2_order, &PartialTiling::l2_order},
    {"k_shift", "enableKdimReorderLoad", &Tiling::k_shift,
     &PartialTiling::k_shift},
    {"preload", "doMTE2Preload", &Tiling::preload, &PartialTiling::preload},
    {"constant_tiling", "", &Tiling::constant_tiling,
     &PartialTiling::constant_tiling},
    {"unit_flag", "enUnitFlag", &Tiling::unit_flag, &PartialTiling::unit_flag},
    {"swizzle_offset", "", &Tiling::swizzle_offset,
     &PartialTiling::swizzle_offset},
    {"swizzle_direction", "", &Tiling::swizzle_direction,
     &PartialTiling::swizzle_direction},
    {"mx_factor_m", "scaleFactorM", &Tiling::mx_factor_m,
     &PartialTiling::mx_factor_m},
    {"mx_factor_n", "scaleFactorN", &Tiling::mx_factor_n,
     &PartialTiling::mx_factor_n},
    {"mx_factor_ka", "scaleFactorKa", &Tiling::mx_factor_ka,
     &PartialTiling::mx_factor_ka},
    {"mx_factor_kb", "scaleFactorKb", &Tiling::mx_factor_kb,
     &PartialTiling::mx_factor_kb},
};

PartialTiling AsPartial(const Tiling& tiling);

bool IsBlank(const PartialTiling& cells);

// `tiling` with the filled cells written over it.
Tiling Overlay(Tiling tiling, const PartialTiling& cells);

// Whether `tiling` agrees with every filled cell.
bool Matches(const Tiling& tiling, const PartialTiling& cells);

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_TILING_H_
