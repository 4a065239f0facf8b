// Rows become bank entries. One key serves many problems and the operator
// validates nothing, so a tiling is written only if it is legal for them all.

#include "client/formats/vendor/bank.h"

#include <algorithm>
#include <optional>
#include <set>
#include <sstream>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/formats/columns.h"
#include "client/formats/export/exporters.h"
#include "client/formats/plan_table.h"
#include "client/formats/text/cells.h"
#include "client/formats/text/json.h"
#include "client/formats/text/source.h"
#include "client/formats/text/wording.h"
#include "domain/arith.h"
#include "domain/m_range.h"
#include "domain/status_macros.h"
#include "domain/type_facts.h"

namespace cubeplan::formats {
namespace {

constexpr int64_t kMaxIntervalLength = 65536;
// Of the tilings that rows offer for one key, so many are tried on them all.
constexpr size_t kMaxCandidates = 8;

// One M of one row.
struct Use {
  const CheckedRow* row = nullptr;
  int64_t m = 0;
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
};

// Keeps the order in which keys first came.
template <typename Value>
class OrderedMap {
 public:
  Value& operator[](const std::string& key) {
    const auto [at, is_new] = index_.try_emplace(key, items_.size());
    if (is_new) items_.emplace_back(key, Value());
    return items_[at->second].second;
  }
  const std::vector<std::pair<std::string, Value>>& items() const {
    return items_;
  }

 private:
  std::map<std::string, size_t> index_;
  std::vector<std::pair<std::string, Value>> items_;
};

using UsesByKey = OrderedMap<std::vector<Use>>;

// The cores that the operator runs on, which name its bank.
int64_t BankCores(const CheckedRow& row) {
  return ParseInteger(row.row.Get(kBankCoresColumn))
      .value_or(row.query.chip.cube_cores);
}

// Why no entry may hold the row's tiling; empty if one may.
std::string Obstacle(const CheckedRow& row) {
  const Problem& p = row.query.problem;
  const Tiling& tiling = *row.plan.tiling;
  if (IsOperatorDefault(row)) {
    return "the operator's default stands, so it needs no entry";
  }
  if (!absl::EndsWith(tiling.template_name, "split_k") &&
      (p.k_bank_rounded || p.k % BankUnitOfK(p) != 0)) {
    return "its key would also serve every K that rounds to the same size, and "
           "this template would sum those wrongly; pad K to a multiple of 16";
  }
  return "";
}

// Each aligned M of an interval has a key, and so has each run between them.
void AddUses(const CheckedRow& row, UsesByKey& uses, Omissions& omissions) {
  const int64_t most = row.query.problem.m;
  const int64_t least = row.query.m_min > 0 ? row.query.m_min : most;
  if (absl::StrContains(row.row.Get(kNotesColumn), kNeedsOwnKernel)) {
    omissions.Add(row, "its operator reads no bank");
    return;
  }
  if (most - least >= kMaxIntervalLength) {
    omissions.Add(row, absl::StrCat("its interval is past the limit of ",
                                    kMaxIntervalLength, " values of M"));
    return;
  }
  const std::string obstacle = Obstacle(row);
  if (!obstacle.empty()) omissions.Add(row, obstacle);
  for (int64_t m = least; m <= most; ++m) {
    if (m != most && m % kFractalRows != 0 && (m + 1) % kFractalRows != 0)
      continue;
    const Use use = {&row, m, obstacle.empty()};
    const absl::StatusOr<std::string> key = BankKeyOf(use.query().problem);
    if (key.ok()) {
      uses[*key].push_back(use);
    } else {
      omissions.Add(row, std::string(key.status().message()));
    }
  }
}

// The extremes of what shares the key of `p`: the least and the greatest size
// on each rounded axis, fp32 with and without HF32, and the widest bias.
std::vector<Problem> Siblings(Problem p) {
  p.bias_dtype.reset();
  std::vector<Problem> siblings = {p};
  const auto vary = [&](int64_t Problem::* size, bool Problem::* rounded,
                        int64_t unit) {
    if (p.*size % unit == 0 && !(p.*rounded)) return;
    std::vector<Problem> varied;
    for (Problem sibling : siblings) {
      sibling.*rounded = false;
      for (const int64_t below : {unit - 1, int64_t{1}}) {
        sibling.*size = RoundUp(p.*size, unit) - below;
        varied.push_back(sibling);
      }
    }
    siblings = std::move(varied);
  };
  vary(&Problem::m, &Problem::m_bank_rounded, kFractalRows);
  vary(&Problem::n, &Problem::n_bank_rounded, kFractalRows);
  vary(&Problem::k, &Problem::k_bank_rounded, BankUnitOfK(p));
  if (BitsOf(p.a_dtype) != 32) return siblings;
  for (Problem sibling : std::vector(siblings)) {
    sibling.a_dtype = sibling.b_dtype =
        p.a_dtype == DataType::kFp32 ? DataType::kHf32 : DataType::kFp32;
    siblings.push_back(sibling);
  }
  return siblings;
}

// A search compares an interval with the operator's default only at its m_max.
// Under limits, the baseline is not that default.
bool MustGainAtEachKey(const CheckedRow& row) {
  return row.query.m_min > 0 && row.query.constraints == Constraints{};
}

struct Verdict {
  std::string objection;  // Empty if the tiling may be written.
  double total_us = 0;    // Over the rows, by their counts.
};

absl::StatusOr<Verdict> Judge(const Use& donor, const std::vector<Use>& uses,
                              const ExportOptions& options) {
  Verdict verdict;
  std::vector<std::pair<Query, double>> checks;
  for (const Use& use : uses) {
    const auto count = static_cast<double>(CountOf(use.row->row).value_or(1));
    const Query query = use.query();
    const auto same = std::ranges::find_if(checks, [&](const auto& check) {
      return check.first.problem == query.problem &&
             check.first.constraints == query.constraints;
    });
    if (same == checks.end()) {
      checks.emplace_back(query, count);
    } else {
      same->second += count;
    }
  }
  for (const Problem& sibling : Siblings(donor.query().problem)) {
    if (sibling == donor.query().problem) continue;
    checks.emplace_back(donor.query(), 0).first.problem = sibling;
  }
  double default_us = 0;
  for (auto& [query, count] : checks) {
    query.tiling = AsPartial(donor.tiling());
    CUBEPLAN_ASSIGN_OR_RETURN(const Plan plan, options.evaluate(query));
    if (plan.status != PlanStatus::kOk) {
      const Problem& p = query.problem;
      verdict.objection = absl::StrFormat(
          "no tiling given is legal for all the problems that share its key; "
          "for %dx%dx%d %s: %s",
          p.m, p.n, p.k, NameOf(p.a_dtype), plan.message);
      return verdict;
    }
    verdict.total_us += count * plan.predicted_us;
    default_us += count * (plan.baseline ? plan.baseline->predicted_us
                                         : plan.predicted_us);
  }
  if (MustGainAtEachKey(*donor.row) && verdict.total_us > default_us) {
    verdict.objection =
        "at some M of its interval the operator's default is faster, and those "
        "keys get no entry";
  }
  return verdict;
}

// The use whose tiling serves the key fastest, if any is legal for all.
absl::StatusOr<std::optional<Use>> Choose(const std::vector<Use>& uses,
                                          const ExportOptions& options,
                                          Omissions& omissions) {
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
      if (use.wants_entry) omissions.Add(*use.row, best_verdict.objection);
    } else if (use.row->query.m_min == 0 && use.tiling() != best->tiling()) {
      omissions.Add(*use.row,
                    "it shares its key with another row, whose tiling is legal "
                    "for both and was written");
    }
  }
  return best;
}

struct Entry {
  std::string key;  // Empty where it is not one that a row could have.
  std::string line;
};

absl::StatusOr<std::vector<Entry>> ExistingEntries(
    const std::string& name, const ExportOptions& options) {
  CUBEPLAN_ASSIGN_OR_RETURN(const std::string text, options.existing(name));
  std::istringstream stream(text);
  Source lines(stream, absl::StrCat("the existing ", name));
  std::vector<Entry> entries;
  int64_t number = 0;
  for (std::string line; lines.NextLine(line);) {
    ++number;
    if (Trimmed(line).empty()) continue;
    const absl::StatusOr<JsonCells> cells = ParseJson(line);
    Fields fields(cells.value_or(JsonCells()), "");
    if (!fields.Has("info_dict.m")) {
      return absl::InvalidArgumentError(absl::StrCat(
          lines.Origin(number),
          ": this is no bank entry, so nothing was written; mend the file, or "
          "export to another place"));
    }
    entries.push_back(
        {BankKeyOf(fields).value_or(""), std::string(Trimmed(line))});
  }
  CUBEPLAN_RETURN_IF_ERROR(lines.status());
  return entries;
}

// `entries` in place of the lines with their keys, or after the last line.
OutputFile Merge(const std::string& name, const std::vector<Entry>& existing,
                 const std::vector<Entry>& entries,
                 std::vector<std::string>& notes) {
  std::map<std::string, std::string> unplaced;
  for (const auto& [key, line] : entries) unplaced.emplace(key, line);
  std::set<std::string> replaced;
  int64_t kept = 0;
  OutputFile file{.name = name};
  for (const auto& [key, line] : existing) {
    if (auto newer = unplaced.extract(key)) {
      replaced.insert(key);
      absl::StrAppend(&file.contents, newer.mapped(), "\n");
    } else if (!replaced.contains(key)) {
      ++kept;
      absl::StrAppend(&file.contents, line, "\n");
    }
  }
  for (const auto& [key, line] : entries) {
    if (unplaced.contains(key)) absl::StrAppend(&file.contents, line, "\n");
  }
  notes.push_back(absl::StrFormat("%s: %d new, %d replaced, %d kept", name,
                                  unplaced.size(), replaced.size(), kept));
  return file;
}

std::string HowToInstall(const std::string& name) {
  return absl::StrFormat(
      "to install it, copy it to $TUNE_BANK_PATH/%s/unified_bank/%s, keep it "
      "writable, and restart the process. aclnnMatmul sends only some shapes "
      "to MatMulV3: check the type in a profile",
      ParseBankName(name)->chip, name);
}

}  // namespace

bool IsOperatorDefault(const CheckedRow& row) {
  // The operator knows nothing of a row's limits, which the baseline obeys.
  const Constraints& limits = row.query.constraints;
  return row.query.kernel == kBankKernel && row.plan.baseline.has_value() &&
         row.plan.baseline->tiling == row.plan.tiling &&
         limits.l1_budget_bytes == 0 &&
         (limits.max_cores == 0 || limits.max_cores >= BankCores(row));
}

absl::StatusOr<Exported> ExportBank(Rows rows, const ExportOptions& options,
                                    Omissions& omissions) {
  OrderedMap<UsesByKey> banks;
  for (const CheckedRow* row : rows) {
    AddUses(*row, banks[FileNameOf({row->query.chip.name, BankCores(*row)})],
            omissions);
  }
  Exported out;
  for (const auto& [name, keys] : banks.items()) {
    CUBEPLAN_ASSIGN_OR_RETURN(const std::vector<Entry> existing,
                              ExistingEntries(name, options));
    std::vector<Entry> entries;
    std::set<std::string> unwritten;
    for (const auto& [key, uses] : keys.items()) {
      CUBEPLAN_ASSIGN_OR_RETURN(const std::optional<Use> use,
                                Choose(uses, options, omissions));
      if (!use.has_value()) {
        unwritten.insert(key);
        continue;
      }
      CUBEPLAN_ASSIGN_OR_RETURN(std::string line,
                                BankLine(use->query().problem, use->tiling()));
      entries.push_back({key, std::move(line)});
    }
    const int64_t overruled = std::ranges::count_if(
        existing,
        [&](const Entry& entry) { return unwritten.contains(entry.key); });
    if (overruled > 0) {
      out.notes.push_back(absl::StrCat(
          "warning: the existing ", name, " keeps ", Counted(overruled, "line"),
          " for rows that were not written, and the operator will go on using "
          "those; for its default, export into a new folder"));
    }
    if (entries.empty()) continue;
    out.files.push_back(Merge(name, existing, entries, out.notes));
    out.notes.push_back(HowToInstall(name));
  }
  return out;
}

}  // namespace cubeplan::formats
