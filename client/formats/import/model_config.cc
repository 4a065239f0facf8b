// A model's config.json: a row for each layer and each token count.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/formats/columns.h"
#include "client/formats/import/importers.h"
#include "client/formats/import/model_layers.h"
#include "client/formats/text/cells.h"
#include "client/formats/text/json.h"
#include "domain/arith.h"
#include "domain/status_macros.h"
#include "domain/type_facts.h"

namespace cubeplan::formats {
namespace {

constexpr absl::string_view kDefaultTokens = "1:4096";

// One count where `least` equals `most`.
struct Tokens {
  int64_t least = 0;
  int64_t most = 0;
};

absl::StatusOr<std::vector<Tokens>> ParseTokens(absl::string_view text) {
  std::vector<Tokens> list;
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    const std::vector<absl::string_view> ends = absl::StrSplit(item, ':');
    const Tokens tokens = {ParseInteger(ends.front()).value_or(0),
                           ParseInteger(ends.back()).value_or(0)};
    if (ends.size() > 2 || tokens.least < 1 || tokens.most < tokens.least ||
        tokens.most > kMaxDimension) {
      return absl::InvalidArgumentError(
          absl::StrCat("--tokens: ", Quoted(item),
                       " is no count or rising range from 1 to the limit of ",
                       kMaxDimension, "; write 1,16,256 or 1:4096"));
    }
    list.push_back(tokens);
  }
  return list;
}

// The flags' type, or else the model's own.
absl::StatusOr<DataType> TypeOf(Fields& config, const Row& flags,
                                std::vector<std::string>& notes) {
  for (const absl::string_view column : {"dtype", "a_dtype", "b_dtype"}) {
    if (flags.Has(column)) return ParseDataType(flags.Get(column));
  }
  DataType type = DataType::kBf16;
  bool is_named = false;
  for (const absl::string_view path :
       {"torch_dtype", "dtype", "text_config.torch_dtype",
        "text_config.dtype"}) {
    if (!config.Has(path)) continue;
    const absl::StatusOr<DataType> named = ParseDataType(config.Text(path));
    if (!named.ok()) config.Fail(path, named.status().message());
    type = named.value_or(type);
    is_named = true;
  }
  CUBEPLAN_RETURN_IF_ERROR(config.status());
  if (!is_named) {
    notes.emplace_back("the model names no dtype, so bf16 is planned");
  }
  const absl::string_view method =
      config.Text("quantization_config.quant_method");
  if (!method.empty()) {
    notes.push_back(absl::StrCat(
        "quantization_config asks for ", Quoted(method),
        method == "fp8" ? ", which A2 and A3 lack" : "", "; ", NameOf(type),
        " is planned, and --dtype chooses another type"));
  }
  return type;
}

// Weights lie as vLLM-Ascend keeps them, unless a flag says otherwise.
Row LayerRow(const Layer& layer, DataType type, const Row& flags) {
  Row row;
  row.Set("id", layer.name);
  row.Set("count", layer.count);
  row.Set("n", layer.n);
  row.Set("k", layer.k);
  if (layer.heads > 0) row.Set("batch", layer.heads);
  if (layer.experts > 0) row.Set("groups", layer.experts);
  row.Set(kNotesColumn, layer.note);
  const auto assume = [&](absl::string_view column, const auto& value) {
    if (!flags.Has(column)) row.Set(column, value);
  };
  const bool is_int8 = type == DataType::kInt8;
  const bool fills_fractals =
      layer.k % C0Of(type) == 0 && layer.n % C0Of(type) == 0;
  assume("dtype", NameOf(type));
  assume("bias", layer.bias);
  assume("trans_b", !is_int8 && layer.experts == 0 && layer.heads == 0);
  assume("b_format",
         NameOf(is_int8 && fills_fractals ? Format::kNz : Format::kNd));
  return row;
}

void SetRows(const Layer& layer, Tokens tokens, int64_t expert_ranks,
             Row& row) {
  const auto rows = [&](int64_t count) {
    return layer.experts == 0
               ? count
               : CeilDiv(count * layer.experts_per_token, expert_ranks);
  };
  row.Set("m", rows(tokens.most));
  row.Set("tokens", tokens.most);
  row.Set("m_per_token",
          layer.experts == 0
              ? "1"
              : JsonNumber(static_cast<double>(layer.experts_per_token) /
                           static_cast<double>(expert_ranks)));
  if (tokens.least < tokens.most) {
    row.Set("tokens", absl::StrCat(tokens.least, ":", tokens.most));
    row.Set("m_min", rows(tokens.least));
    row.Set("m_max", rows(tokens.most));
  }
}

}  // namespace

absl::StatusOr<Imported> ImportModelConfig(Source& source,
                                           const InputOptions& options) {
  const ModelOptions& model = options.model;
  if (model.tensor_parallel < 1 || model.expert_parallel < 1) {
    return absl::InvalidArgumentError("--tp and --ep must be 1 or more");
  }
  CUBEPLAN_ASSIGN_OR_RETURN(
      const std::vector<Tokens> token_list,
      ParseTokens(model.tokens.empty() ? kDefaultTokens : model.tokens));
  CUBEPLAN_ASSIGN_OR_RETURN(const std::string text,
                            source.ReadRest(kMaxSmallFileBytes));
  const absl::StatusOr<JsonCells> cells = ParseJson(text);
  if (!cells.ok()) return source.Error(cells.status().message());
  Fields config(*cells, source.name());
  CUBEPLAN_ASSIGN_OR_RETURN(const std::vector<Layer> layers,
                            LayersOf(config, model));

  Imported table{.kind = InputKind::kModelConfig,
                 .columns = {"id", "count", "tokens", "m_per_token",
                             std::string(kNotesColumn)}};
  CUBEPLAN_ASSIGN_OR_RETURN(const DataType type,
                            TypeOf(config, options.defaults, table.notes));
  if (model.tokens.empty()) {
    table.notes.push_back(
        absl::StrCat("no --tokens: planning for ", kDefaultTokens));
  }
  std::vector<Row> rows;
  for (const Layer& layer : layers) {
    for (const Tokens tokens : token_list) {
      Row& row = rows.emplace_back(LayerRow(layer, type, options.defaults));
      row.set_origin(absl::StrCat(source.name(), ", layer ", layer.name));
      SetRows(layer, tokens, model.expert_parallel, row);
    }
  }
  table.next = RowsOf(std::move(rows), std::identity());
  return table;
}

}  // namespace cubeplan::formats
