// The table of query fields. It is alone in this file, so that a test program
// can link a copy with one more row.

#include <string>
#include <type_traits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "domain/added_fields.h"
#include "domain/field_text.h"
#include "domain/query_fields.h"

namespace cubeplan {
namespace {

using enum ColumnPart;

const Query& DefaultQuery() {
  static const auto* const query = new Query();
  return *query;
}

// Completes `field` for the member of a query that the lambda `Reach` returns.
template <typename Reach>
constexpr QueryField Stored(Reach /*reach*/, QueryField field) {
  field.type = kCellTypeOf<std::decay_t<std::invoke_result_t<Reach, Query&>>>;
  field.spell = [](const Query& query) { return Spell(Reach{}(query)); };
  field.parse = [](absl::string_view text, Query& query) {
    return Parse(text, Reach{}(query));
  };
  field.is_default = [](const Query& query) {
    return Reach{}(query) == Reach{}(DefaultQuery());
  };
  return field;
}

// One column holds three members, as letters such as "mk".
std::string RoundedAxes(const Query& query) {
  const Problem& p = query.problem;
  return absl::StrCat(p.m_bank_rounded ? "m" : "", p.n_bank_rounded ? "n" : "",
                      p.k_bank_rounded ? "k" : "");
}

absl::Status ParseRoundedAxes(absl::string_view text, Query& query) {
  const std::string axes = absl::AsciiStrToLower(text);
  if (axes.find_first_not_of("mnk") != std::string::npos) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", absl::CHexEscape(axes.substr(0, 80)),
                     "' is not a list of axes, such as mk"));
  }
  query.problem.m_bank_rounded = absl::StrContains(axes, 'm');
  query.problem.n_bank_rounded = absl::StrContains(axes, 'n');
  query.problem.k_bank_rounded = absl::StrContains(axes, 'k');
  return absl::OkStatus();
}

bool HasNoRoundedAxis(const Query& query) { return RoundedAxes(query).empty(); }

// The release that brought a field of added_fields.h. It is not said there,
// because a change to that header rebuilds everything.
constexpr int ReleaseOf(absl::string_view column) {
  for (const absl::string_view name :
       {"allow_rounding", "cann", "clock_mhz", "group_rows", "scale_group"}) {
    if (name == column) return 2;
  }
  return kUnreleased;
}

// clang-format off
// The row of `owner.name`. The other arguments initialise its QueryField.
#define CUBEPLAN_FIELD(owner, name, ...)                     \
  Stored([](auto& query) -> auto& { return (owner).name; }, \
         {.column = #name, __VA_ARGS__})
// The same for a member of release 0.1.
#define CUBEPLAN_MEMBER(owner, name, ...) \
  CUBEPLAN_FIELD(owner, name, __VA_ARGS__ __VA_OPT__(,) .since = kFirstRelease)
#define CUBEPLAN_ADDED(owner, name, ...) \
  CUBEPLAN_FIELD(owner, name, __VA_ARGS__ __VA_OPT__(,) .since = ReleaseOf(#name))
#define CUBEPLAN_PROBLEM_FIELD(type, name, default_value, ...) \
  CUBEPLAN_ADDED(query.problem, name, __VA_ARGS__),
#define CUBEPLAN_CONSTRAINT(type, name, default_value, ...) \
  CUBEPLAN_ADDED(query.constraints, name, .part = kConstraints __VA_OPT__(,) __VA_ARGS__),
// clang-format on

constexpr QueryField kFields[] = {
    {.column = "id", .since = kFirstRelease},
    {.column = "count", .type = CellType::kInteger, .since = kFirstRelease},
    {.column = "chip",
     .value_name = "NAME",
     .help = "Such as 910B1; `cubeplan chips` lists them",
     .since = kFirstRelease},
    CUBEPLAN_MEMBER(query, kernel, .value_name = "NAME",
                    .help = "The kernel family"),
    CUBEPLAN_MEMBER(query.problem, batch, .always_written = true,
                    .value_name = "N",
                    .help = "Independent matmuls in one launch"),
    CUBEPLAN_MEMBER(query.problem, groups, .value_name = "N",
                    .help = "Experts; M counts the rows of all of them"),
    CUBEPLAN_MEMBER(query.problem, active_groups, .value_name = "N",
                    .help = "The groups that have rows; default: all"),
    CUBEPLAN_MEMBER(query.problem, m, .always_written = true),
    CUBEPLAN_MEMBER(query, m_min),
    {.column = "m_max", .type = CellType::kInteger, .since = kFirstRelease},
    CUBEPLAN_MEMBER(query.problem, n, .always_written = true),
    CUBEPLAN_MEMBER(query.problem, k, .always_written = true),
    {.column = "dtype",
     .value_name = "TYPE",
     .help = "Of A, B and C: fp16, bf16, fp32, hf32, int8, ...",
     .since = kFirstRelease},
    CUBEPLAN_MEMBER(query.problem, a_dtype, .always_written = true),
    CUBEPLAN_MEMBER(query.problem, b_dtype, .always_written = true,
                    .value_name = "TYPE",
                    .help = "Of B, and of A unless another flag gives that"),
    CUBEPLAN_MEMBER(query.problem, c_dtype, .always_written = true,
                    .value_name = "TYPE", .help = "Of C alone"),
    CUBEPLAN_MEMBER(query.problem, trans_a, .always_written = true,
                    .help = "A is stored [k,m]"),
    CUBEPLAN_MEMBER(query.problem, trans_b, .always_written = true,
                    .help = "B is stored [n,k], as a linear layer's weight is"),
    CUBEPLAN_MEMBER(query.problem, a_format, .always_written = true),
    CUBEPLAN_MEMBER(query.problem, b_format, .always_written = true,
                    .value_name = "ND|NZ", .help = "How B lies in memory"),
    CUBEPLAN_MEMBER(query.problem, lda),
    CUBEPLAN_MEMBER(query.problem, ldb),
    CUBEPLAN_MEMBER(query.problem, ldc),
    CUBEPLAN_MEMBER(query.problem, bias, .always_written = true,
                    .help = "A row is added to C"),
    CUBEPLAN_MEMBER(query.problem, bias_dtype, .value_name = "TYPE",
                    .help = "Of the bias; default: that of the sums"),
    CUBEPLAN_MEMBER(query.problem, quant, .value_name = "KIND",
                    .help = "Scales: none, tensor, channel or token"),
    CUBEPLAN_MEMBER(query.problem, epilogue),
    CUBEPLAN_MEMBER(query.problem, cache, .value_name = "cold|warm",
                    .help = "Warm: the last launch left the operands in L2"),
    {.column = "bank_rounded",
     .since = kFirstRelease,
     .spell = RoundedAxes,
     .parse = ParseRoundedAxes,
     .is_default = HasNoRoundedAxis},
    CUBEPLAN_MEMBER(query.constraints, max_cores, .part = kConstraints,
                    .value_name = "N",
                    .help = "Use at most this many cube cores"),
    CUBEPLAN_MEMBER(query.constraints, l1_budget_bytes, .part = kConstraints),
    CUBEPLAN_MEMBER(query.constraints, deterministic, .part = kConstraints,
                    .help = "No atomics, no summation order that depends on M"),
    // clang-format off
    CUBEPLAN_ADDED_CONSTRAINTS(CUBEPLAN_CONSTRAINT)
    CUBEPLAN_ADDED_PROBLEM_FIELDS(CUBEPLAN_PROBLEM_FIELD)
    // clang-format on
};

}  // namespace

absl::Span<const QueryField> QueryFields() { return kFields; }

}  // namespace cubeplan
