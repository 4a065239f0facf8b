#ifndef CUBEPLAN_CLIENT_FORMATS_TEXT_WORDING_H_
#define CUBEPLAN_CLIENT_FORMATS_TEXT_WORDING_H_

// The phrases that the report and the terminal share.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "domain/plan.h"
#include "domain/problem.h"
#include "domain/tiling.h"

namespace cubeplan {

// "1 row", "2 rows".
std::string Counted(int64_t count, absl::string_view noun);

// M x N x K as the command line takes it: "16x6144x4096", "1:64x6144x4096".
std::string ShapeText(const Problem& problem, const Plan& plan);

// Types and transposes: "bf16 NT", "int8>int32 NN".
std::string TypesText(const Problem& problem);

// Whatever else is not the default: "batch 8, B in NZ, bias". May be empty.
std::string TraitsText(const Problem& problem);

// The cells that matter, under the vendor's names where it has any, in groups
// that a kernel's author sets together.
using FieldGroup = std::vector<std::pair<absl::string_view, int64_t>>;
std::vector<FieldGroup> VendorFields(const Tiling& tiling);

// The extent of a core's block and of an Mmad: "512x2736x8192", "128x256x64".
std::string SingleText(const Tiling& tiling);
std::string BaseText(const Tiling& tiling);

// "mdl, 24 cores, single 512x2736x8192, base 128x256x64".
std::string TilingText(const Tiling& tiling);

// `text` broken at spaces to fit 80 columns, with `first` before the first line
// and `rest` before the others.
std::string WrapWords(absl::string_view text, absl::string_view first,
                      absl::string_view rest);

// The start of `text`, up to `max_bytes`, with no UTF-8 character cut in two.
absl::string_view Clipped(absl::string_view text, size_t max_bytes);

}  // namespace cubeplan

#endif  // CUBEPLAN_CLIENT_FORMATS_TEXT_WORDING_H_
