#ifndef CUBEPLAN_TESTS_SUPPORT_SHARED_DATA_H_
#define CUBEPLAN_TESTS_SUPPORT_SHARED_DATA_H_

// The published timings and vendor files are not part of the project. Tests and
// benchmarks read them from $CUBEPLAN_SHARED_DIR, by default `../shared`.

#include <string>

#include "absl/strings/string_view.h"

namespace cubeplan {

// The path of a file under the data folder, such as "shapes.csv".
std::string SharedDataPath(absl::string_view name);

bool HasSharedData();

}  // namespace cubeplan

#define CUBEPLAN_SKIP_WITHOUT_SHARED_DATA()      \
  if (!::cubeplan::HasSharedData())              \
  GTEST_SKIP() << "needs the published data in " \
               << ::cubeplan::SharedDataPath("")

#endif  // CUBEPLAN_TESTS_SUPPORT_SHARED_DATA_H_
