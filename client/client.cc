#include "client/client.h"

#include <utility>

#include "client/client_state.h"
#include "client/unary.h"
#include "domain/canonical.h"
#include "domain/status_macros.h"
#include "proto/convert.h"

namespace cubeplan {
namespace {

absl::StatusOr<Plan> PlanOfOneM(internal::ClientState& state,
                                const Query& query) {
  CUBEPLAN_RETURN_IF_ERROR(CheckIsOneM(query));
  CUBEPLAN_ASSIGN_OR_RETURN(std::vector<Plan> plans,
                            state.Plans(Operation::kPlan, query));
  return std::move(plans[0]);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> Client::Create(ClientOptions options) {
  CUBEPLAN_ASSIGN_OR_RETURN(
      auto state, internal::ClientState::Create(std::move(options), nullptr));
  return std::unique_ptr<Client>(new Client(std::move(state)));
}

Client::Client(std::unique_ptr<internal::ClientState> state)
    : state_(std::move(state)) {}
Client::~Client() = default;

absl::StatusOr<Tiling> Client::TilingFor(const Query& query) {
  if (query.m_min == 0) {
    if (std::optional<Tiling> tiling = state_->cache().FindTiling(query)) {
      return *std::move(tiling);
    }
  }
  CUBEPLAN_ASSIGN_OR_RETURN(Plan plan, FindPlan(query));
  if (plan.status != PlanStatus::kOk || !plan.tiling.has_value()) {
    return absl::FailedPreconditionError(plan.message);
  }
  return *std::move(plan.tiling);
}

absl::StatusOr<Plan> Client::FindPlan(const Query& query) {
  absl::StatusOr<Plan> plan;
  if (!state_->cache().FindOne(query, plan)) plan = PlanOfOneM(*state_, query);
  return plan;
}

absl::StatusOr<std::vector<Plan>> Client::FindRangePlans(const Query& query) {
  CUBEPLAN_RETURN_IF_ERROR(CheckIsRange(query));
  return state_->Plans(Operation::kPlan, query);
}

absl::StatusOr<std::vector<Plan>> Client::Lookup(const Query& query) {
  return state_->Plans(Operation::kLookup, query);
}

absl::StatusOr<Plan> Client::Evaluate(const Query& query) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  return ValueOf(Unary(*link, link->any_planner(), &v1::Planner::Stub::Evaluate,
                       MessageOf(query)));
}

absl::StatusOr<Plan> Client::Verify(const Query& query) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  return ValueOf(Unary(*link, link->any_planner(), &v1::Planner::Stub::Verify,
                       MessageOf(query)));
}

absl::StatusOr<Explanation> Client::Explain(const Query& query,
                                            int64_t trace_events) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  v1::ExplainRequest request;
  ToProto(query, request.mutable_query());
  request.set_trace_events(trace_events);
  return ValueOf(
      Unary(*link, link->any_planner(), &v1::Planner::Stub::Explain, request));
}

absl::Status Client::RunBatch(Operation operation, const RowSource& source,
                              const AnswerSink& sink) {
  return state_->RunBatch(operation, source, sink, nullptr);
}

absl::Status Client::RecordMeasurements(
    absl::Span<const Measurement> measurements) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  v1::RecordRequest request;
  for (const Measurement& timed : measurements) {
    ToProto(timed, request.add_measurements());
  }
  absl::Status status;
  for (const auto& planner : link->every_planner()) {
    status.Update(
        Unary(*link, *planner, &v1::Planner::Stub::RecordMeasurements, request)
            .status());
  }
  state_->Forget();
  return status;
}

absl::StatusOr<std::vector<Chip>> Client::ListChips() {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  CUBEPLAN_ASSIGN_OR_RETURN(
      const v1::ListChipsResponse response,
      Unary(*link, link->any_planner(), &v1::Planner::Stub::ListChips, {}));
  std::vector<Chip> chips;
  for (const v1::Chip& message : response.chips()) {
    // A later server may know architectures that this release does not.
    if (auto chip = FromProto(message); chip.ok())
      chips.push_back(*std::move(chip));
  }
  return chips;
}

absl::StatusOr<std::vector<KernelInfo>> Client::ListKernels() {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  CUBEPLAN_ASSIGN_OR_RETURN(
      const v1::ListKernelsResponse response,
      Unary(*link, link->any_planner(), &v1::Planner::Stub::ListKernels, {}));
  std::vector<KernelInfo> kernels;
  for (const v1::KernelInfo& message : response.kernels()) {
    kernels.push_back(FromProto(message));
  }
  return kernels;
}

}  // namespace cubeplan
