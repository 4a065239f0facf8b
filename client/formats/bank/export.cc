// Rows become bank entries. One key serves many problems and the operator
// validates nothing, so a tiling is written only if it is legal for them all.

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "client/formats/bank/bank.h"
#include "client/formats/plan_table.h"
#include "client/formats/text/cells.h"
#include "domain/m_range.h"
#include "domain/status_macros.h"
#include "domain/type_facts.h"

namespace cubeplan::formats {
namespace {

constexpr int64_t kMaxIntervalLength = 65536;
// Of the tilings that rows offer for one key, so many are tried on them all.
constexpr size_t kMaxCandidates = 8;
constexpr char kDefaultStands[] =
    "the operator's default stands, so it needs no entry";

// One M of one row, under one of its keys.
struct Use {
  const CheckedRow* row = nullptr;
  int64_t m = 0;
  size_t key_index = 0;
  bool wants_entry = false;  // Otherwise the default stands.

  Tiling tiling() const {
    return AdaptToM(row->query.problem, *row->plan.tiling, m);
  }
  Query query() const {
    Query single = row->query;
    single.m_min = 0;
    single.problem.m = m;
    return single;
  }
  std::string key() const {
    const Bank& bank = *FamilyOf(row->query.kernel).bank;
    return PackedKey(bank.keys_of(query().problem)[key_index]);
  }
};

// The cores that the operator runs on, which name its bank.
int64_t BankCores(const CheckedRow& row) {
  return ParseInteger(row.row.Get(kBankCoresColumn))
      .value_or(row.query.chip.cube_cores);
}

// Each aligned M of an interval has a key, and so has each run between them.
void AddUses(const CheckedRow& row, std::vector<Use>& uses, Exported& out) {
  const int64_t most = row.query.problem.m;
  if (NeedsOwnKernel(row.row, row.query.chip)) {
    return out.Omit(row, "its operator reads no bank");
  }
  if (most - row.least_m() >= kMaxIntervalLength) {
    return out.Omit(row, "its interval is past the limit of ",
                    kMaxIntervalLength, " values of M");
  }
  const Bank& bank = *FamilyOf(row.query.kernel).bank;
  std::string obstacle = bank.why_ignored(row.plan);
  if (obstacle.empty()) {
    obstacle = IsOperatorDefault(row)
                   ? kDefaultStands
                   : bank.obstacle(row.query.problem, *row.plan.tiling);
  }
  const size_t keys = bank.keys_of(row.query.problem).size();
  if (!obstacle.empty()) out.Omit(row, obstacle);
  for (int64_t m = row.least_m(); m <= most; ++m) {
    if (m == most || m % kFractalRows == 0 || (m + 1) % kFractalRows == 0) {
      for (size_t key = 0; key < keys; ++key)
        uses.push_back({&row, m, key, obstacle.empty()});
    }
  }
}

// Below its m_max, an interval may lose a little to the operator's default.
// Under limits, the baseline is not that default.
bool MustGainAtEachKey(const CheckedRow& row) {
  const Constraints& limits = row.query.constraints;
  return row.query.m_min > 0 && limits.max_cores == 0 &&
         limits.l1_budget_bytes == 0 && !limits.deterministic;
}

// Whether the operator runs the tiling of `plan`, the answer to `query`, when
// it has no entry.
absl::StatusOr<bool> RunsUnasked(Query query, const Plan& plan,
                                 const ExportOptions& options) {
  Constraints& limits = query.constraints;
  if (!plan.baseline || plan.baseline->tiling != plan.tiling ||
      limits.l1_budget_bytes > 0 ||
      (limits.max_cores > 0 && limits.max_cores < query.chip.cube_cores)) {
    return false;
  }
  if (!std::exchange(limits.deterministic, false)) return true;
  CUBEPLAN_ASSIGN_OR_RETURN(const Plan free, options.evaluate(query));
  return free.baseline && free.baseline->tiling == plan.tiling;
}

struct Verdict {
  std::string objection;  // Empty if the tiling may be written.
  double total_us = 0;    // Over the rows, by their counts.
};

absl::StatusOr<Verdict> Judge(const Use& donor, const std::vector<Use>& uses,
                              const ExportOptions& options) {
  Verdict verdict;
  double default_us = 0;
  bool is_default = true;
  for (const Use& use : uses) {
    const int64_t count = CountOf(use.row->row).value_or(1);
    Query query = use.query();
    query.tiling = AsPartial(donor.tiling());
    CUBEPLAN_ASSIGN_OR_RETURN(const Plan plan, options.evaluate(query));
    // The family's own verdict covers every problem of the key.
    if (!plan.deployable && !plan.other_operator_likely) {
      const Problem& p = query.problem;
      verdict.objection = absl::StrFormat(
          "no tiling given is known to be safe for all the problems that share "
          "its key; for %dx%dx%d %s: %s",
          p.m, p.n, p.k, NameOf(p.a_dtype), plan.message);
      return verdict;
    }
    if (is_default) {
      CUBEPLAN_ASSIGN_OR_RETURN(is_default, RunsUnasked(query, plan, options));
    }
    verdict.total_us += count * plan.predicted_us;
    default_us += count * (plan.baseline ? plan.baseline->predicted_us
                                         : plan.predicted_us);
  }
  // A default is judged as the operator launches it by itself. From an entry,
  // the same cells can reach another kernel, and give wrong sums.
  if (is_default) {
    verdict.objection = kDefaultStands;
  } else if (MustGainAtEachKey(*donor.row) && verdict.total_us > default_us) {
    verdict.objection =
        "at some M of its interval the operator's default is faster, and those "
        "keys get no entry";
  }
  return verdict;
}

// The use whose tiling serves the key fastest, if any is legal for all.
absl::StatusOr<std::optional<Use>> Choose(const std::vector<Use>& uses,
                                          const ExportOptions& options,
                                          Exported& out) {
  std::optional<Use> best;
  Verdict best_verdict;
  std::vector<Tiling> tried;
  for (const Use& use : uses) {
    if (!use.wants_entry || tried.size() == kMaxCandidates ||
        std::ranges::count(tried, use.tiling()) > 0) {
      continue;
    }
    tried.push_back(use.tiling());
    CUBEPLAN_ASSIGN_OR_RETURN(const Verdict verdict, Judge(use, uses, options));
    const bool is_legal = verdict.objection.empty();
    if (!best || (is_legal && verdict.total_us < best_verdict.total_us)) {
      best_verdict = verdict;
      if (is_legal) best = use;
    }
  }
  for (const Use& use : uses) {
    if (!best) {
      if (use.wants_entry) out.Omit(*use.row, best_verdict.objection);
    } else if (use.row->query.m_min == 0 && use.tiling() != best->tiling()) {
      out.Omit(*use.row,
               "it shares its key with another row, whose tiling is legal "
               "for both and was written");
    }
  }
  return best;
}

std::string FileNameOf(const CheckedRow* row) {
  return absl::StrFormat("%s_%d_AiCore_%s_runtime_kb.json",
                         row->query.chip.name, BankCores(*row),
                         FamilyOf(row->query.kernel).op_type);
}

// `rows` are those for one file.
absl::Status WriteBank(Rows rows, const ExportOptions& options, Exported& out) {
  const Query& first = rows[0]->query;
  const FamilyFormats& family = FamilyOf(first.kernel);
  // What the entries that the bank already has are judged under.
  Query setting = {.chip = first.chip,
                   .constraints = {.max_cores = BankCores(*rows[0]),
                                   .cann = first.constraints.cann}};
  std::vector<Use> uses;
  for (const CheckedRow* row : rows) {
    // Rows for several releases share the file, so it must hold for them all.
    if (row->query.constraints.cann != first.constraints.cann) {
      setting.constraints.cann = Cann::kAll;
    }
    AddUses(*row, uses, out);
  }
  JsonCells fresh;
  int64_t unlikely = 0;
  for (const std::vector<Use>& sharing :
       GroupedBy(uses, std::mem_fn(&Use::key))) {
    CUBEPLAN_ASSIGN_OR_RETURN(const auto use, Choose(sharing, options, out));
    fresh.emplace_back(
        sharing[0].key(),
        use ? BankLine(use->query(), use->tiling(), use->key_index) : "");
    unlikely += use && use->row->plan.other_operator_likely;
  }
  const std::string name = FileNameOf(rows[0]);
  CUBEPLAN_ASSIGN_OR_RETURN(const bool changed,
                            UpdateBank(name, setting, fresh, options, out));
  if (!changed) return absl::OkStatus();
  if (unlikely > 0) {
    out.Note("the framework is not likely to run ", family.op_type, " for ",
             unlikely,
             " of the lines written, and they would then have no effect; check "
             "the type in a profile");
  }
  out.Note("to install it, copy it to $TUNE_BANK_PATH/", first.chip.name,
           "/unified_bank/", name,
           ", keep it writable, and restart the process",
           family.bank->install_note);
  return absl::OkStatus();
}

}  // namespace

bool IsOperatorDefault(const CheckedRow& row) {
  // The operator knows nothing of a row's limits, which the baseline obeys.
  const Constraints& limits = row.query.constraints;
  return row.plan.baseline.has_value() &&
         row.plan.baseline->tiling == row.plan.tiling &&
         limits.l1_budget_bytes == 0 &&
         (!limits.deterministic ||
          row.plan.stock_us == row.plan.predicted_us) &&
         (limits.max_cores == 0 || limits.max_cores >= BankCores(row));
}

absl::Status ExportBank(Rows rows, const ExportOptions& options,
                        Exported& out) {
  for (const Rows same_file : GroupedBy(rows, FileNameOf)) {
    CUBEPLAN_RETURN_IF_ERROR(WriteBank(same_file, options, out));
  }
  return absl::OkStatus();
}

}  // namespace cubeplan::formats
