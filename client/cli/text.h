#ifndef CUBEPLAN_CLIENT_CLI_TEXT_H_
#define CUBEPLAN_CLIENT_CLI_TEXT_H_

// Results as people read them on a terminal. Scripts use CSV or JSON: this
// wording is no contract.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "domain/explanation.h"
#include "domain/plan.h"
#include "domain/query.h"

namespace cubeplan::cli {

// One plan on one screen.
std::string PlanText(const Query& query, const Plan& plan);

// The plan, then its ladder, its limit and what else would help.
std::string ExplanationText(const Query& query, const Explanation& explanation);

// A table of many plans, which can be printed as they arrive.
class PlanLines {
 public:
  // The first comes with the header.
  std::string Line(absl::string_view label, const Query& query,
                   const Plan& plan);
  // Warnings tend to repeat, so the lines only number them.
  std::string Footnotes() const;

 private:
  // "[1]"; empty where the message stands beside its line.
  std::string MarkFor(const Plan& plan);

  bool started_ = false;
  std::vector<std::string> footnotes_;
};

// Rows of cells in aligned columns. `align` has an 'l' or 'r' for each.
std::string Columns(const std::vector<std::vector<std::string>>& rows,
                    absl::string_view align);

// `text` broken at spaces to fit a terminal: the first line begins with
// `label`, and the others are indented as far.
std::string Wrapped(absl::string_view label, absl::string_view text);

// `text` without the control characters that would steer a terminal.
std::string Printable(absl::string_view text);

}  // namespace cubeplan::cli

#endif  // CUBEPLAN_CLIENT_CLI_TEXT_H_
