#include "kernels/matmul_v3/mode.h"

#include <algorithm>

namespace cubeplan::matmul_v3 {
namespace {

bool IsRepacked(const StoredMatrix& matrix, Format format, DataType type) {
  if (format == Format::kNz) return false;
  // ND-to-NZ cannot express a longer pitch.
  if (matrix.cols > 65535) return true;
  const int64_t row_bytes = BytesOf(type, matrix.cols);
  const bool copies_well = row_bytes % 256 == 0 || row_bytes == 384 ||
                           (row_bytes < 256 && row_bytes % 32 == 0);
  if (copies_well || type == DataType::kFp32) return false;
  return type != DataType::kHf32 || row_bytes >= 512;
}

}  // namespace

Mode ModeOf(const Tiling& tiling) {
  const auto& names = EnumNames<Mode>::kNames;
  const auto* name =
      std::ranges::find(names, absl::string_view(tiling.template_name));
  return name == std::end(names) ? Mode::kBase
                                 : static_cast<Mode>(name - names);
}

Repacking RepackingOf(const Problem& p) {
  return {.a = IsRepacked(StoredA(p), p.a_format, p.a_dtype),
          .b = IsRepacked(StoredB(p), p.b_format, p.b_dtype)};
}

}  // namespace cubeplan::matmul_v3
