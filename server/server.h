#ifndef CUBEPLAN_SERVER_SERVER_H_
#define CUBEPLAN_SERVER_SERVER_H_

// The service, as `cubeplan-server` runs it and as `cubeplan` embeds it:
//
//   auto server = Server::Start({.store_path = path, .warn = PrintWarning});
//   auto client = AdminClient::Create({}, (*server)->InProcessChannel());

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace grpc {
class Channel;
}  // namespace grpc
namespace prometheus {
class Registry;
}  // namespace prometheus

namespace cubeplan {

struct PlannerFunctions;

using LogFunction = std::function<void(absl::string_view line)>;

struct ServerOptions {
  // A store named here must work, or calls fail. Empty: the default store,
  // whose failure costs one warning and no answer. A read-only store answers
  // with what it has.
  std::string store_path;
  int threads = 0;  // Searches at once. 0: one for each core.
  // Takes trouble that no caller is told of. Called from any thread.
  LogFunction warn;

  // The rest is for a server that others call.

  std::string listen;  // "HOST:PORT" or "unix:PATH". Empty: this process only.
  std::string tls_cert_file;
  std::string tls_key_file;
  std::string tls_client_ca_file;  // Clients must show a certificate of it.
  std::string token_file;          // Lines of "TOKEN" or "TOKEN read-only".
  // Listen beyond this machine without both TLS and authentication.
  bool allow_insecure = false;
  LogFunction log_failure;  // Takes a line for each call that fails.

  bool run_jobs = false;
  // How long a job waits for a server that died before another takes it over.
  absl::Duration job_lease = absl::Seconds(5);
  int64_t max_queued = 256;  // Different queries that wait for a worker.
  // How long calls in flight may go on once the server is stopping.
  absl::Duration drain_time = absl::Seconds(10);
  const PlannerFunctions* planner = nullptr;  // Null: the real one.
};

// Such as "rules 1, model 1, store 1".
std::string DescribeVersions();

class Server {
 public:
  // InvalidArgument for bad options; any other code if the store or the
  // address failed.
  static absl::StatusOr<std::unique_ptr<Server>> Start(ServerOptions options);
  // Drains: refuses new calls, and lets those in flight end.
  ~Server();

  std::shared_ptr<grpc::Channel> InProcessChannel();
  // Where it listens, with the port that it was given in place of port 0.
  const std::string& address() const;
  std::shared_ptr<prometheus::Registry> metrics() const;

 private:
  struct Parts;
  explicit Server(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace cubeplan

#endif  // CUBEPLAN_SERVER_SERVER_H_
