#ifndef CUBEPLAN_CLIENT_FORMATS_SHAPE_H_
#define CUBEPLAN_CLIENT_FORMATS_SHAPE_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "client/formats/row.h"

namespace cubeplan::formats {

// Splits "MxNxK", where M may be "FIRST:LAST", into cells of `row`. Its numbers
// are then judged as the cells of any row are.
absl::Status SetShape(absl::string_view shape, Row& row);

}  // namespace cubeplan::formats

#endif  // CUBEPLAN_CLIENT_FORMATS_SHAPE_H_
