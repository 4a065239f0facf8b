#include "client/formats/report/roofline.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "client/formats/text/wording.h"
#include "domain/operands.h"
#include "domain/type_facts.h"

namespace cubeplan::formats {
namespace {

constexpr size_t kMaxRoofs = 3;

std::string CeilingName(const ReportRow& row) {
  return absl::StrCat(row.query.chip.name, " ",
                      NameOf(row.query.problem.a_dtype));
}

// Operations for each byte of A, B and C, each moved once.
double Intensity(const Problem& p) {
  const double row_bits = p.k * BitsOf(p.a_dtype) + p.n * BitsOf(p.c_dtype);
  const double b_bits = p.n * p.k * BitsOf(p.b_dtype);
  return 8 * FlopOf(p) / (row_bits * p.batch * p.m + b_bits * MatrixCount(p));
}

double Teraflops(const ReportRow& row, double time_us) {
  return FlopOf(row.query.problem) / time_us / 1e6;
}

class LogAxis {
 public:
  void Include(double value) {
    constexpr double kMargin = 1.3;
    least_ = std::min(least_, value / kMargin);
    most_ = std::max(most_, value * kMargin);
  }

  double least() const { return least_; }

  double PlaceOf(double value) const {
    return std::log(value / least_) / std::log(most_ / least_);
  }

  // At 1, 2 and 5 of each decade where there is room.
  std::vector<Roofline::Tick> Ticks() const {
    const bool roomy = most_ / least_ < 500;
    std::vector<Roofline::Tick> ticks;
    for (int power = -12; power <= 12; ++power) {
      for (const double digit : {1, 2, 5}) {
        const double value = digit * std::pow(10, power);
        if (value >= least_ && value <= most_ && (roomy || digit == 1)) {
          ticks.push_back({PlaceOf(value), value});
        }
      }
    }
    return ticks;
  }

 private:
  double least_ = std::numeric_limits<double>::max();
  double most_ = 0;
};

double RidgeOf(const Ceiling& ceiling) {
  return ceiling.teraflops / ceiling.terabytes_per_second;
}

}  // namespace

Ceilings CeilingsOf(absl::Span<const ReportRow> rows) {
  Ceilings ceilings;
  for (const ReportRow& row : rows) {
    const Explanation& why = row.explanation;
    if (why.peak_flop_per_us <= 0 || why.memory_bytes_per_us <= 0) continue;
    Ceiling& ceiling = ceilings[CeilingName(row)];
    ceiling = {
        std::max(ceiling.teraflops, why.peak_flop_per_us / 1e6),
        std::max(ceiling.terabytes_per_second, why.memory_bytes_per_us / 1e6)};
  }
  return ceilings;
}

Roofline LayOutRoofline(absl::Span<const ReportRow> rows,
                        const Ceilings& ceilings) {
  Roofline plot;
  LogAxis x;
  LogAxis y;
  for (const ReportRow& row : rows) {
    x.Include(Intensity(row.query.problem));
    y.Include(Teraflops(row, row.plan.predicted_us));
    if (MeasuredUs(row) > 0) y.Include(Teraflops(row, MeasuredUs(row)));
    const auto found = ceilings.find(CeilingName(row));
    if (found == ceilings.end() || plot.roofs.size() == kMaxRoofs) continue;
    const Ceiling& ceiling = found->second;
    // Types of one peak share a roof.
    if (std::ranges::none_of(plot.roofs, [&](const Roofline::Roof& roof) {
          return roof.ceiling.teraflops == ceiling.teraflops;
        })) {
      plot.roofs.push_back({&row.query, ceiling});
      x.Include(RidgeOf(ceiling) / 2);
      x.Include(RidgeOf(ceiling) * 2);
      y.Include(ceiling.teraflops / 2);
      y.Include(ceiling.teraflops * 1.2);
    }
  }
  for (Roofline::Roof& roof : plot.roofs) {
    const double slope = roof.ceiling.terabytes_per_second;
    const double start = std::max(x.least(), y.least() / slope);
    roof.start_x = x.PlaceOf(start);
    roof.start_y = y.PlaceOf(start * slope);
    roof.ridge_x = x.PlaceOf(RidgeOf(roof.ceiling));
    roof.ridge_y = y.PlaceOf(roof.ceiling.teraflops);
  }
  for (const ReportRow& row : rows) {
    const double rate = Teraflops(row, row.plan.predicted_us);
    const double measured_us = MeasuredUs(row);
    plot.points.push_back(
        {&row, rate, x.PlaceOf(Intensity(row.query.problem)), y.PlaceOf(rate),
         measured_us > 0 ? y.PlaceOf(Teraflops(row, measured_us)) : 0});
  }
  plot.x_ticks = x.Ticks();
  plot.y_ticks = y.Ticks();
  return plot;
}

}  // namespace cubeplan::formats
