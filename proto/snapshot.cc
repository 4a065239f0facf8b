#include "proto/snapshot.h"

#include <zlib.h>

#include <bit>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "domain/status_macros.h"
#include "proto/values.h"

namespace cubeplan {
namespace {

constexpr char kMagic[] = {'C', 'U', 'B', 'E', 'P', 'L', 'A', 'N'};
constexpr uint32_t kFormat = 1;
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

}  // namespace

absl::Status WriteSnapshot(
    const std::string& path,
    const std::function<absl::Status(const RecordSink&)>& produce) {
  File file(gzopen(path.c_str(), "wbe"));
  if (file == nullptr || !Write(file, kMagic, sizeof kMagic) ||
      !Write(file, &kFormat, sizeof kFormat)) {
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
  if (format != kFormat) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the snapshot ", path, " has format ", format,
        ", and this version reads format ", kFormat, "; upgrade cubeplan"));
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
