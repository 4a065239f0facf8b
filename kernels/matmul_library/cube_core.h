#ifndef CUBEPLAN_KERNELS_MATMUL_LIBRARY_CUBE_CORE_H_
#define CUBEPLAN_KERNELS_MATMUL_LIBRARY_CUBE_CORE_H_

#include <cstdint>

#include "domain/type_facts.h"
#include "executor/schedule/builder.h"
#include "kernels/kernel.h"
#include "kernels/matmul_library/call.h"
#include "kernels/matmul_library/call_spec.h"
#include "kernels/matmul_library/loops.h"
#include "kernels/matmul_library/tensors.h"

namespace cubeplan::matmul_library {

// The Point's variables that place a block, and its MX scales, within L1.
inline constexpr PerSide<Axis> kDataOffset = {&Point::a_bytes, &Point::b_bytes};
inline constexpr PerSide<Axis> kScaleOffset = {&Point::a_scale_bytes,
                                               &Point::b_scale_bytes};

// Room in L1 for up to `outer` x `k` elements of an operand, or for their MX
// scales. A shorter copy keeps the strides of a full one.
struct L1Matrix {
  Side side = kSideA;
  bool scales = false;
  bool k_down_rows = false;
  int64_t c0 = 1;
  int64_t stride = 0;  // Rows of a column of fractals; bytes of a scale row.
  int64_t bytes = 0;
  LocalRef at;

  // The bytes that so many elements, a whole number of blocks, lie further on.
  int64_t BytesAlongOuter(int64_t outer) const {
    return scales ? outer * stride : DataBytes(outer, !k_down_rows);
  }
  int64_t BytesAlongK(int64_t k) const {
    return scales ? k / kMxBlockElements : DataBytes(k, k_down_rows);
  }

 private:
  int64_t DataBytes(int64_t elements, bool down_rows) const {
    return (down_rows ? elements : elements / c0 * stride) * kFractalRowBytes;
  }
};

// Where a K step finds one operand's block.
struct BlockSource {
  L1Matrix data;
  L1Matrix scales;  // For MX types.
};

// What a K step is within its tile.
struct StepRole {
  MmadStart start = MmadStart::kAccumulate;
  bool flips_unit_flag = false;
};

// What Norm and MDL share: the copies into L1, and all from there to C.
class CubeCore {
 public:
  // Keeps references to `builder` and `workload`.
  CubeCore(ScheduleBuilder& builder, const Workload& workload,
           const Tensors& tensors, const CallSpec& spec);

  // Its `at` is left for the caller to fill.
  L1Matrix Layout(Side side, bool scales, int64_t outer, int64_t k) const;

  // One copy from global memory, with its Scalar work, once `acquire` passes.
  NodeId Copy(const L1Matrix& to, int64_t outer, int64_t k, NodeId acquire);

  // Both blocks to L0, and their Mmad.
  NodeId Step(const Extents& block, StepRole role,
              const PerSide<BlockSource>& sources);

  // The role that a tile's K steps have when taken together.
  StepRole TileRole(const Output& output) const;

  // `steps` into an L0C tile, and the tile to global memory.
  NodeId Tile(int64_t m, int64_t n, const Output& output, NodeId steps);

  NodeId SetUp();
  NodeId Scalar(ScalarTask task);

 private:
  // One value for each column of a tile, on its way through L1 to a table.
  struct ColumnPath {
    TensorId tensor = kNone;
    BufferId l1 = kNone;
    BufferId table = kNone;
    NodeId before = kNone;  // The flags around its two copies.
    NodeId between = kNone;
    NodeId after = kNone;
  };

  void AddBiasPath(int64_t base_n);
  void AddQuantPath();
  NodeId LoadToL0(const BlockSource& source, int64_t outer, int64_t k);
  NodeId LoadColumns(const ColumnPath& path, int64_t count);
  NodeId Drain(int64_t m, int64_t n, const Output& output);

  ScheduleBuilder& builder_;
  const Problem& problem_;
  Tensors tensors_;
  bool unit_flag_;
  Queue l0_queue_;
  Queue l0c_queue_;  // Empty under the unit flag.
  PerSide<BufferId> l0_ = {kNone, kNone};
  PerSide<BufferId> l0_scales_ = {kNone, kNone};
  BufferId l0c_ = kNone;
  ColumnPath bias_;
  NodeId bias_done_ = kNone;  // Follows the Mmad that reads the table.
  ColumnPath quant_;
  int64_t quant_columns_ = 0;  // The parameters in FB at one time.

  Memo<1> scalar_work_;
  Memo<3> l0_loads_;
  Memo<2> column_loads_;
  Memo<7> steps_;
  Memo<4> drains_;
};

// The role of the part of a K loop that starts and ends as given.
inline StepRole RoleOfPart(StepRole whole, bool first, bool last) {
  return {first ? whole.start : MmadStart::kAccumulate,
          last && whole.flips_unit_flag};
}

}  // namespace cubeplan::matmul_library

#endif  // CUBEPLAN_KERNELS_MATMUL_LIBRARY_CUBE_CORE_H_
