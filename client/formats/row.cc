#include "client/formats/row.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/formats/text/csv.h"
#include "domain/query_fields.h"
#include "domain/tiling_fields.h"

namespace cubeplan::formats {
namespace {

std::vector<Column> ListColumns() {
  using enum CellType;
  using enum ColumnPart;
  std::vector<Column> columns;
  // A script may count columns, so each follows those of earlier releases.
  const auto insert = [&](const Column& column) {
    columns.insert(
        std::ranges::upper_bound(columns, column.since, {}, &Column::since),
        column);
  };
  for (const QueryField& f : QueryFields()) {
    insert({f.column, f.part, f.type, f.since, f.value_name, f.help});
  }
  const auto add = [&](ColumnPart part, CellType type, const char* names,
                       int since = kFirstRelease) {
    for (const absl::string_view name : absl::StrSplit(names, ' ')) {
      insert({name, part, type, since});
    }
  };
  add(kTiling, kText, "template");
  add(kResult, kReal, "stock_us error_ratio", /*since=*/2);
  add(kResult, kFlag, "stale", /*since=*/2);
  add(kResult, kText, "stock_kernel stock_reason", /*since=*/2);
  add(kResult, kReal, "low_us high_us", /*since=*/2);
  for (const TilingField& f : TilingFields()) {
    insert({f.column, kTiling, f.type, f.since, f.type == kFlag ? "" : "N",
            f.help});
  }
  add(kMeasured, kReal,
      "duration_us aicore_us mac_us scalar_us mte1_us mte2_us fixpipe_us "
      "default_us");
  add(kResult, kText, "status message");
  add(kResult, kReal,
      "predicted_us predicted_mac_us predicted_scalar_us predicted_mte1_us "
      "predicted_mte2_us predicted_fixpipe_us");
  add(kResult, kText, "time_kind");
  add(kResult, kReal, "baseline_us bound_us");
  add(kResult, kText, "bottleneck confidence");
  add(kResult, kInteger, "workspace_bytes");
  add(kResult, kFlag, "deployable");
  add(kResult, kText, "effort");
  add(kResult, kReal, "search_us");
  add(kResult, kFlag, "from_store verified");
  return columns;
}

// Orders by length first, which settles most comparisons without the bytes.
bool Precedes(const Row::Cell& cell, absl::string_view column) {
  const std::string& name = cell.first;
  return name.size() != column.size() ? name.size() < column.size()
                                      : name < column;
}

}  // namespace

const std::vector<Column>& KnownColumns() {
  static const auto* const columns = new std::vector<Column>(ListColumns());
  return *columns;
}

const Column* FindColumn(absl::string_view name) {
  static const auto* const by_name = [] {
    auto* map = new absl::flat_hash_map<absl::string_view, const Column*>;
    for (const Column& column : KnownColumns()) (*map)[column.name] = &column;
    return map;
  }();
  const auto found = by_name->find(name);
  return found == by_name->end() ? nullptr : found->second;
}

absl::string_view NearMiss(absl::string_view name) {
  const auto squeezed = [](absl::string_view text) {
    return absl::StrReplaceAll(
        HeadingKey(text),
        {{"_", ""}, {"transposed", "trans"}, {"transpose", "trans"}});
  };
  static const auto* const by_letters = [&] {
    auto* map = new absl::flat_hash_map<std::string, absl::string_view>;
    for (const Column& column : KnownColumns())
      map->emplace(squeezed(column.name), column.name);
    for (const TilingField& field : TilingFields())
      map->emplace(squeezed(field.vendor_name), field.column);
    map->erase("");
    return map;
  }();
  const auto found = by_letters->find(squeezed(name));
  return found == by_letters->end() ? absl::string_view() : found->second;
}

Row::Row(std::initializer_list<Given> cells) {
  for (const auto& [column, text] : cells) Set(column, text);
}

absl::string_view Row::Get(absl::string_view column) const {
  const auto cell =
      std::lower_bound(cells_.begin(), cells_.end(), column, Precedes);
  if (cell == cells_.end() || cell->first != column) return {};
  return cell->second;
}

void Row::Set(absl::string_view column, const absl::AlphaNum& value) {
  const absl::string_view text = value.Piece();
  const auto cell =
      std::lower_bound(cells_.begin(), cells_.end(), column, Precedes);
  if (cell == cells_.end() || cell->first != column) {
    // `text` may be a cell of this row: copy it before any cell moves.
    if (!text.empty()) cells_.insert(cell, Cell(column, text));
  } else if (text.empty()) {
    cells_.erase(cell);
  } else {
    cell->second = std::string(text);
  }
}

void Row::FillBlanksFrom(const Row& defaults) {
  for (const auto& [column, text] : defaults.cells_) {
    if (!Has(column)) Set(column, text);
  }
}

absl::Status Row::Error(absl::string_view column,
                        absl::string_view what) const {
  std::string place = origin_;
  // Alone, the column would only repeat how the message begins.
  const bool is_named =
      place.empty() && absl::StartsWith(what, absl::StrCat(column, " is "));
  if (!column.empty() && !is_named) {
    absl::StrAppend(&place, place.empty() ? "" : ", column ", column);
  }
  return Invalid(place, place.empty() ? "" : ": ", what);
}

}  // namespace cubeplan::formats
