#include "client/client.h"

#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/batch.h"
#include "client/cache.h"
#include "client/link.h"
#include "domain/canonical.h"
#include "domain/status_macros.h"
#include "proto/convert.h"
#include "proto/transport.h"

namespace cubeplan {
namespace {

using Span = Link::Call::Span;

template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Unary(
    Link& link, Stub& stub,
    grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                 Response*),
    const Request& request, Span span = Span::kTimed) {
  Link::Call call(link, span);
  Response response;
  CUBEPLAN_RETURN_IF_ERROR(
      call.StatusOf((stub.*method)(call.context(), request, &response)));
  return response;
}

template <typename Message>
auto ValueOf(const absl::StatusOr<Message>& response)
    -> decltype(FromProto(*response)) {
  if (!response.ok()) return response.status();
  return FromProto(*response);
}

v1::Query MessageOf(const Query& query) {
  v1::Query message;
  ToProto(query, &message);
  return message;
}

v1::JobRequest JobRequestOf(int64_t id) {
  v1::JobRequest request;
  request.set_id(id);
  return request;
}

// Returns the size of the row.
size_t AddJobRow(BatchRow row, v1::SubmitJobRequest& part) {
  v1::JobRow& added = *part.add_rows();
  if (row.query.ok()) {
    ToProto(*row.query, added.mutable_query());
  } else {
    added.set_error(WireText(row.query.status().message()));
  }
  added.set_tag(std::move(row.tag));
  if (added.tag().size() > kMaxTagBytes ||
      added.ByteSizeLong() > kMaxRowBytes) {
    added.set_error(absl::StrCat("the row has ", added.ByteSizeLong(),
                                 " bytes; the limit is ", kMaxTagBytes));
    if (added.tag().size() > kMaxTagBytes) added.clear_tag();
  }
  return added.ByteSizeLong();
}

// Ends without an error where the server has: its status says why.
absl::Status WriteJob(const JobSpec& spec, const RowSource& source,
                      grpc::ClientWriter<v1::SubmitJobRequest>& writer) {
  v1::SubmitJobRequest part;
  ToProto(spec, part.mutable_spec());
  if (spec.request_id.empty()) {
    // Without one, a retry by gRPC could make a second job.
    std::random_device random;
    part.mutable_spec()->set_request_id(
        absl::StrCat(absl::Hex(random(), absl::kZeroPad8),
                     absl::Hex(random(), absl::kZeroPad8),
                     absl::Hex(random(), absl::kZeroPad8)));
  }
  for (size_t bytes = 0; !part.last();) {
    CUBEPLAN_ASSIGN_OR_RETURN(std::optional<BatchRow> row, source());
    part.set_last(!row.has_value());
    if (row.has_value()) bytes += AddJobRow(*std::move(row), part);
    if (bytes >= kChunkBytes && !part.last()) {
      if (!writer.Write(part)) return absl::OkStatus();
      part.Clear();
      bytes = 0;
    }
  }
  writer.WriteLast(part, {});
  return absl::OkStatus();
}

absl::Status ListRecords(
    Link& link, bool measurements,
    absl::FunctionRef<absl::Status(const v1::Record&)> take) {
  v1::ListRecordsRequest request;
  request.set_measurements(measurements);
  Link::Call call(link, Span::kOpenEnded);
  return call.ReadAll(link.store().ListRecords(call.context(), request), take);
}

}  // namespace

struct Client::State {
  explicit State(int64_t cache_entries) : cache(cache_entries) {}

  absl::StatusOr<Link*> Server() const {
    if (link != nullptr) return link.get();
    return absl::FailedPreconditionError(
        "this needs a server, and the client has only a snapshot");
  }

  // What can be said without a server; if there is none, always something.
  std::optional<Answer> Local(Operation operation, const Query& query) const {
    const bool is_stored =
        operation == Operation::kPlan || operation == Operation::kLookup;
    Answer answer;
    if (is_stored) answer.plans = cache.FindExact(query);
    if (!answer.plans.empty()) return answer;
    if (link != nullptr) return std::nullopt;
    if (!is_stored) return Answer{.status = Server().status()};
    if (operation == Operation::kLookup || query.m_min > 0) {
      answer.plans = cache.FindInRange(query);
    }
    if (answer.plans.empty()) {
      answer.status = CanonicalQuery(query).status();
      answer.status.Update(absl::NotFoundError(
          "the snapshot has no such plan, and the client has no server"));
    }
    return answer;
  }

  absl::StatusOr<std::vector<Plan>> Plans(Operation operation,
                                          const Query& query) {
    if (std::optional<Answer> answer = Local(operation, query)) {
      CUBEPLAN_RETURN_IF_ERROR(answer->status);
      return std::move(answer->plans);
    }
    const bool is_plan = operation == Operation::kPlan;
    CUBEPLAN_ASSIGN_OR_RETURN(const v1::PlanList list,
                              Unary(*link, link->any_planner(),
                                    is_plan ? &v1::Planner::Stub::FindPlan
                                            : &v1::Planner::Stub::Lookup,
                                    MessageOf(query)));
    std::vector<Plan> plans;
    CUBEPLAN_RETURN_IF_ERROR(AllFromProto(list.plans(), "plans", plans));
    if (plans.empty()) return absl::InternalError("the server gave no plan");
    if (is_plan) cache.Remember(query, plans);
    return plans;
  }

  PlanCache cache;
  std::unique_ptr<Link> link;  // Null without a server.
};

absl::StatusOr<std::unique_ptr<Client>> Client::Create(ClientOptions options) {
  const bool has_server =
      !options.addresses.empty() || options.channel != nullptr;
  if (!has_server && options.snapshot_file.empty()) {
    return absl::InvalidArgumentError(
        "a client needs an address or a snapshot");
  }
  if (options.timeout <= absl::ZeroDuration()) {
    return absl::InvalidArgumentError("the timeout must be above 0");
  }
  auto state = std::make_unique<State>(options.cache_entries);
  if (!options.snapshot_file.empty()) {
    CUBEPLAN_RETURN_IF_ERROR(state->cache.LoadSnapshot(options.snapshot_file));
  }
  if (has_server) {
    CUBEPLAN_ASSIGN_OR_RETURN(state->link, Link::Create(std::move(options)));
  }
  return std::unique_ptr<Client>(new Client(std::move(state)));
}

Client::Client(std::unique_ptr<State> state) : state_(std::move(state)) {}
Client::~Client() = default;

absl::StatusOr<Tiling> Client::TilingFor(const Query& query) {
  if (query.m_min == 0) {
    if (std::optional<Tiling> tiling = state_->cache.FindTiling(query)) {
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
  if (query.m_min != 0) {
    return absl::InvalidArgumentError(
        "m_min is set; a range is FindRangePlans's");
  }
  CUBEPLAN_ASSIGN_OR_RETURN(std::vector<Plan> plans,
                            state_->Plans(Operation::kPlan, query));
  return std::move(plans[0]);
}

absl::StatusOr<std::vector<Plan>> Client::FindRangePlans(const Query& query) {
  if (query.m_min == 0) {
    return absl::InvalidArgumentError(
        "m_min is 0; a range starts at 1 or more");
  }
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
  return StreamBatch(
      state_->link.get(), operation, source,
      [&](const Query& query) { return state_->Local(operation, query); },
      [&](BatchRow row, Answer answer) {
        if (operation == Operation::kPlan && answer.status.ok()) {
          state_->cache.Remember(*row.query, answer.plans);
        }
        return sink(std::move(row), std::move(answer));
      });
}

absl::StatusOr<Job> Client::SubmitJob(const JobSpec& spec,
                                      const RowSource& source) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  Link::Call call(*link, Span::kOpenEnded);
  v1::Job job;
  const auto writer = link->jobs().SubmitJob(call.context(), &job);
  absl::Status status = WriteJob(spec, source, *writer);
  if (!status.ok()) call.context()->TryCancel();
  status.Update(call.StatusOf(writer->Finish()));
  CUBEPLAN_RETURN_IF_ERROR(status);
  return FromProto(job);
}

absl::StatusOr<Job> Client::GetJob(int64_t id) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  return ValueOf(
      Unary(*link, link->jobs(), &v1::Jobs::Stub::GetJob, JobRequestOf(id)));
}

absl::StatusOr<std::vector<Job>> Client::ListJobs() {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  Link::Call call(*link, Span::kTimed);
  std::vector<Job> jobs;
  CUBEPLAN_RETURN_IF_ERROR(call.ReadAll(
      link->jobs().ListJobs(call.context(), {}), [&](const v1::Job& message) {
        CUBEPLAN_ASSIGN_OR_RETURN(jobs.emplace_back(), FromProto(message));
        return absl::OkStatus();
      }));
  return jobs;
}

absl::StatusOr<Job> Client::WatchJob(
    int64_t id, const std::function<void(const Job&)>& progress) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  Job job;
  CUBEPLAN_RETURN_IF_ERROR(link->Resuming(false, [&](bool& advanced) {
    Link::Call call(*link, Span::kOpenEnded);
    return call.ReadAll(link->jobs().WatchJob(call.context(), JobRequestOf(id)),
                        [&](const v1::Job& message) {
                          CUBEPLAN_ASSIGN_OR_RETURN(job, FromProto(message));
                          advanced = true;
                          if (progress != nullptr) progress(job);
                          return absl::OkStatus();
                        });
  }));
  return job;
}

absl::Status Client::ReadJobResults(int64_t id, const AnswerSink& sink) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  int64_t rows = 0;
  absl::Status taken;  // Kept apart, since a sink's error is not to be retried.
  const auto take = [&](const v1::JobResult& result) {
    CUBEPLAN_ASSIGN_OR_RETURN(Answer answer, FromProto(result.answer()));
    ++rows;
    return sink({FromProto(result.row()), result.row().tag()},
                std::move(answer));
  };
  const absl::Status status = link->Resuming(false, [&](bool& advanced) {
    v1::JobResultsRequest request;
    request.set_id(id);
    request.set_first_row(rows);
    Link::Call call(*link, Span::kOpenEnded);
    return call.ReadAll(link->jobs().ReadJobResults(call.context(), request),
                        [&](const v1::JobResults& page) {
                          advanced = true;
                          for (const v1::JobResult& result : page.results()) {
                            taken = take(result);
                            if (!taken.ok()) return absl::CancelledError();
                          }
                          return absl::OkStatus();
                        });
  });
  return taken.ok() ? status : taken;
}

absl::StatusOr<Job> Client::CancelJob(int64_t id) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  return ValueOf(
      Unary(*link, link->jobs(), &v1::Jobs::Stub::CancelJob, JobRequestOf(id)));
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
  state_->cache.Forget();
  return status;
}

absl::StatusOr<CalibrationResult> Client::Calibrate(
    const CalibrationRequest& request) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  Link::Call call(*link, Span::kOpenEnded);
  v1::CalibrateResponse response;
  const auto writer = link->any_planner().Calibrate(call.context(), &response);
  v1::CalibrateRequest part;
  for (const auto& [name, value] : request.start.constants) {
    (*part.mutable_start())[WireText(name)] = value;
  }
  part.set_from_scratch(request.from_scratch);
  part.set_folds(request.folds);
  size_t bytes = 0;
  bool is_open = true;
  const auto add = [&](const auto& value, auto* message) {
    ToProto(value, message);
    bytes += message->ByteSizeLong();
    if (bytes < kChunkBytes) return;
    is_open = is_open && writer->Write(part);
    part.Clear();
    bytes = 0;
  };
  for (const auto& timed : request.measurements)
    add(timed, part.add_measurements());
  for (const auto& timed : request.transfers) add(timed, part.add_transfers());
  if (is_open) writer->WriteLast(part, {});
  CUBEPLAN_RETURN_IF_ERROR(call.StatusOf(writer->Finish()));
  return FromProto(response);
}

absl::StatusOr<std::vector<Chip>> Client::ListChips() {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  CUBEPLAN_ASSIGN_OR_RETURN(
      const v1::ListChipsResponse response,
      Unary(*link, link->any_planner(), &v1::Planner::Stub::ListChips, {}));
  std::vector<Chip> chips;
  CUBEPLAN_RETURN_IF_ERROR(AllFromProto(response.chips(), "chips", chips));
  return chips;
}

absl::StatusOr<StoreStats> Client::GetStoreStats() {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  CUBEPLAN_ASSIGN_OR_RETURN(
      const v1::StoreStats stats,
      Unary(*link, link->store(), &v1::Store::Stub::GetStats, {}));
  return FromProto(stats);
}

absl::Status Client::ListStoredPlans(
    const std::function<absl::Status(StoredPlan)>& sink) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  return ListRecords(*link, false, [&](const v1::Record& record) {
    CUBEPLAN_ASSIGN_OR_RETURN(StoredPlan stored, FromProto(record.plan()));
    return sink(std::move(stored));
  });
}

absl::Status Client::ListStoredMeasurements(
    const std::function<absl::Status(StoredMeasurement)>& sink) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  return ListRecords(*link, true, [&](const v1::Record& record) {
    CUBEPLAN_ASSIGN_OR_RETURN(StoredMeasurement stored,
                              FromProto(record.measurement()));
    return sink(std::move(stored));
  });
}

absl::StatusOr<StoreCounts> Client::PruneStore(const PruneOptions& options) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  v1::PruneRequest request;
  request.set_stale_plans(options.stale_plans);
  request.set_all_plans(options.all_plans);
  request.set_ended_jobs(options.ended_jobs);
  request.set_measurements(options.measurements);
  request.set_older_than_seconds(absl::ToDoubleSeconds(options.older_than));
  CUBEPLAN_ASSIGN_OR_RETURN(const v1::PruneResponse deleted,
                            Unary(*link, link->store(), &v1::Store::Stub::Prune,
                                  request, Span::kOpenEnded));
  return StoreCounts{deleted.plans(), deleted.measurements(), deleted.jobs()};
}

absl::StatusOr<std::vector<std::string>> Client::CheckStore() {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  CUBEPLAN_ASSIGN_OR_RETURN(const v1::CheckResponse response,
                            Unary(*link, link->store(), &v1::Store::Stub::Check,
                                  {}, Span::kOpenEnded));
  return std::vector(response.faults().begin(), response.faults().end());
}

}  // namespace cubeplan
