// A row's `description` names the kernel, and holds all but the shape:
//
//   catlass_gemm_00_basic_matmul_fp16xRowMajor_fp16xRowMajor_fp16xRowMajor
//                kernel          A             B             C
//   _32x128x128_32x128x32_swizzle3x0
//    L1 tile    L0 tile   offset x direction

#include "kernels/catlass/formats/tuner_results.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/formats/text/cells.h"
#include "client/formats/text/csv.h"
#include "domain/status_macros.h"
#include "kernels/catlass/config.h"

namespace cubeplan::formats::catlass {
namespace {

using cubeplan::catlass::kPingpong;
using cubeplan::catlass::kPreload;

constexpr absl::string_view kPrefix = "catlass_gemm_";
constexpr absl::string_view kKeys[] = {"task_duration_us", "description", "m",
                                       "n", "k"};
// The words of a description that follow the kernel's name.
constexpr size_t kTailWords = 6;

// The tuner's kernels that are one of our templates. The others pad, scale or
// activate on the vector cores, or take groups.
struct TunedKernel {
  absl::string_view name;
  absl::string_view template_name;
};
constexpr TunedKernel kKernels[] = {
    {"00_basic_matmul", kPingpong},
    {"06_optimized_matmul_without_padding", kPreload},
    {"43_ascend950_basic_matmul", kPingpong}};

std::optional<CsvHeader> HeaderOf(absl::string_view head) {
  return FindCsvHeader(head, [](absl::string_view key) {
    return std::ranges::count(kKeys, key) > 0;
  });
}

template <size_t kCount>
absl::StatusOr<std::array<int64_t, kCount>> NumbersOf(absl::string_view word) {
  const std::vector<absl::string_view> parts = absl::StrSplit(word, 'x');
  std::array<int64_t, kCount> numbers = {};
  for (size_t i = 0; i < kCount; ++i) {
    numbers[i] =
        parts.size() == kCount ? ParseInteger(parts[i]).value_or(-1) : -1;
    if (numbers[i] < 0 || numbers[i] > kMaxDimension)
      return Invalid(Quoted(word), " should be ", kCount, " sizes parted by x");
  }
  return numbers;
}

// `word` is such as "fp16xrowmajor", and `side` is "a", "b" or "c".
absl::Status SetMatrix(absl::string_view word, absl::string_view side,
                       Row& row) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(word, absl::MaxSplits('x', 1));
  const auto [type, layout] = parts;
  row.Set(absl::StrCat(side, "_dtype"), type);
  const bool is_nz = layout == "zn" || layout == "nz";
  const bool is_transposed = layout == "columnmajor" || layout == "nz";
  if (layout != "rowmajor" && (side == "c" || !(is_nz || is_transposed)))
    return Invalid("the layout of ", Quoted(word), " is not modelled");
  if (side == "c") return absl::OkStatus();
  row.Set(absl::StrCat("trans_", side), is_transposed);
  row.Set(absl::StrCat(side, "_format"), is_nz ? "NZ" : "ND");
  return absl::OkStatus();
}

absl::Status SetTiles(absl::string_view l1_word, absl::string_view l0_word,
                      Row& row) {
  CUBEPLAN_ASSIGN_OR_RETURN(const auto l1, NumbersOf<3>(l1_word));
  CUBEPLAN_ASSIGN_OR_RETURN(const auto l0, NumbersOf<3>(l0_word));
  if (l1[0] != l0[0] || l1[1] != l0[1] || l0[2] == 0 || l1[2] % l0[2] != 0) {
    return Invalid("the L1 tile ", l1_word, " is no row of L0 tiles ", l0_word,
                   " along K, which is all that is modelled");
  }
  const int64_t step = l1[2] / l0[2];
  row.FillBlanksFrom({{"base_m", l0[0]},
                      {"base_n", l0[1]},
                      {"base_k", l0[2]},
                      {"step_ka", step},
                      {"step_kb", step},
                      {"depth_a1", 2 * step},
                      {"depth_b1", 2 * step},
                      {"db_l0a", 2},
                      {"db_l0b", 2},
                      {"db_l0c", 1},
                      {"unit_flag", 1}});
  return absl::OkStatus();
}

absl::Status SetKernel(absl::string_view description, Row& row) {
  const std::string lower = absl::AsciiStrToLower(description);
  const std::vector<absl::string_view> words =
      absl::StrSplit(absl::StripPrefix(lower, kPrefix), '_');
  if (!absl::StartsWith(lower, kPrefix) || words.size() <= kTailWords) {
    return Invalid(Quoted(description),
                   " is no kernel's name as the tuner writes it");
  }
  const auto tail = words.end() - kTailWords;
  const std::string name = absl::StrJoin(words.begin(), tail, "_");
  const auto* kernel = std::ranges::find(kKernels, name, &TunedKernel::name);
  if (kernel == std::end(kKernels)) {
    return Invalid("the kernel ", Quoted(name),
                   " is not modelled; tune 00_basic_matmul, "
                   "06_optimized_matmul_without_padding or "
                   "43_ascend950_basic_matmul");
  }
  CUBEPLAN_RETURN_IF_ERROR(SetMatrix(tail[0], "a", row));
  CUBEPLAN_RETURN_IF_ERROR(SetMatrix(tail[1], "b", row));
  CUBEPLAN_RETURN_IF_ERROR(SetMatrix(tail[2], "c", row));
  CUBEPLAN_RETURN_IF_ERROR(SetTiles(tail[3], tail[4], row));
  CUBEPLAN_ASSIGN_OR_RETURN(
      const auto swizzle, NumbersOf<2>(absl::StripPrefix(tail[5], "swizzle")));
  row.FillBlanksFrom({{"template", kernel->template_name},
                      {"k_shift", kernel->template_name == kPreload},
                      {"swizzle_offset", swizzle[0]},
                      {"swizzle_direction", swizzle[1]}});
  return absl::OkStatus();
}

Row RowOf(const CsvReader& reader, const CsvRecord& record) {
  const CsvHeader& header = reader.header();
  const auto cell = [&](absl::string_view key) {
    return Trimmed(record.Cell(header.Find({key})));
  };
  // The tuner clears L2 before each launch.
  Row row = {{"id", cell("case_id")}, {"kernel", "catlass"}, {"cache", "cold"}};
  row.set_origin(reader.source().Origin(record.line));
  const auto fail = [&](absl::string_view column, const absl::Status& why) {
    if (!why.ok() && row.fault().ok())
      row.set_fault(row.Error(column, why.message()));
  };
  const auto copy = [&](absl::string_view key, absl::string_view column,
                        CellType type) {
    const auto number = PlainNumber(cell(key), type, header.separator);
    fail(key, number.status());
    if (number.ok() && !MeansBlank(*number)) row.Set(column, *number);
  };
  for (const absl::string_view size : {"m", "n", "k"})
    copy(size, size, CellType::kInteger);
  copy("task_duration_us", "duration_us", CellType::kReal);
  fail("description", SetKernel(cell("description"), row));
  return row;
}

}  // namespace

bool IsTunerResults(absl::string_view head) {
  if (!absl::StrContains(absl::AsciiStrToLower(head), kPrefix) ||
      absl::StrContains(head, '\0'))
    return false;
  const std::optional<CsvHeader> header = HeaderOf(head);
  return header && std::ranges::all_of(kKeys, [&](absl::string_view key) {
           return header->Find({key}).has_value();
         });
}

absl::StatusOr<Input> ImportTunerResults(Source& source,
                                         const InputOptions& /*options*/) {
  std::optional<CsvHeader> header = HeaderOf(source.head());
  if (!header) return source.Error("it is no table of CATLASS's tuner");
  return Input{
      .kind = InputKind::kFamilyFile,
      .columns = {"id"},
      .next = [reader = std::make_shared<CsvReader>(source, *std::move(header)),
               record = CsvRecord()]() mutable -> NextRow {
        if (reader->Next(record)) return RowOf(*reader, record);
        CUBEPLAN_RETURN_IF_ERROR(reader->source().status());
        return std::nullopt;
      }};
}

}  // namespace cubeplan::formats::catlass
