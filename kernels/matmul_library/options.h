#ifndef CUBEPLAN_KERNELS_MATMUL_LIBRARY_OPTIONS_H_
#define CUBEPLAN_KERNELS_MATMUL_LIBRARY_OPTIONS_H_

// What the families' search spaces share: lists of values, and the stages that
// choose the base block. Options come from the capacities and the pins.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "kernels/kernel.h"
#include "kernels/matmul_library/footprint.h"
#include "kernels/search_space.h"

namespace cubeplan::matmul_library {

// Global memory serves rows of this length best.
inline constexpr int64_t kLineBytes = 512;

constexpr int64_t PowerOfTwoBelow(int64_t value) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(value)));
}

// The values to try for one cell, in order and without repeats.
class Values {
 public:
  Values() = default;
  Values(std::initializer_list<int64_t> values) {
    for (const int64_t value : values) Add(value);
  }

  void Add(int64_t value) {
    if (std::ranges::find(values_, value) == values_.end()) {
      values_.push_back(value);
    }
  }

  // A pin takes the place of all values.
  Values Pinned(const std::optional<int64_t>& pin) && {
    if (pin) values_ = {*pin};
    return std::move(*this);
  }

  const int64_t* begin() const { return values_.begin(); }
  const int64_t* end() const { return values_.end(); }

 private:
  absl::InlinedVector<int64_t, 24> values_;
};

// Whether each pin is from 0 to 2^31, and each pinned size or count positive.
// No tiling keeps any others, and they are unsafe to compute with.
bool ArePlausible(const PartialTiling& pins);

// The ways to cut a size `ways` ways: the slices at each of `units`.
Values Slices(int64_t size, int64_t ways, std::initializer_list<int64_t> units);

// The ways worth cutting something over up to `cores` cores, most first.
Values CoreCounts(int64_t cores, Breadth breadth);

class BlockOptions {
 public:
  // Keeps references to both. The pins must be plausible.
  BlockOptions(const Workload& workload, const PartialTiling& pins,
               Extents units);

  // Sets base_m and base_n for calls of the extent `call`. With `whole_chip`,
  // the tiles of `call` are dealt to all the cores.
  bool VisitTiles(Tiling t, const Extents& call, Breadth breadth,
                  bool whole_chip, OptionVisitor visit) const;

  // Sets base_k, db_l0a and db_l0b.
  bool VisitBaseK(Tiling t, int64_t k, Breadth breadth,
                  OptionVisitor visit) const;

 private:
  int64_t LargestBaseK(int64_t base_m, int64_t base_n, int64_t l0_slots,
                       int64_t l1_slots) const;
  bool TileFits(int64_t base_m, int64_t base_n, int64_t k) const;
  bool VisitCommonTiles(const Extents& call, Breadth breadth, bool whole_chip,
                        absl::FunctionRef<bool(int64_t, int64_t)> offer) const;

  const Workload& workload_;
  const PartialTiling& pins_;
  Extents units_;
  int64_t most_area_;    // Of a tile in L0C.
  int64_t most_base_n_;  // By the bias table.
};

}  // namespace cubeplan::matmul_library

#endif  // CUBEPLAN_KERNELS_MATMUL_LIBRARY_OPTIONS_H_
