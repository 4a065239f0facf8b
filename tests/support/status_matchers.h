#ifndef CUBEPLAN_TESTS_SUPPORT_STATUS_MATCHERS_H_
#define CUBEPLAN_TESTS_SUPPORT_STATUS_MATCHERS_H_

#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "gtest/gtest.h"

namespace cubeplan {

// The value of a result that must be ok. GoogleTest reports the exception as a
// failure of the running test alone.
template <typename T>
T ValueOrFail(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

// For EXPECT_TRUE: the status has this code, and its message has this text.
inline testing::AssertionResult FailsWith(const absl::Status& status,
                                          absl::StatusCode code,
                                          absl::string_view text) {
  if (status.code() == code && absl::StrContains(status.message(), text)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "the status is " << status.ToString();
}

inline testing::AssertionResult IsInvalid(const absl::Status& status,
                                          absl::string_view text) {
  return FailsWith(status, absl::StatusCode::kInvalidArgument, text);
}

inline testing::AssertionResult IsOk(const absl::Status& status) {
  return FailsWith(status, absl::StatusCode::kOk, "");
}

}  // namespace cubeplan

#endif  // CUBEPLAN_TESTS_SUPPORT_STATUS_MATCHERS_H_
