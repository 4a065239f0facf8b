// The commands that answer rows with plans.

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "client/cli/asking/questions.h"
#include "client/cli/asking/service.h"
#include "client/cli/commands/commands.h"
#include "client/cli/printing/console.h"
#include "client/cli/printing/plan_printer.h"
#include "client/cli/printing/text.h"
#include "domain/m_range.h"
#include "domain/status_macros.h"
#include "domain/warnings.h"

namespace cubeplan::cli {
namespace {

// The row of a range names only its worst M, so each M that loses says so.
void WarnOfLoss(Plan& plan) {
  if (!plan.baseline) return;
  const double loss = plan.predicted_us / plan.baseline->predicted_us - 1;
  if (loss <= kNotableLoss) return;
  absl::StrAppendFormat(
      &plan.message,
      "%sat this m the row of its range is %.0f%% slower than "
      "the baseline",
      plan.message.empty() ? "" : "; ", 100 * loss);
}

// Prints a result, and the further rows that --expand and --top ask for.
class ResultPrinter {
 public:
  ResultPrinter(const Options& options, const Questions& questions,
                Service& service, PlanPrinter& printer)
      : options_(options),
        questions_(questions),
        service_(service),
        printer_(printer) {}

  absl::Status Print(Result result) {
    const Plan& plan = result.plan;
    if (options_.expand && plan.m_min > 0 && plan.status == PlanStatus::kOk) {
      return PrintEachM(result);
    }
    if (printer_.is_text() && questions_.is_shape() && plan.m_min == 0) {
      return printer_.Print(result, PlanText(result.query, plan));
    }
    if (options_.top > 1) result.row.Set("rank", 1);
    CUBEPLAN_RETURN_IF_ERROR(printer_.Print(result));
    return PrintRunnersUp(result);
  }

 private:
  absl::Status PrintEachM(const Result& interval) {
    int64_t m = interval.plan.m_min;
    const auto next = [&]() -> std::optional<Question> {
      if (m > interval.plan.m_max) return std::nullopt;
      const int64_t this_m = m++;
      return WithTiling(
          AtM({interval.row, interval.query}, this_m),
          AdaptToM(interval.query.problem, *interval.plan.tiling, this_m));
    };
    return service_.Ask(Operation::kEvaluate, next, SinkFor(interval.plan));
  }

  absl::Status PrintRunnersUp(const Result& best) {
    std::vector<Question> questions;
    for (const Alternative& other : best.plan.runners_up) {
      questions.push_back(WithTiling({best.row, best.query}, other.tiling));
      questions.back().row.Set("rank", std::ssize(questions) + 1);
    }
    return service_.Ask(Operation::kEvaluate, std::move(questions),
                        SinkFor(best.plan));
  }

  ReplySink SinkFor(const Plan& searched) {
    return [this, &searched](const Question& question, Answer answer) {
      for (Plan& plan : answer.plans) {
        plan.effort = searched.effort;
        plan.from_store = searched.from_store;
        plan.cut = searched.cut;
        plan.stale = searched.stale;
        if (searched.m_min > 0) WarnOfLoss(plan);
      }
      return printer_.Print(
          ResultsOf(Operation::kPlan, question, std::move(answer)).front());
    };
  }

  const Options& options_;
  const Questions& questions_;
  Service& service_;
  PlanPrinter& printer_;
};

}  // namespace

CommandResult RunRows(const Options& options, Operation operation) {
  CUBEPLAN_ASSIGN_OR_RETURN(Questions questions,
                            Questions::Open(options, options.input));
  CUBEPLAN_ASSIGN_OR_RETURN(Service service,
                            Service::Connect(options, questions));
  std::vector<std::string> columns = questions.columns();
  if (options.top > 1 && std::ranges::count(columns, "rank") == 0) {
    columns.emplace_back("rank");
  }
  CUBEPLAN_ASSIGN_OR_RETURN(
      PlanPrinter printer,
      PlanPrinter::Open(options, columns, /*summary=*/!questions.is_shape()));
  ResultPrinter results(options, questions, service, printer);
  CommandResult outcome = printer.Finish(service.Ask(
      operation, questions, [&](const Question& question, Answer answer) {
        for (Result& result :
             ResultsOf(operation, question, std::move(answer))) {
          CUBEPLAN_RETURN_IF_ERROR(results.Print(std::move(result)));
        }
        return absl::OkStatus();
      }));
  if (operation == Operation::kLookup && absl::IsNotFound(outcome.status())) {
    Say("no stored plan answers this; `cubeplan plan` finds and stores one");
    return ExitCode::kNotStored;
  }
  return outcome;
}

}  // namespace cubeplan::cli
