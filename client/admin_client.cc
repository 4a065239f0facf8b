#include "client/admin_client.h"

#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/client_state.h"
#include "client/unary.h"
#include "domain/status_macros.h"
#include "proto/convert.h"
#include "proto/transport.h"

namespace cubeplan::internal {
namespace {

using Span = Link::Call::Span;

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
  request.set_newer_records(true);
  Link::Call call(link, Span::kOpenEnded);
  return call.ReadAll(link.store().ListRecords(call.context(), request), take);
}

// Sends the request in parts, and ends the stream.
void Upload(const CalibrationRequest& request, auto& writer) {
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
    is_open = is_open && writer.Write(part);
    part.Clear();
    bytes = 0;
  };
  for (const auto& timed : request.measurements)
    add(timed, part.add_measurements());
  for (const auto& timed : request.transfers) add(timed, part.add_transfers());
  if (is_open) writer.WriteLast(part, {});
}

absl::StatusOr<CalibrationResult> CalibrateWithProgress(
    Link& link, const CalibrationRequest& request) {
  Link::Call call(link, Span::kOpenEnded);
  const auto stream = link.any_planner().CalibrateWithProgress(call.context());
  Upload(request, *stream);
  v1::CalibrateResponse response;
  for (v1::CalibrateUpdate update; stream->Read(&update);) {
    request.on_progress(update.done_share());
    if (update.has_result()) response = update.result();
  }
  CUBEPLAN_RETURN_IF_ERROR(call.StatusOf(stream->Finish()));
  return FromProto(response);
}

}  // namespace

absl::StatusOr<std::unique_ptr<AdminClient>> AdminClient::Create(
    ClientOptions options, std::shared_ptr<grpc::Channel> channel) {
  CUBEPLAN_ASSIGN_OR_RETURN(
      auto state, ClientState::Create(std::move(options), std::move(channel)));
  return std::unique_ptr<AdminClient>(new AdminClient(std::move(state)));
}

AdminClient::AdminClient(std::unique_ptr<ClientState> state)
    : Client(std::move(state)) {}

absl::Status AdminClient::RunBatchHolding(Operation operation,
                                          const RowSource& source,
                                          const AnswerSink& sink,
                                          const HeldBytes& held_bytes) {
  return state_->RunBatch(operation, source, sink, held_bytes);
}

absl::StatusOr<Job> AdminClient::SubmitJob(const JobSpec& spec,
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

absl::StatusOr<Job> AdminClient::GetJob(int64_t id) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  return ValueOf(
      Unary(*link, link->jobs(), &v1::Jobs::Stub::GetJob, JobRequestOf(id)));
}

absl::StatusOr<std::vector<Job>> AdminClient::ListJobs() {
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

absl::StatusOr<Job> AdminClient::WatchJob(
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

absl::Status AdminClient::ReadJobResults(int64_t id, const AnswerSink& sink) {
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

absl::StatusOr<Job> AdminClient::CancelJob(int64_t id) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  return ValueOf(
      Unary(*link, link->jobs(), &v1::Jobs::Stub::CancelJob, JobRequestOf(id)));
}

absl::StatusOr<CalibrationResult> AdminClient::Calibrate(
    const CalibrationRequest& request) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  if (request.on_progress) {
    absl::StatusOr<CalibrationResult> result =
        CalibrateWithProgress(*link, request);
    // Release 0.1 tells of no progress.
    if (!absl::IsUnimplemented(result.status())) return result;
  }
  Link::Call call(*link, Span::kOpenEnded);
  v1::CalibrateResponse response;
  const auto writer = link->any_planner().Calibrate(call.context(), &response);
  Upload(request, *writer);
  CUBEPLAN_RETURN_IF_ERROR(call.StatusOf(writer->Finish()));
  return FromProto(response);
}

absl::StatusOr<StoreStats> AdminClient::GetStoreStats() {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  CUBEPLAN_ASSIGN_OR_RETURN(
      const v1::StoreStats stats,
      Unary(*link, link->store(), &v1::Store::Stub::GetStats, {}));
  return FromProto(stats);
}

absl::Status AdminClient::ListStoredPlans(
    const std::function<absl::Status(StoredPlan)>& sink) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  return ListRecords(*link, false, [&](const v1::Record& record) {
    CUBEPLAN_ASSIGN_OR_RETURN(StoredPlan stored, FromProto(record.plan()));
    return sink(std::move(stored));
  });
}

absl::Status AdminClient::ListStoredMeasurements(
    const std::function<absl::Status(StoredMeasurement)>& sink) {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  return ListRecords(*link, true, [&](const v1::Record& record) {
    CUBEPLAN_ASSIGN_OR_RETURN(StoredMeasurement stored,
                              FromProto(record.measurement()));
    return sink(std::move(stored));
  });
}

absl::StatusOr<StoreCounts> AdminClient::PruneStore(
    const PruneOptions& options) {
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

absl::StatusOr<std::vector<std::string>> AdminClient::CheckStore() {
  CUBEPLAN_ASSIGN_OR_RETURN(Link * link, state_->Server());
  CUBEPLAN_ASSIGN_OR_RETURN(const v1::CheckResponse response,
                            Unary(*link, link->store(), &v1::Store::Stub::Check,
                                  {}, Span::kOpenEnded));
  return std::vector(response.faults().begin(), response.faults().end());
}

}  // namespace cubeplan::internal
