#ifndef CUBEPLAN_CLIENT_LINK_H_
#define CUBEPLAN_CLIENT_LINK_H_

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_set>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/client.h"
#include "cubeplan/v1/service.grpc.pb.h"
#include "grpcpp/client_context.h"

namespace cubeplan {

// A client's channels to its servers, and what every call over them shares.
// Balancing, failover and retries are gRPC's own. Thread-safe.
class Link {
 public:
  // One call. It is cancelled when the options' `should_stop` says so.
  class Call {
   public:
    enum class Span : uint8_t { kTimed, kOpenEnded };

    Call(Link& link, Span span);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();

    grpc::ClientContext* context() { return &context_; }
    absl::Status StatusOf(const grpc::Status& status) const;

    // Hands `take` each message of a stream; its error ends the call.
    template <typename Message, typename Take>
    absl::Status ReadAll(std::unique_ptr<grpc::ClientReader<Message>> reader,
                         const Take& take) {
      absl::Status taken;
      for (Message message; taken.ok() && reader->Read(&message);) {
        taken = take(message);
      }
      if (!taken.ok()) context_.TryCancel();
      taken.Update(StatusOf(reader->Finish()));
      return taken;
    }

   private:
    Link& link_;
    grpc::ClientContext context_;
  };

  // `any` is the channel of a server in this process, or else null.
  static absl::StatusOr<std::unique_ptr<Link>> Create(
      ClientOptions options, std::shared_ptr<grpc::Channel> any);
  ~Link();

  // Repeats a stream that broke off, which gRPC does not do once a message has
  // come, for as long as a restart may take. `attempt` goes on where the last
  // one ended, and sets its argument if it got further. `was_up` says that the
  // server has answered before.
  absl::Status Resuming(
      bool was_up, absl::FunctionRef<absl::Status(bool& advanced)> attempt);

  v1::Planner::Stub& any_planner() { return *any_planner_; }
  const auto& every_planner() { return every_planner_; }
  v1::Jobs::Stub& jobs() { return *jobs_; }
  v1::Store::Stub& store() { return *store_; }
  const ClientOptions& options() const { return options_; }
  bool stopped() const;

 private:
  explicit Link(ClientOptions options) : options_(std::move(options)) {}
  void WatchForStop();

  const ClientOptions options_;
  std::string token_header_;
  std::unique_ptr<v1::Planner::Stub> any_planner_;
  std::vector<std::unique_ptr<v1::Planner::Stub>> every_planner_;
  std::unique_ptr<v1::Jobs::Stub> jobs_;
  std::unique_ptr<v1::Store::Stub> store_;

  std::mutex mutex_;
  std::unordered_set<grpc::ClientContext*> open_calls_;
  std::condition_variable closed_;
  bool closing_ = false;
  std::thread watcher_;
};

}  // namespace cubeplan

#endif  // CUBEPLAN_CLIENT_LINK_H_
