#include "domain/query.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "domain/status_macros.h"

namespace cubeplan {

absl::StatusOr<Query> CanonicalQuery(Query query) {
  CUBEPLAN_RETURN_IF_ERROR(ValidateChip(query.chip));
  CUBEPLAN_ASSIGN_OR_RETURN(query.problem, CanonicalProblem(query.problem));
  CUBEPLAN_RETURN_IF_ERROR(ValidateConstraints(query.constraints));
  if (query.m_min < 0 || query.m_min > query.problem.m) {
    return absl::InvalidArgumentError(
        absl::StrCat("m_min is ", query.m_min, "; it must be from 1 to m_max, ",
                     query.problem.m));
  }
  if (query.top < 1 || query.top > kMaxTop) {
    return absl::InvalidArgumentError(absl::StrCat(
        "top is ", query.top, "; it must be from 1 to the limit of ", kMaxTop));
  }
  if (query.kernel.empty()) query.kernel = std::string(kDefaultKernel);
  absl::AsciiStrToLower(&query.kernel);
  absl::AsciiStrToLower(&query.tiling.template_name);
  Constraints& limits = query.constraints;
  if (limits.max_cores >= query.chip.cube_cores) limits.max_cores = 0;
  if (limits.l1_budget_bytes >= query.chip.l1_bytes) limits.l1_budget_bytes = 0;
  return query;
}

}  // namespace cubeplan
