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
namespace {

// gRPC drops a call whose headers pass 8 KiB.
constexpr size_t kMaxTokenBytes = 4096;

absl::StatusOr<Address> ParseSocket(absl::string_view path) {
  if (absl::StartsWith(path, "///")) path.remove_prefix(2);
  // gRPC's client reads these as parts of a URI, and its server does not.
  if (absl::StartsWith(path, "//") ||
      path.find_first_of("%?#,") != absl::string_view::npos) {
    return absl::InvalidArgumentError(
        absl::StrCat("the socket path '", path,
                     "' must not start with // or hold any of % ? # ,"));
  }
  if (path.empty() || path.size() >= sizeof(sockaddr_un::sun_path)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the socket path '", path, "' must have 1 to ",
                     sizeof(sockaddr_un::sun_path) - 1, " bytes"));
  }
  return Address{.socket_path = std::string(path)};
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

}  // namespace

absl::StatusOr<Address> ParseAddress(absl::string_view text) {
  if (absl::string_view path = text; absl::ConsumePrefix(&path, "unix:")) {
    return ParseSocket(path);
  }
  const size_t colon = text.rfind(':');
  absl::string_view host = text.substr(0, colon);
  // Without brackets, gRPC takes the port for a part of an IPv6 address.
  const bool is_whole = absl::ConsumePrefix(&host, "[")
                            ? absl::ConsumeSuffix(&host, "]")
                            : !absl::StrContains(host, ':');
  int port = 0;
  if (colon == absl::string_view::npos || !is_whole || host.empty() ||
      host.find_first_of("/?#") != absl::string_view::npos ||
      !absl::SimpleAtoi(text.substr(colon + 1), &port) || port < 0 ||
      port > 65535) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", text,
        "' is not an address; write HOST:PORT, [IPV6]:PORT or unix:PATH"));
  }
  return Address{.host = std::string(host), .port = port};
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

absl::StatusOr<std::string> ReadPemFile(const std::string& path,
                                        absl::string_view label) {
  CUBEPLAN_ASSIGN_OR_RETURN(std::string text, ReadCredentialFile(path));
  if (path.empty() || absl::StrContains(text, absl::StrCat(label, "-----")))
    return text;
  return absl::InvalidArgumentError(
      absl::StrCat(path, " holds no ", absl::AsciiStrToLower(label),
                   " in PEM; is it the right file?"));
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
    if (!std::ranges::all_of(words[0], absl::ascii_isgraph) ||
        words[0].size() > kMaxTokenBytes) {
      return absl::InvalidArgumentError(absl::StrCat(
          path, ": a token may hold only printable ASCII characters, up to ",
          kMaxTokenBytes));
    }
    lines.push_back(std::move(words));
  }
  if (lines.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(path, " holds no token"));
  }
  return lines;
}

}  // namespace cubeplan
