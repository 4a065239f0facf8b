#include "kernels/matmul_api/schedule.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "domain/arith.h"
#include "domain/operands.h"
#include "executor/schedule/builder.h"
#include "kernels/matmul_api/grid.h"
#include "kernels/matmul_api/traffic.h"
#include "kernels/matmul_library/call.h"
#include "kernels/matmul_library/loops.h"
#include "kernels/matmul_library/windows.h"
#include "kernels/vector/passes.h"

namespace cubeplan::matmul_api {
namespace {

using matmul_library::CallBuilder;
using matmul_library::Extents;
using matmul_library::ForEachPiece;
using matmul_library::Memo;
using matmul_library::Output;

// The elements that core `index` of `cores` has along one axis, over all
// passes.
int64_t ShareOf(int64_t extent, int64_t block, int64_t cores, int64_t index) {
  const int64_t pass = block * cores;
  return extent / pass * block +
         std::clamp<int64_t>(extent % pass - index * block, 0, block);
}

// Makes each core's one task: its calls for every pass of every matrix.
class CoreTasks {
 public:
  CoreTasks(ScheduleBuilder& builder, CallBuilder& calls,
            const Problem& problem, const Tiling& tiling, TensorId output)
      : builder_(builder),
        calls_(calls),
        problem_(problem),
        tiling_(tiling),
        grid_(GridOf(problem, tiling)),
        output_(output),
        set_up_(calls.SetUp()) {}

  std::vector<Task> All() {
    std::vector<Task> tasks;
    tasks.reserve(tiling_.cores);
    const int64_t teams = std::min(grid_.batch_cores, MatrixCount(problem_));
    for (int64_t team = 0; team < teams; ++team) {
      for (int64_t k = 0; k < grid_.k_cores; ++k) {
        for (int64_t n = 0; n < grid_.n_cores; ++n) {
          for (int64_t m = 0; m < grid_.m_cores; ++m) {
            Task& task = tasks.emplace_back(TaskOf(team, m, n, k));
            task.origin.stagger = std::ssize(tasks) - 1;
          }
        }
      }
    }
    tasks.resize(tiling_.cores);
    return tasks;
  }

 private:
  // Matrices of one height that a core takes one after another.
  struct Run {
    int64_t count = 0;
    int64_t rows = 0;
    int64_t share_m = 0;
  };

  // `team` is the core's place along the batch.
  Task TaskOf(int64_t team, int64_t m, int64_t n, int64_t k) {
    const Problem& p = problem_;
    const Tiling& t = tiling_;
    const int64_t teams = grid_.batch_cores;
    const int64_t matrices = MatrixCount(p);
    // Groups with a row more than the others come first.
    const int64_t taller = p.groups > 1 ? p.m % matrices : 0;
    const auto own_below = [&](int64_t end) {
      return CeilDiv(std::max<int64_t>(end - team, 0), teams);
    };
    const auto run_of = [&](int64_t count, int64_t rows) {
      return Run{count, rows,
                 count == 0 ? 0 : ShareOf(rows, t.single_m, grid_.m_cores, m)};
    };
    const Run tall = run_of(own_below(taller), MatrixRows(p));
    const Run rest =
        run_of(own_below(matrices) - tall.count, MatrixRows(p, matrices - 1));
    if (tall.share_m == 0 && rest.share_m == 0) return {};

    const int64_t first_row = MatrixFirstRow(p, team);
    const Point to_rest = {
        .batch = tall.count * teams,
        .m = MatrixFirstRow(p, team + tall.count * teams) - first_row};
    const int64_t share_n = ShareOf(p.n, t.single_n, grid_.n_cores, n);
    const int64_t share_k = std::min(t.single_k, p.k - k * t.single_k);
    const bool bias = p.bias && k == 0;
    const auto loop = [&](const Run& run) {
      const Point stride = {.batch = teams,
                            .m = p.groups > 1 ? teams * run.rows : 0};
      return builder_.Loop(run.count, stride,
                           Passes({run.share_m, share_n, share_k}, bias));
    };
    const Memo<8>::Key key = {tall.share_m, rest.share_m, share_n,   share_k,
                              tall.count,   rest.count,   to_rest.m, bias};
    const NodeId routine = routines_.Get(key, [&] {
      return builder_.InOrder(
          {set_up_, loop(tall), builder_.At(to_rest, loop(rest))});
    });
    return {routine,
            {.batch = team,
             .m = first_row + m * t.single_m,
             .n = n * t.single_n,
             .k = k * t.single_k}};
  }

  // A core's calls for one matrix, M fastest.
  NodeId Passes(const Extents& share, bool bias) {
    if (share.m == 0) return kNone;
    const Tiling& t = tiling_;
    const Output output = {output_, bias, /*atomic_add=*/grid_.k_cores > 1};
    const auto column = [&](int64_t /*index*/, int64_t n) {
      return ForEachPiece(
          builder_, {share.m, t.single_m, {.m = t.single_m * grid_.m_cores}},
          {}, [&](int64_t /*index*/, int64_t m) {
            return calls_.Call({m, n, share.k}, output);
          });
    };
    return passes_.Get({share.m, share.n, share.k, bias}, [&] {
      return ForEachPiece(
          builder_, {share.n, t.single_n, {.n = t.single_n * grid_.n_cores}},
          {}, column);
    });
  }

  ScheduleBuilder& builder_;
  CallBuilder& calls_;
  const Problem& problem_;
  const Tiling& tiling_;
  Grid grid_;
  TensorId output_;
  NodeId set_up_;
  Memo<8> routines_;
  Memo<4> passes_;
};

}  // namespace

Schedule BuildSchedule(const Workload& workload, const Tiling& tiling) {
  const Problem& problem = workload.problem;
  ScheduleBuilder builder;
  const auto tensors = matmul_library::DeclareTensors(builder, problem);
  const bool adds_residual = problem.epilogue == Epilogue::kAdd;
  const TensorId product =
      adds_residual
          ? builder.AddTensor(matmul_library::WorkspaceLike(
                builder.tensor(tensors.c), "product", Stream::kPartial))
          : tensors.c;
  if (tiling.single_k < problem.k) {
    vector_passes::AddZeroPhase(builder, workload, tiling.cores, product);
  }

  const matmul_library::CallSpec spec = CallSpecOf(tiling);
  const std::unique_ptr<CallBuilder> calls =
      (spec.norm ? matmul_library::NormCalls : matmul_library::MdlCalls)(
          builder, workload, tensors, spec);
  const Traffic traffic = MatmulTraffic(workload, tiling);
  builder.AddPhase(
      {.name = "matmul",
       .cube_tasks = OneTaskPerCore(
           CoreTasks(builder, *calls, problem, tiling, product).All()),
       .traffic = traffic});

  if (adds_residual) {
    vector_passes::AddSumPhase(
        builder, workload, tiling.cores, "add residual",
        {.partials = product,
         .residual = tensors.residual,
         .target = tensors.c},
        matmul_library::TotalOf(traffic.windows.back().bytes));
  }
  return std::move(builder).Finish();
}

}  // namespace cubeplan::matmul_api
