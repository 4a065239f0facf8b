#include "proto/snapshot.h"

#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "domain/status_macros.h"
#include "proto/convert.h"
#include "proto/values.h"

namespace cubeplan {
namespace {

constexpr char kMagic[] = {'C', 'U', 'B', 'E', 'P', 'L', 'A', 'N'};
constexpr uint32_t kFirstFormat = 1;
constexpr uint32_t kFormat = 2;
static_assert(std::endian::native == std::endian::little);

struct CloseFile {
  void operator()(gzFile file) const { gzclose(file); }
};
using File = std::unique_ptr<gzFile_s, CloseFile>;

bool Write(const File& file, const void* bytes, size_t size) {
  return gzfwrite(bytes, 1, size, file.get()) == size;
}

bool Read(const File& file, void* bytes, size_t size) {
  return gzfread(bytes, 1, size, file.get()) == size;
}

bool ReadMagic(const File& file) {
  char magic[sizeof kMagic];
  // zlib also reads plain files, which would have no checksum.
  return Read(file, magic, sizeof magic) && std::ranges::equal(magic, kMagic) &&
         gzdirect(file.get()) == 0;
}

// Reading past the end is what makes zlib compare the checksum.
bool EndsSoundly(const File& file) {
  int error = Z_OK;
  const bool ended = gzgetc(file.get()) == -1;
  gzerror(file.get(), &error);
  return ended && error == Z_OK;
}

absl::Status FileError(absl::string_view verb, const std::string& path) {
  return absl::InvalidArgumentError(
      absl::StrCat("cannot ", verb, " the snapshot ", path, ": ",
                   std::generic_category().message(errno)));
}

// Release 0.1 reads only the first format, and overlooks the fields that came
// later. It would give a plan that may round C to a query that allows none.
bool FitsFirstFormat(const v1::Query& query) {
  return !query.constraints().allow_rounding() &&
         query.constraints().cann().empty() && query.named_fields().empty() &&
         query.tiling().named_cells().empty();
}

const v1::Query& QueryOf(const v1::Record& record) {
  if (record.has_measurement())
    return record.measurement().measurement().query();
  return (record.has_plan() ? record.plan() : record.measured_plan()).query();
}

bool FitsFirstFormat(const v1::Record& record) {
  const v1::StoredPlan& stored =
      record.has_plan() ? record.plan() : record.measured_plan();
  return FitsFirstFormat(QueryOf(record)) &&
         std::ranges::all_of(stored.plans(), [](const v1::Plan& plan) {
           return plan.tiling().named_cells().empty();
         });
}

absl::Status WriteInFormat(uint32_t format, const std::string& path,
                           const RecordProducer& produce) {
  File file(gzopen(path.c_str(), "wbe"));
  if (file == nullptr || !Write(file, kMagic, sizeof kMagic) ||
      !Write(file, &format, sizeof format)) {
    return FileError("write", path);
  }
  const RecordSink append = [&](const v1::Record& record) {
    const std::string bytes = record.SerializeAsString();
    const uint32_t size = bytes.size();
    return Write(file, &size, sizeof size) && Write(file, bytes.data(), size)
               ? absl::OkStatus()
               : FileError("write", path);
  };
  CUBEPLAN_RETURN_IF_ERROR(produce(append));
  CUBEPLAN_RETURN_IF_ERROR(append(v1::Record()));
  return gzclose(file.release()) == Z_OK ? absl::OkStatus()
                                         : FileError("write", path);
}

}  // namespace

bool IsNewerRecord(const v1::Record& record) {
  // The enums only grow at their ends, and release 0.1 had so many of these.
  constexpr int kFirstArchitectures = 2;
  const v1::Query& query = QueryOf(record);
  const absl::StatusOr<Query> known = FromProto(query);
  return !FitsFirstFormat(record) || !known.ok() ||
         known->problem.quant > Quant::kChannel ||
         static_cast<int>(known->chip.arch) >= kFirstArchitectures;
}

absl::Status WriteSnapshot(const std::string& path,
                           const RecordProducer& produce) {
  bool fits = true;
  const absl::Status status =
      WriteInFormat(kFirstFormat, path, [&](const RecordSink& write) {
        return produce([&](const v1::Record& record) {
          fits = fits && FitsFirstFormat(record);
          return fits ? write(record) : absl::CancelledError();
        });
      });
  return fits ? status : WriteInFormat(kFormat, path, produce);
}

bool IsSnapshot(const std::string& path) {
  const File file(gzopen(path.c_str(), "rbe"));
  return file != nullptr && ReadMagic(file);
}

absl::Status ReadSnapshot(const std::string& path, const RecordSink& sink) {
  const File file(gzopen(path.c_str(), "rbe"));
  if (file == nullptr) return FileError("read", path);
  uint32_t format = 0;
  if (!ReadMagic(file) || !Read(file, &format, sizeof format)) {
    return absl::InvalidArgumentError(absl::StrCat(
        path,
        " is not a cubeplan snapshot; `cubeplan store export` writes one"));
  }
  if (format < kFirstFormat || format > kFormat) {
    return absl::InvalidArgumentError(
        absl::StrCat("the snapshot ", path, " has format ", format,
                     ", and this version reads up to format ", kFormat,
                     "; upgrade cubeplan"));
  }
  std::string bytes;
  v1::Record record;
  uint32_t size = 0;
  while (Read(file, &size, sizeof size) && size <= kMaxMessageBytes) {
    if (size == 0) {
      if (EndsSoundly(file)) return absl::OkStatus();
      break;
    }
    bytes.resize(size);
    if (!Read(file, bytes.data(), size) || !record.ParseFromString(bytes))
      break;
    CUBEPLAN_RETURN_IF_ERROR(sink(record));
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the snapshot ", path,
                   " is damaged or cut short; copy or export it again"));
}

}  // namespace cubeplan
