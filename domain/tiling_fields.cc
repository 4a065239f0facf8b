#include "domain/tiling_fields.h"

#include <algorithm>

namespace cubeplan {

PartialTiling AsPartial(const Tiling& tiling) {
  PartialTiling cells{.template_name = tiling.template_name};
  for (const TilingField& field : kTilingFields) {
    cells.*field.cell = tiling.*field.value;
  }
  return cells;
}

bool IsBlank(const PartialTiling& cells) { return cells == PartialTiling{}; }

Tiling Overlay(Tiling tiling, const PartialTiling& cells) {
  if (!cells.template_name.empty()) tiling.template_name = cells.template_name;
  for (const TilingField& field : kTilingFields) {
    tiling.*field.value = (cells.*field.cell).value_or(tiling.*field.value);
  }
  return tiling;
}

bool Matches(const Tiling& tiling, const PartialTiling& cells) {
  if (!cells.template_name.empty() &&
      cells.template_name != tiling.template_name) {
    return false;
  }
  return std::ranges::all_of(kTilingFields, [&](const TilingField& field) {
    const std::optional<int64_t>& cell = cells.*field.cell;
    return !cell.has_value() || *cell == tiling.*field.value;
  });
}

}  // namespace cubeplan
