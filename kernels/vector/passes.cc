#include "kernels/vector/passes.h"

#include <utility>

#include "domain/arith.h"
#include "domain/type_facts.h"
#include "kernels/matmul_library/tensors.h"
#include "kernels/matmul_library/windows.h"

namespace cubeplan::vector_passes {
namespace {

using matmul_library::ForEachPiece;
using matmul_library::Memo;
using matmul_library::Toward;

// Cores share a row only in runs of this many elements, which copy well.
constexpr int64_t kShareColumns = 256;
// Repacked chunks are kept narrow, so that they are tall: their NZ is written
// in runs of one column of fractals.
constexpr int64_t kRepackRowBytes = 1024;

// How a pass cuts its tensor.
struct Cutting {
  int64_t rows = 0;  // Of the part to cover.
  int64_t cols = 0;
  int64_t chunk_elements = 0;
  int64_t most_chunk_cols = 0;
  int64_t row_unit = 1;
  int64_t planes_per_matrix = 0;  // What Point::plane moves with the batch.
};

// Splits the matrices over the cores, then their rows, then their columns.
// `chunk(rows, cols)` is the work on one chunk.
template <typename Chunk>
std::vector<Task> Spread(ScheduleBuilder& builder, const Tensor& tensor,
                         const Cutting& cut, int64_t cores,
                         const Chunk& chunk) {
  const int64_t matrices =
      tensor.plane_axis == &Point::batch ? tensor.planes : 1;
  const auto next_matrices = [&](int64_t count) {
    return Point{.batch = count, .plane = count * cut.planes_per_matrix};
  };
  const int64_t share_matrices = CeilDiv(matrices, cores);
  int64_t spare = cores / CeilDiv(matrices, share_matrices);
  const int64_t share_rows = RoundUp(CeilDiv(cut.rows, spare), cut.row_unit);
  spare /= CeilDiv(cut.rows, share_rows);
  const int64_t share_cols = RoundUp(CeilDiv(cut.cols, spare), kShareColumns);

  const int64_t c0 = C0Of(tensor.type);
  const int64_t chunk_cols = std::min(
      {RoundUp(cut.cols, c0), share_cols, RoundDown(cut.most_chunk_cols, c0)});
  const int64_t chunk_rows =
      RoundDown(cut.chunk_elements / chunk_cols, cut.row_unit);
  const auto share = [&](int64_t rows, int64_t cols) {
    return ForEachPiece(
        builder, {rows, chunk_rows, Toward(tensor.row_axis, chunk_rows)}, {},
        [&](int64_t /*index*/, int64_t height) {
          return ForEachPiece(
              builder, {cols, chunk_cols, Toward(tensor.col_axis, chunk_cols)},
              {}, [&](int64_t /*index*/, int64_t width) {
                return chunk(height, width);
              });
        });
  };

  Memo<3> routines;
  std::vector<Task> tasks;
  tasks.reserve(cores);
  for (int64_t matrix = 0; matrix < matrices; matrix += share_matrices) {
    for (int64_t row = 0; row < cut.rows; row += share_rows) {
      for (int64_t col = 0; col < cut.cols; col += share_cols) {
        const int64_t count = std::min(share_matrices, matrices - matrix);
        const int64_t rows = std::min(share_rows, cut.rows - row);
        const int64_t cols = std::min(share_cols, cut.cols - col);
        Task& task = tasks.emplace_back(Task{.origin = next_matrices(matrix)});
        task.origin.*tensor.row_axis = row;
        task.origin.*tensor.col_axis = col;
        task.routine = routines.Get({count, rows, cols}, [&] {
          return builder.Loop(count, next_matrices(1), share(rows, cols));
        });
      }
    }
  }
  tasks.resize(cores);
  return tasks;
}

// The elements of a chunk, if UB is cut into `slots` equal ones.
int64_t ChunkElements(const Chip& chip, int64_t slots, int64_t element_bytes) {
  return RoundDown(chip.ub_bytes / slots / element_bytes, kShareColumns);
}

NodeId ChunkWork(ScheduleBuilder& builder) {
  return builder.Add(ScalarWork{ScalarTask::kVectorChunk});
}

// A phase that touches each byte of `tensors` once.
Phase StreamingPhase(const ScheduleBuilder& builder, const Workload& workload,
                     const char* name, std::vector<Task> tasks,
                     std::initializer_list<TensorId> tensors) {
  Window whole;
  double workspace_bytes = 0;
  for (const TensorId id : tensors) {
    if (id == kNone) continue;
    const Tensor& tensor = builder.tensor(id);
    const double bytes = static_cast<double>(tensor.planes) * tensor.rows *
                         tensor.cols * ElementBits(tensor) / 8;
    whole.bytes[tensor.stream] += bytes;
    if (tensor.role == TensorRole::kWorkspace) workspace_bytes += bytes;
  }
  Phase phase = {.name = name,
                 .vector_tasks = OneTaskPerCore(std::move(tasks))};
  phase.traffic.windows = {whole};
  phase.traffic.first_touch_distance_bytes.values.fill(
      matmul_library::LaunchDistance(workload.problem, workspace_bytes));
  return phase;
}

}  // namespace

SumPass::SumPass(ScheduleBuilder& builder, const Chip& chip, const Sum& sum)
    : builder_(builder),
      sum_(sum),
      sum_type_(builder.tensor(sum.partials).type == DataType::kInt32
                    ? DataType::kInt32
                    : DataType::kFp32),
      barrier_(builder.Add(PipeBarrier{Pipe::kVector})) {
  const bool adds = sum.planes > 1 || sum.residual != kNone || sum.relu;
  const bool widens =
      sum.residual != kNone && builder.tensor(sum.residual).type != sum_type_;
  // The vendor's reductions wait for each add before they copy the next plane.
  const int32_t in_slots = sum.planes > 1 ? 1 : 2;
  chunk_elements_ =
      ChunkElements(chip, in_slots + widens + adds + 2, kAccumulatorBytes);
  const auto add_buffer = [&](const char* name, const Queue& queue) {
    return builder.AddBuffer(name, Memory::kUb,
                             chunk_elements_ * kAccumulatorBytes, queue);
  };
  builder.ReuseMemory(Memory::kUb);
  in_queue_ = builder.AddQueue("term", Pipe::kMte2, Pipe::kVector, in_slots);
  out_queue_ = builder.AddQueue("result", Pipe::kVector, Pipe::kMte3, 2);
  in_ = add_buffer("term", in_queue_);
  if (widens) widened_ = add_buffer("widened term", {});
  if (adds) total_ = add_buffer("sum", {});
  out_ = add_buffer("result", out_queue_);
}

// Brings one term to `op.to`: the first by a cast, and the others by an add.
NodeId SumPass::Term(TensorId tensor, VectorOp op, bool first) {
  const Load load = {.kind = CopyKind::kPadded,
                     .tensor = tensor,
                     .rows = op.rows,
                     .cols = op.cols,
                     .to = {in_}};
  op.kind = VectorOp::Kind::kCast;
  op.from_type = builder_.tensor(tensor).type;
  op.a = {in_};
  NodeId widen = kNone;
  if (!first) {
    if (op.from_type != sum_type_) {
      VectorOp cast = op;
      cast.to = {widened_};
      widen = builder_.InOrder({builder_.Add(cast), barrier_});
      op.a = cast.to;
    }
    op.kind = VectorOp::Kind::kAdd;
    op.from_type = sum_type_;
    op.b = op.to;
  }
  return builder_.InOrder({ChunkWork(builder_), in_queue_.acquire,
                           builder_.Add(load), in_queue_.publish,
                           in_queue_.await, widen, builder_.Add(op),
                           in_queue_.release, barrier_});
}

NodeId SumPass::Chunk(int64_t rows, int64_t cols) {
  const VectorOp cast = {.kind = VectorOp::Kind::kCast,
                         .rows = rows,
                         .cols = cols,
                         .from_type = sum_type_,
                         .to_type = builder_.tensor(sum_.target).type,
                         .a = {total_},
                         .to = {out_}};
  const NodeId store = builder_.InOrder(
      {out_queue_.publish, out_queue_.await,
       builder_.Add(Store{
           .tensor = sum_.target, .rows = rows, .cols = cols, .from = {out_}}),
       out_queue_.release});
  if (total_ == kNone) {
    return builder_.InOrder(
        {out_queue_.acquire, Term(sum_.partials, cast, true), store});
  }

  VectorOp in_place = cast;
  in_place.kind = VectorOp::Kind::kRelu;
  in_place.to_type = sum_type_;
  in_place.to = {total_};
  const NodeId planes =
      ForEachPiece(builder_, {sum_.planes, 1, {.plane = 1}}, {1},
                   [&](int64_t plane, int64_t /*size*/) {
                     return Term(sum_.partials, in_place, plane == 0);
                   });
  return builder_.InOrder(
      {planes,
       sum_.relu ? builder_.InOrder({builder_.Add(in_place), barrier_}) : kNone,
       sum_.residual != kNone ? Term(sum_.residual, in_place, false) : kNone,
       out_queue_.acquire, builder_.Add(cast), barrier_, store});
}

std::vector<Task> SumPass::Tasks(int64_t rows, int64_t cols, int64_t cores) {
  const Cutting cut = {.rows = rows,
                       .cols = cols,
                       .chunk_elements = chunk_elements_,
                       .most_chunk_cols = chunk_elements_,
                       .planes_per_matrix = sum_.planes};
  return Spread(builder_, builder_.tensor(sum_.target), cut, cores,
                [&](int64_t height, int64_t width) {
                  return chunks_.Get({height, width},
                                     [&] { return Chunk(height, width); });
                });
}

void AddSumPhase(ScheduleBuilder& builder, const Workload& workload,
                 int64_t cube_cores, const char* name, const Sum& sum,
                 double partials_distance_bytes) {
  const Tensor& target = builder.tensor(sum.target);
  Phase phase =
      StreamingPhase(builder, workload, name,
                     SumPass(builder, workload.chip(), sum)
                         .Tasks(target.rows, target.cols,
                                VectorCoresFor(workload.chip(), cube_cores)),
                     {sum.partials, sum.residual, sum.target});
  phase.traffic.first_touch_distance_bytes[Stream::kPartial] =
      partials_distance_bytes;
  builder.AddPhase(std::move(phase));
}

void AddZeroPhase(ScheduleBuilder& builder, const Workload& workload,
                  int64_t cube_cores, TensorId tensor) {
  const Chip& chip = workload.chip();
  const Tensor& target = builder.tensor(tensor);
  const int64_t elements = ChunkElements(chip, 2, kAccumulatorBytes);
  builder.ReuseMemory(Memory::kUb);
  const Queue queue = builder.AddQueue("zeros", Pipe::kVector, Pipe::kMte3, 2);
  const BufferId zeros = builder.AddBuffer("zeros", Memory::kUb,
                                           elements * kAccumulatorBytes, queue);
  const auto chunk = [&](int64_t rows, int64_t cols) {
    const VectorOp clear = {.kind = VectorOp::Kind::kZero,
                            .rows = rows,
                            .cols = cols,
                            .from_type = target.type,
                            .to_type = target.type,
                            .to = {zeros}};
    const Store store = {
        .tensor = tensor, .rows = rows, .cols = cols, .from = {zeros}};
    return builder.InOrder({ChunkWork(builder), queue.acquire,
                            builder.Add(clear), queue.publish, queue.await,
                            builder.Add(store), queue.release});
  };
  builder.AddPhase(StreamingPhase(
      builder, workload, "zero C",
      Spread(builder, target, {target.rows, target.cols, elements, elements},
             VectorCoresFor(chip, cube_cores), chunk),
      {tensor}));
}

TensorId AddRepackPhase(ScheduleBuilder& builder, const Workload& workload,
                        int64_t cube_cores, TensorId source) {
  const Chip& chip = workload.chip();
  const bool is_a = builder.tensor(source).role == TensorRole::kA;
  Tensor packed = matmul_library::WorkspaceLike(
      builder.tensor(source), is_a ? "packed A" : "packed B",
      is_a ? Stream::kPackedA : Stream::kPackedB);
  packed.format = Format::kNz;
  const TensorId target = builder.AddTensor(packed);

  const int64_t element_bytes = BytesOf(packed.type, 1);
  const int64_t elements = ChunkElements(chip, 4, element_bytes);
  builder.ReuseMemory(Memory::kUb);
  const Queue in = builder.AddQueue("rows", Pipe::kMte2, Pipe::kVector, 2);
  const Queue out = builder.AddQueue("fractals", Pipe::kVector, Pipe::kMte3, 2);
  const LocalRef nd = {
      builder.AddBuffer("rows", Memory::kUb, elements * element_bytes, in)};
  const LocalRef nz = {builder.AddBuffer("fractals", Memory::kUb,
                                         elements * element_bytes, out)};
  const auto chunk = [&](int64_t rows, int64_t cols) {
    const VectorOp rearrange = {.kind = VectorOp::Kind::kNdToNz,
                                .rows = rows,
                                .cols = cols,
                                .from_type = packed.type,
                                .to_type = packed.type,
                                .a = nd,
                                .to = nz};
    return builder.InOrder(
        {ChunkWork(builder), in.acquire,
         builder.Add(Load{CopyKind::kPadded, source, rows, cols, nd}),
         in.publish, in.await, out.acquire, builder.Add(rearrange), in.release,
         out.publish, out.await,
         builder.Add(Store{CopyKind::kFractals, target, rows, cols, nz,
                           RoundUp(rows, kFractalRows)}),
         out.release});
  };
  const Cutting cut = {
      .rows = packed.rows,
      .cols = packed.cols,
      .chunk_elements = elements,
      .most_chunk_cols =
          std::min(kRepackRowBytes / element_bytes, elements / kFractalRows),
      .row_unit = kFractalRows};
  builder.AddPhase(StreamingPhase(
      builder, workload, is_a ? "repack A" : "repack B",
      Spread(builder, packed, cut, VectorCoresFor(chip, cube_cores), chunk),
      {source, target}));
  return target;
}

}  // namespace cubeplan::vector_passes
