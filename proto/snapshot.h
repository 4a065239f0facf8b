#ifndef CUBEPLAN_PROTO_SNAPSHOT_H_
#define CUBEPLAN_PROTO_SNAPSHOT_H_

// The snapshot file, whose layout store.proto describes. Errors of the file
// are InvalidArgument and name it.

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "cubeplan/v1/store.pb.h"

namespace cubeplan {

using RecordSink = std::function<absl::Status(const v1::Record&)>;

// Writes the records that `produce` hands to its argument.
absl::Status WriteSnapshot(
    const std::string& path,
    const std::function<absl::Status(const RecordSink&)>& produce);

// Whether the file starts as a snapshot does.
bool IsSnapshot(const std::string& path);

// Damage may show only at the end of the file: trust no record until this has
// returned ok.
absl::Status ReadSnapshot(const std::string& path, const RecordSink& sink);

}  // namespace cubeplan

#endif  // CUBEPLAN_PROTO_SNAPSHOT_H_
