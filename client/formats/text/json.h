#ifndef CUBEPLAN_CLIENT_FORMATS_TEXT_JSON_H_
#define CUBEPLAN_CLIENT_FORMATS_TEXT_JSON_H_

// JSON as cells, so that one set of parsers and messages serves every file.

#include <streambuf>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "client/formats/row.h"

namespace cubeplan::formats {

// The scalars of a JSON value in their order, each under its path, such as
// "text_config.hidden_size" or "architectures.0". Null is blank text.
using JsonCells = std::vector<Row::Cell>;

// The error gives the line and column.
absl::StatusOr<JsonCells> ParseJson(absl::string_view text);

// Reads one object, and leaves what follows it.
absl::StatusOr<JsonCells> ReadJsonObject(std::streambuf& bytes);

// A string literal. Bytes that are not UTF-8 become U+FFFD.
std::string JsonString(absl::string_view text);

// The shortest text that reads back as exactly `value`.
std::string JsonNumber(double value);

}  // namespace cubeplan::formats

#endif  // CUBEPLAN_CLIENT_FORMATS_TEXT_JSON_H_
