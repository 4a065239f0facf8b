#include "client/cli/arguments/completion.h"

#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "domain/stock.h"
#include "kernels/registry.h"

namespace cubeplan::cli {
namespace {

using Words = std::vector<std::string>;

template <typename Enum>
Words NamesOf() {
  return {std::begin(EnumNames<Enum>::kNames),
          std::end(EnumNames<Enum>::kNames)};
}

// Short names, unless the user has begun a long one.
Words Chips(absl::string_view begun) {
  const bool is_long = absl::StartsWithIgnoreCase(begun, "a");
  Words names;
  for (const Chip& chip : AllChips()) {
    names.emplace_back(absl::StripPrefix(chip.name, is_long ? "" : "Ascend"));
  }
  return names;
}

Words Kernels() {
  Words names = {std::string(kStockKernel)};
  for (const Kernel* kernel : AllKernels()) names.emplace_back(kernel->name());
  return names;
}

// Those of the kernel that `typed` names, or else of all kernels.
Words Templates(const Words& typed) {
  const Kernel* named = nullptr;
  for (size_t i = 0; i < typed.size(); ++i) {
    absl::string_view name = typed[i];
    if (absl::ConsumePrefix(&name, "--kernel=") ||
        (i > 0 && typed[i - 1] == "--kernel")) {
      named = FindKernel(name).value_or(nullptr);
    }
  }
  std::set<std::string> names;
  for (const Kernel* kernel : AllKernels()) {
    if (named != nullptr && kernel != named) continue;
    for (const absl::string_view name : kernel->templates()) {
      names.emplace(name);
    }
  }
  return {names.begin(), names.end()};
}

Words ValuesOf(const Choice& flag, absl::string_view begun,
               const Words& typed) {
  const absl::string_view name = flag.name;
  if (absl::StrContains(flag.value_name, '|')) {
    return absl::StrSplit(flag.value_name, '|');
  }
  if (name == "--chip") return Chips(begun);
  if (name == "--kernel") return Kernels();
  if (name == "--template") return Templates(typed);
  if (name == "--quant") return NamesOf<Quant>();
  if (name == "--epilogue") return NamesOf<Epilogue>();
  if (name == "--cann") return NamesOf<Cann>();
  if (absl::EndsWith(name, "-dtype")) return NamesOf<DataType>();
  if (absl::EndsWith(name, "-format")) return NamesOf<Format>();
  return {};
}

std::string CompleteValue(const Choice& flag, absl::string_view word,
                          const Words& typed) {
  if (flag.value_name == "PATH") return "files\n";
  if (flag.value_name == "DIR") return "folders\n";
  // Of a list, only the last item is unfinished.
  const size_t start = flag.value_name == "LIST" ? word.rfind(',') + 1 : 0;
  const absl::string_view begun = word.substr(start);
  std::string text = "words\n";
  for (const std::string& value : ValuesOf(flag, begun, typed)) {
    if (absl::StartsWithIgnoreCase(value, begun)) {
      absl::StrAppend(&text, word.substr(0, start), value, "\t\n");
    }
  }
  return text;
}

std::string CompleteName(const std::vector<Choice>& choices,
                         absl::string_view word) {
  std::string text = "words\n";
  for (const Choice& choice : choices) {
    if (absl::StartsWith(choice.name, word)) {
      absl::StrAppend(&text, choice.name, "\t", choice.help, "\n");
    }
  }
  return text;
}

}  // namespace

std::string Complete(const Grammar& grammar, Words words) {
  if (words.empty()) return CompleteName(grammar.commands, "");
  const std::string word = words.back();
  words.pop_back();
  for (const Choice& flag : grammar.flags) {
    if (!words.empty() && flag.name == words.back() &&
        !flag.value_name.empty()) {
      return CompleteValue(flag, word, words);
    }
  }
  if (!absl::StartsWith(word, "-")) {
    if (!grammar.commands.empty()) return CompleteName(grammar.commands, word);
    if (grammar.takes_file) return "files\n";
  }
  return CompleteName(grammar.flags, word);
}

}  // namespace cubeplan::cli
