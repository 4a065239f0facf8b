#ifndef CUBEPLAN_CLIENT_FORMATS_EXPORT_EXPORTERS_H_
#define CUBEPLAN_CLIENT_FORMATS_EXPORT_EXPORTERS_H_

// One writer for each target; export.cc chooses among them. Each gets only rows
// that are ok, have a tiling and are for its kernel.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "client/formats/export.h"

namespace cubeplan::formats {

using Rows = absl::Span<const CheckedRow* const>;

// Counts the rows that are not written, by reason.
class Omissions {
 public:
  void Add(const CheckedRow& row, const std::string& reason);
  // One note for each of the first reasons, with its first rows.
  std::vector<std::string> Notes() const;

 private:
  struct Reason {
    std::string text;
    int64_t rows = 0;
    std::vector<std::string> examples;
    const CheckedRow* last = nullptr;
  };
  std::vector<Reason> reasons_;
  std::map<std::string, size_t> index_;
};

Exported ExportTCubeTilings(Rows rows, bool to_folder);
Exported ExportHeader(Rows rows);
Exported ExportCatlass(Rows rows);
Exported ExportTriton(Rows rows, Omissions& omissions);
absl::StatusOr<Exported> ExportBank(Rows rows, const ExportOptions& options,
                                    Omissions& omissions);

// What a Matmul API kernel must do, beyond loading the TCubeTiling, for the
// row's plan to hold. One line each.
std::vector<std::string> KernelDuties(const CheckedRow& row);

}  // namespace cubeplan::formats

#endif  // CUBEPLAN_CLIENT_FORMATS_EXPORT_EXPORTERS_H_
