#include "planner/calibration/fit.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "executor/numeric/workers.h"
#include "planner/calibration/accuracy.h"
#include "unsupported/Eigen/NonLinearOptimization"

namespace cubeplan {
namespace {

// Residuals are logarithms of ratios, each divided by the spread to expect.
// One binary and tiling varies this much between processes.
constexpr double kTimeSpread = 0.04;
// Between tilings of one problem, that noise cancels.
constexpr double kRankingSpread = 0.03;
// The profiler's pipe times depend on how it counts waiting.
constexpr double kPipeSpread = 0.15;
// Copies in isolation overstate what they cost inside a kernel.
constexpr double kTransferSpread = 0.1;
// How far a constant is from where the fit starts.
constexpr double kConstantSpread = 0.25;

// The time model has corners, so slopes are taken over a step that spans them.
constexpr double kSlopeStep = 0.01;
constexpr int kMaxEvaluations = 30;
// No constant moves by more than a factor of e to this power.
constexpr double kMaxLogChange = 4;

// Squared, this grows like the error's square up to one spread and like the
// error beyond, so that a few wrong rows cannot steer the fit.
double Robust(double spreads) {
  return std::copysign(std::sqrt(2 * (std::hypot(1.0, spreads) - 1)), spreads);
}

// The least-squares problem, in the form that Eigen's solver takes. Its
// variables are the logarithms of each constant over its start.
class Objective {
 public:
  Objective(absl::Span<const Observation* const> rows, const Calibration& start,
            int threads)
      : rows_(rows), start_(start), threads_(threads) {
    std::map<int64_t, double> cohort_rows;
    std::map<int64_t, double> best_us;
    double most_rows = 0;
    for (const Observation* row : rows) {
      most_rows = std::max(most_rows, ++cohort_rows[row->cohort]);
      double& best =
          best_us.try_emplace(row->problem, row->duration_us).first->second;
      best = std::min(best, row->duration_us);
    }
    for (size_t i = 0; i < rows.size(); ++i) {
      // A cohort counts as the square root of its rows: they are not
      // independent, and a large one should not drown the others.
      weights_.push_back(
          std::pow(most_rows / cohort_rows[rows[i]->cohort], 0.25));
      if (rows[i]->duration_us <= kContenderRatio * best_us[rows[i]->problem]) {
        contenders_[rows[i]->problem].push_back(i);
      }
    }
    values_ =
        static_cast<int>(Residuals(Eigen::VectorXd::Zero(inputs())).size());
  }

  int inputs() const { return static_cast<int>(start_.constants.size()); }
  int values() const { return values_; }

  int operator()(const Eigen::VectorXd& x, Eigen::VectorXd& residuals) const {
    residuals = Residuals(x);
    return 0;
  }

  int df(const Eigen::VectorXd& x, Eigen::MatrixXd& slopes) const {
    const Eigen::VectorXd here = Residuals(x);
    const auto fill_column = [&](int64_t i) {
      const Eigen::VectorXd step =
          Eigen::VectorXd::Unit(inputs(), i) * kSlopeStep;
      slopes.col(i) = (Residuals(x + step) - here) / kSlopeStep;
      return absl::OkStatus();
    };
    numeric::Workers(threads_).ForEach(inputs(), fill_column).IgnoreError();
    return 0;
  }

  Calibration At(const Eigen::VectorXd& x) const {
    Calibration calibration = start_;
    int i = 0;
    for (auto& [name, value] : calibration.constants) {
      value *= std::exp(std::clamp(x[i++], -kMaxLogChange, kMaxLogChange));
    }
    return calibration;
  }

 private:
  Eigen::VectorXd Residuals(const Eigen::VectorXd& x) const {
    const std::vector<Timing> timings = Predict(rows_, At(x));
    std::vector<double> errors;
    std::vector<double> residuals;
    for (size_t i = 0; i < rows_.size(); ++i) {
      const Observation& row = *rows_[i];
      errors.push_back(std::log(timings[i].task_us / row.duration_us));
      residuals.push_back(
          weights_[i] *
          Robust(errors[i] / (row.query ? kTimeSpread : kTransferSpread)));
      for (const Pipe pipe : kAllPipes) {
        if (!(row.pipe_us[pipe] > 0 && std::isfinite(row.pipe_us[pipe])))
          continue;
        constexpr double kFloorUs = 0.01;  // The model may leave a pipe idle.
        const double error =
            std::log((timings[i].pipe_us[pipe] + kFloorUs) / row.pipe_us[pipe]);
        residuals.push_back(weights_[i] * Robust(error / kPipeSpread));
      }
    }
    // A planner lives on ratios: contenders should all be equally far off.
    for (const auto& [problem, members] : contenders_) {
      if (members.size() < 2) continue;
      double mean = 0;
      for (const size_t i : members) mean += errors[i] / members.size();
      for (const size_t i : members) {
        residuals.push_back(weights_[i] *
                            Robust((errors[i] - mean) / kRankingSpread));
      }
    }
    for (const double change : x) residuals.push_back(change / kConstantSpread);
    return Eigen::Map<Eigen::VectorXd>(residuals.data(), std::ssize(residuals));
  }

  absl::Span<const Observation* const> rows_;
  const Calibration& start_;
  int threads_;
  int values_ = 0;
  std::vector<double> weights_;
  std::map<int64_t, std::vector<size_t>> contenders_;  // By problem.
};

}  // namespace

absl::StatusOr<Calibration> Fit(absl::Span<const Observation* const> rows,
                                const Calibration& start, int threads,
                                const ShouldStop& should_stop) {
  Objective objective(rows, start, threads);
  Eigen::LevenbergMarquardt<Objective> solver(objective);
  solver.parameters.maxfev = kMaxEvaluations;
  solver.parameters.ftol = 1e-3;
  // The variables are all logarithms, so one trust region fits them; the first
  // lets them move by a factor of e between them.
  solver.parameters.factor = 1;
  solver.useExternalScaling = true;
  solver.diag = Eigen::VectorXd::Ones(objective.inputs());

  Eigen::VectorXd x = Eigen::VectorXd::Zero(objective.inputs());
  solver.minimizeInit(x);
  do {
    if (should_stop && should_stop())
      return absl::CancelledError("the fit was stopped");
  } while (solver.minimizeOneStep(x) ==
           Eigen::LevenbergMarquardtSpace::Running);
  return objective.At(x);
}

}  // namespace cubeplan
