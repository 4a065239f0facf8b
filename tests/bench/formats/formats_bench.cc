// Large inputs are streams: their memory is flat, and their time is linear.

#include <sys/resource.h>

#include <cstdint>
#include <ctime>
#include <iostream>
#include <streambuf>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/formats/input.h"
#include "client/formats/plan_table.h"
#include "client/formats/table_writer.h"
#include "domain/status_macros.h"
#include "tests/bench/targets.h"

namespace cubeplan::formats {
namespace {

// A file that exists only while it is read: a header, then a block repeated.
class RepeatedFile : public std::streambuf {
 public:
  RepeatedFile(std::string header, std::string block, int64_t repeats)
      : header_(std::move(header)), block_(std::move(block)), left_(repeats) {
    Show(header_);
  }

 protected:
  int_type underflow() override {
    if (left_-- <= 0) return traits_type::eof();
    Show(block_);
    return traits_type::to_int_type(block_.front());
  }

 private:
  void Show(std::string& text) {
    setg(text.data(), text.data(), text.data() + text.size());
  }

  std::string header_;
  std::string block_;
  int64_t left_;
};

struct Sample {
  std::string name;
  std::string header;
  std::string block;
  int64_t block_rows = 0;
  int64_t repeats = 0;
};

// Every other row is a matmul, of one of a thousand shapes.
Sample Profile() {
  Sample sample{
      "profile",
      "Step Id,Name,Type,Accelerator Core,Start Time(us),Duration(us),"
      "Block Dim,Input Shapes,Input Data Types,Input Formats,Output "
      "Shapes,Output Data Types,Output Formats,aicore_time(us),"
      "aic_total_cycles,aic_mac_time(us),aic_mte2_time(us)"};
  std::string counters;
  for (int i = 0; i < 28; ++i) {
    absl::StrAppend(&sample.header, ",counter_", i);
    counters += ",0.372";
  }
  sample.header += "\n";
  for (; sample.block_rows < 2000; ++sample.block_rows) {
    const char* type = sample.block_rows % 2 == 0 ? "MatMulV3" : "Add";
    const int64_t m = 16 + sample.block_rows;
    absl::StrAppendFormat(
        &sample.block,
        "13,aclnn_%s,%s,AI_CORE,1764246877079027.200\t,170.400,20,"
        R"("""%d,1024;4096,1024""",DT_BF16;DT_BF16,ND;ND,"""%d,4096""",)"
        "DT_BF16,ND,165.835,5970060,129.321,135.089%s\n",
        type, type, m, m, counters);
  }
  sample.repeats = (500'000'000 / std::ssize(sample.block) / 10 + 1) * 10;
  return sample;
}

Sample PlanTable() {
  return {"plan table", "id,m,n,k,dtype,trans_b\n", "qkv,16,6144,4096,bf16,1\n",
          1, kMaxFileRows};
}

// Reads, converts and writes every row; gives the CPU seconds.
absl::StatusOr<double> Run(const Sample& sample, int64_t repeats) {
  const std::clock_t start = std::clock();
  RepeatedFile file(sample.header, sample.block, repeats);
  std::istream in(&file);
  CUBEPLAN_ASSIGN_OR_RETURN(const auto input,
                            OpenInput(std::make_shared<Source>(in, sample.name),
                                      {.defaults = {{"chip", "910B3"}}}));
  std::ostream nowhere(nullptr);
  TableWriter writer(nowhere, TableFormat::kCsv, OutputColumns(input.columns));
  const Plan plan{.tiling = Tiling{.template_name = "mdl"},
                  .predicted_us = 12.5};
  while (true) {
    CUBEPLAN_ASSIGN_OR_RETURN(std::optional<Row> row, input.next());
    if (!row.has_value()) break;
    CUBEPLAN_RETURN_IF_ERROR(ToQuery(*row).status());
    const absl::StatusOr<Query> asked = ToQuery(*row);
    writer.Write(
        ResultRow(*std::move(row), asked, plan, PlanOrigin::kSearched));
  }
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

absl::Status Report(const Sample& sample) {
  // The speed of a shared core drifts. So a tenth runs five times before the
  // whole and five times after it, which is as much work.
  double tenth_s = 0;
  double whole_s = 0;
  for (int i = 0; i < 10; ++i) {
    if (i == 5) {
      CUBEPLAN_ASSIGN_OR_RETURN(whole_s, Run(sample, sample.repeats));
    }
    CUBEPLAN_ASSIGN_OR_RETURN(const double once_s,
                              Run(sample, sample.repeats / 10));
    tenth_s += once_s / 10;
  }
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  absl::PrintF("%s of %d MB, %d rows: %.2f s of CPU\n", sample.name,
               sample.repeats * std::ssize(sample.block) / 1'000'000,
               sample.repeats * sample.block_rows, whole_s);
  bench::AtMost("  peak memory", usage.ru_maxrss / 1024.0, "MiB", 200);
  bench::AtMost("  ten times the rows", whole_s / tenth_s, "x", 12);
  return absl::OkStatus();
}

}  // namespace
}  // namespace cubeplan::formats

int main() {
  namespace formats = cubeplan::formats;
  absl::Status status = formats::Report(formats::Profile());
  status.Update(formats::Report(formats::PlanTable()));
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? cubeplan::bench::ExitCode() : 1;
}
