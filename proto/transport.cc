#include "proto/transport.h"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "domain/status_macros.h"

namespace cubeplan {

absl::StatusOr<Address> ParseAddress(absl::string_view text) {
  Address address;
  if (absl::string_view path = text; absl::ConsumePrefix(&path, "unix:")) {
    address.socket_path = std::string(absl::StripPrefix(path, "//"));
    if (!path.empty() && path.size() < sizeof(sockaddr_un::sun_path)) {
      return address;
    }
    return absl::InvalidArgumentError(
        absl::StrCat("the socket path in '", text, "' must have 1 to ",
                     sizeof(sockaddr_un::sun_path) - 1, " bytes"));
  }
  const size_t colon = text.rfind(':');
  address.host = std::string(
      absl::StripSuffix(absl::StripPrefix(text.substr(0, colon), "["), "]"));
  if (colon == absl::string_view::npos || address.host.empty() ||
      absl::StrContains(address.host, '/') ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) ||
      address.port < 0 || address.port > 65535) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", text, "' is not an address; write HOST:PORT or unix:PATH"));
  }
  return address;
}

absl::StatusOr<std::vector<std::string>> ResolveHost(const std::string& host) {
  const addrinfo wanted{.ai_flags = AI_V4MAPPED | AI_ALL,
                        .ai_family = AF_INET6,
                        .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &wanted, &found)) {
    return absl::UnavailableError(
        absl::StrCat("cannot resolve '", host, "': ", gai_strerror(error)));
  }
  std::vector<std::string> addresses;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    char text[NI_MAXHOST] = {};
    getnameinfo(each->ai_addr, each->ai_addrlen, text, sizeof text, nullptr, 0,
                NI_NUMERICHOST);
    addresses.emplace_back(text);
  }
  freeaddrinfo(found);
  return addresses;
}

absl::StatusOr<std::string> ReadCredentialFile(const std::string& path) {
  if (path.empty()) return "";
  constexpr size_t kMaxBytes = 1 << 20;
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxBytes, '\0');
  file.read(text.data(), kMaxBytes);
  if (!file.eof()) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot read ", path, ": ",
                     file.good() ? "it is past the limit of 1 MiB"
                                 : std::generic_category().message(errno)));
  }
  if (file.gcount() == 0) {
    return absl::InvalidArgumentError(absl::StrCat(path, " is empty"));
  }
  return text.substr(0, file.gcount());
}

absl::StatusOr<std::vector<std::vector<std::string>>> ReadTokenFile(
    const std::string& path) {
  CUBEPLAN_ASSIGN_OR_RETURN(const std::string text, ReadCredentialFile(path));
  std::vector<std::vector<std::string>> lines;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.empty() || words[0][0] == '#') continue;
    // gRPC aborts on a header that holds anything else.
    if (!std::ranges::all_of(words[0], absl::ascii_isgraph)) {
      return absl::InvalidArgumentError(absl::StrCat(
          path, ": a token may hold only printable ASCII characters"));
    }
    lines.push_back(std::move(words));
  }
  if (lines.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(path, " holds no token"));
  }
  return lines;
}

}  // namespace cubeplan
