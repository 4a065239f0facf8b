#ifndef CUBEPLAN_CLIENT_FORMATS_TEXT_FIELDS_H_
#define CUBEPLAN_CLIENT_FORMATS_TEXT_FIELDS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "client/formats/row.h"

namespace cubeplan::formats {

// The values of a JSON or INI file by their paths, in any letter case. It keeps
// the first error, so that a run of reads needs one check.
class Fields {
 public:
  Fields(const std::vector<Row::Cell>& cells, absl::string_view origin);

  // Empty where the value is absent or null.
  absl::string_view Text(absl::string_view path) const;
  bool Has(absl::string_view path) const { return !Text(path).empty(); }
  // The elements of an array of scalars.
  std::vector<absl::string_view> List(absl::string_view path) const;

  // These fail on a missing value, and then give `least`, false or 0.
  int64_t Integer(absl::string_view path, int64_t least, int64_t most);
  bool Flag(absl::string_view path);
  double Real(absl::string_view path);

  void Fail(absl::string_view path, absl::string_view what);
  const absl::Status& status() const { return status_; }

 private:
  absl::string_view Required(absl::string_view path);

  std::map<std::string, std::string> values_;
  std::string origin_;
  absl::Status status_;
};

}  // namespace cubeplan::formats

#endif  // CUBEPLAN_CLIENT_FORMATS_TEXT_FIELDS_H_
