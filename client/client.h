#ifndef CUBEPLAN_CLIENT_CLIENT_H_
#define CUBEPLAN_CLIENT_CLIENT_H_

// The C++ client of the cubeplan service.
//
// Errors are the service's statuses: InvalidArgument for a malformed query,
// NotFound for a lookup that finds nothing, Cancelled after `should_stop`. Any
// other code means that the server or its store failed. An illegal tiling is no
// error, but a Plan whose status says so.
//
// The public names here and in the included headers stay source-compatible in
// later releases, except EnumNames and the namespace `internal`. Structs may
// gain fields at their end and enums may gain values. The ABI is no promise.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "domain/answer.h"
#include "domain/explanation.h"
#include "domain/kernel_info.h"
#include "domain/m_range.h"
#include "domain/measurement.h"
#include "domain/plan.h"
#include "domain/query.h"

namespace cubeplan {
namespace internal {
class AdminClient;
class ClientState;
}  // namespace internal

struct ClientOptions {
  // "HOST:PORT" or "unix:PATH". Queries and batches are spread over several,
  // and go on when one dies. Measurements go to all.
  std::vector<std::string> addresses;
  // A snapshot, which is asked before any server and needs none. One from an
  // older release is stale: it answers only a client that has no server.
  std::string snapshot_file;

  // For each single call, and for each search of a batch. A search that runs
  // out of time gives its best plan so far, marked as cut.
  absl::Duration timeout = absl::Seconds(60);
  // Wait for a server that is down until the timeout, instead of failing after
  // a few retries.
  bool wait_for_server = false;
  // Polled from another thread; once true, every call ends with Cancelled.
  std::function<bool()> should_stop;

  // Any of the files turns TLS on; `tls` alone trusts the system's authorities.
  bool tls = false;
  std::string tls_ca_file;
  std::string tls_cert_file;  // With its key, for mutual TLS.
  std::string tls_key_file;
  std::string tls_server_name;  // Default: the first address's host.
  std::string token_file;       // Its first word is sent as a bearer token.

  // How many plans and ranges are remembered. 0: none.
  int64_t cache_entries = 4096;

  // Told of a snapshot whose plans are stale. Default: the standard error.
  std::function<void(const std::string& message)> warn;
};

// One row of a batch.
struct BatchRow {
  // A row that could not be read keeps its place: its error is its answer.
  absl::StatusOr<Query> query;
  // Any bytes, such as the user's own columns; they return with the answer.
  std::string tag;
};

// Gives the next row, or nothing at the end. An error ends the call.
using RowSource = std::function<absl::StatusOr<std::optional<BatchRow>>()>;
// Takes each row with its answer, in order. An error ends the call.
using AnswerSink = std::function<absl::Status(BatchRow, Answer)>;

// Thread-safe. Sources and sinks run on the calling thread.
class Client {
 public:
  // Reads the options' files. The first call is what connects.
  static absl::StatusOr<std::unique_ptr<Client>> Create(ClientOptions options);
  ~Client();

  // For a framework's tiling hook: a legal tiling of one M, from a remembered
  // plan or range if there is one, and else by FindPlan. A tiling that was
  // measured at this M comes before the range's. FailedPrecondition
  // names the rules if none is legal.
  absl::StatusOr<Tiling> TilingFor(const Query& query);

  // The best plan of one M: measured, stored or newly searched.
  absl::StatusOr<Plan> FindPlan(const Query& query);
  // A few intervals that cover M from `query.m_min` to `query.problem.m`.
  absl::StatusOr<std::vector<Plan>> FindRangePlans(const Query& query);
  // Like those two, but never searches. A stored range answers any M in it.
  absl::StatusOr<std::vector<Plan>> Lookup(const Query& query);
  // Completes the query's tiling, checks it and emulates it.
  absl::StatusOr<Plan> Evaluate(const Query& query);
  // Evaluates, then runs real numbers through the emulated buffers.
  absl::StatusOr<Plan> Verify(const Query& query);
  // Explains the plan that FindPlan gives; pin every cell to explain a tiling.
  // `trace_events` is at most 50,000.
  absl::StatusOr<Explanation> Explain(const Query& query,
                                      int64_t trace_events = 0);

  // Streams any number of rows through all the servers' workers, in bounded
  // memory. A bad row gets an Answer with its status and costs no other.
  absl::Status RunBatch(Operation operation, const RowSource& source,
                        const AnswerSink& sink);

  // Stores up to 1,024 times, all or none. From then on the fastest
  // recorded tiling of a problem is its plan, so leave out a tiling that wins
  // only within the noise. A tiling's new time replaces its old one.
  absl::Status RecordMeasurements(absl::Span<const Measurement> measurements);

  // The chips that the server knows by name.
  absl::StatusOr<std::vector<Chip>> ListChips();
  // The kernels that it plans for. Unimplemented from a server of release 0.1.
  absl::StatusOr<std::vector<KernelInfo>> ListKernels();

 private:
  friend class internal::AdminClient;

  explicit Client(std::unique_ptr<internal::ClientState> state);

  std::unique_ptr<internal::ClientState> state_;
};

}  // namespace cubeplan

#endif  // CUBEPLAN_CLIENT_CLIENT_H_
