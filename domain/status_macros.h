#ifndef CUBEPLAN_DOMAIN_STATUS_MACROS_H_
#define CUBEPLAN_DOMAIN_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// Abseil ships no macros to propagate a status.

#define CUBEPLAN_RETURN_IF_ERROR(expression)                  \
  do {                                                        \
    if (absl::Status failure = (expression); !failure.ok()) { \
      return failure;                                         \
    }                                                         \
  } while (false)

// Expands to several statements: do not use it as the body of a bare `if`.
#define CUBEPLAN_ASSIGN_OR_RETURN(target, expression)                  \
  CUBEPLAN_ASSIGN_THROUGH(CUBEPLAN_JOIN(status_or_, __LINE__), target, \
                          expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define CUBEPLAN_ASSIGN_THROUGH(holder, target, expression) \
  auto holder = (expression);                               \
  if (!holder.ok()) return std::move(holder).status();      \
  target = *std::move(holder)
// NOLINTEND(bugprone-macro-parentheses)

#define CUBEPLAN_JOIN(a, b) CUBEPLAN_JOIN_EXPANDED(a, b)
#define CUBEPLAN_JOIN_EXPANDED(a, b) a##b

#endif  // CUBEPLAN_DOMAIN_STATUS_MACROS_H_
