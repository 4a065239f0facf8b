// Relations that the cost functions must keep, whatever the constants become.

#include "executor/timing/prices.h"

#include "domain/arith.h"
#include "executor/timing/l2_model.h"
#include "executor/timing/runs.h"
#include "gtest/gtest.h"
#include "tests/support/status_matchers.h"

namespace cubeplan {
namespace {

class PricesTest : public testing::Test {
 protected:
  // One of `cores` cores copies 128 rows from a tensor that is read once.
  double CopyCycles(int64_t row_bytes, int64_t pitch_bytes, bool cold,
                    double cores = 20) const {
    constexpr double kBytes = 64 * kMiB;
    Traffic traffic = {.windows = {{}}};
    traffic.windows[0].bytes[Stream::kA] = kBytes;
    traffic.first_touch_distance_bytes[Stream::kA] = cold ? kNeverTouched : 0;
    PhaseDemand demand = {.cube_cores = cores};
    demand.read_bytes[Stream::kA] = kBytes;
    return PhasePrices(machine, traffic, demand)
        .Cycles(Load{.rows = 128, .cols = row_bytes},
                {.stream = Stream::kA,
                 .type = DataType::kInt8,
                 .cols = pitch_bytes,
                 .pitch = pitch_bytes},
                Memory::kL1);
  }

  const Machine machine{ValueOrFail(FindChip("910B3"))};
};

TEST_F(PricesTest, ShortAndOddRowsCostMoreForEachByte) {
  const double aligned = CopyCycles(512, 2560, false) / 512;
  EXPECT_GT(CopyCycles(128, 2560, false) / 128, 2 * aligned);
  EXPECT_GT(CopyCycles(384, 2560, false) / 384, 1.3 * aligned);
  EXPECT_GT(CopyCycles(512, 2562, false) / 512, 1.3 * aligned);
  EXPECT_LT(CopyCycles(128, 128, false), 0.5 * CopyCycles(128, 2560, false));
}

TEST_F(PricesTest, MissesCostMoreAndAreShared) {
  EXPECT_GT(CopyCycles(1024, 5120, true), 2 * CopyCycles(1024, 5120, false));
  EXPECT_GT(CopyCycles(1024, 5120, true),
            1.3 * CopyCycles(1024, 5120, true, 2));
  EXPECT_GT(CopyCycles(1024, 65536, true),
            1.3 * CopyCycles(1024, 65536 + 512, true));
}

TEST_F(PricesTest, TheCubeTakesFp32AtAQuarterOfItsRate) {
  const auto cycles = [&](DataType type) {
    return MmadCycles(machine, {.a_type = type, .m = 128, .n = 256, .k = 64});
  };
  EXPECT_NEAR(cycles(DataType::kFp16), 512, 20);
  EXPECT_DOUBLE_EQ(cycles(DataType::kFp32) - cycles(DataType::kFp16), 3 * 512);
  EXPECT_DOUBLE_EQ(cycles(DataType::kFp16) - cycles(DataType::kInt8), 256);
}

TEST_F(PricesTest, ReuseMissesMoreTheFurtherApartItIs) {
  // Four passes over a tensor, each with a footprint of `bytes`.
  const auto passes_from_memory = [&](double bytes) {
    Traffic traffic = {.windows = {{.count = 4}, {}}};
    for (Window& window : traffic.windows) window.bytes[Stream::kA] = bytes;
    traffic.first_touch_distance_bytes[Stream::kA] = kNeverTouched;
    PhaseDemand demand;
    demand.read_bytes[Stream::kA] = 4 * bytes;
    return TrafficPastL2(machine, traffic, demand).read_bytes[Stream::kA] /
           bytes;
  };
  const double l2_bytes = machine.chip().l2_bytes;
  EXPECT_DOUBLE_EQ(passes_from_memory(l2_bytes / 8), 1);
  EXPECT_GT(passes_from_memory(1.1 * l2_bytes), 1.2);
  EXPECT_LT(passes_from_memory(1.1 * l2_bytes), 3.8);
  EXPECT_DOUBLE_EQ(passes_from_memory(4 * l2_bytes), 4);
}

TEST(RunsTest, CountsTheLinesOfEveryStartingPlace) {
  // Rows of 384 bytes start at 0, 384, 256 and 128 into a line.
  const Runs runs =
      RunsOf({.type = DataType::kInt8, .cols = 4096, .pitch = 4096}, 4, 384);
  EXPECT_DOUBLE_EQ(runs.UnitsTouched(kLineBytes), 1 + 2 + 2 + 1);
  EXPECT_DOUBLE_EQ(runs.FurtherPieces(), 4 * 1);
  EXPECT_DOUBLE_EQ(runs.FurtherEqualPieces(), 4 * 2);
  EXPECT_DOUBLE_EQ(runs.PartialSectors(), 0);
}

}  // namespace
}  // namespace cubeplan
