// The planner for Python, which client/python/cubeplan/_planner.py alone calls.
// It takes and gives the service's messages, serialised. It starts no thread
// and uses no gRPC, so it works on both sides of a fork.

#include <pybind11/pybind11.h>

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "client/formats/export.h"
#include "client/formats/settings.h"
#include "domain/canonical.h"
#include "domain/status_macros.h"
#include "kernels/families.h"
#include "planner/canonical_planner.h"
#include "planner/planner.h"
#include "proto/convert.h"

namespace cubeplan {
namespace {

namespace py = pybind11;
using Clock = std::chrono::steady_clock;
using Bytes = absl::StatusOr<std::string>;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

template <typename Message, typename Value>
Bytes Serialised(const absl::StatusOr<Value>& value) {
  CUBEPLAN_RETURN_IF_ERROR(value.status());
  Message message;
  ToProto(*value, &message);
  return message.SerializeAsString();
}

absl::StatusOr<std::vector<Plan>> Search(const Query& query,
                                         const ShouldStop& should_stop) {
  CUBEPLAN_ASSIGN_OR_RETURN(const CanonicalQuery asked, Canonicalise(query));
  const Clock::time_point start = Clock::now();
  std::vector<Plan> plans(1);
  if (query.m_min > 0) {
    CUBEPLAN_ASSIGN_OR_RETURN(plans,
                              canonical::FindRangePlans(asked, should_stop));
  } else {
    CUBEPLAN_ASSIGN_OR_RETURN(plans[0],
                              canonical::FindPlan(asked, should_stop));
  }
  const double each_us = SecondsSince(start) * 1e6 / plans.size();
  for (Plan& plan : plans) plan.search_us = each_us;
  CUBEPLAN_RETURN_IF_ERROR(
      canonical::AddStockTimes(asked, absl::MakeSpan(plans)));
  return plans;
}

// As `cubeplan export`, this judges the tiling before it writes it.
Bytes TCubeTiling(const Query& query) {
  CUBEPLAN_ASSIGN_OR_RETURN(Plan plan, Evaluate(query));
  if (plan.status != PlanStatus::kOk) {
    return absl::InvalidArgumentError("the tiling is illegal: " + plan.message);
  }
  const formats::CheckedRow row = {.query = query, .plan = std::move(plan)};
  CUBEPLAN_ASSIGN_OR_RETURN(const formats::Exported exported,
                            formats::Export("tcubetiling", {&row, 1}, {}));
  if (exported.files.empty()) {
    return absl::InvalidArgumentError("a TCubeTiling is not for the kernel " +
                                      query.kernel + ", but for " +
                                      std::string(kDefaultKernel));
  }
  return exported.files[0].contents;
}

Bytes AnswerQuery(const std::string& method, const v1::Query& message,
                  const ShouldStop& should_stop) {
  CUBEPLAN_ASSIGN_OR_RETURN(Query given, FromProto(message));
  CUBEPLAN_ASSIGN_OR_RETURN(const CanonicalQuery query,
                            Canonicalise(std::move(given)));
  if (method == "TCubeTiling") return TCubeTiling(*query);
  if (method == "Evaluate") return Serialised<v1::Plan>(Evaluate(*query));
  if (method == "Verify") {
    return Serialised<v1::Plan>(Verify(*query, /*threads=*/1, should_stop));
  }
  if (method == "Explain") {
    // A range is explained at its largest M.
    const CanonicalQuery one = query.ForOneM();
    CUBEPLAN_ASSIGN_OR_RETURN(const auto plans, Search(*one, should_stop));
    return Serialised<v1::Explanation>(
        Explain(*one, plans[0], /*trace_events=*/0, should_stop));
  }
  if (method != "FindPlan") return absl::UnimplementedError(method);
  CUBEPLAN_ASSIGN_OR_RETURN(const auto plans, Search(*query, should_stop));
  v1::PlanList list;
  AllToProto(plans, list.mutable_plans());
  return list.SerializeAsString();
}

Bytes Dispatch(const std::string& method, const std::string& request,
               const ShouldStop& should_stop) {
  if (method == "ReadChipFile") {
    return Serialised<v1::Chip>(formats::ReadChipFile(request));
  }
  if (method == "ListChips") {
    v1::ListChipsResponse list;
    AllToProto(AllChips(), list.mutable_chips());
    return list.SerializeAsString();
  }
  if (method == "ListKernels") {
    v1::ListKernelsResponse list;
    AllToProto(DescribeKernels(), list.mutable_kernels());
    return list.SerializeAsString();
  }
  v1::ExplainRequest parsed;
  if (!(method == "Explain" ? parsed.ParseFromString(request)
                            : parsed.mutable_query()->ParseFromString(request)))
    return absl::InvalidArgumentError("the request is malformed");
  return AnswerQuery(method, parsed.query(), should_stop);
}

// Lets other Python threads run while it lives. Python ends a daemon thread
// that wants the GIL back at exit by unwinding it, which pybind11's own guard
// turns into an abort.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil() noexcept(false) {
    if (thread_ != nullptr) PyEval_RestoreThread(thread_);
  }

  // Runs Python's signal handlers. True if one raised, as Ctrl-C's does.
  bool SignalRaised() {
    PyEval_RestoreThread(std::exchange(thread_, nullptr));
    const bool raised = PyErr_CheckSignals() != 0;
    thread_ = PyEval_SaveThread();
    return raised;
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

// Returns a gRPC status code, and the response or else the error's message.
py::tuple Call(const std::string& method, const std::string& request,
               double timeout_seconds, bool handles_signals) {
  constexpr double kSignalPollSeconds = 0.05;
  const Clock::time_point start = Clock::now();
  double polled_seconds = 0;
  bool raised = false;
  Bytes response;
  {
    WithoutGil gil;
    response = Dispatch(method, request, [&] {
      const double seconds = SecondsSince(start);
      if (handles_signals && !raised &&
          seconds > polled_seconds + kSignalPollSeconds) {
        polled_seconds = seconds;
        raised = gil.SignalRaised();
      }
      return raised || seconds > timeout_seconds;
    });
  }
  if (raised) throw py::error_already_set();
  if (absl::IsCancelled(response.status())) {
    response = absl::DeadlineExceededError(
        "the client's timeout came first; give it a longer one");
  }
  return py::make_tuple(
      static_cast<int>(response.status().code()),
      py::bytes(response.ok() ? *response
                              : WireText(response.status().message())));
}

}  // namespace
}  // namespace cubeplan

PYBIND11_MODULE(_cubeplan_planner, extension) {
  extension.def("call", &cubeplan::Call);
}
