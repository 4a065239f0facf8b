#ifndef CUBEPLAN_TESTS_FORMATS_HELPERS_H_
#define CUBEPLAN_TESTS_FORMATS_HELPERS_H_

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/formats/input.h"
#include "client/formats/plan_table.h"
#include "client/formats/table_writer.h"
#include "domain/status_macros.h"
#include "gtest/gtest.h"
#include "tests/support/status_matchers.h"

namespace cubeplan::formats {

inline InputOptions On910B3() { return {.defaults = {{"chip", "910B3"}}}; }

struct Table {
  InputKind kind = InputKind::kPlanTable;
  std::vector<std::string> columns;
  std::vector<Row> rows;
  std::string notes;
};

inline absl::StatusOr<Table> TryRead(const std::string& contents,
                                     const InputOptions& options = On910B3(),
                                     absl::string_view name = "in.csv") {
  const auto source = std::make_shared<Source>(contents, name);
  CUBEPLAN_ASSIGN_OR_RETURN(const auto input, OpenInput(source, options));
  CUBEPLAN_ASSIGN_OR_RETURN(std::vector<Row> rows, ReadAll(input));
  return Table{input.kind, input.columns, std::move(rows),
               absl::StrJoin(input.notes, "\n")};
}

inline Table Read(const std::string& contents,
                  const InputOptions& options = On910B3(),
                  absl::string_view name = "in.csv") {
  return ValueOrFail(TryRead(contents, options, name));
}

inline Query QueryOf(const Row& row) { return ValueOrFail(ToQuery(row)); }

inline std::string Describe(const Row& row) {
  const Problem p = QueryOf(row).problem;
  return absl::StrFormat("%d*%d %dx%dx%d %s>%s %c%c %s %s%s", p.batch, p.groups,
                         p.m, p.n, p.k, NameOf(p.a_dtype), NameOf(p.c_dtype),
                         p.trans_a ? 'T' : 'N', p.trans_b ? 'T' : 'N',
                         NameOf(p.a_format), NameOf(p.b_format),
                         p.bias ? " bias" : "");
}

inline int64_t Count(const Row& row) { return ValueOrFail(CountOf(row)); }

inline Row ResultRowOf(const Row& row, const Plan& plan, PlanOrigin origin) {
  return ResultRow(row, ToQuery(row), plan, origin);
}

inline std::string Written(const Table& table, TableFormat format) {
  std::ostringstream out;
  TableWriter writer(out, format, OutputColumns(table.columns));
  for (const Row& row : table.rows) writer.Write(row);
  EXPECT_TRUE(IsOk(writer.Finish()));
  return out.str();
}

inline std::string ContentsOf(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

// For EXPECT_TRUE.
inline testing::AssertionResult Contains(absl::string_view text,
                                         absl::string_view part) {
  if (absl::StrContains(text, part)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << part << "' is not in: " << text;
}

// Ids that break out of a cell, a string or a comment if they are not escaped.
inline std::vector<std::string> HostileIds() {
  return {"=1+1",         "+SUM(A1)", "-2+3",      "@cmd",         "'=quoted",
          " =padded",     "<b>x</b>", "a\"b\"\"c", "*/ int x; /*", "two\nlines",
          "dos\r\nlines", "ends\\",   "?\?/",      "a,b;c\td",     "\"\"\"'''",
          "$NAME $PLANS", "N/A",      "注意力",    "int",          "../../up"};
}

class ScratchFolder {
 public:
  ScratchFolder() : path_(testing::TempDir() + "cubeplan-formats-XXXXXX") {
    EXPECT_NE(mkdtemp(path_.data()), nullptr);
  }
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  std::string PathOf(const std::string& name) const {
    return path_ + "/" + name;
  }

  std::string Put(const std::string& name, const std::string& contents) const {
    const std::filesystem::path file = PathOf(name);
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file, std::ios::binary) << contents;
    return file;
  }

 private:
  std::string path_;
};

}  // namespace cubeplan::formats

#endif  // CUBEPLAN_TESTS_FORMATS_HELPERS_H_
