#include "client/client_state.h"

#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/unary.h"
#include "domain/canonical.h"
#include "domain/status_macros.h"
#include "proto/convert.h"

namespace cubeplan::internal {
namespace {

void WarnOfStaleSnapshot(const ClientOptions& options, bool has_server) {
  const std::string message = absl::StrCat(
      "the snapshot ", options.snapshot_file,
      " is stale: an older cubeplan wrote it, and its plans may break today's "
      "safety rules. ",
      has_server ? "The server is asked instead. " : "",
      "Tune again, and write a new one with `cubeplan store export`");
  if (options.warn) {
    options.warn(message);
  } else {
    std::cerr << "cubeplan: warning: " << message << '\n';
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<ClientState>> ClientState::Create(
    ClientOptions options, std::shared_ptr<grpc::Channel> channel) {
  const bool has_server = !options.addresses.empty() || channel != nullptr;
  if (!has_server && options.snapshot_file.empty()) {
    return absl::InvalidArgumentError(
        "a client needs an address or a snapshot");
  }
  if (options.timeout <= absl::ZeroDuration()) {
    return absl::InvalidArgumentError("the timeout must be above 0");
  }
  std::unique_ptr<ClientState> state(new ClientState(options.cache_entries));
  if (!options.snapshot_file.empty()) {
    CUBEPLAN_ASSIGN_OR_RETURN(
        const int64_t stale_entries,
        state->cache_.LoadSnapshot(options.snapshot_file,
                                   /*keep_stale=*/!has_server));
    if (stale_entries > 0) WarnOfStaleSnapshot(options, has_server);
  }
  if (has_server) {
    CUBEPLAN_ASSIGN_OR_RETURN(
        state->link_, Link::Create(std::move(options), std::move(channel)));
  }
  return state;
}

absl::StatusOr<Link*> ClientState::Server() const {
  if (link_ != nullptr) return link_.get();
  return absl::FailedPreconditionError(
      "this needs a server, and the client has only a snapshot");
}

void ClientState::Forget() {
  measured_.Forget();
  cache_.Forget();
}

void ClientState::Remember(const Query& query, const std::vector<Plan>& plans) {
  if (link_ == nullptr) return;  // The answer came from the snapshot.
  cache_.Remember(query, plans,
                  [&] { return measured_.WinnersIn(*link_, query); });
}

std::optional<Answer> ClientState::Local(Operation operation,
                                         const Query& query) const {
  const bool is_stored =
      operation == Operation::kPlan || operation == Operation::kLookup;
  if (is_stored) {
    // Most queries are canonical already, and making sure would double the
    // cost.
    std::vector<Plan> plans = cache_.FindExact(query);
    if (!plans.empty()) return Answer{.plans = std::move(plans)};
  }
  if (link_ != nullptr && (!is_stored || cache_.empty())) return std::nullopt;
  if (!is_stored) return Answer{.status = Server().status()};

  const absl::StatusOr<CanonicalQuery> canonical = Canonicalise(query);
  Answer answer{.status = canonical.status()};
  if (canonical.ok()) answer.plans = cache_.FindExact(*canonical);
  if (!answer.plans.empty()) return answer;
  // A server judges the query itself: a later release may have wider limits.
  if (link_ != nullptr) return std::nullopt;
  if (canonical.ok() && (operation == Operation::kLookup || query.m_min > 0)) {
    answer.plans = cache_.FindInRange(*canonical);
  }
  if (answer.plans.empty()) {
    answer.status.Update(
        absl::NotFoundError("the snapshot has no such plan, and the client has "
                            "no server; the chip, kernel, types, transposes "
                            "and layouts must be those that were tuned"));
  }
  return answer;
}

absl::StatusOr<std::vector<Plan>> ClientState::Plans(Operation operation,
                                                     const Query& query) {
  if (std::optional<Answer> answer = Local(operation, query)) {
    CUBEPLAN_RETURN_IF_ERROR(answer->status);
    return std::move(answer->plans);
  }
  const bool is_plan = operation == Operation::kPlan;
  CUBEPLAN_ASSIGN_OR_RETURN(
      const v1::PlanList list,
      Unary(*link_, link_->any_planner(),
            is_plan ? &v1::Planner::Stub::FindPlan : &v1::Planner::Stub::Lookup,
            MessageOf(query)));
  std::vector<Plan> plans;
  CUBEPLAN_RETURN_IF_ERROR(AllFromProto(list.plans(), "plans", plans));
  if (plans.empty()) return absl::InternalError("the server gave no plan");
  if (is_plan) Remember(query, plans);
  return plans;
}

absl::Status ClientState::RunBatch(Operation operation, const RowSource& source,
                                   const AnswerSink& sink,
                                   const HeldBytes& held_bytes) {
  return StreamBatch(
      link_.get(), operation, source,
      [&](const Query& query) { return Local(operation, query); },
      [&](BatchRow row, Answer answer) {
        if (operation == Operation::kPlan && answer.status.ok()) {
          Remember(*row.query, answer.plans);
        }
        return sink(std::move(row), std::move(answer));
      },
      held_bytes);
}

}  // namespace cubeplan::internal
