#include "client/formats/destination.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <random>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/formats/text/source.h"
#include "domain/status_macros.h"

namespace cubeplan::formats {
namespace {

namespace fs = std::filesystem;

absl::Status CannotWrite(const fs::path& path, absl::string_view why) {
  return absl::InvalidArgumentError(
      absl::StrCat(path.string(), ": cannot write it: ", why));
}

// A pipe or a device, such as /dev/stdout, cannot be replaced.
bool IsStream(const fs::path& path) {
  std::error_code error;
  return fs::is_other(path, error);
}

// Files written beside their places, which vanish unless they are committed.
class Staging {
 public:
  Staging() = default;
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging() {
    for (const Staged& file : files_) std::remove(file.draft.c_str());
  }

  absl::Status Add(const fs::path& path, absl::string_view contents) {
    std::error_code error;
    // Through a symbolic link, the file that it points to is replaced.
    const fs::path place = fs::weakly_canonical(path, error);
    if (error) return CannotWrite(path, error.message());
    const fs::file_status old = fs::status(place, error);
    if (fs::is_directory(old)) return CannotWrite(path, "it is a folder");
    if (fs::exists(old) && access(place.c_str(), W_OK) != 0) {
      return CannotWrite(path, std::strerror(errno));
    }
    const fs::path draft =
        place.parent_path() /
        absl::StrCat(".cubeplan-", std::random_device()(), "-", files_.size());
    std::FILE* file = std::fopen(draft.c_str(), "wbx");
    if (file == nullptr) return CannotWrite(path, std::strerror(errno));
    files_.push_back({draft, place});
    if (fs::exists(old)) fs::permissions(draft, old.permissions(), error);
    const bool written = std::fwrite(contents.data(), 1, contents.size(),
                                     file) == contents.size() &&
                         std::fflush(file) == 0 && fsync(fileno(file)) == 0;
    const int cause = errno;
    std::fclose(file);
    return written ? absl::OkStatus() : CannotWrite(path, std::strerror(cause));
  }

  absl::Status Commit() {
    for (; !files_.empty(); files_.pop_back()) {
      std::error_code error;
      fs::rename(files_.back().draft, files_.back().place, error);
      if (error) return CannotWrite(files_.back().place, error.message());
    }
    return absl::OkStatus();
  }

 private:
  struct Staged {
    fs::path draft;
    fs::path place;
  };
  std::vector<Staged> files_;
};

absl::Status WriteToStream(const std::string& path, const OutputFile& file) {
  std::ofstream device;
  if (path != "-") device.open(path, std::ios::binary);
  std::ostream& out = path == "-" ? std::cout : device;
  if (!(out << file.contents).flush()) {
    return CannotWrite(path, std::strerror(errno));
  }
  std::cerr << file.companion;
  return absl::OkStatus();
}

}  // namespace

// Where the file system has no locks, a merge goes on without one.
class Destination::FolderLock {
 public:
  explicit FolderLock(const fs::path& folder)
      : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    if (descriptor_ >= 0) flock(descriptor_, LOCK_EX);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    if (descriptor_ >= 0) close(descriptor_);
  }

 private:
  int descriptor_;
};

bool Destination::is_folder() const {
  std::error_code error;
  return path_ != "-" &&
         (absl::EndsWith(path_, "/") || fs::is_directory(path_, error));
}

std::string Destination::PathOf(absl::string_view name) const {
  return is_folder() ? (fs::path(path_) / std::string(name)).string() : path_;
}

absl::StatusOr<std::string> Destination::Read(absl::string_view name) const {
  const std::string path = PathOf(name);
  std::error_code error;
  if (path == "-" || IsStream(path)) return "";
  if (lock_ == nullptr) {
    if (is_folder()) fs::create_directories(path_, error);
    lock_ =
        std::make_shared<FolderLock>(fs::absolute(path, error).parent_path());
  }
  if (!fs::is_regular_file(path, error)) return "";
  const auto size = fs::file_size(path, error);
  if (!error && std::cmp_greater(size, kMaxFileBytes)) {
    return CannotWrite(path, "what it holds is past the limit of 1 GiB");
  }
  std::string contents(error ? 0 : size, '\0');
  std::ifstream file(path, std::ios::binary);
  if (error || !file.read(contents.data(), std::ssize(contents))) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": cannot read it: ", std::strerror(errno)));
  }
  return contents;
}

absl::Status Destination::Write(absl::Span<const OutputFile> files) const {
  if (files.empty()) return absl::OkStatus();
  if (is_folder()) {
    std::error_code error;
    fs::create_directories(path_, error);
    if (error) return CannotWrite(path_, error.message());
  } else if (files.size() > 1) {
    return CannotWrite(path_, absl::StrCat("there are ", files.size(),
                                           " files; name a folder, with a "
                                           "slash at its end"));
  } else if (path_ == "-" || IsStream(path_)) {
    return WriteToStream(path_, files.front());
  }
  Staging staging;
  for (const OutputFile& file : files) {
    const std::string path = PathOf(file.name);
    CUBEPLAN_RETURN_IF_ERROR(staging.Add(path, file.contents));
    if (file.companion.empty()) continue;
    CUBEPLAN_RETURN_IF_ERROR(staging.Add(path + ".txt", file.companion));
  }
  return staging.Commit();
}

}  // namespace cubeplan::formats
