#include "planner/explorer.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "domain/arith.h"

namespace cubeplan {
namespace {

// The options to try below one draft before giving it up. Only pins make the
// first ones fail.
constexpr int64_t kAttemptsPerDraft = 512;
// Likewise for the whole space, so that impossible pins are refused quickly.
constexpr int64_t kAttemptsInAll = 200'000;

// Estimates are least sure across templates, so the best of each stays in the
// running unless it is this much slower than the best of all.
constexpr double kTemplateSlack = 1.15;

int DifferingCells(const Tiling& a, const Tiling& b) {
  int count = a.template_name == b.template_name ? 0 : 1;
  for (const TilingField& field : kTilingFields) {
    count += a.*field.value == b.*field.value ? 0 : 1;
  }
  return count;
}

}  // namespace

Structure StructureOf(const BoundQuery& query, const Tiling& t) {
  const Problem& p = query.workload.problem;
  const auto templates = query.kernel->templates();
  const int64_t k = std::min(p.k, t.single_k);
  return {std::ranges::find(templates, absl::string_view(t.template_name)) -
              templates.begin(),
          t.base_m,
          t.base_n,
          CeilDiv(MatrixRows(p), t.single_m * t.l2_m_tiles),
          CeilDiv(p.n, t.single_n * t.l2_n_tiles),
          CeilDiv(p.k, t.single_k),
          t.batch_cores,
          (t.step_ka * t.base_k >= k && t.single_n > t.base_n ? 1 : 0) +
              (t.step_kb * t.base_k >= k && t.single_m > t.base_m ? 2 : 0)};
}

void KeepFastest(const BoundQuery& query, size_t limit, bool distinct,
                 std::vector<TimedTiling>& tilings) {
  // Tilings are large, so only their indices are sorted.
  std::vector<std::pair<double, size_t>> order(tilings.size());
  for (size_t i = 0; i < order.size(); ++i) {
    order[i] = {tilings[i].timing.task_us, i};
  }
  std::ranges::sort(order);
  std::vector<TimedTiling> kept;
  kept.reserve(std::min(limit, order.size()));
  std::vector<Structure> seen;
  for (const auto& [time_us, i] : order) {
    const bool full = kept.size() >= limit;
    if (full && (!distinct || time_us > order[0].first * kTemplateSlack)) break;
    if (distinct) {
      const Structure structure = StructureOf(query, tilings[i].tiling);
      if (std::ranges::any_of(seen, [&](const Structure& other) {
            return other[0] == structure[0] && (full || other == structure);
          })) {
        continue;
      }
      seen.push_back(structure);
    }
    kept.push_back(std::move(tilings[i]));
  }
  tilings.clear();
  std::ranges::move(kept, std::back_inserter(tilings));
}

Explorer::Explorer(const BoundQuery& query, const TilingFilter& filter,
                   const ShouldStop& should_stop)
    : query_(query),
      filter_(filter),
      should_stop_(should_stop),
      space_(query.kernel->Space(query.workload, query.cells)),
      pinned_(!IsBlank(query.cells)) {}

bool Explorer::Allows(const Tiling& tiling) const {
  if (pinned_ && !Matches(tiling, query_.cells)) return false;
  return BreaksNoRule(query_.kernel->Check(query_.workload, tiling)) &&
         (!filter_ || filter_(tiling));
}

TimedTiling Explorer::Estimate(const Tiling& tiling) const {
  return {.tiling = tiling,
          .timing = space_->Estimate(tiling),
          .time_kind = TimeKind::kEstimated};
}

bool Explorer::Stopped() {
  stopped_ = stopped_ || (should_stop_ && should_stop_());
  return stopped_;
}

// Depth first from `stage`, until a tiling is allowed or the attempts run out.
bool Explorer::Descend(int stage, const Tiling& draft, Breadth breadth,
                       int64_t& attempts, Tiling& leaf) const {
  if (stage == space_->stages()) {
    if (!Allows(draft)) return false;
    leaf = draft;
    return true;
  }
  bool found = false;
  space_->VisitOptions(stage, draft, breadth, [&](const Tiling& option) {
    found = Descend(stage + 1, option, breadth, attempts, leaf);
    return found || --attempts <= 0;
  });
  return found;
}

bool Explorer::FirstBelow(int stage, const Tiling& draft, Breadth breadth,
                          Tiling& leaf) const {
  int64_t attempts = kAttemptsPerDraft;
  return Descend(stage + 1, draft, breadth, attempts, leaf);
}

std::optional<Tiling> Explorer::First() {
  std::optional<Tiling> first;
  int64_t attempts_in_all = kAttemptsInAll;
  space_->VisitOptions(0, {}, Breadth::kAll, [&](const Tiling& option) {
    int64_t attempts = kAttemptsPerDraft;
    if (Tiling leaf; Descend(1, option, Breadth::kAll, attempts, leaf)) {
      first = std::move(leaf);
    }
    attempts_in_all -= kAttemptsPerDraft - attempts;
    return first.has_value() || attempts_in_all <= 0;
  });
  if (first) return first;
  // Pins may ask for a tiling outside the documented space.
  Tiling completed = query_.kernel->Complete(query_.workload, query_.cells);
  if (Allows(completed)) return completed;
  return std::nullopt;
}

std::vector<TimedTiling> Explorer::Beam(const BeamShape& shape) {
  std::vector<TimedTiling> beam;
  std::vector<Tiling> parents(1);
  double cutoff_us = shape.cutoff_us;
  // Anything slower than this has no place in a full beam.
  double entry_us = std::numeric_limits<double>::infinity();
  const auto trim = [&] {
    KeepFastest(query_, shape.results, shape.distinct, beam);
    if (beam.size() < shape.results) return;
    entry_us =
        std::max(beam.back().timing.task_us,
                 shape.distinct ? beam[0].timing.task_us * kTemplateSlack : 0);
  };
  Tiling leaf;
  for (int stage = 0; stage < space_->stages(); ++stage) {
    for (const Tiling& parent : parents) {
      space_->VisitOptions(stage, parent, shape.breadth, [&](const Tiling& t) {
        if (!beam.empty() && Stopped()) return true;
        if (space_->BoundUs(stage, t) > cutoff_us ||
            !FirstBelow(stage, t, shape.breadth, leaf) || leaf == parent) {
          return false;
        }
        const Timing timing = space_->Estimate(leaf);
        if (timing.task_us >= entry_us) return false;
        cutoff_us = std::min(cutoff_us, timing.task_us * shape.slack);
        beam.push_back({leaf, timing, TimeKind::kEstimated});
        if (beam.size() > 2 * shape.results + 4) trim();
        return false;
      });
    }
    trim();
    parents.clear();
    for (const TimedTiling& timed : beam) {
      if (parents.size() < shape.width ||
          std::ranges::find(parents, timed.tiling.template_name,
                            &Tiling::template_name) == parents.end()) {
        parents.push_back(timed.tiling);
      }
    }
  }
  return beam;
}

Tiling Explorer::NearestBelow(int stage, Tiling draft,
                              const Tiling& origin) const {
  for (++stage; stage < space_->stages(); ++stage) {
    Tiling nearest = draft;
    int least = std::numeric_limits<int>::max();
    space_->VisitOptions(stage, draft, Breadth::kAll, [&](const Tiling& t) {
      if (const int count = DifferingCells(t, origin); count < least) {
        least = count;
        nearest = t;
      }
      // An option that changes nothing keeps the origin's own decision.
      return t == draft;
    });
    draft = std::move(nearest);
  }
  return draft;
}

std::vector<TimedTiling> Explorer::Neighbours(const Tiling& origin, int stage,
                                              double cutoff_us, size_t limit) {
  std::vector<TimedTiling> found;
  Tiling first;
  space_->VisitOptions(stage, origin, Breadth::kAll, [&](const Tiling& t) {
    if (t == origin || space_->BoundUs(stage, t) > cutoff_us) return false;
    // The later decisions as the origin made them, and as they come by default.
    const Tiling nearest = NearestBelow(stage, t, origin);
    if (Allows(nearest)) found.push_back(Estimate(nearest));
    if (FirstBelow(stage, t, Breadth::kAll, first) && first != nearest) {
      found.push_back(Estimate(first));
    }
    return Stopped();
  });
  KeepFastest(query_, limit, false, found);
  return found;
}

}  // namespace cubeplan
