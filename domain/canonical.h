#ifndef CUBEPLAN_DOMAIN_CANONICAL_H_
#define CUBEPLAN_DOMAIN_CANONICAL_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "domain/query.h"

namespace cubeplan {

// Checks a chip that came from a user: every figure within a plausible range.
absl::Status ValidateChip(const Chip& chip);

// Checks the limits, and gives problems that mean the same the same fields.
// Whether a chip can run the types is a tiling rule, and not checked here.
absl::StatusOr<Problem> CanonicalProblem(Problem problem);

// Checks every part against its limits, and gives queries that mean the same
// the same fields. The error is InvalidArgument and names the field.
absl::StatusOr<Query> CanonicalQuery(Query query);

// What FindPlan and FindRangePlans take.
absl::Status CheckIsOneM(const Query& query);
absl::Status CheckIsRange(const Query& query);

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_CANONICAL_H_
