// The handlers of cubeplan.v1.Store.

#include <utility>

#include "absl/time/clock.h"
#include "cubeplan/v1/service.grpc.pb.h"
#include "domain/status_macros.h"
#include "proto/convert.h"
#include "proto/snapshot.h"
#include "server/planning/recall.h"
#include "server/rpc/request_limits.h"
#include "server/rpc/services.h"

namespace cubeplan {
namespace {

using grpc::ServerContext;
using grpc::ServerWriter;

class StoreService final : public v1::Store::Service {
 public:
  StoreService(Gate& gate, PlannerFunctions planner, PlanStore& plans,
               JobStore& jobs)
      : gate_(gate), planner_(std::move(planner)), plans_(plans), jobs_(jobs) {}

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
          const RecordSink send = [&](v1::Record record) {
            if (!request->newer_records() && IsNewerRecord(record))
              return absl::OkStatus();
            if (record.has_plan()) {
              v1::StoredPlan& entry = *record.mutable_plan();
              for (v1::Plan& plan : *entry.mutable_plans()) {
                if (plan.stale()) MarkStale(planner_, entry.query(), plan);
              }
            }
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
  const PlannerFunctions planner_;
  PlanStore& plans_;
  JobStore& jobs_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewStoreService(Gate& gate,
                                               PlannerFunctions planner,
                                               PlanStore& plans,
                                               JobStore& jobs) {
  return std::make_unique<StoreService>(gate, std::move(planner), plans, jobs);
}

}  // namespace cubeplan
