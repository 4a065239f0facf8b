#include "kernels/catlass/schedule.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "domain/arith.h"
#include "domain/type_facts.h"
#include "executor/schedule/builder.h"
#include "kernels/catlass/swizzle.h"
#include "kernels/catlass/traffic.h"
#include "kernels/matmul_library/block_tasks.h"
#include "kernels/matmul_library/call.h"
#include "kernels/matmul_library/windows.h"
#include "kernels/vector/passes.h"

namespace cubeplan::catlass {
namespace {

using matmul_library::BlockIndex;
using matmul_library::BlockRoutines;
using matmul_library::CallBuilder;

// Consecutive slices of K that are alike.
struct SliceRun {
  int64_t first = 0;
  int64_t count = 0;
  int64_t start_k = 0;
  int64_t k = 0;
  BlockRoutines routines;
};

using SliceRuns = absl::InlinedVector<SliceRun, 4>;

// Slices are whole L1 tiles, and the first ones have a tile more. The very
// first adds the bias, and the last ends with K.
SliceRuns SlicesOf(CallBuilder& calls, const Problem& p, const Tiling& t,
                   TensorId output) {
  const int64_t slices = SliceCount(p, t);
  const int64_t tile_k = t.step_ka * t.base_k;
  const int64_t tiles = CeilDiv(p.k, tile_k);
  const int64_t longer = tiles % slices;
  SliceRuns runs;
  int64_t first = 0;
  int64_t start_k = 0;
  for (const int64_t end : {int64_t{1}, longer, slices - 1, slices}) {
    if (end <= first) continue;
    const int64_t k = std::min(
        (tiles / slices + (first < longer ? 1 : 0)) * tile_k, p.k - start_k);
    const BlockRoutines routines(
        p.m, p.n, t.base_m, t.base_n, [&](int64_t m, int64_t n) {
          return calls.Call({m, n, k}, {output, /*bias=*/first == 0});
        });
    runs.push_back({first, end - first, start_k, k, routines});
    start_k += (end - first) * k;
    first = end;
  }
  return runs;
}

// The blocks of one slice, then the slices of one matrix, then the batch.
class SwizzledTasks final : public matmul_library::DealtTasks {
 public:
  SwizzledTasks(const Problem& p, const Tiling& t, NodeId set_up,
                SliceRuns runs)
      : DealtTasks(t.cores,
                   SwizzleOf(p, t).blocks() * SliceCount(p, t) * p.batch,
                   set_up),
        swizzle_(SwizzleOf(p, t)),
        runs_(std::move(runs)),
        slices_(SliceCount(p, t)),
        batch_(p.batch),
        block_m_(t.base_m),
        block_n_(t.base_n) {}

  std::vector<TaskPosition> Locate(const Point& at) const override {
    const int64_t block = swizzle_.IndexOf({at.m / block_m_, at.n / block_n_});
    std::vector<TaskPosition> positions;
    positions.reserve(slices_);
    for (int64_t slice = 0; slice < slices_; ++slice) {
      positions.push_back(PositionOfTurn(
          (at.batch * slices_ + slice) * swizzle_.blocks() + block));
    }
    return positions;
  }

 private:
  Task TaskOfTurn(int64_t turn) const override {
    const int64_t plane = turn / swizzle_.blocks();
    const int64_t slice = plane % slices_;
    const BlockIndex block = swizzle_.BlockAt(turn % swizzle_.blocks());
    const SliceRun& run = *std::ranges::find_if(
        runs_, [&](const SliceRun& r) { return slice < r.first + r.count; });
    return {run.routines.At(block),
            {.batch = plane / slices_,
             .m = block.m * block_m_,
             .n = block.n * block_n_,
             .k = run.start_k + (slice - run.first) * run.k,
             .plane = slices_ > 1 ? plane : 0}};
  }

  void CountBlocks(std::vector<TaskRun>& census) const override {
    for (const SliceRun& run : runs_) {
      run.routines.AddTo(census, run.count * batch_);
    }
  }

  Swizzle swizzle_;
  SliceRuns runs_;
  int64_t slices_;
  int64_t batch_;
  int64_t block_m_;
  int64_t block_n_;
};

}  // namespace

Schedule BuildSchedule(const Workload& workload, const Tiling& tiling) {
  const Problem& p = workload.problem;
  ScheduleBuilder builder;
  const auto tensors = matmul_library::DeclareTensors(builder, p);
  const int64_t slices = SliceCount(p, tiling);
  TensorId output = tensors.c;
  if (slices > 1 || p.epilogue == Epilogue::kAdd) {
    Tensor workspace = matmul_library::WorkspaceLike(
        builder.tensor(tensors.c), "partial sums", Stream::kPartial);
    if (slices > 1) {
      workspace.type = AccumulatorOf(p.a_dtype);
      workspace.planes = p.batch * slices;
      workspace.plane_axis = &Point::plane;
    }
    output = builder.AddTensor(workspace);
  }

  const std::unique_ptr<CallBuilder> calls =
      matmul_library::MdlCalls(builder, workload, tensors, CallSpecOf(tiling));
  const NodeId set_up = calls->SetUp();
  const Traffic traffic = MatmulTraffic(workload, tiling);
  builder.AddPhase({.name = "matmul",
                    .cube_tasks = std::make_shared<SwizzledTasks>(
                        p, tiling, set_up, SlicesOf(*calls, p, tiling, output)),
                    .traffic = traffic});
  if (output != tensors.c) {
    vector_passes::AddSumPhase(
        builder, workload, tiling.cores,
        slices > 1 ? "sum slices" : "add residual",
        {output, slices, p.epilogue == Epilogue::kRelu, tensors.residual,
         tensors.c},
        matmul_library::TotalOf(traffic.windows.back().bytes));
  }
  return std::move(builder).Finish();
}

}  // namespace cubeplan::catlass
