#include "client/formats/table_writer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/formats/text/cells.h"
#include "client/formats/text/csv.h"
#include "client/formats/text/json.h"

namespace cubeplan::formats {
namespace {

// A cell that does not hold what its column should stays a string.
std::string JsonValue(absl::string_view column, absl::string_view text) {
  if (text.empty()) return "null";
  const Column* known = FindColumn(column);
  if (known == nullptr || known->type == CellType::kText) {
    return JsonString(text);
  }
  if (known->type == CellType::kReal) {
    const absl::StatusOr<double> us = ParseTime(text);
    return us.ok() ? JsonNumber(*us) : JsonString(text);
  }
  const absl::StatusOr<int64_t> number = ParseInteger(text);
  return number.ok() ? absl::StrCat(*number) : JsonString(text);
}

}  // namespace

std::vector<std::string> OutputColumns(std::vector<std::string> first) {
  for (const Column& column : KnownColumns()) {
    if (column.name != "dtype" &&
        std::find(first.begin(), first.end(), column.name) == first.end()) {
      first.emplace_back(column.name);
    }
  }
  return first;
}

TableWriter::TableWriter(std::ostream& out, TableFormat format,
                         std::vector<std::string> columns)
    : out_(out), format_(format), columns_(std::move(columns)) {}

void TableWriter::Start() {
  started_ = true;
  if (format_ == TableFormat::kJson) {
    out_ << '[';
    for (const std::string& column : columns_) {
      json_keys_.push_back(JsonString(column));
    }
    return;
  }
  std::string line;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (i > 0) line += ',';
    AppendCsvCell(columns_[i], line);
  }
  out_ << line << '\n';
}

void TableWriter::Write(const Row& row) {
  const bool is_json = format_ == TableFormat::kJson;
  std::string line = !is_json ? "" : started_ ? ",\n{" : "\n{";
  if (!started_) Start();
  for (size_t i = 0; i < columns_.size(); ++i) {
    const absl::string_view text = row.Get(columns_[i]);
    if (i > 0) line += ',';
    if (is_json) {
      absl::StrAppend(&line, json_keys_[i], ":", JsonValue(columns_[i], text));
    } else {
      AppendCsvCell(text, line);
    }
  }
  out_ << line << (is_json ? '}' : '\n');
}

absl::Status TableWriter::Finish() {
  if (!started_) Start();
  if (format_ == TableFormat::kJson) out_ << "\n]\n";
  if (!out_.flush()) return absl::DataLossError("cannot write the table");
  return absl::OkStatus();
}

}  // namespace cubeplan::formats
