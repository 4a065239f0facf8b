#include "client/link.h"

#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "domain/status_macros.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "proto/transport.h"

namespace cubeplan {
namespace {

// CANCELLED is what a stopping server gives the calls that it has not taken up.
// gRPC never retries a call that its own caller cancelled.
constexpr char kServiceConfig[] = R"({
  "loadBalancingConfig": [{"round_robin": {}}],
  "methodConfig": [{
    "name": [{}],
    "retryPolicy": {
      "maxAttempts": 5,
      "initialBackoff": "0.1s",
      "maxBackoff": "2s",
      "backoffMultiplier": 2,
      "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED", "CANCELLED"]
    }
  }]
})";

// How long a stream waits for a server that was there to come back.
constexpr absl::Duration kRestartTime = absl::Seconds(15);

// One address is left to gRPC, which follows changes in DNS. It takes a list
// only as numbers, or only as sockets.
absl::StatusOr<std::string> TargetOf(absl::Span<const std::string> addresses) {
  std::vector<std::string> sockets;
  std::vector<std::string> ports;
  absl::Status unresolved;
  for (const std::string& text : addresses) {
    CUBEPLAN_ASSIGN_OR_RETURN(const Address address, ParseAddress(text));
    if (address.host.empty()) {
      sockets.push_back(address.socket_path);
    } else if (addresses.size() == 1) {
      return absl::StrCat("dns:///", text);
    } else if (const auto ips = ResolveHost(address.host); ips.ok()) {
      for (const std::string& ip : *ips) {
        ports.push_back(absl::StrCat("[", ip, "]:", address.port));
      }
    } else {
      unresolved = ips.status();  // A replica may be gone, name and all.
    }
  }
  if (!sockets.empty() && sockets.size() < addresses.size()) {
    return absl::InvalidArgumentError(
        "the addresses must be all HOST:PORT or all unix:PATH");
  }
  if (!sockets.empty())
    return absl::StrCat("unix:", absl::StrJoin(sockets, ","));
  if (ports.empty()) return unresolved;
  return absl::StrCat("ipv6:", absl::StrJoin(ports, ","));
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> CredentialsOf(
    const ClientOptions& options) {
  if (options.tls_cert_file.empty() != options.tls_key_file.empty()) {
    return absl::InvalidArgumentError(
        "mutual TLS needs both a certificate and its key");
  }
  if (!options.tls && options.tls_ca_file.empty() &&
      options.tls_cert_file.empty()) {
    return grpc::InsecureChannelCredentials();
  }
  grpc::SslCredentialsOptions tls;
  CUBEPLAN_ASSIGN_OR_RETURN(tls.pem_root_certs,
                            ReadPemFile(options.tls_ca_file, kPemCertificate));
  CUBEPLAN_ASSIGN_OR_RETURN(
      tls.pem_cert_chain, ReadPemFile(options.tls_cert_file, kPemCertificate));
  CUBEPLAN_ASSIGN_OR_RETURN(tls.pem_private_key,
                            ReadPemFile(options.tls_key_file, kPemKey));
  return grpc::SslCredentials(tls);
}

absl::StatusOr<std::shared_ptr<grpc::Channel>> ChannelTo(
    absl::Span<const std::string> addresses, const ClientOptions& options) {
  CUBEPLAN_ASSIGN_OR_RETURN(const std::string target, TargetOf(addresses));
  CUBEPLAN_ASSIGN_OR_RETURN(const auto credentials, CredentialsOf(options));
  grpc::ChannelArguments arguments;
  arguments.SetServiceConfigJSON(kServiceConfig);
  if (!options.tls_server_name.empty()) {
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, options.tls_server_name);
  } else if (options.addresses.size() > 1) {
    // One name for the whole list, also on the channel to one of its servers.
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, target.starts_with("unix:")
                                                        ? "localhost"
                                                        : options.addresses[0]);
  }
  // A cluster's http_proxy leads out of it, not to its own servers.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // Pings end the calls to a server that vanished without closing.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel(target, credentials, arguments);
}

absl::Status Interrupted() { return absl::CancelledError("interrupted"); }

}  // namespace

Link::Call::Call(Link& link, Span span) : link_(link) {
  const ClientOptions& options = link.options_;
  if (span == Span::kTimed) {
    context_.set_deadline(absl::ToChronoTime(absl::Now() + options.timeout));
    context_.set_wait_for_ready(options.wait_for_server);
  }
  if (!link.token_header_.empty()) {
    context_.AddMetadata(kTokenHeader, link.token_header_);
  }
  if (options.should_stop != nullptr) {
    const std::lock_guard lock(link.mutex_);
    link.open_calls_.insert(&context_);
    if (link.stopped()) context_.TryCancel();
  }
}

Link::Call::~Call() {
  if (link_.options_.should_stop == nullptr) return;
  const std::lock_guard lock(link_.mutex_);
  link_.open_calls_.erase(&context_);
}

absl::Status Link::Call::StatusOf(const grpc::Status& status) const {
  if (status.ok()) return absl::OkStatus();
  if (link_.stopped()) return Interrupted();
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  // A server that stops cancels the calls that it has not taken up.
  const bool is_gone = code == absl::StatusCode::kUnavailable ||
                       code == absl::StatusCode::kCancelled;
  if (!is_gone || link_.options_.addresses.empty()) {
    return {code, status.error_message()};
  }
  return absl::UnavailableError(absl::StrCat(
      "the server at ", absl::StrJoin(link_.options_.addresses, ", "),
      " is unavailable (", status.error_message(),
      "); check that cubeplan-server runs there, with the same TLS settings"));
}

absl::StatusOr<std::unique_ptr<Link>> Link::Create(
    ClientOptions options, std::shared_ptr<grpc::Channel> any) {
  std::unique_ptr<Link> link(new Link(std::move(options)));
  const ClientOptions& given = link->options_;
  if (!given.token_file.empty()) {
    CUBEPLAN_ASSIGN_OR_RETURN(const auto lines,
                              ReadTokenFile(given.token_file));
    link->token_header_ = absl::StrCat(kTokenPrefix, lines[0][0]);
  }
  if (any == nullptr) {
    CUBEPLAN_ASSIGN_OR_RETURN(any, ChannelTo(given.addresses, given));
  }
  std::vector<std::shared_ptr<grpc::Channel>> every = {any};
  if (given.addresses.size() > 1) {
    every.clear();
    for (const std::string& address : given.addresses) {
      CUBEPLAN_ASSIGN_OR_RETURN(every.emplace_back(),
                                ChannelTo({address}, given));
    }
  }
  link->any_planner_ = v1::Planner::NewStub(any);
  for (const auto& channel : every) {
    link->every_planner_.push_back(v1::Planner::NewStub(channel));
  }
  link->jobs_ = v1::Jobs::NewStub(every[0]);
  link->store_ = v1::Store::NewStub(every[0]);
  if (given.should_stop != nullptr) {
    link->watcher_ = std::thread(&Link::WatchForStop, link.get());
  }
  return link;
}

Link::~Link() {
  if (!watcher_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  closed_.notify_one();
  watcher_.join();
}

bool Link::stopped() const {
  return options_.should_stop != nullptr && options_.should_stop();
}

void Link::WatchForStop() {
  std::unique_lock lock(mutex_);
  while (!closed_.wait_for(lock, std::chrono::milliseconds(20),
                           [&] { return closing_; })) {
    if (!stopped()) continue;
    for (grpc::ClientContext* call : open_calls_) call->TryCancel();
  }
}

absl::Status Link::Resuming(
    bool was_up, absl::FunctionRef<absl::Status(bool& advanced)> attempt) {
  const absl::Duration patience =
      options_.wait_for_server ? options_.timeout : kRestartTime;
  bool may_wait = was_up || options_.wait_for_server;
  absl::Time give_up = absl::InfiniteFuture();
  while (true) {
    bool advanced = false;
    absl::Status status = attempt(advanced);
    may_wait |= advanced || absl::IsResourceExhausted(status);
    if (advanced || give_up == absl::InfiniteFuture())
      give_up = absl::Now() + patience;
    const bool may_pass =
        absl::IsUnavailable(status) || absl::IsResourceExhausted(status);
    if (!may_pass || !may_wait || absl::Now() >= give_up) return status;
    absl::SleepFor(absl::Milliseconds(20));
  }
}

}  // namespace cubeplan
