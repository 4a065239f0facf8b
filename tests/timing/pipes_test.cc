#include <algorithm>
#include <random>
#include <vector>

#include "executor/schedule/builder.h"
#include "executor/timing/prices.h"
#include "executor/timing/timing.h"
#include "gtest/gtest.h"
#include "tests/support/status_matchers.h"

namespace cubeplan {
namespace {

struct Shape {
  int32_t l1_slots = 2;
  int32_t l0_slots = 2;
  int32_t l0c_slots = 1;
  bool unit_flag = false;
  bool prefetch = false;  // Keeps one packet in flight ahead of its use.
  int64_t base = 128;
  int64_t base_k = 64;
  int64_t steps = 4;
  int64_t packets = 8;
  int64_t tiles = 4;
  int64_t cores = 1;
};

// A bare matmul pipeline: packets into L1, steps through L0, tiles out.
Schedule Pipeline(const Shape& s) {
  ScheduleBuilder b;
  const TensorId in = b.AddTensor(
      {.name = "A", .stream = Stream::kA, .cols = 4096, .pitch = 4096});
  const TensorId out = b.AddTensor(
      {.name = "C", .stream = Stream::kC, .cols = 4096, .pitch = 4096});
  const Queue l1 = b.AddQueue("L1", Pipe::kMte2, Pipe::kMte1, s.l1_slots);
  const Queue l0 = b.AddQueue("L0", Pipe::kMte1, Pipe::kCube, s.l0_slots);
  const Queue l0c =
      s.unit_flag ? Queue{}
                  : b.AddQueue("L0C", Pipe::kCube, Pipe::kFixpipe, s.l0c_slots);
  const LocalRef packet{b.AddBuffer("packet", Memory::kL1, 1, l1)};
  const LocalRef block{b.AddBuffer("block", Memory::kL0a, 1, l0)};

  const auto step = [&](MmadStart start, UnitFlag flag) {
    return b.InOrder(
        {b.Add(ScalarWork{ScalarTask::kStep}), l0.acquire,
         b.Add(LoadBlock{.outer = s.base, .k = s.base_k, .to = block}),
         l0.publish, l0.await,
         b.Add(Mmad{.m = s.base,
                    .n = s.base,
                    .k = s.base_k,
                    .start = start,
                    .unit_flag = s.unit_flag ? flag : UnitFlag::kOff}),
         l0.release});
  };
  const NodeId fill =
      b.InOrder({b.Add(ScalarWork{ScalarTask::kPacket}), l1.acquire,
                 b.Add(Load{.tensor = in,
                            .rows = s.base,
                            .cols = s.base_k * s.steps,
                            .to = packet}),
                 l1.publish});
  const NodeId middle = step(MmadStart::kAccumulate, UnitFlag::kKeep);
  const auto use = [&](NodeId steps) {
    return b.InOrder({fill, l1.await, steps, l1.release});
  };
  const NodeId tile =
      b.InOrder({l0c.acquire, use(step(MmadStart::kZero, UnitFlag::kKeep)),
                 b.Loop(s.packets, {}, use(b.Loop(s.steps, {}, middle))),
                 use(step(MmadStart::kAccumulate, UnitFlag::kFlip)),
                 l0c.publish, l0c.await,
                 b.Add(Fixpipe{.tensor = out,
                               .rows = s.base,
                               .cols = s.base,
                               .unit_flag = s.unit_flag}),
                 l0c.release});
  std::vector<Task> tasks;
  for (int64_t core = 0; core < s.cores; ++core) {
    const NodeId tiles = b.Loop(std::max<int64_t>(s.tiles - core, 1), {}, tile);
    tasks.push_back(
        {s.prefetch ? b.InOrder({fill, tiles, l1.await, l1.release}) : tiles});
  }
  b.AddPhase({.cube_tasks = OneTaskPerCore(std::move(tasks))});
  return std::move(b).Finish();
}

Machine TestMachine() { return Machine(ValueOrFail(FindChip("910B1"))); }

double TaskUs(const Shape& shape, const ScalarCosts& costs = {}) {
  return Emulate(TestMachine(), Pipeline(shape), costs).task_us;
}

TEST(FoldTest, AgreesWithTheWalkOnRandomPipelines) {
  std::mt19937 random(7);
  const auto pick = [&](int least, int most) {
    return static_cast<int32_t>(least + random() % (most - least + 1));
  };
  const Machine machine = TestMachine();
  for (int round = 0; round < 300; ++round) {
    Shape shape{pick(1, 3),      pick(1, 2),      pick(1, 2),
                pick(0, 1) == 1, pick(0, 1) == 1, 16 * pick(1, 16),
                16 * pick(1, 8), pick(1, 20),     pick(0, 60),
                pick(1, 40),     pick(1, 3)};
    shape.l1_slots += shape.prefetch ? 1 : 0;
    ScalarCosts costs;
    costs[ScalarTask::kStep] = pick(0, 300);
    costs[ScalarTask::kPacket] = pick(0, 600);
    const Schedule schedule = Pipeline(shape);
    const Timing folded = Emulate(machine, schedule, costs);
    const Timing walked = Walk(machine, schedule, costs);
    ASSERT_NEAR(folded.task_us / walked.task_us, 1, 1e-5) << "round " << round;
    ASSERT_NEAR(folded.mean_core_us / walked.mean_core_us, 1, 1e-5)
        << "round " << round;
  }
}

TEST(FoldTest, TimesATrillionStepsAtTheCubesPace) {
  const Shape shape{
      .base = 256, .steps = 8, .packets = 1 << 20, .tiles = 1 << 17};
  const Machine machine = TestMachine();
  const double cube_us = machine.Microseconds(
      0x1p40 * MmadCycles(machine, {.m = 256, .n = 256, .k = shape.base_k}));
  EXPECT_NEAR(TaskUs(shape) / cube_us, 1, 0.01);
}

TEST(PipesTest, EachSecondBufferHidesTheStageBeforeIt) {
  EXPECT_LT(TaskUs({}), 0.8 * TaskUs({.l1_slots = 1}));
  EXPECT_LT(TaskUs({}), 0.8 * TaskUs({.l0_slots = 1}));
  const double one_l0c_us = TaskUs({.base = 256, .packets = 1, .tiles = 64});
  EXPECT_LT(TaskUs({.l0c_slots = 2, .base = 256, .packets = 1, .tiles = 64}),
            0.9 * one_l0c_us);
  EXPECT_LT(TaskUs({.unit_flag = true, .base = 256, .packets = 1, .tiles = 64}),
            one_l0c_us);
}

TEST(PipesTest, ScalarLimitsTinySteps) {
  ScalarCosts costs;
  costs[ScalarTask::kStep] = 500;
  const Timing timing =
      Emulate(TestMachine(), Pipeline({.base = 16, .tiles = 64}), costs);
  EXPECT_STREQ(timing.bottleneck, "scalar");
  EXPECT_NEAR(timing.pipe_us[Pipe::kScalar] / timing.mean_core_us, 1, 0.01);
}

TEST(PipesTest, AShallowQueueDelaysTheNextCopy) {
  const Chip chip = ValueOrFail(FindChip("910B1"));
  const Schedule schedule = Pipeline({.steps = 16, .packets = 64});
  const auto task_us = [&](double depth) {
    return Emulate(Machine(chip, {{{"2201.queue_depth_instructions", depth}}}),
                   schedule, {})
        .task_us;
  };
  EXPECT_GT(task_us(4), 1.2 * task_us(400));
}

TEST(PipesTest, TheTaskLastsAsLongAsItsBusiestCore) {
  const Timing timing =
      Emulate(TestMachine(), Pipeline({.tiles = 3, .cores = 3}), {});
  EXPECT_GT(timing.task_us, 1.4 * timing.mean_core_us);
}

TEST(TraceTest, KeepsToItsLimitAndToOneEventAPipeAtATime) {
  const Machine machine = TestMachine();
  const Schedule schedule = Pipeline({.cores = 2});
  const Trace whole = TraceOf(machine, schedule, {}, 1 << 20);
  EXPECT_FALSE(whole.truncated);
  PerPipe free_us[2];
  for (const TraceEvent& event : whole.events) {
    EXPECT_GE(event.start_us + 1e-9, free_us[event.core][event.pipe]);
    free_us[event.core][event.pipe] = event.start_us + event.duration_us;
  }
  EXPECT_NEAR(
      free_us[0][Pipe::kFixpipe] / Emulate(machine, schedule, {}).task_us, 1,
      0.02);

  const Trace cut =
      TraceOf(machine, Pipeline({.tiles = 1 << 30, .cores = 2}), {}, 100);
  EXPECT_TRUE(cut.truncated);
  ASSERT_EQ(cut.events.size(), 100);
  EXPECT_EQ(cut.events.back().core, 1);
}

}  // namespace
}  // namespace cubeplan
