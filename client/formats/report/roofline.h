#ifndef CUBEPLAN_CLIENT_FORMATS_REPORT_ROOFLINE_H_
#define CUBEPLAN_CLIENT_FORMATS_REPORT_ROOFLINE_H_

// The geometry of a roofline on log axes. Places are shares of the plot, from
// its lower left corner.

#include <map>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "client/formats/report/report.h"

namespace cubeplan::formats {

// A chip's two limits for one input type.
struct Ceiling {
  double teraflops = 0;
  double terabytes_per_second = 0;
};
using Ceilings = std::map<std::string, Ceiling>;  // By chip and type.

// Those that the rows' explanations give.
Ceilings CeilingsOf(absl::Span<const ReportRow> rows);

struct Roofline {
  struct Tick {
    double place = 0;
    double value = 0;
  };
  // It climbs from the start to the ridge, and is flat from there.
  struct Roof {
    const Query* query = nullptr;  // Of a row under it.
    Ceiling ceiling;
    double start_x = 0;
    double start_y = 0;
    double ridge_x = 0;
    double ridge_y = 0;
  };
  struct Point {
    const ReportRow* row = nullptr;
    double teraflops = 0;
    double x = 0;
    double y = 0;
    double measured_y = 0;  // Where the row has a measured time.
  };

  std::vector<Tick> x_ticks;
  std::vector<Tick> y_ticks;
  std::vector<Roof> roofs;
  std::vector<Point> points;
};

// `rows` are legal ones, the heaviest first.
Roofline LayOutRoofline(absl::Span<const ReportRow> rows,
                        const Ceilings& ceilings);

}  // namespace cubeplan::formats

#endif  // CUBEPLAN_CLIENT_FORMATS_REPORT_ROOFLINE_H_
