#include "server/services.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cubeplan/v1/service.grpc.pb.h"
#include "domain/status_macros.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "planner/calibrate.h"
#include "proto/convert.h"
#include "proto/transport.h"
#include "server/keys.h"

namespace cubeplan {
namespace {

using grpc::ServerContext;
using grpc::ServerReader;
using grpc::ServerWriter;

constexpr int64_t kMaxJobBytes = int64_t{4} << 30;
constexpr int64_t kMaxCalibrationBytes = 64 << 20;
constexpr int64_t kMaxFolds = 100;

template <typename Number>
absl::Status CheckWithin(absl::string_view field, Number value, int64_t most) {
  if (value >= 0 && value <= static_cast<Number>(most)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      field, " is ", value, "; it must be from 0 to the limit of ", most));
}

absl::StatusOr<absl::Duration> SecondsOf(absl::string_view field,
                                         double seconds) {
  constexpr int64_t kCentury = int64_t{100} * 365 * 24 * 3600;
  CUBEPLAN_RETURN_IF_ERROR(CheckWithin(field, seconds, kCentury));
  return absl::Seconds(seconds);
}

class PlannerService final : public v1::Planner::Service {
 public:
  PlannerService(Gate& gate, Planning& planning)
      : gate_(gate), planning_(planning) {}

  grpc::Status FindPlan(ServerContext* context, const v1::Query* query,
                        v1::PlanList* out) override {
    return Ask(context, "FindPlan", Operation::kPlan, *query, out);
  }
  grpc::Status Lookup(ServerContext* context, const v1::Query* query,
                      v1::PlanList* out) override {
    return Ask(context, "Lookup", Operation::kLookup, *query, out);
  }
  grpc::Status Evaluate(ServerContext* context, const v1::Query* query,
                        v1::Plan* out) override {
    return Ask(context, "Evaluate", Operation::kEvaluate, *query, out);
  }
  grpc::Status Verify(ServerContext* context, const v1::Query* query,
                      v1::Plan* out) override {
    return Ask(context, "Verify", Operation::kVerify, *query, out);
  }
  grpc::Status Explain(ServerContext* context,
                       const v1::ExplainRequest* request,
                       v1::Explanation* out) override {
    return Ask(context, "Explain", Operation::kExplain, request->query(), out,
               request->trace_events());
  }

  grpc::Status RunBatch(ServerContext* context, const v1::BatchRequest* request,
                        ServerWriter<v1::BatchResponse>* writer) override {
    return gate_.Serve(context, {.name = "RunBatch", .is_long = true},
                       [&](const Caller& caller) {
                         return StreamBatch(*request, caller, writer);
                       });
  }

  grpc::Status RecordMeasurements(ServerContext* context,
                                  const v1::RecordRequest* request,
                                  v1::RecordResponse*) override {
    return gate_.Serve(
        context, {"RecordMeasurements", Access::kWrite, true},
        [&](const Caller&) {
          CUBEPLAN_RETURN_IF_ERROR(CheckWithin("the number of measurements",
                                               request->measurements_size(),
                                               kMaxBatchRows));
          std::vector<Measurement> measurements;
          CUBEPLAN_RETURN_IF_ERROR(AllFromProto(request->measurements(),
                                                "measurements", measurements));
          return planning_.Record(std::move(measurements));
        });
  }

  grpc::Status Calibrate(ServerContext* context,
                         ServerReader<v1::CalibrateRequest>* reader,
                         v1::CalibrateResponse* out) override {
    return gate_.Serve(
        context, {.name = "Calibrate", .is_long = true},
        [&](const Caller& caller) {
          // One holds all its rows in memory, and uses every core.
          const std::unique_lock lock(calibrating_, std::try_to_lock);
          if (!lock.owns_lock()) {
            return absl::ResourceExhaustedError(
                "the server is running another calibration; try again later");
          }
          CUBEPLAN_ASSIGN_OR_RETURN(CalibrationRequest request,
                                    ReadAll(reader));
          CUBEPLAN_RETURN_IF_ERROR(caller.still_waiting());
          CUBEPLAN_ASSIGN_OR_RETURN(
              const CalibrationResult result,
              planning_.Calibrate(std::move(request), caller));
          ToProto(result, out);
          return absl::OkStatus();
        });
  }

  grpc::Status ListChips(ServerContext* context, const v1::ListChipsRequest*,
                         v1::ListChipsResponse* out) override {
    return gate_.Serve(context, {"ListChips"}, [&](const Caller&) {
      AllToProto(AllChips(), out->mutable_chips());
      return absl::OkStatus();
    });
  }

 private:
  static void Fill(const Answer& answer, v1::PlanList* out) {
    AllToProto(answer.plans, out->mutable_plans());
  }
  static void Fill(const Answer& answer, v1::Plan* out) {
    ToProto(answer.plans[0], out);
  }
  static void Fill(const Answer& answer, v1::Explanation* out) {
    ToProto(*answer.explanation, out);
    while (out->ByteSizeLong() > kMaxMessageBytes && !out->trace().empty()) {
      const int kept = out->trace_size() * 3 / 4;
      out->mutable_trace()->DeleteSubrange(kept, out->trace_size() - kept);
      out->set_trace_truncated(true);
    }
  }

  template <typename Response>
  grpc::Status Ask(ServerContext* context, absl::string_view method,
                   Operation operation, const v1::Query& message, Response* out,
                   int64_t trace_events = 0) {
    return gate_.Serve(context, {method}, [&](const Caller& caller) {
      CUBEPLAN_RETURN_IF_ERROR(
          CheckWithin("trace_events", trace_events, kMaxTraceEvents));
      CUBEPLAN_ASSIGN_OR_RETURN(Query query, FromProto(message));
      const Answer answer = planning_.AnswerOne(operation, std::move(query),
                                                caller, trace_events);
      if (answer.status.ok()) Fill(answer, out);
      return answer.status;
    });
  }

  absl::Status StreamBatch(const v1::BatchRequest& request,
                           const Caller& caller,
                           ServerWriter<v1::BatchResponse>* writer) {
    CUBEPLAN_RETURN_IF_ERROR(CheckWithin(
        "the number of queries", request.queries_size(), kMaxBatchRows));
    Batch batch{.rows = request.queries_size(), .query_of = [&](int64_t row) {
                  return FromProto(request.queries(static_cast<int>(row)));
                }};
    CUBEPLAN_ASSIGN_OR_RETURN(batch.operation, FromProto(request.operation()));
    if (request.row_timeout_seconds() != 0) {
      CUBEPLAN_ASSIGN_OR_RETURN(
          batch.row_limit,
          SecondsOf("row_timeout_seconds", request.row_timeout_seconds()));
    }
    v1::BatchResponse response;
    return planning_.AnswerBatch(
        batch, caller, [&](absl::Span<const Answer> answers) {
          while (!answers.empty()) {
            response.Clear();
            for (size_t bytes = 0; bytes < kChunkBytes && !answers.empty();) {
              v1::Answer* added = response.add_answers();
              ToProto(answers.front(), added);
              answers.remove_prefix(1);
              bytes += added->ByteSizeLong();
            }
            CUBEPLAN_RETURN_IF_ERROR(Send(writer, response));
          }
          return absl::OkStatus();
        });
  }

  static absl::StatusOr<CalibrationRequest> ReadAll(
      ServerReader<v1::CalibrateRequest>* reader) {
    CalibrationRequest request;
    v1::CalibrateRequest part;
    size_t bytes = 0;
    int64_t rows = 0;
    for (bool is_first = true; reader->Read(&part); is_first = false) {
      if (is_first) {
        CUBEPLAN_ASSIGN_OR_RETURN(request.start, FromProto(part.start()));
        request.from_scratch = part.from_scratch();
        if (part.has_folds()) request.folds = part.folds();
        CUBEPLAN_RETURN_IF_ERROR(
            CheckWithin("folds", request.folds, kMaxFolds));
      }
      bytes += part.ByteSizeLong();
      rows += part.measurements_size() + part.transfers_size();
      CUBEPLAN_RETURN_IF_ERROR(
          CheckWithin("the number of measurements and transfers", rows,
                      kMaxCalibrationRows));
      CUBEPLAN_RETURN_IF_ERROR(CheckWithin("the measurements' size in bytes",
                                           bytes, kMaxCalibrationBytes));
      CUBEPLAN_RETURN_IF_ERROR(AllFromProto(part.measurements(), "measurements",
                                            request.measurements));
      CUBEPLAN_RETURN_IF_ERROR(
          AllFromProto(part.transfers(), "transfers", request.transfers));
    }
    return request;
  }

  Gate& gate_;
  Planning& planning_;
  std::mutex calibrating_;
};

// Adds a row to a job's digest. A map has no fixed order unless asked for one.
int64_t Digest(const v1::JobRow& row, int64_t digest) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream text(&bytes);
    google::protobuf::io::CodedOutputStream coded(&text);
    coded.SetSerializationDeterministic(true);
    row.SerializeToCodedStream(&coded);
  }
  return StableHash(bytes, digest);
}

class JobsService final : public v1::Jobs::Service {
 public:
  JobsService(Gate& gate, JobStore& jobs, std::function<void()> on_submit)
      : gate_(gate), jobs_(jobs), on_submit_(std::move(on_submit)) {}

  grpc::Status SubmitJob(ServerContext* context,
                         ServerReader<v1::SubmitJobRequest>* reader,
                         v1::Job* out) override {
    return gate_.Serve(
        context, {"SubmitJob", Access::kWrite, true},
        [&](const Caller&) { return Fill(Receive(reader), out); });
  }

  grpc::Status GetJob(ServerContext* context, const v1::JobRequest* request,
                      v1::Job* out) override {
    return gate_.Serve(context, {"GetJob"}, [&](const Caller&) {
      return Fill(jobs_.Get(request->id()), out);
    });
  }

  grpc::Status CancelJob(ServerContext* context, const v1::JobRequest* request,
                         v1::Job* out) override {
    return gate_.Serve(
        context, {"CancelJob", Access::kWrite},
        [&](const Caller&) { return Fill(jobs_.Cancel(request->id()), out); });
  }

  grpc::Status ListJobs(ServerContext* context, const v1::ListJobsRequest*,
                        ServerWriter<v1::Job>* writer) override {
    return gate_.Serve(
        context, {.name = "ListJobs", .is_long = true}, [&](const Caller&) {
          for (int64_t last = 0;;) {
            CUBEPLAN_ASSIGN_OR_RETURN(const std::vector<Job> page,
                                      jobs_.ListAfter(last));
            if (page.empty()) return absl::OkStatus();
            for (const Job& job : page)
              CUBEPLAN_RETURN_IF_ERROR(SendJob(writer, job));
            last = page.back().id;
          }
        });
  }

  grpc::Status WatchJob(ServerContext* context, const v1::JobRequest* request,
                        ServerWriter<v1::Job>* writer) override {
    return gate_.Serve(context, {.name = "WatchJob", .is_long = true},
                       [&](const Caller& caller) {
                         return Watch(request->id(), caller, writer);
                       });
  }

  grpc::Status ReadJobResults(ServerContext* context,
                              const v1::JobResultsRequest* request,
                              ServerWriter<v1::JobResults>* writer) override {
    return gate_.Serve(
        context, {.name = "ReadJobResults", .is_long = true},
        [&](const Caller&) {
          CUBEPLAN_RETURN_IF_ERROR(
              CheckWithin("first_row", request->first_row(), kMaxJobRows));
          CUBEPLAN_ASSIGN_OR_RETURN(const Job job, jobs_.Get(request->id()));
          for (int64_t row = request->first_row(); row < job.rows_done;) {
            CUBEPLAN_ASSIGN_OR_RETURN(const v1::JobResults page,
                                      jobs_.Results(job.id, row));
            if (page.results().empty()) {
              return absl::DataLossError("the store has lost rows of the job");
            }
            CUBEPLAN_RETURN_IF_ERROR(Send(writer, page));
            row += page.results_size();
          }
          return absl::OkStatus();
        });
  }

 private:
  static absl::Status Fill(const absl::StatusOr<Job>& job, v1::Job* out) {
    if (job.ok()) ToProto(*job, out);
    return job.status();
  }

  static absl::Status SendJob(ServerWriter<v1::Job>* writer, const Job& job) {
    v1::Job message;
    ToProto(job, &message);
    return Send(writer, message);
  }

  absl::StatusOr<Job> Receive(ServerReader<v1::SubmitJobRequest>* reader) {
    absl::Status unfinished = absl::InvalidArgumentError(
        "the stream ended before a part with `last` set, so no job was made");
    v1::SubmitJobRequest part;
    if (!reader->Read(&part)) return unfinished;
    CUBEPLAN_ASSIGN_OR_RETURN(const JobSpec spec, FromProto(part.spec()));
    CUBEPLAN_ASSIGN_OR_RETURN(const int64_t id, jobs_.Begin(spec));
    // Does nothing once committed. What it fails to delete is swept later.
    const absl::Cleanup discard = [&] { jobs_.Discard(id).IgnoreError(); };
    int64_t digest = StableHash(spec.tag, StableHash(NameOf(spec.operation)));
    int64_t rows = 0;
    size_t bytes = 0;
    do {
      const int64_t first_row = rows;
      for (const v1::JobRow& row : part.rows()) {
        bytes += row.ByteSizeLong();
        absl::Status status =
            CheckWithin("the number of rows", rows + 1, kMaxJobRows);
        status.Update(
            CheckWithin("the size of tag", row.tag().size(), kMaxTagBytes));
        status.Update(
            CheckWithin("its size", row.ByteSizeLong(), kMaxRowBytes));
        status.Update(CheckWithin("the job's size", bytes, kMaxJobBytes));
        if (!status.ok()) return At(absl::StrCat("rows[", rows, "]"), status);
        digest = Digest(row, digest);
        ++rows;
      }
      CUBEPLAN_RETURN_IF_ERROR(jobs_.Append(id, first_row, part.rows()));
      if (part.last()) {
        absl::StatusOr<Job> job = jobs_.Commit(id, spec, digest);
        on_submit_();
        return job;
      }
    } while (reader->Read(&part));
    return unfinished;
  }

  // Polls the store, since another process may be the one that runs the job.
  absl::Status Watch(int64_t id, const Caller& caller,
                     ServerWriter<v1::Job>* writer) {
    std::optional<std::pair<JobState, int64_t>> sent;
    while (!gate_.draining()) {
      CUBEPLAN_ASSIGN_OR_RETURN(const Job job, jobs_.Get(id));
      const std::pair progress(job.state, job.rows_done);
      if (std::exchange(sent, progress) != progress) {
        CUBEPLAN_RETURN_IF_ERROR(SendJob(writer, job));
      }
      if (HasEnded(job.state)) return absl::OkStatus();
      absl::SleepFor(absl::Milliseconds(50));
      CUBEPLAN_RETURN_IF_ERROR(caller.still_waiting());
    }
    return ServerStopping();
  }

  Gate& gate_;
  JobStore& jobs_;
  const std::function<void()> on_submit_;
};

class StoreService final : public v1::Store::Service {
 public:
  StoreService(Gate& gate, PlanStore& plans, JobStore& jobs)
      : gate_(gate), plans_(plans), jobs_(jobs) {}

  grpc::Status GetStats(ServerContext* context, const v1::StatsRequest*,
                        v1::StoreStats* out) override {
    return gate_.Serve(
        context, {.name = "GetStats", .is_long = true}, [&](const Caller&) {
          CUBEPLAN_ASSIGN_OR_RETURN(const StoreStats stats, plans_.Stats());
          ToProto(stats, out);
          return absl::OkStatus();
        });
  }

  grpc::Status ListRecords(ServerContext* context,
                           const v1::ListRecordsRequest* request,
                           ServerWriter<v1::Record>* writer) override {
    return gate_.Serve(
        context, {.name = "ListRecords", .is_long = true}, [&](const Caller&) {
          const RecordSink send = [&](const v1::Record& record) {
            return Send(writer, record);
          };
          return request->measurements() ? plans_.ListMeasurements(send)
                                         : plans_.ListPlans(send);
        });
  }

  grpc::Status Prune(ServerContext* context, const v1::PruneRequest* request,
                     v1::PruneResponse* out) override {
    return gate_.Serve(context, {"Prune", Access::kWrite, true},
                       [&](const Caller&) { return Delete(*request, out); });
  }

  grpc::Status Check(ServerContext* context, const v1::CheckRequest*,
                     v1::CheckResponse* out) override {
    return gate_.Serve(
        context, {.name = "Check", .is_long = true}, [&](const Caller&) {
          CUBEPLAN_ASSIGN_OR_RETURN(const auto faults, plans_.Check());
          for (const std::string& fault : faults)
            out->add_faults(WireText(fault));
          return absl::OkStatus();
        });
  }

 private:
  absl::Status Delete(const v1::PruneRequest& request, v1::PruneResponse* out) {
    PruneOptions options{.stale_plans = request.stale_plans(),
                         .all_plans = request.all_plans(),
                         .ended_jobs = request.ended_jobs(),
                         .measurements = request.measurements()};
    if (!options.stale_plans && !options.all_plans && !options.ended_jobs &&
        !options.measurements) {
      return absl::InvalidArgumentError(
          "choose what to delete: stale_plans, all_plans, ended_jobs or "
          "measurements");
    }
    CUBEPLAN_ASSIGN_OR_RETURN(
        options.older_than,
        SecondsOf("older_than_seconds", request.older_than_seconds()));
    CUBEPLAN_ASSIGN_OR_RETURN(StoreCounts deleted, plans_.Prune(options));
    if (options.ended_jobs) {
      CUBEPLAN_ASSIGN_OR_RETURN(deleted.jobs,
                                jobs_.Prune(absl::Now() - options.older_than));
    }
    out->set_plans(deleted.plans);
    out->set_measurements(deleted.measurements);
    out->set_jobs(deleted.jobs);
    return absl::OkStatus();
  }

  Gate& gate_;
  PlanStore& plans_;
  JobStore& jobs_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewPlannerService(Gate& gate,
                                                 Planning& planning) {
  return std::make_unique<PlannerService>(gate, planning);
}

std::unique_ptr<grpc::Service> NewJobsService(Gate& gate, JobStore& jobs,
                                              std::function<void()> on_submit) {
  return std::make_unique<JobsService>(gate, jobs, std::move(on_submit));
}

std::unique_ptr<grpc::Service> NewStoreService(Gate& gate, PlanStore& plans,
                                               JobStore& jobs) {
  return std::make_unique<StoreService>(gate, plans, jobs);
}

}  // namespace cubeplan
