// The table of tiling cells. It is alone in this file, so that a new cell
// rebuilds nothing else, and a test program can link a copy with one more row.

#include <array>

#include "domain/tiling_fields.h"

namespace cubeplan {
namespace {

// A cell of release 0.1, which is a member of Tiling.
#define CUBEPLAN_MEMBER(name, vendor, ...) \
  {.column = #name,                        \
   .vendor_name = (vendor),                \
   __VA_ARGS__,                            \
   .since = kFirstRelease,                 \
   .member = &Tiling::name,                \
   .partial_member = &PartialTiling::name}

constexpr TilingField kRows[] = {
    CUBEPLAN_MEMBER(cores, "usedCoreNum", .least = 1),
    CUBEPLAN_MEMBER(batch_cores, "", .least = 1, .neutral = 1),
    CUBEPLAN_MEMBER(single_m, "singleCoreM", .least = 1),
    CUBEPLAN_MEMBER(single_n, "singleCoreN", .least = 1),
    CUBEPLAN_MEMBER(single_k, "singleCoreK", .least = 1),
    CUBEPLAN_MEMBER(base_m, "baseM", .least = 1),
    CUBEPLAN_MEMBER(base_n, "baseN", .least = 1),
    CUBEPLAN_MEMBER(base_k, "baseK", .least = 1),
    CUBEPLAN_MEMBER(depth_a1, "depthA1", .least = 1),
    CUBEPLAN_MEMBER(depth_b1, "depthB1", .least = 1),
    CUBEPLAN_MEMBER(step_m, "stepM", .least = 1, .neutral = 1),
    CUBEPLAN_MEMBER(step_n, "stepN", .least = 1, .neutral = 1),
    CUBEPLAN_MEMBER(step_ka, "stepKa", .least = 1, .neutral = 1),
    CUBEPLAN_MEMBER(step_kb, "stepKb", .least = 1, .neutral = 1),
    CUBEPLAN_MEMBER(db_l0a, "dbL0A", .least = 1, .most = 2, .neutral = 1),
    CUBEPLAN_MEMBER(db_l0b, "dbL0B", .least = 1, .most = 2, .neutral = 1),
    CUBEPLAN_MEMBER(db_l0c, "dbL0C", .least = 1, .most = 2, .neutral = 1),
    CUBEPLAN_MEMBER(iterate_order, "iterateOrder", .most = 1),
    CUBEPLAN_MEMBER(l2_m_tiles, "l2MTileCnt", .neutral = 1),
    CUBEPLAN_MEMBER(l2_n_tiles, "l2NTileCnt", .neutral = 1),
    CUBEPLAN_MEMBER(l2_m_blocks, "l2MTileBlock", .least = 0),
    CUBEPLAN_MEMBER(l2_n_blocks, "l2NTileBlock", .least = 0),
    CUBEPLAN_MEMBER(l2_order, "l2IterateOrder", .most = 2),
    CUBEPLAN_MEMBER(k_shift, "enableKdimReorderLoad", .most = 1,
                    .type = CellType::kFlag),
    CUBEPLAN_MEMBER(preload, "doMTE2Preload", .most = 2),
    CUBEPLAN_MEMBER(constant_tiling, "", .most = 1, .type = CellType::kFlag),
    CUBEPLAN_MEMBER(unit_flag, "enUnitFlag", .most = 1,
                    .type = CellType::kFlag),
    CUBEPLAN_MEMBER(swizzle_offset, "", .least = 1),
    CUBEPLAN_MEMBER(swizzle_direction, "", .most = 1),
    CUBEPLAN_MEMBER(mx_factor_m, "scaleFactorM", .least = 1, .most = 127),
    CUBEPLAN_MEMBER(mx_factor_n, "scaleFactorN", .least = 1, .most = 127),
    CUBEPLAN_MEMBER(mx_factor_ka, "scaleFactorKa", .least = 1, .most = 127),
    CUBEPLAN_MEMBER(mx_factor_kb, "scaleFactorKb", .least = 1, .most = 127),
    {.column = "tuning_config",
     .help = "GroupedMatmul's hint: the rows expected in a group",
     .since = 2},
    {.column = "last_wave_parts",
     .least = 1,
     .neutral = 1,
     .help = "Cut each block of the last wave in up to so many",
     .since = 2},
    {.column = "repack",
     .most = 3,
     .help = "Rewrite as NZ first: 1 for A, 2 for B, 3 for both",
     .since = 2},
    {.column = "l2_bypass",
     .most = 3,
     .help = "Read past L2: 1 for A, 2 for B, 3 for both",
     .since = 2},
    // A new cell is one row, such as
    //   {.column = "lanes", .least = 1, .most = 8, .help = "Rows at a time"},
    // New cells go above this line.
};

// Gives each named cell the next slot.
constexpr auto kFields = [] {
  auto fields = std::to_array(kRows);
  size_t next_slot = 0;
  for (TilingField& field : fields) {
    if (field.is_named()) field.slot = next_slot++;
  }
  return fields;
}();
static_assert(kFields.back().slot < internal::kNamedCellSlots,
              "raise kNamedCellSlots in tiling.h");

}  // namespace

absl::Span<const TilingField> TilingFields() { return kFields; }

}  // namespace cubeplan
