#ifndef CUBEPLAN_EXECUTOR_NUMERIC_FAULT_H_
#define CUBEPLAN_EXECUTOR_NUMERIC_FAULT_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "executor/schedule/schedule.h"

namespace cubeplan::numeric {

// What would hang the chip or spoil its result. The message starts with the
// kind of fault, such as "overrun: ".
template <typename... Parts>
[[gnu::cold]] absl::Status Fault(const Parts&... parts) {
  return absl::AbortedError(absl::StrCat(parts...));
}

inline bool IsFault(const absl::Status& status) {
  return absl::IsAborted(status);
}

struct CoreId {
  bool is_vector = false;
  int32_t index = 0;

  bool operator==(const CoreId&) const = default;
  std::string Name() const {
    return absl::StrCat(is_vector ? "vector" : "cube", " core ", index);
  }
};

// `fault` with the core, the pipe, the instruction and its place in front.
inline absl::Status FaultAt(const Schedule& schedule, CoreId core, NodeId node,
                            const Point& at, const absl::Status& fault) {
  const auto& instruction = std::get<Instruction>(schedule.nodes[node]);
  return Fault(core.Name(), ", pipe ", NameOf(PipeOf(schedule, instruction)),
               ", ", MnemonicOf(instruction), " at batch ", at.batch, ", m ",
               at.m, ", n ", at.n, ", k ", at.k, ": ", fault.message());
}

}  // namespace cubeplan::numeric

#endif  // CUBEPLAN_EXECUTOR_NUMERIC_FAULT_H_
