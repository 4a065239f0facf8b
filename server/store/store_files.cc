#include "server/store/store_files.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>
#include <unordered_set>
#include <utility>

#include "SQLiteCpp/Exception.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "domain/canonical.h"
#include "domain/status_macros.h"
#include "domain/versions.h"
#include "proto/convert.h"
#include "proto/snapshot.h"
#include "server/planning/recall.h"
#include "server/store/keys.h"
#include "server/store/open_store.h"
#include "server/store/plan_store.h"

namespace cubeplan {
namespace {

namespace fs = std::filesystem;

std::string PartialPathOf(const std::string& path) {
  std::error_code ignored;
  return absl::StrCat(fs::absolute(path, ignored).string(), ".partial-",
                      std::random_device()());
}

absl::Status CannotWrite(const std::string& path) {
  return absl::InvalidArgumentError(absl::StrCat(
      "cannot write ", path, ": ", std::generic_category().message(errno)));
}

absl::Status NoRoomFor(const std::string& path, absl::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat(
      "cannot write ", path, " (", cause, "); check that its disk has room"));
}

// A backup only reads the store, so such an error is of the copy.
bool IsOfWriting(const SQLite::Exception& error) {
  const int code = error.getExtendedErrorCode();
  return code == SQLITE_FULL || code == SQLITE_IOERR_WRITE ||
         code == SQLITE_IOERR_FSYNC || code == SQLITE_IOERR_TRUNCATE;
}

// Has `write` fill a new file beside `path`, and renames it once it is on disk.
absl::Status WriteWhole(
    const std::string& path,
    absl::FunctionRef<absl::Status(const std::string&)> write) {
  const std::string partial = PartialPathOf(path);
  const int file =
      open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) return CannotWrite(path);
  const absl::Cleanup tidy = [&] {
    close(file);
    unlink(partial.c_str());
  };
  CUBEPLAN_RETURN_IF_ERROR(write(partial));
  if (fsync(file) != 0 || rename(partial.c_str(), path.c_str()) != 0) {
    return CannotWrite(path);
  }
  return absl::OkStatus();
}

bool HasBuiltinChip(const v1::StoredPlan& entry) {
  const absl::StatusOr<Chip> chip = FromProto(entry.query().custom_chip());
  return chip.ok() && FindChip(chip->name) == chip;
}

// If a measurement answers `entry`'s query, writes that answer as a record of
// its own: a client that reads the snapshot has no planner to work it out.
absl::Status ExportMeasuredPlan(PlanStore& store, StoredPlan entry,
                                const RecordSink& write) {
  const absl::StatusOr<CanonicalQuery> checked = Canonicalise(entry.query);
  if (!checked.ok()) return absl::OkStatus();  // A later release stored it.
  const CanonicalQuery& query = *checked;
  CUBEPLAN_ASSIGN_OR_RETURN(const PlanStore::Found found,
                            store.Find(query, PlanStore::Reach::kAsSearch));
  const std::optional<Plan> plan =
      MeasuredPlan(RealPlanner(), query, found.measurements);
  if (!plan.has_value()) return absl::OkStatus();
  entry.plans = {entry.plans.empty()
                     ? *plan
                     : WithPredictedAlternatives(*plan, entry.plans[0], query)};
  v1::Record record;
  ToProto(entry, record.mutable_measured_plan());
  record.mutable_measured_plan()->set_builtin_chip(
      HasBuiltinChip(record.measured_plan()));
  return write(record);
}

absl::Status ExportRecords(PlanStore& store, const RecordSink& write,
                           StoreCounts& counts) {
  std::unordered_set<int64_t> timed_problems;
  std::set<std::pair<int64_t, int64_t>> timed_questions;
  CUBEPLAN_RETURN_IF_ERROR(store.ListMeasurements([&](const v1::Record&
                                                          record) {
    ++counts.measurements;
    CUBEPLAN_RETURN_IF_ERROR(write(record));
    absl::StatusOr<StoredMeasurement> timed = FromProto(record.measurement());
    if (!timed.ok()) return absl::OkStatus();
    Query& query = timed->measurement.query;
    query.tiling = {};
    query.effort = Effort::kExhaustive;  // It answers every effort.
    timed_problems.insert(ProblemKey(query));
    if (!timed_questions.emplace(QuestionKey(query), query.problem.m).second) {
      return absl::OkStatus();
    }
    return ExportMeasuredPlan(store,
                              {.query = std::move(query),
                               .rules_version = store.versions().rules,
                               .model_version = store.versions().model,
                               .stored_at = timed->recorded_at},
                              write);
  }));
  return store.ListPlans([&](const v1::Record& record) {
    if (record.plan().plans(0).stale()) {
      ++counts.stale_plans_left_out;
      return absl::OkStatus();
    }
    ++counts.plans;
    v1::Record marked = record;
    marked.mutable_plan()->set_builtin_chip(HasBuiltinChip(record.plan()));
    CUBEPLAN_RETURN_IF_ERROR(write(marked));
    if (timed_problems.empty()) return absl::OkStatus();
    // A search with pins, constraints or a calibration is outranked too.
    absl::StatusOr<StoredPlan> entry = FromProto(record.plan());
    return entry.ok() && timed_problems.contains(ProblemKey(entry->query))
               ? ExportMeasuredPlan(store, *std::move(entry), write)
               : absl::OkStatus();
  });
}

absl::StatusOr<StoreCounts> WriteSnapshotOf(PlanStore& store,
                                            const std::string& path) {
  if (std::error_code ignored;
      fs::exists(path, ignored) &&
      !(fs::is_regular_file(path, ignored) &&
        (fs::is_empty(path, ignored) || IsSnapshot(path)))) {
    return absl::InvalidArgumentError(absl::StrCat(
        path, " exists and is not a snapshot; choose another name"));
  }
  StoreCounts counts;
  CUBEPLAN_RETURN_IF_ERROR(WriteWhole(path, [&](const std::string& partial) {
    return WriteSnapshot(partial, [&](const RecordSink& write) {
      counts = {};
      return ExportRecords(store, write, counts);
    });
  }));
  return counts;
}

// The plans and measurements of a snapshot or a store.
absl::Status ReadRecords(const std::string& path, const RecordSink& sink) {
  if (IsSnapshot(path)) return ReadSnapshot(path, sink);
  const auto database = Database::Open(path, Database::Mode::kExisting);
  if (!database.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot merge ", path, ", which is no snapshot and no usable store (",
        database.status().message(), ")"));
  }
  PlanStore source(**database, Versions());
  CUBEPLAN_RETURN_IF_ERROR(source.ListPlans(sink));
  return source.ListMeasurements(sink);
}

// Records on their way into a store, a transaction's worth at a time.
struct Incoming {
  absl::Status Take(const v1::Record& record) {
    if (record.has_plan()) {
      CUBEPLAN_ASSIGN_OR_RETURN(StoredPlan entry, FromProto(record.plan()));
      CUBEPLAN_ASSIGN_OR_RETURN(entry.query, Canonicalise(entry.query));
      for (Plan& plan : entry.plans) plan.stale = false;
      plans.push_back(std::move(entry));
    } else if (record.has_measurement()) {
      CUBEPLAN_ASSIGN_OR_RETURN(StoredMeasurement timed,
                                FromProto(record.measurement()));
      Query& query = timed.measurement.query;
      CUBEPLAN_ASSIGN_OR_RETURN(query, Canonicalise(query));
      measurements.push_back(std::move(timed));
    }
    return absl::OkStatus();
  }

  bool is_full() const {
    return plans.size() + measurements.size() >= kMaxBatchRows;
  }

  absl::Status AddTo(PlanStore& store, StoreCounts& counts) {
    std::vector<const StoredPlan*> entries;
    entries.reserve(plans.size());
    for (const StoredPlan& entry : plans) entries.push_back(&entry);
    CUBEPLAN_ASSIGN_OR_RETURN(const int64_t new_plans, store.AddPlans(entries));
    CUBEPLAN_ASSIGN_OR_RETURN(const int64_t new_times,
                              store.AddMeasurements(measurements));
    counts.plans += new_plans;
    counts.measurements += new_times;
    plans.clear();
    measurements.clear();
    return absl::OkStatus();
  }

  std::vector<StoredPlan> plans;
  std::vector<StoredMeasurement> measurements;
};

}  // namespace

absl::Status BackUpStore(const std::string& store_path,
                         const std::string& backup_path) {
  CUBEPLAN_ASSIGN_OR_RETURN(const auto database,
                            OpenStore(store_path, Database::Mode::kExisting));
  if (std::error_code ignored; fs::exists(backup_path, ignored)) {
    return absl::InvalidArgumentError(absl::StrCat(
        backup_path, " exists already; a backup goes into a new file"));
  }
  return WriteWhole(backup_path, [&](const std::string& partial) {
    return database->Scan([&](Connection& db) {
      try {
        db.Run("VACUUM INTO ?", partial);
      } catch (const SQLite::Exception& error) {
        if (!IsOfWriting(error)) throw;
        return NoRoomFor(backup_path, error.what());
      }
      return absl::OkStatus();
    });
  });
}

absl::StatusOr<StoreCounts> ExportSnapshot(const std::string& store_path,
                                           const std::string& snapshot_path) {
  CUBEPLAN_ASSIGN_OR_RETURN(const auto database,
                            OpenStore(store_path, Database::Mode::kExisting));
  PlanStore store(*database, Versions());
  return WriteSnapshotOf(store, snapshot_path);
}

absl::StatusOr<StoreCounts> ExportSnapshotOf(const RecordSource& source,
                                             const std::string& snapshot_path) {
  // The answers of measurements are worked out by queries to a store, so the
  // records go into one of their own first.
  const std::string copy = PartialPathOf(snapshot_path);
  if (!std::ofstream(copy)) return CannotWrite(snapshot_path);
  const absl::Cleanup tidy = [&] {
    for (const char* end : {"", "-wal", "-shm"}) unlink((copy + end).c_str());
  };
  const auto database = Database::Open(copy, Database::Mode::kCreate);
  if (!database.ok())
    return NoRoomFor(snapshot_path, database.status().message());
  PlanStore store(**database, Versions());
  StoreCounts copied;
  Incoming incoming;
  const auto add = [&] {
    const absl::Status status = incoming.AddTo(store, copied);
    return status.ok() ? status : NoRoomFor(snapshot_path, status.message());
  };
  const auto take = [&](const v1::Record& record) {
    CUBEPLAN_RETURN_IF_ERROR(incoming.Take(record));
    return incoming.is_full() ? add() : absl::OkStatus();
  };
  CUBEPLAN_RETURN_IF_ERROR(source(
      [&](const StoredPlan& entry) {
        v1::Record record;
        ToProto(entry, record.mutable_plan());
        return take(record);
      },
      [&](const StoredMeasurement& timed) {
        v1::Record record;
        ToProto(timed, record.mutable_measurement());
        return take(record);
      }));
  CUBEPLAN_RETURN_IF_ERROR(add());
  return WriteSnapshotOf(store, snapshot_path);
}

absl::StatusOr<StoreCounts> MergeIntoStore(const std::string& store_path,
                                           const std::string& source_path) {
  // Read it all once, so that nothing of a damaged file gets in.
  const absl::Status sound = ReadRecords(
      source_path,
      [](const v1::Record& record) { return Incoming().Take(record); });
  if (!sound.ok()) return absl::InvalidArgumentError(sound.message());

  CUBEPLAN_ASSIGN_OR_RETURN(const auto database,
                            OpenStore(store_path, Database::Mode::kCreate));
  PlanStore store(*database, Versions());
  StoreCounts counts;
  Incoming incoming;
  CUBEPLAN_RETURN_IF_ERROR(
      ReadRecords(source_path, [&](const v1::Record& record) {
        CUBEPLAN_RETURN_IF_ERROR(incoming.Take(record));
        return incoming.is_full() ? incoming.AddTo(store, counts)
                                  : absl::OkStatus();
      }));
  CUBEPLAN_RETURN_IF_ERROR(incoming.AddTo(store, counts));
  return counts;
}

}  // namespace cubeplan
