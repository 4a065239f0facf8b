#ifndef CUBEPLAN_CLIENT_CACHE_H_
#define CUBEPLAN_CLIENT_CACHE_H_

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <shared_mutex>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "domain/canonical.h"
#include "domain/plan.h"
#include "domain/query.h"

namespace cubeplan {

// The plans that a client has at hand: a snapshot's, which stay, and the latest
// `capacity` answers of a server. Thread-safe.
class PlanCache {
 public:
  // The tilings that were measured fastest inside a range, by M.
  using Winners = std::map<int64_t, Tiling>;

  explicit PlanCache(int64_t capacity) : capacity_(capacity) {}

  // Returns how many of its entries are stale: an older release wrote them,
  // under rules that may have let unsafe tilings through. With `keep_stale`
  // their plans are marked, and otherwise they are left out.
  absl::StatusOr<int64_t> LoadSnapshot(const std::string& path,
                                       bool keep_stale);
  // Ignores plans that were cut short. `find_winners` is called for a new
  // range, which is not kept if that fails, or FindTiling would overlook them.
  void Remember(const Query& query, const std::vector<Plan>& plans,
                absl::FunctionRef<absl::StatusOr<Winners>()> find_winners);
  // Drops the servers' answers.
  void Forget();

  // A legal tiling of the query's M, a measured one, or else that of its own
  // plan or of a range.
  std::optional<Tiling> FindTiling(const Query& query) const;
  // The answer to this very M or range; empty if there is none. Entries are
  // canonical, so a query that is not finds nothing.
  std::vector<Plan> FindExact(const Query& query) const;
  // The same for one M. It copies the plan straight into `plan`, since even a
  // move of one is slow. False if there is none.
  bool FindOne(const Query& query, absl::StatusOr<Plan>& plan) const;
  // A part of a wider range. The interval that is shortened has its tiling but
  // no times, which only a server can work out.
  std::vector<Plan> FindInRange(const CanonicalQuery& query) const;

  bool empty() const;

 private:
  struct Entry {
    Query query;  // Canonical.
    std::vector<Plan> plans;
    Winners winners;  // Only of a range from a server.
  };
  enum class Match : uint8_t { kExact, kInRange };

  using Entries = std::unordered_multimap<size_t, Entry>;
  using Slot = std::pair<Entries::const_iterator, Entries::const_iterator>;

  // These need the lock.
  const Entry* Best(const Query& query, Match match) const;
  static const Entry* Best(Slot slot, const Query& query, Match match);
  static const Tiling* WinnerIn(Slot ranges, const Query& query);
  static const Tiling* MeasuredIn(Slot singles, const Query& query,
                                  absl::string_view kernel);
  std::optional<Tiling> TilingOf(const Query& query) const;
  void DropOldest();

  const int64_t capacity_;
  mutable std::shared_mutex mutex_;
  // The ranges of one question share a slot; each single M has its own.
  Entries entries_;
  std::deque<std::pair<size_t, const Entry*>> remembered_;  // Oldest first.
};

}  // namespace cubeplan

#endif  // CUBEPLAN_CLIENT_CACHE_H_
