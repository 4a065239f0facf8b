// cubeplan-server: the service on a port, until SIGTERM or SIGINT.

#include <csignal>
#include <exception>
#include <iostream>
#include <memory>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "domain/status_macros.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "prometheus/exposer.h"
#include "prometheus/registry.h"
#include "proto/transport.h"
#include "server/rpc/access.h"
#include "server/server.h"
#include "spdlog/async.h"
#include "spdlog/sinks/stdout_sinks.h"
#include "spdlog/spdlog.h"

namespace cubeplan {
namespace {

constexpr int kBadUsage = 2;
constexpr int kServerFailed = 4;

struct Flags {
  ServerOptions server = {.listen = "127.0.0.1:7910", .run_jobs = true};
  std::string metrics_listen;
  double drain_seconds = absl::ToDoubleSeconds(server.drain_time);
  double lease_seconds = absl::ToDoubleSeconds(server.job_lease);
};

void DeclareFlags(CLI::App& app, Flags& flags) {
  ServerOptions& server = flags.server;
  app.footer(
      "Exit codes: 0 stopped by SIGTERM or SIGINT; 2 bad flags or TLS files;\n"
      "4 the store or the address failed.\n\n"
      "Example:\n  cubeplan-server --listen 127.0.0.1:7910 --db plans.db");
  app.set_version_flag("--version",
                       absl::StrCat("cubeplan-server " CUBEPLAN_VERSION " (",
                                    DescribeVersions(), ")"));
  const auto add = [&](const char* name, const char* value_name, auto& target,
                       const char* help) {
    return app.add_option(name, target, help)->option_text(value_name);
  };
  const auto show_default = [](CLI::Option* option) {
    return option->description(absl::StrCat(
        option->get_description(),
        "; default: ", option->capture_default_str()->get_default_str()));
  };
  show_default(
      add("--listen", "ADDR", server.listen, "HOST:PORT or unix:PATH"));
  add("--db", "PATH", server.store_path,
      "The store; default: ~/.cache/cubeplan/store.db");
  add("--threads", "N", server.threads,
      "Searches at once; default: one for each core");
  show_default(add("--max-queued", "N", server.max_queued,
                   "Queries that may wait for a worker"))
      ->check(CLI::Range(1, 1024));
  add("--metrics-listen", "ADDR", flags.metrics_listen,
      "HOST:PORT for Prometheus, at /metrics");
  add("--tls-cert", "PATH", server.tls_cert_file,
      "The server's certificate chain, as PEM");
  add("--tls-key", "PATH", server.tls_key_file,
      "The private key of that certificate, as PEM");
  add("--tls-client-ca", "PATH", server.tls_client_ca_file,
      "Admit only clients that this authority certified");
  add("--token-file", "PATH", server.token_file,
      "Tokens, a line each: TOKEN, or TOKEN read-only");
  app.add_flag("--allow-insecure", server.allow_insecure,
               "Serve other machines with no TLS or authentication");
  show_default(add("--drain-seconds", "N", flags.drain_seconds,
                   "How long calls go on after SIGTERM"))
      ->check(CLI::Range(0.0, 3600.0));
  show_default(add("--lease-seconds", "N", flags.lease_seconds,
                   "How long a killed server's job waits"))
      ->check(CLI::Range(0.01, 3600.0));
}

absl::StatusOr<std::unique_ptr<prometheus::Exposer>> ListenForMetrics(
    const Flags& flags) {
  const std::string& address = flags.metrics_listen;
  if (address.empty()) return nullptr;
  CUBEPLAN_ASSIGN_OR_RETURN(const bool is_local, IsLocalAddress(address));
  if (!is_local && !flags.server.allow_insecure) {
    return absl::InvalidArgumentError(absl::StrCat(
        "other machines can reach ", address,
        ", and metrics have no TLS; use loopback, or give --allow-insecure"));
  }
  try {
    return std::make_unique<prometheus::Exposer>(address);
  } catch (const std::exception&) {
    return absl::FailedPreconditionError(absl::StrCat(
        "cannot listen for metrics on ", address,
        ": it is in use already, or is no HOST:PORT of this machine"));
  }
}

absl::Status ServeUntilSignal(Flags flags, const sigset_t& signals,
                              spdlog::logger& log) {
  CUBEPLAN_RETURN_IF_ERROR(ParseAddress(flags.server.listen).status());
  flags.server.drain_time = absl::Seconds(flags.drain_seconds);
  flags.server.job_lease = absl::Seconds(flags.lease_seconds);
  flags.server.warn = [&](absl::string_view line) {
    log.warn(std::string(line));
  };
  flags.server.log_failure = flags.server.warn;
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  CUBEPLAN_ASSIGN_OR_RETURN(const auto exposer, ListenForMetrics(flags));
  CUBEPLAN_ASSIGN_OR_RETURN(const auto server, Server::Start(flags.server));
  if (exposer != nullptr) {
    exposer->RegisterCollectable(server->metrics());
    log.info(absl::StrCat("metrics on port ", exposer->GetListeningPorts()[0]));
  }
  log.info(absl::StrCat("listening on ", server->address()));
  int signal = 0;
  sigwait(&signals, &signal);
  log.info("draining");
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  Flags flags;
  CLI::App app("Serves matmul plans for Ascend NPUs over gRPC.",
               "cubeplan-server");
  DeclareFlags(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  // Blocked before any thread starts, so that only sigwait sees them.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A closed log and a limit on file size are errors to report, not to die of.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  // Debian's abseil looks for deadlocks, which puts every use of gRPC's locks
  // behind one global lock.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);

  // A log that nobody reads drops lines, and holds up no call.
  const auto log =
      spdlog::create_async_nb<spdlog::sinks::stderr_sink_mt>("log");
  log->set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l %v");
  const absl::Status status = ServeUntilSignal(flags, signals, *log);
  if (!status.ok()) log->error(std::string(status.message()));
  spdlog::shutdown();
  if (status.ok()) return 0;
  return absl::IsInvalidArgument(status) ? kBadUsage : kServerFailed;
}

}  // namespace
}  // namespace cubeplan

int main(int argc, char** argv) {
  try {
    return cubeplan::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "cubeplan-server: " << error.what() << "\n";
    return cubeplan::kServerFailed;
  }
}
