#ifndef CUBEPLAN_DOMAIN_TILING_FIELDS_H_
#define CUBEPLAN_DOMAIN_TILING_FIELDS_H_

// A tiling's cells as a table, for code that treats them all alike.

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "domain/tiling.h"

namespace cubeplan {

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

bool IsBlank(const PartialTiling& cells);

// `tiling` with the filled cells written over it.
Tiling Overlay(Tiling tiling, const PartialTiling& cells);

// Whether `tiling` agrees with every filled cell.
bool Matches(const Tiling& tiling, const PartialTiling& cells);

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_TILING_FIELDS_H_
