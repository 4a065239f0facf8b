#include "planner/explorer.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "domain/arith.h"
#include "domain/operands.h"
#include "domain/tiling_fields.h"
#include "kernels/nest/estimate.h"

namespace cubeplan {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Only pins make the likeliest tilings illegal, and it may take many attempts
// to get round them. So that impossible pins are refused quickly, a look for
// the first tiling gives each draft a few, then many, within a total each time.
constexpr int64_t kFewAttempts = 8;
constexpr int64_t kManyAttempts = 256;
constexpr int64_t kAttemptsInAll = 8192;
// The first stage has many options; those that change more are not neighbours.
constexpr int kNearbyCells = 3;

// About as many as a fast search makes.
constexpr size_t kUsualEstimates = 50;

// The first probes of a kind may fall well short of its best, so each kind
// stays in the running unless it is this much slower than the best of all.
constexpr double kKindSlack = 1.1;

// A tiling is nearly always slower than the least times that are known for it.
// A beam of one tiling counts on these margins, and so spares itself the many
// estimates that would end in a tie. It risks a loss of as much.
constexpr double kMarginOverBound = 1.06;
constexpr double kMarginOverClosedForm = 1.02;

// The same on every run and machine, as the answers must be.
uint64_t HashOf(const Tiling& tiling) {
  uint64_t hash = tiling.template_name.size();
  const auto mix = [&hash](uint64_t word) {
    hash = (std::rotl(hash, 23) ^ word) * 0x9e3779b97f4a7c15;
  };
  mix(tiling.template_name.front());
  for (const TilingField& field : TilingFields()) mix(field.Of(tiling));
  return hash;
}

Kind KindOf(const BoundQuery& query, const Tiling& t) {
  // The family's own copy of the name outlives the tiling.
  const auto templates = query.kernel->templates();
  return {*std::ranges::find(templates, absl::string_view(t.template_name)),
          t.single_k < query.workload.problem.k};
}

int DifferingCells(const Tiling& a, const Tiling& b) {
  int count = a.template_name == b.template_name ? 0 : 1;
  for (const TilingField& field : TilingFields()) {
    count += field.Of(a) == field.Of(b) ? 0 : 1;
  }
  return count;
}

}  // namespace

Structure StructureOf(const BoundQuery& query, const Tiling& t) {
  const Problem& p = query.workload.problem;
  const nest::LoopNest nest = query.kernel->NestOf(query.workload, t);
  const auto* grid = std::get_if<nest::GridOrder>(&nest.order);
  const nest::Extents call = nest.FirstCall(nest.first_block());
  const auto& [a, b] = nest.call.operands;
  // Passes only repeat one grid of cores.
  return {.kind = KindOf(query, t),
          .base_m = a.base,
          .base_n = b.base,
          .m_ways = grid != nullptr ? grid->m_cores : nest.m.count(),
          .n_ways = grid != nullptr ? grid->n_cores : nest.n.count(),
          .k_ways = CeilDiv(p.k, call.k),
          .batch_ways = grid != nullptr ? grid->teams : 1,
          .keeps_a = a.packet_k >= call.k && call.n > b.base,
          .keeps_b = b.packet_k >= call.k && call.m > a.base};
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
    if (full && (!distinct || time_us > order[0].first * kKindSlack)) break;
    if (distinct) {
      const Structure structure = StructureOf(query, tilings[i].tiling);
      if (std::ranges::any_of(seen, [&](const Structure& other) {
            return other.kind == structure.kind && (full || other == structure);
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

namespace {

// The fastest tilings that a beam has met.
class Leaders {
 public:
  Leaders(const BoundQuery& query, const BeamShape& shape)
      : query_(query), shape_(shape) {}

  bool empty() const { return tilings_.empty(); }
  double cutoff_us() const {
    return std::min(shape_.cutoff_us, best_us_ * shape_.slack);
  }

  // What `tiling` must beat to be kept: the last of a full beam, or else the
  // best of its kind.
  double EntryUs(const Tiling& tiling) const {
    if (!shape_.distinct) return last_us_;
    const auto rival =
        std::ranges::find(kinds_, KindOf(query_, tiling), &KindTime::first);
    return std::min(
        best_us_ * std::max(shape_.slack, kKindSlack),
        rival == kinds_.end() ? kInfinity : std::max(last_us_, rival->second));
  }

  void Add(TimedTiling timed) {
    const double us = timed.timing.task_us;
    best_us_ = std::min(best_us_, us);
    if (shape_.width == 1) last_us_ = best_us_;
    const Kind kind = KindOf(query_, timed.tiling);
    auto own = std::ranges::find(kinds_, kind, &KindTime::first);
    if (own == kinds_.end()) own = kinds_.insert(own, {kind, us});
    own->second = std::min(own->second, us);
    tilings_.push_back(std::move(timed));
    is_trimmed_ = false;
    if (tilings_.size() > shape_.results * 3 / 2 + 4) Trim();
  }

  // For the next stage: the first `width`, and the best of each other kind.
  std::vector<TimedTiling> Parents() {
    Trim();
    std::vector<TimedTiling> parents;
    absl::InlinedVector<Kind, 8> seen;
    for (const TimedTiling& timed : tilings_) {
      const Kind kind = KindOf(query_, timed.tiling);
      const bool is_new = std::ranges::find(seen, kind) == seen.end();
      if (is_new) seen.push_back(kind);
      if (parents.size() < shape_.width ||
          (is_new && timed.timing.task_us <= best_us_ * kKindSlack)) {
        parents.push_back(timed);
      }
    }
    return parents;
  }

  std::vector<TimedTiling> Take() && { return std::move(tilings_); }

 private:
  using KindTime = std::pair<Kind, double>;

  void Trim() {
    if (std::exchange(is_trimmed_, true)) return;
    KeepFastest(query_, shape_.results, shape_.distinct, tilings_);
    if (tilings_.size() >= shape_.width)
      last_us_ = tilings_[shape_.width - 1].timing.task_us;
  }

  const BoundQuery& query_;
  const BeamShape& shape_;
  std::vector<TimedTiling> tilings_;
  bool is_trimmed_ = true;
  double best_us_ = kInfinity;
  double last_us_ = kInfinity;
  absl::InlinedVector<KindTime, 8> kinds_;  // The best time of each.
};

}  // namespace

Explorer::Explorer(const BoundQuery& query, const TilingFilter& filter,
                   const ShouldStop& should_stop)
    : query_(query),
      filter_(filter),
      should_stop_(should_stop),
      space_(query.kernel->Space(query.workload, query.cells)),
      pinned_(!IsBlank(query.cells)) {
  least_us_.reserve(kUsualEstimates);
}

bool Explorer::Allows(const Tiling& tiling) const {
  if (pinned_ && !Matches(tiling, query_.cells)) return false;
  return BreaksNoRule(query_.kernel->Check(query_.workload, tiling)) &&
         (!filter_ || filter_(tiling));
}

TimedTiling Explorer::Estimate(const Tiling& tiling) const {
  return {.tiling = tiling,
          .timing = query_.kernel->Estimate(query_.workload, tiling),
          .time_kind = TimeKind::kEstimated};
}

double Explorer::BoundUs(int stage, const Tiling& draft) const {
  return nest::BoundUs(query_.workload,
                       query_.kernel->NestOf(query_.workload, draft),
                       space_->DecidedAfter(stage));
}

bool Explorer::Stopped() {
  stopped_ = stopped_ || (should_stop_ && should_stop_());
  return stopped_;
}

// Depth first from `stage`, until a tiling is allowed or the attempts run out.
bool Explorer::Descend(int stage, const Tiling& draft, int64_t& attempts,
                       Tiling& leaf) const {
  if (stage == space_->stages()) {
    if (!Allows(draft)) return false;
    leaf = draft;
    return true;
  }
  bool found = false;
  space_->VisitOptions(stage, draft, Breadth::kAll, [&](const Tiling& option) {
    found = Descend(stage + 1, option, attempts, leaf);
    return found || --attempts <= 0;
  });
  return found;
}

void Explorer::Offer(const Tiling& tiling, Cutoff cutoff, Probes& probes) {
  // Without pins a space offers only tilings that are safe to estimate, and
  // most are too slow to be worth checking.
  if (pinned_ && !Allows(tiling)) return;
  const double cutoff_us = std::min(
      cutoff(tiling), probes.best ? probes.best->timing.task_us : kInfinity);
  double& least_us = least_us_[HashOf(tiling)];
  if (least_us < cutoff_us) {
    const Timing timing = nest::Estimate(
        query_.workload, query_.kernel->NestOf(query_.workload, tiling),
        query_.kernel->ScalarCostsOf(query_.workload, tiling), cutoff_us,
        estimate_margin_);
    least_us = timing.task_us;
    if (least_us < cutoff_us) {
      if (!pinned_ && !Allows(tiling)) return;
      probes.best = {tiling, timing, TimeKind::kEstimated};
    }
  }
  probes.any_allowed = true;
}

void Explorer::Probe(int stage, const Tiling& draft, Cutoff cutoff,
                     Probes& probes) {
  if (stage == space_->stages()) return Offer(draft, cutoff, probes);
  space_->VisitOptions(stage, draft, Breadth::kProbe, [&](const Tiling& t) {
    Probe(stage + 1, t, cutoff, probes);
    return false;
  });
}

// The best probe below `draft`; if none is allowed, the first tiling that is.
std::optional<TimedTiling> Explorer::BestBelow(int stage, const Tiling& draft,
                                               Cutoff cutoff) {
  Probes probes;
  Probe(stage + 1, draft, cutoff, probes);
  if (probes.any_allowed || stage + 1 == space_->stages())
    return std::move(probes.best);
  Tiling leaf;
  const int64_t allowed =
      spent_attempts_ < kAttemptsInAll ? kManyAttempts : kFewAttempts;
  int64_t attempts = allowed;
  const bool found = Descend(stage + 1, draft, attempts, leaf);
  spent_attempts_ += allowed - attempts;
  if (found) Offer(leaf, cutoff, probes);
  return std::move(probes.best);
}

std::optional<Tiling> Explorer::First() const {
  // Pins may also ask for a tiling outside the documented space.
  Tiling leaf = query_.kernel->Complete(query_.workload, query_.cells);
  bool found = Allows(leaf);
  for (const int64_t each : {kFewAttempts, kManyAttempts}) {
    if (found) break;
    int64_t in_all = kAttemptsInAll;
    space_->VisitOptions(0, {}, Breadth::kAll, [&](const Tiling& option) {
      int64_t attempts = each;
      found = Descend(1, option, attempts, leaf);
      in_all -= each - attempts;
      return found || in_all <= 0;
    });
  }
  if (!found) return std::nullopt;
  return leaf;
}

std::vector<TimedTiling> Explorer::Beam(const BeamShape& shape) {
  Leaders leaders(query_, shape);
  std::vector<TimedTiling> parents(1);
  const bool is_narrow = shape.width == 1;
  const double bound_margin = is_narrow ? kMarginOverBound : 1;
  estimate_margin_ = is_narrow ? kMarginOverClosedForm : 1;
  for (int stage = 0; stage < space_->stages(); ++stage) {
    for (const TimedTiling& parent : parents) {
      const auto entry_us = [&](const Tiling& t) {
        return t == parent.tiling ? 0 : leaders.EntryUs(t);
      };
      space_->VisitOptions(
          stage, parent.tiling, shape.breadth, [&](const Tiling& option) {
            if (!leaders.empty() && Stopped()) return true;
            if (BoundUs(stage, option) * bound_margin > leaders.cutoff_us())
              return false;
            if (auto leaf = BestBelow(stage, option, entry_us))
              leaders.Add(*std::move(leaf));
            return false;
          });
    }
    parents = leaders.Parents();
  }
  estimate_margin_ = 1;
  return std::move(leaders).Take();
}

// The tiling below `draft` whose later decisions are most like those it has.
Tiling Explorer::NearestBelow(int stage, Tiling draft) const {
  for (++stage; stage < space_->stages(); ++stage) {
    Tiling nearest = draft;
    int least = std::numeric_limits<int>::max();
    space_->VisitOptions(stage, draft, Breadth::kAll, [&](const Tiling& t) {
      if (const int count = DifferingCells(t, draft); count < least) {
        least = count;
        nearest = t;
      }
      return least == 0;
    });
    draft = std::move(nearest);
  }
  return draft;
}

std::vector<TimedTiling> Explorer::Neighbours(const Tiling& origin, int stage,
                                              double cutoff_us, size_t limit) {
  std::vector<TimedTiling> found;
  space_->VisitOptions(stage, origin, Breadth::kAll, [&](const Tiling& t) {
    if (t == origin ||
        (stage == 0 && DifferingCells(t, origin) > kNearbyCells) ||
        BoundUs(stage, t) > cutoff_us)
      return false;
    // The later decisions as the origin made them, and as the probes do. A beam
    // has probed the first stage already.
    const auto cutoff = [&](const Tiling&) { return cutoff_us; };
    Probes carried;
    if (Allows(t)) Offer(t, cutoff, carried);
    if (carried.best) found.push_back(*std::move(carried.best));
    if (stage > 0 && stage + 1 < space_->stages()) {
      if (auto probed = BestBelow(stage, t, cutoff)) found.push_back(*probed);
    }
    return Stopped();
  });
  KeepFastest(query_, limit, false, found);
  // A decision that was carried over may no longer be among the options.
  for (TimedTiling& timed : found) {
    timed.tiling = NearestBelow(stage, timed.tiling);
  }
  std::erase_if(found, [&](const TimedTiling& t) { return !Allows(t.tiling); });
  return found;
}

}  // namespace cubeplan
