#include "client/formats/text/json.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <istream>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/formats/text/cells.h"

namespace cubeplan::formats {
namespace {

using Json = nlohmann::json;

// Every cell holds a copy of its path, so this also bounds memory.
constexpr size_t kMaxPathBytes = 256;

class Flattener final : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return Add(""); }
  bool boolean(bool value) override { return Add(value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return Add(value); }
  bool number_unsigned(uint64_t value) override { return Add(value); }
  bool number_float(double /*value*/, const std::string& text) override {
    return Add(text);
  }
  bool string(std::string& text) override { return Add(text); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(size_t /*size*/) override { return Enter(false); }
  bool start_array(size_t /*size*/) override { return Enter(true); }
  bool key(std::string& name) override { return Name(name); }
  bool end_object() override { return Leave(); }
  bool end_array() override { return Leave(); }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    // Drops the library's tag, and its echo of a token of any length.
    const absl::string_view what = error.what();
    const absl::string_view rest = what.substr(what.find(']') + 2);
    error_ = absl::StrCat("malformed JSON: ",
                          rest.substr(0, rest.find("; last read")));
    return false;
  }

  absl::StatusOr<JsonCells> Result() && {
    if (!error_.empty()) return Invalid(error_);
    return std::move(cells_);
  }

 private:
  struct Level {
    size_t path_bytes = 0;
    bool is_array = false;
    int64_t next_index = 0;
  };

  bool Name(absl::string_view name) {
    path_.resize(levels_.back().path_bytes);
    absl::StrAppend(&path_, levels_.size() > 1 ? "." : "", name);
    if (path_.size() <= kMaxPathBytes) return true;
    error_ =
        absl::StrCat("a JSON key and those around it are past the limit of ",
                     kMaxPathBytes, " bytes");
    return false;
  }
  bool NameElement() {
    return levels_.empty() || !levels_.back().is_array ||
           Name(absl::StrCat(levels_.back().next_index++));
  }
  bool Add(const absl::AlphaNum& value) {
    if (!NameElement()) return false;
    cells_.emplace_back(path_, value.Piece());
    return true;
  }
  bool Enter(bool is_array) {
    if (!NameElement()) return false;
    levels_.push_back({.path_bytes = path_.size(), .is_array = is_array});
    return true;
  }
  bool Leave() {
    levels_.pop_back();
    return true;
  }

  std::vector<Level> levels_;
  std::string path_;
  JsonCells cells_;
  std::string error_;
};

// The length of the string or comment that `text` begins with, or else 1.
size_t VerbatimBytes(absl::string_view text) {
  size_t last = 0;
  if (absl::StartsWith(text, "//")) {
    last = text.find('\n');
  } else if (absl::StartsWith(text, "/*")) {
    last = std::min(text.find("*/", 2), text.size()) + 1;
  } else if (text.front() == '"') {
    for (last = 1; last < text.size() && text[last] != '"'; ++last) {
      if (text[last] == '\\') ++last;
    }
  }
  return std::min(last, text.size() - 1) + 1;
}

// Python's json module writes these words, which JSON and its library lack.
std::string WithNonFiniteQuoted(absl::string_view text) {
  constexpr absl::string_view kWords[] = {"Infinity", "-Infinity", "NaN"};
  std::string quoted;
  while (!text.empty()) {
    const auto* const word = std::ranges::find_if(
        kWords, [&](absl::string_view w) { return absl::StartsWith(text, w); });
    const bool is_word = word != std::end(kWords);
    const size_t bytes = is_word ? word->size() : VerbatimBytes(text);
    const absl::string_view quote = is_word ? "\"" : "";
    absl::StrAppend(&quoted, quote, text.substr(0, bytes), quote);
    text.remove_prefix(bytes);
  }
  return quoted;
}

// Some tools write 4 as 4.0, and readers compare such values as text.
void DropZeroFraction(std::string& value) {
  const size_t point = value.find_first_not_of("0123456789");
  if (point != std::string::npos && point > 0 && value[point] == '.' &&
      value.find_first_not_of('0', point + 1) == std::string::npos) {
    value.resize(point);
  }
}

}  // namespace

absl::StatusOr<JsonCells> ParseJson(absl::string_view text) {
  const std::string json = WithNonFiniteQuoted(text);
  Flattener flattener;
  Json::sax_parse(json.begin(), json.end(), &flattener,
                  Json::input_format_t::json, /*strict=*/true,
                  /*ignore_comments=*/true);
  return std::move(flattener).Result();
}

absl::StatusOr<JsonCells> ReadJsonObject(std::streambuf& bytes) {
  std::istream stream(&bytes);
  Flattener flattener;
  Json::sax_parse(stream, &flattener, Json::input_format_t::json,
                  /*strict=*/false);
  return std::move(flattener).Result();
}

Fields::Fields(const JsonCells& cells, absl::string_view origin)
    : origin_(origin) {
  for (const auto& [path, text] : cells) {
    values_[absl::AsciiStrToLower(path)] = std::string(Trimmed(text));
  }
}

Fields Fields::OfJson(absl::string_view text, absl::string_view origin) {
  absl::StatusOr<JsonCells> cells = ParseJson(text);
  if (cells.ok()) {
    for (auto& [path, value] : *cells) DropZeroFraction(value);
  }
  Fields fields(cells.value_or(JsonCells()), origin);
  if (!cells.ok())
    fields.status_ = Invalid(origin, ": ", cells.status().message());
  return fields;
}

absl::string_view Fields::Text(absl::string_view path) const {
  const auto found = values_.find(absl::AsciiStrToLower(path));
  return found == values_.end() ? absl::string_view() : found->second;
}

std::vector<absl::string_view> Fields::List(absl::string_view path) const {
  std::vector<absl::string_view> elements;
  while (Has(absl::StrCat(path, ".", elements.size()))) {
    elements.push_back(Text(absl::StrCat(path, ".", elements.size())));
  }
  return elements;
}

std::vector<std::string> Fields::Keys(absl::string_view path) const {
  const std::string prefix = absl::StrCat(absl::AsciiStrToLower(path), ".");
  std::vector<std::string> keys;
  for (auto at = values_.lower_bound(prefix);
       at != values_.end() && absl::StartsWith(at->first, prefix); ++at) {
    const std::string rest = at->first.substr(prefix.size());
    std::string key = rest.substr(0, rest.find('.'));
    if (keys.empty() || keys.back() != key) keys.push_back(std::move(key));
  }
  return keys;
}

absl::string_view Fields::Required(absl::string_view path) {
  const absl::string_view text = Text(path);
  if (text.empty()) Fail(path, "it is missing");
  return text;
}

int64_t Fields::Integer(absl::string_view path, int64_t least, int64_t most) {
  const absl::StatusOr<int64_t> value = ParseInteger(Required(path));
  if (!value.ok()) Fail(path, value.status().message());
  const int64_t number = value.value_or(least);
  if (number >= least && number <= most) return number;
  Fail(path, "it is ", number, ", and must be from ", least, " to ", most);
  return least;
}

bool Fields::Flag(absl::string_view path) {
  const absl::StatusOr<bool> value = ParseFlag(Required(path));
  if (!value.ok()) Fail(path, value.status().message());
  return value.value_or(false);
}

double Fields::Real(absl::string_view path) {
  double value = 0;
  if (absl::SimpleAtod(Required(path), &value) && std::isfinite(value)) {
    return value;
  }
  Fail(path, Quoted(Text(path)), " is not a number");
  return 0;
}

std::string JsonString(absl::string_view text) {
  return Json(std::string(text))
      .dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

std::string JsonNumber(double value) { return Json(value).dump(); }

}  // namespace cubeplan::formats
