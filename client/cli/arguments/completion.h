#ifndef CUBEPLAN_CLIENT_CLI_ARGUMENTS_COMPLETION_H_
#define CUBEPLAN_CLIENT_CLI_ARGUMENTS_COMPLETION_H_

// What a shell offers when the user presses Tab. The scripts in
// packaging/completion/ ask the program, so they never fall behind its flags.

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace cubeplan::cli {

// `cubeplan __complete WORD...` completes the last word, which may be empty.
inline constexpr absl::string_view kCompleteCommand = "__complete";

// A flag, or a command, as `--help` shows it.
struct Choice {
  std::string name;
  std::string help;
  std::string value_name;  // Such as PATH or cold|warm; empty if it takes none.
};

// What may follow the command that has been typed so far.
struct Grammar {
  std::vector<Choice> commands;
  std::vector<Choice> flags;
  bool takes_file = false;
};

// The first line is "files", "folders" or "words". After "words" comes a line
// for each: the word, a tab, and its help.
std::string Complete(const Grammar& grammar, std::vector<std::string> words);

}  // namespace cubeplan::cli

#endif  // CUBEPLAN_CLIENT_CLI_ARGUMENTS_COMPLETION_H_
