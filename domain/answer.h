#ifndef CUBEPLAN_DOMAIN_ANSWER_H_
#define CUBEPLAN_DOMAIN_ANSWER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "domain/enum_names.h"
#include "domain/explanation.h"
#include "domain/plan.h"

namespace cubeplan {

// What is asked about each row of a batch or a job. With `Query::m_min` above
// 0, kPlan and kLookup give the intervals of a range.
enum class Operation : uint8_t { kPlan, kLookup, kEvaluate, kVerify, kExplain };

template <>
struct EnumNames<Operation> {
  static constexpr absl::string_view kWhat = "operation";
  static constexpr absl::string_view kNames[] = {"plan", "lookup", "evaluate",
                                                 "verify", "explain"};
};

// The answer to one row.
struct Answer {
  // InvalidArgument for a malformed row; NotFound where a lookup found nothing.
  absl::Status status;
  // If `status` is ok: one plan, or the intervals of a range in ascending
  // order.
  std::vector<Plan> plans;
  std::optional<Explanation> explanation;  // For kExplain.
};

}  // namespace cubeplan

#endif  // CUBEPLAN_DOMAIN_ANSWER_H_
