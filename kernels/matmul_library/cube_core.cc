#include "kernels/matmul_library/cube_core.h"

#include <algorithm>

#include "domain/arith.h"
#include "domain/operands.h"
#include "domain/quantisation.h"
#include "kernels/matmul_library/footprint.h"
#include "kernels/matmul_library/geometry.h"

namespace cubeplan::matmul_library {
namespace {

// Mmads of fewer fractals than this are too short for the cube to keep two on
// the same part of L0C in order.
constexpr int64_t kLeastPipelinedFractals = 10;

}  // namespace

CubeCore::CubeCore(ScheduleBuilder& builder, const Workload& workload,
                   const Tensors& tensors, const CallSpec& spec)
    : builder_(builder),
      problem_(workload.problem),
      tensors_(tensors),
      unit_flag_(spec.unit_flag),
      l0_queue_(
          builder.AddQueue("L0", Pipe::kMte1, Pipe::kCube, spec.l0_slots)) {
  const Chip& chip = workload.chip();
  const int64_t base_n = spec.operands[kSideB].base;
  // Ping-pong halves the buffers, whatever the size of a block.
  const auto add_l0 = [&](const char* name, Memory memory, int64_t bytes) {
    return builder.AddBuffer(name, memory, bytes / spec.l0_slots, l0_queue_);
  };
  l0_ = {add_l0("A block", Memory::kL0a, chip.l0a_bytes),
         add_l0("B block", Memory::kL0b, chip.l0b_bytes)};
  if (IsMx(problem_.a_dtype)) {
    l0_scales_ = {add_l0("A block scales", Memory::kL0aScale, kL0ScaleBytes),
                  add_l0("B block scales", Memory::kL0bScale, kL0ScaleBytes)};
  }
  if (!unit_flag_) {
    l0c_queue_ =
        builder.AddQueue("L0C", Pipe::kCube, Pipe::kFixpipe, spec.l0c_slots);
  }
  l0c_ = builder.AddBuffer("C tile", Memory::kL0c,
                           L0cTileBytes(spec.operands[kSideA].base, base_n),
                           l0c_queue_);

  if (tensors.bias != kNone) AddBiasPath(base_n);
  if (tensors.quant_scale != kNone) {
    quant_columns_ = std::min(
        base_n, RoundDown(chip.fb_bytes / kQuantParameterBytes, kFractalRows));
    AddQuantPath();
  }
}

void CubeCore::AddBiasPath(int64_t base_n) {
  // With MX scales, the packets may take every flag id between MTE2 and MTE1.
  // The cube then passes word of the bias on.
  const bool relayed = IsMx(problem_.a_dtype);
  const Queue l1 = builder_.AddQueue("bias", Pipe::kMte2,
                                     relayed ? Pipe::kCube : Pipe::kMte1, 1);
  const Queue table = builder_.AddQueue("BT", Pipe::kMte1, Pipe::kCube, 1);
  NodeId relay = kNone;
  if (relayed) {
    const FlagId flag = builder_.AddFlag({"bias", Pipe::kCube, Pipe::kMte1});
    relay = builder_.InOrder(
        {builder_.Add(SetFlag{flag}), builder_.Add(WaitFlag{flag})});
  }
  bias_ = {
      .tensor = tensors_.bias,
      .l1 = builder_.AddBuffer("bias", Memory::kL1,
                               BytesOf(BiasTypeOf(problem_), base_n)),
      .table = builder_.AddBuffer("bias table", Memory::kBt,
                                  base_n * kAccumulatorBytes),
      .before = l1.acquire,
      .between = builder_.InOrder({l1.publish, l1.await, relay, table.acquire}),
      .after = builder_.InOrder(
          {relayed ? kNone : l1.release, table.publish, table.await})};
  bias_done_ = builder_.InOrder({table.release, relayed ? l1.release : kNone});
}

void CubeCore::AddQuantPath() {
  const int64_t bytes = kQuantParameterBytes * quant_columns_;
  const Queue l1 = builder_.AddQueue("quant", Pipe::kMte2, Pipe::kFixpipe, 1);
  // FixPipe both fills the table and reads it, so no flag guards that.
  const NodeId barrier = builder_.Add(PipeBarrier{Pipe::kFixpipe});
  quant_ = {.tensor = tensors_.quant_scale,
            .l1 = builder_.AddBuffer("quant scales", Memory::kL1, bytes),
            .table = builder_.AddBuffer("quant table", Memory::kFb, bytes),
            .before = l1.acquire,
            .between = builder_.InOrder({l1.publish, l1.await, barrier}),
            .after = builder_.InOrder({l1.release, barrier})};
}

L1Matrix CubeCore::Layout(Side side, bool scales, int64_t outer,
                          int64_t k) const {
  L1Matrix matrix;
  matrix.side = side;
  matrix.scales = scales;
  if (scales) {
    matrix.stride = MxScaleCount(k);
    matrix.bytes = outer * matrix.stride;
    return matrix;
  }
  const bool is_a = side == kSideA;
  matrix.k_down_rows = is_a ? problem_.trans_a : !problem_.trans_b;
  matrix.c0 = C0Of(is_a ? problem_.a_dtype : problem_.b_dtype);
  matrix.stride = matrix.k_down_rows
                      ? RoundUp(k, std::max(matrix.c0, kFractalRows))
                      : RoundUp(outer, kFractalRows);
  matrix.bytes =
      is_a ? BlockBytesA(problem_, outer, k) : BlockBytesB(problem_, outer, k);
  return matrix;
}

NodeId CubeCore::Copy(const L1Matrix& to, int64_t outer, int64_t k,
                      NodeId acquire) {
  Load load = {.to = to.at, .to_stride_rows = to.stride};
  if (to.scales) {
    load.kind = CopyKind::kPadded;
    load.tensor = tensors_.mx_scales[to.side];
    load.rows = outer;
    load.cols = MxScaleCount(k);
  } else {
    load.tensor = tensors_.inputs[to.side];
    load.kind = builder_.tensor(load.tensor).format == Format::kNz
                    ? CopyKind::kFractals
                    : CopyKind::kNdToNz;
    load.rows = to.k_down_rows ? k : outer;
    load.cols = to.k_down_rows ? outer : k;
    load.zero_rows = to.k_down_rows ? RoundUp(k, to.c0) - k : 0;
  }
  return builder_.InOrder(
      {Scalar(ScalarTask::kPacket), acquire, builder_.Add(load)});
}

NodeId CubeCore::LoadToL0(const BlockSource& source, int64_t outer, int64_t k) {
  const L1Matrix& data = source.data;
  return l0_loads_.Get({outer, k, data.at.buffer}, [&] {
    const NodeId block = builder_.Add(LoadBlock{
        .type = data.side == kSideA ? problem_.a_dtype : problem_.b_dtype,
        .from = data.at,
        .from_stride_rows = data.stride,
        .outer = outer,
        .k = k,
        .transpose = data.k_down_rows,
        .to = {l0_[data.side]}});
    if (!IsMx(problem_.a_dtype)) return block;
    return builder_.InOrder(
        {block,
         builder_.Add(LoadScales{.from = source.scales.at,
                                 .from_pitch_bytes = source.scales.stride,
                                 .outer = outer,
                                 .k = k,
                                 .to = {l0_scales_[data.side]}})});
  });
}

NodeId CubeCore::LoadColumns(const ColumnPath& path, int64_t count) {
  return column_loads_.Get({count, path.tensor}, [&] {
    // ND-to-NZ of one row is the library's way to copy any length into L1.
    const Load to_l1 = {.kind = CopyKind::kNdToNz,
                        .tensor = path.tensor,
                        .rows = 1,
                        .cols = count,
                        .to = {path.l1},
                        .to_stride_rows = 1};
    const LoadColumnValues to_table = {
        .type = builder_.tensor(path.tensor).type,
        .from = {path.l1},
        .count = count,
        .to = {path.table}};
    return builder_.InOrder({path.before, builder_.Add(to_l1), path.between,
                             builder_.Add(to_table), path.after});
  });
}

NodeId CubeCore::Step(const Extents& block, StepRole role,
                      const PerSide<BlockSource>& sources) {
  const Memo<7>::Key key = {block.m,
                            block.n,
                            block.k,
                            static_cast<int64_t>(role.start),
                            role.flips_unit_flag,
                            sources[kSideA].data.at.buffer,
                            sources[kSideB].data.at.buffer};
  return steps_.Get(key, [&] {
    Mmad mmad = {.a_type = problem_.a_dtype,
                 .b_type = problem_.b_dtype,
                 .m = block.m,
                 .n = block.n,
                 .k = block.k,
                 .a = {l0_[kSideA]},
                 .b = {l0_[kSideB]},
                 .c = {l0c_},
                 .start = role.start,
                 .a_scale = {l0_scales_[kSideA]},
                 .b_scale = {l0_scales_[kSideB]}};
    if (unit_flag_) {
      mmad.unit_flag = role.flips_unit_flag ? UnitFlag::kFlip : UnitFlag::kKeep;
    }
    const bool biased = role.start == MmadStart::kBias;
    if (biased) mmad.bias = {bias_.table};
    const bool tiny = (block.m / kFractalRows) * (block.n / kFractalRows) <
                      kLeastPipelinedFractals;
    return builder_.InOrder(
        {Scalar(ScalarTask::kStep), l0_queue_.acquire,
         LoadToL0(sources[kSideA], block.m, block.k),
         LoadToL0(sources[kSideB], block.n, block.k), l0_queue_.publish,
         l0_queue_.await, biased ? LoadColumns(bias_, block.n) : kNone,
         builder_.Add(mmad),
         tiny ? builder_.Add(PipeBarrier{Pipe::kCube}) : kNone,
         l0_queue_.release, biased ? bias_done_ : kNone});
  });
}

StepRole CubeCore::TileRole(const Output& output) const {
  return {output.bias && problem_.bias ? MmadStart::kBias : MmadStart::kZero,
          unit_flag_};
}

NodeId CubeCore::Drain(int64_t m, int64_t n, const Output& output) {
  // Sums in a workspace are partial: ReLU waits until they are whole.
  const bool final = output.tensor == tensors_.c;
  Fixpipe fixpipe = {.tensor = output.tensor,
                     .rows = m,
                     .cols = n,
                     .from = {l0c_},
                     .accumulator = AccumulatorOf(problem_.a_dtype),
                     .quant = QuantOf(problem_),
                     .scales = {quant_.table},
                     .relu = final && problem_.epilogue == Epilogue::kRelu,
                     .atomic_add = output.atomic_add,
                     .unit_flag = unit_flag_};
  if (QuantOf(problem_) != Quant::kChannel) return builder_.Add(fixpipe);

  // A tile with more columns than FB has parameters leaves in pieces. Quantised
  // sums are never partial, so `plane` is free to step through L0C.
  fixpipe.from.offset_axis = &Point::plane;
  const Point stride = {
      .n = quant_columns_,
      .plane = L0cTileBytes(RoundUp(m, kFractalRows), quant_columns_)};
  return ForEachPiece(builder_, {n, quant_columns_, stride}, {},
                      [&](int64_t /*index*/, int64_t cols) {
                        fixpipe.cols = cols;
                        return builder_.InOrder(
                            {LoadColumns(quant_, cols), builder_.Add(fixpipe)});
                      });
}

NodeId CubeCore::Tile(int64_t m, int64_t n, const Output& output,
                      NodeId steps) {
  const NodeId drain = drains_.Get({m, n, output.tensor, output.atomic_add},
                                   [&] { return Drain(m, n, output); });
  return builder_.InOrder({Scalar(ScalarTask::kTile), l0c_queue_.acquire, steps,
                           l0c_queue_.publish, l0c_queue_.await, drain,
                           l0c_queue_.release});
}

NodeId CubeCore::SetUp() {
  return builder_.InOrder(
      {Scalar(ScalarTask::kSetUp),
       QuantOf(problem_) == Quant::kTensor ? LoadColumns(quant_, 1) : kNone});
}

NodeId CubeCore::Scalar(ScalarTask task) {
  return scalar_work_.Get({static_cast<int64_t>(task)},
                          [&] { return builder_.Add(ScalarWork{task}); });
}

}  // namespace cubeplan::matmul_library
