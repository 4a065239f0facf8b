// The profiler's kernel_details.csv and op_summary.csv. Memory follows the
// number of distinct problems, not of rows.

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "client/formats/family.h"
#include "client/formats/import/expert_load.h"
#include "client/formats/import/importers.h"
#include "client/formats/import/launches.h"
#include "client/formats/import/profiled_card.h"
#include "client/formats/import/profiled_matmul.h"
#include "client/formats/import/row_kernel.h"
#include "client/formats/import/time_split.h"
#include "client/formats/plan_table.h"
#include "client/formats/text/cells.h"
#include "client/formats/text/decoder.h"
#include "client/formats/text/wording.h"
#include "domain/arch_traits.h"
#include "domain/operands.h"
#include "domain/status_macros.h"
#include "domain/stock.h"

namespace cubeplan::formats {
namespace {

constexpr size_t kMaxProblems = 200'000;
constexpr size_t kMaxSkipReasons = 30;

constexpr absl::string_view kTensorKeys[] = {
    "input_shapes",  "input_data_types",  "input_formats",
    "output_shapes", "output_data_types", "output_formats"};

using Position = std::optional<size_t>;

// Where the cells are, under the headings of any vintage.
struct Layout {
  CsvHeader header;
  Position name = header.Find({"name", "op_name"});
  Position type = header.Find({"op_type", "type"});
  Position core = header.Find({"accelerator_core", "task_type"});
  Position duration = header.Find({"task_duration_us", "duration_us"});
  // Tools that keep a table for each operator have these in its place, and
  // fill one or another.
  std::array<Position, 3> means = {
      header.Find({"average_duration_us"}),
      header.Find({"profiling_average_duration_us"}),
      header.Find({"microbench_duration_us"})};
  Position blocks = header.Find({"block_dim", "block_num"});
  Position hf32 = header.Find({"hf32_eligible"});
  Position core_time = header.Find({"aicore_time_us"});
  Position cycles = header.Find({"aic_total_cycles", "total_cycles"});
  bool is_first_generation = header.Find({"mac_time_us"}).has_value();
  std::vector<Position> tensors;  // In the order of kTensorKeys.
  std::vector<Position> pipes;    // In the order of kPipeColumns.
  size_t width = header.keys.size();
  std::string type_of_file;  // From its name, where no column gives types.

  absl::string_view TypeOf(const CsvRecord& record) const {
    if (type) return record.Cell(type);
    const absl::string_view own = MatmulTypeEnding(record.Cell(name));
    return own.empty() ? absl::string_view(type_of_file) : own;
  }
};

// `kernel` is an operator's type, or a RowKernel.
template <typename Kernel>
auto KeyOf(const Problem& p, const Kernel& kernel) {
  return std::tuple(p.m, p.n, p.k, p.batch, p.groups, p.a_dtype, p.b_dtype,
                    p.c_dtype, p.trans_a, p.trans_b, p.a_format, p.b_format,
                    p.bias, BiasTypeOf(p), p.quant, p.scale_group, kernel);
}

bool Mentions(absl::string_view text,
              std::initializer_list<absl::string_view> lower_case_words) {
  const std::string lower = absl::AsciiStrToLower(text);
  return std::ranges::any_of(lower_case_words, [&](absl::string_view word) {
    return absl::StrContains(lower, word);
  });
}

// 0 for N/A.
double Number(const CsvRecord& record, Position at) {
  const absl::string_view text = record.Cell(at);
  if (const auto plain = ParseTime(text); plain.ok()) return *plain;
  // The profiler writes no thousands separators: a lone comma is a decimal one.
  const auto local = PlainNumber(text, CellType::kReal, ';');
  return ParseTime(local.value_or("")).value_or(0);
}

// Cycles are whole, so a mark before each three digits is a spreadsheet's
// thousands separator, and no decimal one.
double Cycles(const CsvRecord& record, Position at) {
  const absl::string_view text = record.Cell(at);
  if (text.find_first_of(".,") == absl::string_view::npos)
    return Number(record, at);
  const auto plain = PlainNumber(absl::StrReplaceAll(text, {{".", ","}}),
                                 CellType::kInteger, ',');
  const absl::StatusOr<double> cycles = ParseTime(plain.value_or(""));
  return cycles.ok() ? *cycles : Number(record, at);
}

int64_t Count(const CsvRecord& record, Position at) {
  return ParseInteger(Narrowed(record.Cell(at))).value_or(0);
}

class Profile {
 public:
  Profile(Layout layout, std::optional<Chip> chip, Row flags, CardRecord card)
      : layout_(std::move(layout)),
        chip_(std::move(chip)),
        flags_(std::move(flags)),
        card_(std::move(card)) {}

  void Add(const CsvRecord& record);
  size_t problem_count() const { return problems_.size(); }
  absl::StatusOr<Input> Finish(const Source& source, bool proposes_chip) &&;

 private:
  void Skip(std::string reason, const CsvRecord& record, double us);
  // Whether the record became part of a problem.
  bool TakeMatmul(const CsvRecord& record, double us);
  void AddMatmul(const CsvRecord& record, ProfiledMatmul matmul, double us);
  absl::Status SettleChip(const Source& source, bool proposes_chip);
  void MergeByKernel();
  void InferActiveGroups();
  std::vector<std::string> Notes() const;

  Layout layout_;
  std::optional<Chip> chip_;
  Row flags_;
  std::string chip_note_;  // If the chip was proposed.
  // By operator until the chip is known, which decides their kernels.
  std::vector<Launches> problems_;
  absl::flat_hash_map<decltype(KeyOf({}, std::string())), size_t> index_;
  Tally all_, matmuls_, guessed_, untimed_, without_shapes_;
  std::map<std::string, Tally> skipped_;
  std::optional<Routing> routing_;  // The latest.
  ProfiledCard card_;
  TimeSplit split_;
};

void Profile::Skip(std::string reason, const CsvRecord& record, double us) {
  if (skipped_.size() >= kMaxSkipReasons && !skipped_.contains(reason)) {
    reason = "other reasons";
  }
  skipped_[reason].Add(record.line, us);
}

void Profile::Add(const CsvRecord& record) {
  if (record.open_quote || record.cells.size() < layout_.width) {
    return Skip("fewer cells than the header has columns", record, 0);
  }
  double us = Number(record, layout_.duration);
  for (const Position mean : layout_.means) {
    if (us == 0 && mean) us = Number(record, mean);
  }
  all_.Add(record.line, us);
  if (TakeMatmul(record, us)) return split_.AddMatmul(us);
  split_.AddOther({record.Cell(layout_.name), record.Cell(layout_.type),
                   record.Cell(layout_.core), us});
}

bool Profile::TakeMatmul(const CsvRecord& record, double us) {
  const absl::string_view type = layout_.TypeOf(record);
  std::optional<MatmulOperator> op = MatmulOperatorOf(type);
  if (!op.has_value() && OperatorOf(type).family != nullptr)
    op = MatmulOperator::kPlain;
  if (const auto routing =
          ProfiledRouting(type, record.Cell(layout_.tensors[0]),
                          record.Cell(layout_.tensors[3]))) {
    routing_ = routing;
  }
  if (!op.has_value()) {
    if (MeansBlank(type) && Mentions(record.Cell(layout_.name), {"matmul"})) {
      without_shapes_.Add(record.line, us);
    } else if (Mentions(type, {"matmul", "gemm", "attention", "mlaprolog",
                               "conv2d", "conv3d", "ffn"})) {
      Skip(absl::StrCat(Quoted(type), " is more than a matmul"), record, us);
    }
    return false;
  }
  const auto cell = [&](size_t i) { return record.Cell(layout_.tensors[i]); };
  if (MeansBlank(cell(0))) {
    without_shapes_.Add(record.line, us);
    return false;
  }
  absl::StatusOr<ProfiledMatmul> matmul = ReadProfiledMatmul(
      *op, {cell(0), cell(1), cell(2)}, {cell(3), cell(4), cell(5)});
  if (Mentions(record.Cell(layout_.core), {"cpu", "vector", "aiv"})) {
    matmul = Invalid("it did not run on the cube");
  }
  if (matmul.ok()) {
    AddMatmul(record, *matmul, us);
  } else {
    Skip(absl::StrCat(type, ": ", matmul.status().message()), record, us);
  }
  return matmul.ok();
}

void Profile::AddMatmul(const CsvRecord& record, ProfiledMatmul matmul,
                        double us) {
  Problem& problem = matmul.problem;
  if (problem.a_dtype == DataType::kFp32 &&
      ParseFlag(record.Cell(layout_.hf32)).value_or(false)) {
    problem.a_dtype = problem.b_dtype = DataType::kHf32;
  }
  // A flag settles what the shapes leave open, and nothing else.
  const auto settle = [&](absl::string_view column, bool& guessed,
                          bool& trans) {
    if (!guessed || !flags_.Has(column)) return;
    trans = ParseFlag(flags_.Get(column)).value_or(trans);
    guessed = false;
  };
  settle("trans_a", matmul.trans_a_guessed, problem.trans_a);
  settle("trans_b", matmul.trans_b_guessed, problem.trans_b);
  const std::string type(layout_.TypeOf(record));
  card_.AddType(problem.a_dtype);
  const auto [at, is_new] =
      index_.try_emplace(KeyOf(problem, type), problems_.size());
  if (is_new) problems_.push_back({matmul, type});
  Launches& launches = problems_[at->second];
  if (is_new) launches.routing = routing_;
  launches.matmul.fused_input_left_out |= matmul.fused_input_left_out;
  launches.matmul.k_scales_left_out |= matmul.k_scales_left_out;
  launches.tally.Add(record.line, us);
  matmuls_.Add(record.line, us);
  if (matmul.trans_a_guessed || matmul.trans_b_guessed) {
    guessed_.Add(record.line, us);
  }
  if (us == 0) return untimed_.Add(record.line, us);

  ++launches.timed_rows;
  const double core_us = Number(record, layout_.core_time);
  launches.core_us += core_us;
  for (size_t i = 0; i < layout_.pipes.size(); ++i) {
    launches.pipe_us[kPipeColumns[i].pipe] += Number(record, layout_.pipes[i]);
  }
  card_.Add(Count(record, layout_.blocks), Cycles(record, layout_.cycles),
            core_us);
}

absl::Status Profile::SettleChip(const Source& source, bool proposes_chip) {
  if (chip_.has_value()) return absl::OkStatus();
  constexpr absl::string_view kRefusal =
      "a profile names no chip; pass --chip or --chip-file";
  const std::optional<ChipProposal> proposal = card_.Propose();
  if (!proposal.has_value()) {
    const std::string hint = card_.Description();
    return source.Error(kRefusal, hint.empty() ? "" : ": ", hint);
  }
  const auto& [chip, evidence, others] = *proposal;
  const std::string but = others.empty() ? "" : "; " + others;
  if (!proposes_chip) {
    return source.Error(kRefusal, ": ", evidence, ", which suggests --chip ",
                        absl::StripPrefix(chip.name, "Ascend"), but);
  }
  chip_ = chip;
  chip_note_ = absl::StrCat("the chip is taken to be ", chip.name, ", since ",
                            evidence, but, "; --chip overrides it");
  return absl::OkStatus();
}

void Profile::MergeByKernel() {
  absl::flat_hash_map<decltype(KeyOf({}, RowKernel())), size_t> index;
  for (Launches& launches : std::exchange(problems_, {})) {
    const Problem& problem = launches.matmul.problem;
    launches.kernel =
        KernelOfRow(launches.op_type, problem, *chip_, flags_.Get("kernel"));
    if (!launches.kernel.is_stock) ForOwnKernel(launches.matmul);
    const auto [at, is_new] =
        index.try_emplace(KeyOf(problem, launches.kernel), problems_.size());
    if (is_new) {
      problems_.push_back(std::move(launches));
    } else {
      problems_[at->second].Add(launches);
    }
  }
}

void Profile::InferActiveGroups() {
  if (flags_.Has("active_groups") || flags_.Has("group_rows")) return;
  std::vector<LoadClues> clues;
  clues.reserve(problems_.size());
  for (const Launches& launches : problems_) {
    const double timed = std::max<int64_t>(launches.timed_rows, 1);
    clues.push_back({launches.matmul.problem, launches.tally.rows,
                     launches.tally.total_us / timed, launches.pipe_us,
                     launches.routing});
    for (double& us : clues.back().pipe_us.values) us /= timed;
  }
  auto launches = problems_.begin();
  for (InferredLoad& load : InferLoads(*chip_, clues)) {
    launches->matmul.problem.active_groups = load.active_groups;
    launches++->load_note = std::move(load.note);
  }
}

std::vector<std::string> Profile::Notes() const {
  std::vector<std::string> notes;
  const auto note = [&](bool holds, const auto&... pieces) {
    if (holds) notes.push_back(absl::StrCat(pieces...));
  };
  note(!chip_note_.empty(), chip_note_);
  note(problems_.empty(), "the profile has no matmul to plan among its ",
       Counted(all_.rows, "row"));
  note(!problems_.empty(), Counted(matmuls_.rows, "matmul"), " of ",
       Counted(all_.rows, "row"), " merge into ",
       Counted(problems_.size(), "problem"), ", with ",
       TimeText(matmuls_.total_us), " of the profile's ",
       TimeText(split_.TotalUs()), " us");
  note(split_.RepeatedUs() > 0, "the profile lists ",
       TimeText(split_.RepeatedUs()),
       " us of communication twice, as operators and as their kernels; it is "
       "counted once");
  std::map<std::string, Tally> skipped = skipped_;
  if (without_shapes_.rows > 0)
    skipped.emplace("no shapes were recorded", without_shapes_);
  for (const auto& [reason, tally] : skipped) {
    notes.push_back(absl::StrFormat(
        "skipped %s (%s us, first on line %d): %s", Counted(tally.rows, "row"),
        TimeText(tally.total_us), tally.first_line, reason));
  }
  const auto note_problems = [&](auto applies, absl::string_view what) {
    const int64_t count = std::ranges::count_if(problems_, applies);
    note(count > 0, Counted(count, "problem"), what);
  };
  note(untimed_.rows > 0, "no duration can be read for ",
       Counted(untimed_.rows, "matmul"), " (first on line ",
       untimed_.first_line, "), so the times and their order leave them out");
  note(guessed_.rows > 0, "transposes are guessed for ",
       Counted(guessed_.rows, "row"),
       " with a square operand, and may hide two problems in one; see the "
       "notes column, and settle them with --trans-a=0|1 and --trans-b=0|1");
  note_problems([](const Launches& l) { return !l.kernel.is_stock; },
                " planned for a kernel of your own; --kernel stock gives each "
                "the operator that ran it");
  note_problems(
      [](const Launches& l) { return l.matmul.problem.groups > 1; },
      " with groups: the profile omits the rows per group, so m is "
      "only a capacity; --active-groups or --group-rows gives the load");
  note_problems([](const Launches& l) { return !l.load_note.empty(); },
                " with an inferred active_groups; see the notes column");
  note_problems([](const Launches& l) { return l.matmul.scaling_left_out; },
                " planned to int32: the vector cores' scaling is left out");
  note_problems([](const Launches& l) { return l.matmul.k_scales_left_out; },
                " with scales that change along K, which are left out");
  note(!layout_.duration,
       "each row is a mean over launches whose number is not given, and counts "
       "as one launch");
  const bool is_older =
      layout_.is_first_generation && TraitsOf(*chip_).has_fixpipe;
  note(is_older,
       "the profile is from a chip older than Atlas A2: its shapes "
       "carry over to ",
       chip_->name, ", its times do not");
  if (!layout_.is_first_generation && !flags_.Has("clock_mhz")) {
    const std::string of_card = card_.NoteFor(*chip_);
    note(!of_card.empty(), of_card);
  }
  return notes;
}

absl::StatusOr<Input> Profile::Finish(const Source& source,
                                      bool proposes_chip) && {
  if (!layout_.tensors[0] || (matmuls_.rows == 0 && without_shapes_.rows > 0)) {
    return source.Error(absl::StrFormat(
        "the profile has %s (%s us) but no shapes; record it again at a higher "
        "profiling level: in torch_npu.profiler, with profiler_level=Level1 "
        "and "
        "record_shapes=True, or with msprof --task-time=l1",
        Counted(without_shapes_.rows, "matmul"),
        TimeText(without_shapes_.total_us)));
  }
  CUBEPLAN_RETURN_IF_ERROR(SettleChip(source, proposes_chip));
  MergeByKernel();
  InferActiveGroups();
  Input table{.kind = InputKind::kProfile,
              .columns = {"id", "op_type", "count", "total_us", "time_share",
                          std::string(kNotesColumn)},
              .notes = Notes(),
              .subject = absl::StrCat(
                  std::filesystem::path(source.name()).filename().string(),
                  ", a profile of ", Counted(all_.rows, "task")),
              .time_parts = split_.Parts()};
  std::ranges::sort(problems_, {}, [](const Launches& launches) {
    return std::pair(-launches.tally.total_us, launches.tally.first_line);
  });
  const int64_t clock_mhz =
      layout_.is_first_generation || flags_.Has("clock_mhz")
          ? 0
          : card_.OwnClockMhz(*chip_);
  table.next = RowsOf(
      std::move(problems_),
      [&source, chip = *chip_, clock_mhz, is_proposed = !chip_note_.empty(),
       us = matmuls_.total_us](const Launches& launches) {
        Row row = ProblemRow(launches, chip, us);
        if (is_proposed) row.Set("chip", chip.name);
        if (clock_mhz > 0) row.Set("clock_mhz", clock_mhz);
        row.set_origin(source.Origin(launches.tally.first_line));
        return row;
      });
  return table;
}

}  // namespace

bool IsProfileHeading(absl::string_view key) {
  constexpr absl::string_view kKeys[] = {
      "name",      "op_name",          "type",         "op_type",
      "task_type", "accelerator_core", "input_shapes", "task_duration_us"};
  return std::ranges::count(kKeys, key) > 0;
}

bool IsProfile(const CsvHeader& header) {
  return !header.Find({"k"}) &&
         header.Find({"input_shapes", "accelerator_core", "task_type"});
}

absl::StatusOr<Input> ImportProfile(Source& source, CsvHeader header,
                                    const InputOptions& options) {
  CsvReader reader(source, std::move(header));
  return ImportProfile(
      source, reader.header(),
      [&](CsvRecord& record) { return reader.Next(record); }, {}, options);
}

absl::StatusOr<Input> ImportProfile(Source& source, const CsvHeader& header,
                                    absl::FunctionRef<bool(CsvRecord&)> next,
                                    CardRecord card,
                                    const InputOptions& options) {
  const auto lacks = [&](absl::string_view column) {
    return source.Error("the profile has no column ", column,
                        "; give it as the profiler wrote it");
  };
  Layout layout = {header};
  for (const absl::string_view key : kTensorKeys) {
    layout.tensors.push_back(header.Find({key}));
    if (layout.tensors.front() && !layout.tensors.back()) return lacks(key);
  }
  if (!layout.duration &&
      std::ranges::count(layout.means, Position()) == std::ssize(layout.means))
    return lacks("Duration(us)");
  if (!layout.type && !layout.name) {
    layout.type_of_file = std::string(
        MatmulTypeEnding(std::filesystem::path(source.name()).stem().string()));
    if (layout.type_of_file.empty()) {
      return source.Error(
          "the profile has no column Type, and the file's name does not end in "
          "a matmul's type, as MatMulV2.csv does; add the column, or rename "
          "the file");
    }
  }
  for (const PipeColumn& column : kPipeColumns) {
    layout.pipes.push_back(header.Find({absl::StrCat(
        "aic_", absl::StripSuffix(column.measured, "us"), "time_us")}));
  }
  while (header.keys[layout.width - 1].empty()) --layout.width;
  std::optional<Chip> chip;
  if (options.defaults.Has("chip")) {
    CUBEPLAN_ASSIGN_OR_RETURN(chip, ChipOf(options.defaults, options.own_chip));
  }
  Row flags = options.defaults;
  if (options.profiles_are_stock)
    flags.FillBlanksFrom({{"kernel", kStockKernel}});
  card.is_first_generation = layout.is_first_generation;
  Profile profile(std::move(layout), std::move(chip), std::move(flags),
                  std::move(card));
  for (CsvRecord record; next(record);) {
    profile.Add(record);
    if (profile.problem_count() > kMaxProblems) {
      return source.Error("the profile is past the limit of ", kMaxProblems,
                          " distinct problems; split it");
    }
  }
  CUBEPLAN_RETURN_IF_ERROR(source.status());
  return std::move(profile).Finish(source, options.proposes_chip);
}

}  // namespace cubeplan::formats
