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
using RecordProducer = std::function<absl::Status(const RecordSink&)>;

// Writes the records that `produce` hands to its argument, in the oldest format
// that can hold them. If one needs a newer format, `produce` is stopped and
// called again.
absl::Status WriteSnapshot(const std::string& path,
                           const RecordProducer& produce);

// Whether a client of release 0.1 would refuse the record, or misread it.
bool IsNewerRecord(const v1::Record& record);

// Whether the file starts as a snapshot does.
bool IsSnapshot(const std::string& path);

// Damage may show only at the end of the file: trust no record until this has
// returned ok.
absl::Status ReadSnapshot(const std::string& path, const RecordSink& sink);

}  // namespace cubeplan

#endif  // CUBEPLAN_PROTO_SNAPSHOT_H_
