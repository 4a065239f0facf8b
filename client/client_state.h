#ifndef CUBEPLAN_CLIENT_CLIENT_STATE_H_
#define CUBEPLAN_CLIENT_CLIENT_STATE_H_

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "client/batch.h"
#include "client/cache.h"
#include "client/client.h"
#include "client/link.h"
#include "client/measured_shapes.h"

namespace cubeplan::internal {

// A client's two sources of answers: the plans at hand, and then its servers.
class ClientState {
 public:
  static absl::StatusOr<std::unique_ptr<ClientState>> Create(
      ClientOptions options, std::shared_ptr<grpc::Channel> channel);

  PlanCache& cache() { return cache_; }
  // Drops all that the servers have said.
  void Forget();
  // Fails for a client that has only a snapshot.
  absl::StatusOr<Link*> Server() const;

  // The answer from the plans at hand, or nothing if a server must be asked. A
  // client without a server always gets an answer, which may be an error.
  std::optional<Answer> Local(Operation operation, const Query& query) const;
  // The answer to kPlan or kLookup, from either source.
  absl::StatusOr<std::vector<Plan>> Plans(Operation operation,
                                          const Query& query);
  absl::Status RunBatch(Operation operation, const RowSource& source,
                        const AnswerSink& sink, const HeldBytes& held_bytes);

 private:
  explicit ClientState(int64_t cache_entries) : cache_(cache_entries) {}

  void Remember(const Query& query, const std::vector<Plan>& plans);

  PlanCache cache_;
  MeasuredShapes measured_;
  std::unique_ptr<Link> link_;  // Null without a server.
};

}  // namespace cubeplan::internal

#endif  // CUBEPLAN_CLIENT_CLIENT_STATE_H_
