#include "server/planning/planning.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "domain/canonical.h"
#include "domain/status_macros.h"
#include "domain/tiling_fields.h"
#include "proto/convert.h"
#include "server/planning/recall.h"

namespace cubeplan {
namespace {

using Priority = Workers::Priority;
using Reach = PlanStore::Reach;

// How often a waiting thread asks whether its caller is still there.
constexpr absl::Duration kPoll = absl::Milliseconds(25);
// Each waiting caller holds a gRPC thread. Some must stay free for queries that
// the store can answer.
constexpr int kMaxWaitingCallers = 1024;

Answer AnswerOf(absl::StatusOr<Plan> plan) {
  if (!plan.ok()) return {.status = plan.status()};
  Answer answer;
  answer.plans.push_back(*std::move(plan));
  return answer;
}

Answer AnswerOf(absl::StatusOr<std::vector<Plan>> plans) {
  if (!plans.ok()) return {.status = plans.status()};
  return {.plans = *std::move(plans)};
}

absl::Status NothingStored(const Query& query) {
  const Problem& p = query.problem;
  return absl::NotFoundError(absl::StrCat(
      "no plan of effort ", NameOf(query.effort), " or more is stored for ",
      query.m_min > 0 ? absl::StrCat(query.m_min, ":") : "", p.m, "x", p.n, "x",
      p.k, " on ", query.chip.name, " with these settings; `cubeplan plan` ",
      "searches for one"));
}

// Where every query that arrives is made canonical.
absl::StatusOr<CanonicalQuery> Checked(Operation operation,
                                       absl::StatusOr<Query> query) {
  CUBEPLAN_RETURN_IF_ERROR(query.status());
  absl::StatusOr<CanonicalQuery> canonical = Canonicalise(*std::move(query));
  // A range is explained at its largest M.
  if (canonical.ok() && operation == Operation::kExplain)
    return canonical->ForOneM();
  return canonical;
}

// Waits for the task to end, or until `margin` before the caller's deadline.
absl::StatusOr<bool> Await(const Workers::Ticket& ticket, const Caller& caller,
                           absl::Duration margin) {
  while (true) {
    const absl::Time until = caller.deadline() - margin;
    if (ticket.WaitUntil(std::min(until, absl::Now() + kPoll))) return true;
    CUBEPLAN_RETURN_IF_ERROR(caller.still_waiting());
    if (absl::Now() >= until) return false;
  }
}

absl::Status AwaitEnd(const Workers::Ticket& ticket, const Caller& caller) {
  CUBEPLAN_ASSIGN_OR_RETURN(const bool ended,
                            Await(ticket, caller, absl::ZeroDuration()));
  return ended ? absl::OkStatus()
               : absl::DeadlineExceededError("the deadline came first");
}

}  // namespace

Planning::Planning(PlannerFunctions planner, PlanStore& store,
                   Workers::Options workers, Metrics& metrics,
                   LogFunction warn_of_store)
    : planner_(std::move(planner)),
      store_(store),
      metrics_(metrics),
      warn_of_store_(std::move(warn_of_store)),
      workers_(workers, metrics) {}

Answer Planning::AnswerOne(Operation operation, Query query,
                           const Caller& caller, int64_t trace_events) {
  workers_.NoteQuery();
  absl::StatusOr<CanonicalQuery> checked = Checked(operation, std::move(query));
  if (!checked.ok()) return {.status = checked.status()};
  const Order order{operation, *std::move(checked), trace_events,
                    workers_.threads()};
  absl::StatusOr<Pending> pending = Begin(
      order, Workers::NewShare(Priority::kQuery), absl::InfiniteDuration());
  if (!pending.ok()) return {.status = pending.status()};
  if (!pending->ticket.has_value()) return std::move(pending->answer);
  const Workers::Ticket& ticket = *pending->ticket;

  const absl::Cleanup leave = [&] { --waiting_callers_; };
  if (++waiting_callers_ > kMaxWaitingCallers) {
    return {.status = absl::ResourceExhaustedError(
                absl::StrCat("the server is overloaded: ", kMaxWaitingCallers,
                             " callers wait for a search; try again shortly"))};
  }
  if (operation == Operation::kPlan) {
    // The best plan so far takes a while to describe and to send.
    const absl::Duration margin = std::min(
        (caller.deadline() - absl::Now()) / 4, absl::Milliseconds(500));
    const absl::StatusOr<bool> ended = Await(ticket, caller, margin);
    if (!ended.ok()) return {.status = ended.status()};
    if (!*ended && !ticket.StopIfAlone()) {
      // The search is still queued, or other callers share it, so it cannot be
      // cut short. This caller runs a search of its own, and stops it at once.
      pending->ticket.reset();
      TaskResult result = Search(order.query, [] { return true; });
      if (result.fresh.has_value()) {
        const absl::Status kept = Store({&*result.fresh});
        if (!kept.ok()) return {.status = kept};
      }
      return std::move(result.answer);
    }
  }
  absl::Status status = AwaitEnd(ticket, caller);
  if (status.ok()) status = Keep({&*pending});
  if (!status.ok()) return {.status = status};
  return ticket.result().answer;
}

int64_t Planning::window_rows() const {
  // Enough to keep the workers busy while the first half is stored.
  return std::max(128, 8 * workers_.threads());
}

std::shared_ptr<Workers::Share> Planning::ShareOf(const Batch& batch) {
  std::shared_ptr<Workers::Share> fresh = Workers::NewShare(Priority::kBatch);
  if (batch.name.empty()) return fresh;
  const std::lock_guard lock(shares_mutex_);
  std::erase_if(named_shares_,
                [](const auto& named) { return named.second.expired(); });
  std::weak_ptr<Workers::Share>& named = named_shares_[batch.name];
  if (auto share = named.lock()) return share;
  named = fresh;
  return fresh;
}

absl::Status Planning::AnswerBatch(
    const Batch& batch, const Caller& caller,
    absl::FunctionRef<absl::Status(absl::Span<const Answer>)> emit) {
  const size_t most_rows = window_rows();
  const auto share = ShareOf(batch);
  const int threads_per_row =
      std::max<int>(1, workers_.threads() / std::max<int64_t>(1, batch.rows));
  std::deque<Pending> window;
  const auto keep_first = [&](size_t rows) {
    std::vector<const Pending*> first(rows);
    for (size_t i = 0; i < rows; ++i) first[i] = &window[i];
    return Keep(first);
  };
  // An interrupted batch keeps the rows that were finished out of turn.
  const absl::Cleanup keep_rest = [&] {
    keep_first(window.size()).IgnoreError();
  };

  for (int64_t next = 0; next < batch.rows || !window.empty();) {
    CUBEPLAN_RETURN_IF_ERROR(caller.still_waiting());
    for (; next < batch.rows && window.size() < most_rows; ++next) {
      absl::StatusOr<CanonicalQuery> query =
          Checked(batch.operation, batch.query_of(next));
      if (!query.ok()) {
        window.push_back({.answer = {.status = query.status()}});
        continue;
      }
      const Order order{batch.operation, *std::move(query), 0, threads_per_row};
      CUBEPLAN_ASSIGN_OR_RETURN(Pending pending,
                                Begin(order, share, batch.row_limit));
      window.push_back(std::move(pending));
    }
    // One transaction and one message serve all that ends within a poll.
    const absl::Time until = absl::Now() + kPoll;
    for (const size_t i :
         {std::min(window.size(), most_rows / 2) - 1, size_t{0}}) {
      if (!window[i].done()) window[i].ticket->WaitUntil(until);
    }
    const size_t ready =
        std::ranges::find_if_not(window, &Pending::done) - window.begin();
    if (ready == 0) continue;
    CUBEPLAN_RETURN_IF_ERROR(keep_first(ready));
    std::vector<Answer> answers(ready);
    for (Answer& answer : answers) {
      Pending& first = window.front();
      answer = first.ticket.has_value() ? Answer(first.ticket->result().answer)
                                        : std::move(first.answer);
      window.pop_front();
    }
    CUBEPLAN_RETURN_IF_ERROR(emit(answers));
  }
  return absl::OkStatus();
}

absl::Status Planning::Record(std::vector<Measurement> measurements) {
  std::vector<Measurement> complete;
  for (size_t i = 0; i < measurements.size(); ++i) {
    Measurement& given = measurements[i];
    absl::StatusOr<Measurement> timed = CompleteMeasurement(planner_, given);
    // A time can be deleted as it is listed, even if today's rules refuse its
    // tiling.
    const bool deletes_as_listed = std::isinf(given.duration_us) &&
                                   !given.query.tiling.template_name.empty();
    if (!timed.ok() && !deletes_as_listed) {
      return At(absl::StrCat("measurements[", i, "]"), timed.status());
    }
    if (deletes_as_listed) complete.push_back(std::move(given));
    if (timed.ok()) complete.push_back(*std::move(timed));
  }
  return store_.Record(std::move(complete));
}

absl::StatusOr<CalibrationResult> Planning::Calibrate(
    CalibrationRequest request, const Caller& caller) {
  // Shared with the task, which outlives a caller that leaves.
  const auto result = std::make_shared<absl::StatusOr<CalibrationResult>>();
  CUBEPLAN_ASSIGN_OR_RETURN(
      const Workers::Ticket ticket,
      workers_.Submit({.share = Workers::NewShare(Priority::kBatch),
                       .work = [this, result, request = std::move(request)](
                                   const ShouldStop& should_stop) {
                         *result = planner_.calibrate(
                             request, workers_.threads(), should_stop);
                         return TaskResult{};
                       }}));
  CUBEPLAN_RETURN_IF_ERROR(AwaitEnd(ticket, caller));
  CUBEPLAN_RETURN_IF_ERROR(ticket.result().answer.status);
  return std::move(*result);
}

absl::StatusOr<Planning::Pending> Planning::Begin(
    const Order& order, std::shared_ptr<Workers::Share> share,
    absl::Duration limit) {
  const bool is_plan = order.operation == Operation::kPlan;
  if (is_plan || order.operation == Operation::kLookup) {
    CUBEPLAN_ASSIGN_OR_RETURN(
        Recalled recalled,
        Recall(order.query, is_plan ? Reach::kAsSearch : Reach::kAsLookup));
    if (!recalled.plans.empty()) {
      return Pending{.answer = {.plans = std::move(recalled.plans)}};
    }
    if (!is_plan)
      return Pending{.answer = {.status = NothingStored(order.query)}};
  }
  CUBEPLAN_ASSIGN_OR_RETURN(
      Workers::Ticket ticket,
      workers_.Submit({.share = std::move(share),
                       .search = is_plan ? &*order.query : nullptr,
                       .limit = is_plan ? limit : absl::InfiniteDuration(),
                       .work = [this, order](const ShouldStop& should_stop) {
                         return Work(order, should_stop);
                       }}));
  return Pending{.ticket = std::move(ticket)};
}

absl::StatusOr<Planning::Recalled> Planning::Recall(const CanonicalQuery& query,
                                                    Reach reach) {
  Recalled recalled;
  absl::StatusOr<PlanStore::Found> found = store_.Find(query, reach);
  if (const auto own = QueryOfOperator(query); own && found.ok()) {
    absl::StatusOr<PlanStore::Found> its = store_.Find(*own, reach);
    if (its.ok()) found->measurements = std::move(its->measurements);
  }
  if (!found.ok()) {
    CUBEPLAN_RETURN_IF_ERROR(ExcuseIfStoreIsOptional(found.status()));
    return recalled;
  }
  if (found->entry.has_value()) {
    // A stale entry may name a template that is gone; that makes it a miss.
    recalled.plans = PlansFromEntry(planner_, query, *std::move(found->entry))
                         .value_or(std::vector<Plan>());
  }
  recalled.measured = MeasuredPlan(planner_, query, found->measurements);
  if (recalled.measured.has_value()) {
    // Only a search gives runners-up, or judges the tiling to improve.
    const bool needs_search = query->top > 1 || query->improve;
    if (!recalled.plans.empty()) {
      recalled.plans[0] = WithPredictedAlternatives(*recalled.measured,
                                                    recalled.plans[0], query);
    } else if (!needs_search || reach == Reach::kAsLookup) {
      recalled.plans = {*recalled.measured};
    }
  }
  if (!recalled.plans.empty()) metrics_.Count(Metrics::Event::kStoreHit);
  return recalled;
}

TaskResult Planning::Work(const Order& order, const ShouldStop& should_stop) {
  const CanonicalQuery& query = order.query;
  if (order.operation == Operation::kEvaluate) {
    return {AnswerOf(planner_.evaluate(query))};
  }
  if (order.operation == Operation::kVerify) {
    return {AnswerOf(planner_.verify(query, order.threads, should_stop))};
  }
  TaskResult result = Search(query, should_stop);
  Answer& answer = result.answer;
  if (order.operation == Operation::kExplain && answer.status.ok()) {
    // With every cell pinned the search had no choice, so it is not stored.
    if (!query->improve && IsWhole(query->tiling)) {
      result.fresh.reset();
    }
    absl::StatusOr<Explanation> explanation = planner_.explain(
        query, answer.plans[0], order.trace_events, should_stop);
    if (explanation.ok()) {
      answer.explanation = *std::move(explanation);
    } else {
      answer = {.status = explanation.status()};
    }
  }
  return result;
}

TaskResult Planning::Search(const CanonicalQuery& query,
                            const ShouldStop& should_stop) {
  // An equal search may have been stored since the caller looked.
  absl::StatusOr<Recalled> recalled = Recall(query, Reach::kAsSearch);
  if (!recalled.ok()) return {{.status = recalled.status()}};
  if (!recalled->plans.empty()) return {{.plans = std::move(recalled->plans)}};

  metrics_.Count(Metrics::Event::kSearch);
  const absl::Time start = absl::Now() - Workers::TimePaused();
  TaskResult result{
      query->m_min > 0 ? AnswerOf(planner_.find_range_plans(query, should_stop))
                       : AnswerOf(planner_.find_plan(query, should_stop))};
  const absl::Time end = absl::Now();
  const absl::Duration time_run = end - Workers::TimePaused() - start;
  if (!result.answer.status.ok()) return result;
  std::vector<Plan>& plans = result.answer.plans;
  if (absl::Status status =
          planner_.add_stock_times(query, absl::MakeSpan(plans));
      !status.ok())
    return {{.status = std::move(status)}};
  if (std::ranges::any_of(plans, &Plan::cut)) {
    metrics_.Count(Metrics::Event::kCutSearch);
  } else if (std::ranges::count(plans, PlanStatus::kError, &Plan::status) ==
             0) {
    result.fresh = {.query = *query,
                    .plans = plans,
                    .rules_version = planner_.versions.rules,
                    .model_version = planner_.versions.model,
                    .stored_at = end};
  }
  for (Plan& plan : plans) {
    plan.search_us = absl::ToDoubleMicroseconds(time_run) / plans.size();
  }
  if (recalled->measured.has_value()) {
    plans[0] = WithPredictedAlternatives(*recalled->measured, plans[0], query);
  }
  return result;
}

absl::Status Planning::Keep(absl::Span<const Pending* const> pending) {
  std::vector<const StoredPlan*> fresh;
  for (const Pending* each : pending) {
    if (each->ticket.has_value() && each->ticket->done() &&
        each->ticket->result().fresh.has_value()) {
      fresh.push_back(&*each->ticket->result().fresh);
    }
  }
  return Store(fresh);
}

absl::Status Planning::Store(absl::Span<const StoredPlan* const> fresh) {
  // Once an optional store has failed, each further write might wait for its
  // lock.
  if (store_failed_) return absl::OkStatus();
  return ExcuseIfStoreIsOptional(store_.AddPlans(fresh).status());
}

absl::Status Planning::ExcuseIfStoreIsOptional(
    const absl::Status& store_status) {
  if (store_status.ok() || warn_of_store_ == nullptr) return store_status;
  if (!store_failed_.exchange(true)) {
    warn_of_store_(
        absl::StrCat("plans will not be kept: ", store_status.message()));
  }
  return absl::OkStatus();
}

}  // namespace cubeplan
