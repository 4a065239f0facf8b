// Batch jobs, which a server keeps and runs whether or not a client stays.

#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/cli/asking/questions.h"
#include "client/cli/asking/service.h"
#include "client/cli/commands/commands.h"
#include "client/cli/printing/console.h"
#include "client/cli/printing/output.h"
#include "client/cli/printing/plan_printer.h"
#include "client/formats/plan_table.h"
#include "client/formats/text/wording.h"
#include "domain/canonical.h"
#include "domain/status_macros.h"

namespace cubeplan::cli {
namespace {

// A job's tags carry the table's header and cells: this mark, then each text
// C-escaped on a line of its own. Other clients' tags are not ours to read.
constexpr absl::string_view kTagMark = "cubeplan-table-1";

std::string Pack(const std::vector<std::string>& texts) {
  std::string tag(kTagMark);
  for (const std::string& text : texts) {
    absl::StrAppend(&tag, "\n", absl::Utf8SafeCEscape(text));
  }
  return tag;
}

std::vector<std::string> Unpack(absl::string_view tag) {
  std::vector<std::string> lines = absl::StrSplit(tag, '\n');
  if (lines.front() != kTagMark) return {};
  lines.erase(lines.begin());
  for (std::string& line : lines) absl::CUnescape(line, &line);
  return lines;
}

// A byte-order mark that the table had follows its columns, so that the results
// get one too, whenever they are fetched.
constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string PackHeader(std::vector<std::string> columns) {
  if (!CsvOpening().empty()) columns.emplace_back(kByteOrderMark);
  return Pack(columns);
}

std::string PackRow(const formats::Row& row) {
  std::vector<std::string> texts;
  for (const auto& [column, text] : row.cells()) {
    texts.insert(texts.end(), {column, text});
  }
  return Pack(texts);
}

formats::Row UnpackRow(const BatchRow& stored) {
  const std::vector<std::string> texts = Unpack(stored.tag);
  if (texts.empty() && stored.query.ok()) return formats::RowOf(*stored.query);
  formats::Row row;
  for (size_t i = 0; i + 1 < texts.size(); i += 2) {
    row.Set(texts[i], texts[i + 1]);
  }
  return row;
}

// A job keeps its queries as they were sent, and another client may have sent
// them.
absl::StatusOr<Query> CanonicalQueryOf(const BatchRow& stored) {
  CUBEPLAN_RETURN_IF_ERROR(stored.query.status());
  CUBEPLAN_ASSIGN_OR_RETURN(const CanonicalQuery query,
                            Canonicalise(*stored.query));
  return *query;
}

absl::Status PrintJobs(const Options& options, const std::vector<Job>& jobs) {
  std::vector<std::vector<std::string>> rows;
  rows.reserve(jobs.size());
  for (const Job& job : jobs) {
    rows.push_back({absl::StrCat(job.id), std::string(NameOf(job.state)),
                    absl::StrCat(job.rows), absl::StrCat(job.rows_done),
                    absl::StrCat(job.rows_failed),
                    absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", job.created_at,
                                     absl::UTCTimeZone()),
                    job.spec.name, job.spec.request_id, job.message});
  }
  return PrintTable(options,
                    {"job", "state", "rows", "rows_done", "rows_failed",
                     "created", "name", "request_id", "message"},
                    "rlrrrllll", rows);
}

absl::StatusOr<Job> Watch(AdminClient& client, int64_t id) {
  Progress progress;
  absl::StatusOr<Job> job = client.WatchJob(
      id, [&](const Job& now) { progress.Update(now.rows_done, now.rows); });
  if (WasInterrupted()) {
    Say(absl::StrCat("job ", id, " goes on; `cubeplan jobs cancel` stops it"));
  }
  return job;
}

// A job that has not ended counts as one with failed rows, since some of its
// rows have no answer yet.
ExitCode ExitCodeOf(const Job& job) {
  if (job.state == JobState::kFailed) return ExitCode::kServiceFailed;
  return job.state == JobState::kDone && job.rows_failed == 0
             ? ExitCode::kDone
             : ExitCode::kRowFailed;
}

CommandResult PrintResults(const Options& options, AdminClient& client,
                           int64_t id) {
  CUBEPLAN_ASSIGN_OR_RETURN(const Job job, client.GetJob(id));
  std::vector<std::string> columns = Unpack(job.spec.tag);
  if (std::erase(columns, kByteOrderMark) > 0) KeepByteOrderMark();
  CUBEPLAN_ASSIGN_OR_RETURN(
      PlanPrinter printer,
      PlanPrinter::Open(options, columns, /*summary=*/true));
  const auto print = [&](const BatchRow& stored, Answer answer) {
    const Question question = {UnpackRow(stored), CanonicalQueryOf(stored)};
    for (const Result& result :
         ResultsOf(job.spec.operation, question, std::move(answer))) {
      CUBEPLAN_RETURN_IF_ERROR(printer.Print(result));
    }
    return absl::OkStatus();
  };
  CUBEPLAN_RETURN_IF_ERROR(
      printer.Finish(client.ReadJobResults(id, print)).status());
  if (job.state != JobState::kDone) {
    Warn(absl::StrCat("job ", id, " is ", NameOf(job.state), ", with ",
                      job.rows_done, " of ", Counted(job.rows, "row"), " done",
                      job.message.empty() ? "" : ": ", job.message));
  }
  return ExitCodeOf(job);
}

}  // namespace

CommandResult RunTuneAsJob(const Options& options) {
  if (options.client.addresses.empty()) {
    return absl::InvalidArgumentError(
        "--detach and --request-id need --server: only cubeplan-server runs "
        "jobs");
  }
  if (options.expand || options.top > 1 || options.deadline) {
    return absl::InvalidArgumentError(
        "a job takes no --expand, --top or --deadline");
  }
  if (options.detach && !options.output.empty()) {
    return absl::InvalidArgumentError(
        "--detach writes no plans; give -o to `cubeplan jobs results`");
  }
  CUBEPLAN_ASSIGN_OR_RETURN(Questions questions,
                            Questions::Open(options, options.input));
  CUBEPLAN_ASSIGN_OR_RETURN(Service service,
                            Service::Connect(options, questions));
  const auto next = [&]() -> absl::StatusOr<std::optional<BatchRow>> {
    CUBEPLAN_ASSIGN_OR_RETURN(auto question, questions.Next());
    if (!question) return std::nullopt;
    return BatchRow{std::move(question->query), PackRow(question->row)};
  };
  CUBEPLAN_ASSIGN_OR_RETURN(
      const Job job,
      service.client().SubmitJob({.request_id = options.request_id,
                                  .name = options.input,
                                  .tag = PackHeader(questions.columns())},
                                 next));
  Say(absl::StrCat("job ", job.id, " has ", Counted(job.rows, "row"),
                   " and is ", NameOf(job.state)));
  if (options.detach) {
    CUBEPLAN_RETURN_IF_ERROR(PrintText(absl::StrCat(job.id, "\n")));
    return ExitCode::kDone;
  }
  CUBEPLAN_RETURN_IF_ERROR(Watch(service.client(), job.id).status());
  return PrintResults(options, service.client(), job.id);
}

CommandResult RunJobs(const Options& options) {
  CUBEPLAN_ASSIGN_OR_RETURN(Service service, Service::Connect(options));
  AdminClient& client = service.client();
  if (options.command == Command::kJobsResults) {
    return PrintResults(options, client, options.job_id);
  }
  if (options.command == Command::kJobsList) {
    CUBEPLAN_ASSIGN_OR_RETURN(const std::vector<Job> jobs, client.ListJobs());
    CUBEPLAN_RETURN_IF_ERROR(PrintJobs(options, jobs));
    return ExitCode::kDone;
  }
  const bool cancel = options.command == Command::kJobsCancel;
  CUBEPLAN_ASSIGN_OR_RETURN(const Job job,
                            cancel ? client.CancelJob(options.job_id)
                                   : Watch(client, options.job_id));
  CUBEPLAN_RETURN_IF_ERROR(PrintJobs(options, {job}));
  return cancel ? ExitCode::kDone : ExitCodeOf(job);
}

}  // namespace cubeplan::cli
