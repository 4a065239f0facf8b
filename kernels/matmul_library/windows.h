#ifndef CUBEPLAN_KERNELS_MATMUL_LIBRARY_WINDOWS_H_
#define CUBEPLAN_KERNELS_MATMUL_LIBRARY_WINDOWS_H_

// The arithmetic behind every family's Traffic.

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "domain/arith.h"
#include "domain/data_type.h"
#include "domain/operands.h"
#include "domain/problem.h"
#include "domain/type_facts.h"
#include "executor/schedule/traffic.h"
#include "kernels/matmul_library/call_spec.h"
#include "kernels/matmul_library/footprint.h"

namespace cubeplan::matmul_library {

inline double TotalOf(const PerStream& bytes) {
  return std::accumulate(bytes.values.begin(), bytes.values.end(), 0.0);
}

// The bytes of a problem's own tensors, without the residual.
inline PerStream ProblemBytes(const Problem& p) {
  const double rows = static_cast<double>(p.batch) * p.m;
  const double cols = static_cast<double>(MatrixCount(p)) * p.n;
  PerStream bytes;
  bytes[Stream::kA] = rows * p.k * BitsOf(p.a_dtype) / 8;
  bytes[Stream::kB] = cols * p.k * BitsOf(p.b_dtype) / 8;
  bytes[Stream::kC] = rows * p.n * BitsOf(p.c_dtype) / 8;
  bytes[Stream::kOther] = ColumnValueBytes(p, p.n);
  if (IsMx(p.a_dtype)) {
    bytes[Stream::kOther] += (rows + cols) * p.k / kMxBlockElements;
  }
  return bytes;
}

// The first-touch distance of what this launch has not touched yet. If the
// cache is warm, one whole launch lies between two uses.
inline double LaunchDistance(const Problem& p, double workspace_bytes) {
  if (p.cache == CacheState::kCold) return kNeverTouched;
  return TotalOf(ProblemBytes(p)) + workspace_bytes;
}

// The streams that stand for A, B and the cubes' output in a phase.
struct MatmulStreams {
  Stream a = Stream::kA;
  Stream b = Stream::kB;
  Stream c = Stream::kC;
};

// In how many windows of one level an average byte of each of those lies.
struct Visits {
  double a = 1;
  double b = 1;
  double c = 1;
};

// Makes a Traffic from the bytes of the whole phase and each level's visits.
class WindowNest {
 public:
  WindowNest(const MatmulStreams& streams, const PerStream& bytes,
             double first_touch_distance_bytes)
      : streams_(streams), bytes_(bytes) {
    traffic_.first_touch_distance_bytes.values.fill(first_touch_distance_bytes);
  }

  // The innermost level. `requests` says how often the cores ask for a byte,
  // and `moments` at how many different moments; the rest ask together.
  void AddPackets(double count, const Visits& requests, const Visits& moments) {
    traffic_.sharers[streams_.a] = requests.a / moments.a;
    traffic_.sharers[streams_.b] = requests.b / moments.b;
    traffic_.sharers[streams_.c] = requests.c / moments.c;
    Add(count, moments);
  }

  // The next level outwards. One that is no wider than the last is left out.
  void Add(double count, const Visits& visits) {
    if (count <= 1 || count >= last_count_) return;
    last_count_ = count;
    Window& window = traffic_.windows.emplace_back(Window{count, bytes_});
    const double share = 1 / count;
    for (double& bytes : window.bytes.values) bytes *= share;
    window.bytes[streams_.a] *= visits.a;
    window.bytes[streams_.b] *= visits.b;
    window.bytes[streams_.c] *= visits.c;
  }

  // For a stream that an earlier phase has touched.
  void SetFirstTouch(Stream stream, double distance_bytes) {
    traffic_.first_touch_distance_bytes[stream] = distance_bytes;
  }

  Traffic Finish() && {
    traffic_.windows.push_back({1, bytes_});
    return std::move(traffic_);
  }

 private:
  MatmulStreams streams_;
  PerStream bytes_;
  double last_count_ = kNeverTouched;
  Traffic traffic_;
};

// A nest over the whole problem. If `partial_bytes` is not 0, the cubes write a
// workspace of that size in place of C.
inline WindowNest ProblemNest(const Problem& p, double partial_bytes) {
  PerStream bytes = ProblemBytes(p);
  MatmulStreams streams;
  if (partial_bytes > 0) {
    streams.c = Stream::kPartial;
    bytes[Stream::kC] = 0;
    bytes[Stream::kPartial] = partial_bytes;
  }
  return {streams, bytes, LaunchDistance(p, partial_bytes)};
}

// The moments at which the cores pass through K in one tile.
inline double PacketsPerTile(const CallSpec& spec, int64_t k) {
  return CeilDiv(k, std::max(spec.operands[kSideA].packet_k,
                             spec.operands[kSideB].packet_k));
}

// The moments at which a byte is asked for, given those without K stagger. The
// stagger spreads cores that would ask together over a tile's packets.
inline Visits Staggered(const CallSpec& spec, int64_t k, const Visits& requests,
                        const Visits& moments) {
  if (!spec.k_shift) return moments;
  const double packets = PacketsPerTile(spec, k);
  return {std::min(requests.a, moments.a * packets),
          std::min(requests.b, moments.b * packets), moments.c};
}

// The distinct rows and columns of blocks that some consecutive blocks touch.
struct BlockSpan {
  double rows = 1;
  double cols = 1;
};

// The visits of windows of `blocks` blocks each, in a matrix of `all`.
inline Visits VisitsOf(double blocks, const BlockSpan& span,
                       const BlockSpan& all) {
  return {.a = std::clamp(all.cols * span.rows / blocks, 1.0, all.cols),
          .b = std::clamp(all.rows * span.cols / blocks, 1.0, all.rows)};
}

}  // namespace cubeplan::matmul_library

#endif  // CUBEPLAN_KERNELS_MATMUL_LIBRARY_WINDOWS_H_
