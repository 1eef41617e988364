// CLI11 is given one level of commands at a time, so a start pays only for the flags that it uses.

#include "client/cli/command_line.h"

#include <algorithm>
#include <span>
#include <utility>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "client/cli/text/display.h"
#include "client/cli/text/near_miss.h"
#include "common/status_macros.h"
#include "common/utf8.h"

namespace taskloop::cli {
namespace {

using Words = std::vector<std::string>;

// `known` holds flags or commands.
template <typename Named>
std::string Unknown(std::string_view what, std::string_view word, const std::vector<Named>& known) {
  std::vector<std::string_view> names(known.size());
  std::ranges::transform(known, names.begin(), &Named::name);
  const std::string_view meant = NearMiss(word, names);
  return fmt::format("unknown {} '{}'{}", what, word,
                     meant.empty() ? "" : fmt::format("; did you mean {}?", meant));
}

// `rest` is all that was typed from a word that is neither a flag nor an operand. An example is
// given only if it can be pasted into a shell, and would then mean the same.
std::string MisplacedProgram(std::span<const std::string> rest) {
  const std::string& first = rest.front();
  const bool is_script = ShellQuote(first) != first || first.find('=') != std::string::npos;
  std::string example = is_script ? "-c" : "--";
  for (const std::string& word : rest) example += " " + ShellQuote(word);
  const bool fits = Escape(example) == example && (!is_script || rest.size() == 1);
  return fmt::format("unexpected '{}'; {}{}", first,
                     is_script ? "a shell command goes after -c" : "a program to run goes after --",
                     fits ? ", as in: " + example : "");
}

bool LooksLikeFlag(const std::string& word) { return word.size() > 1 && word.starts_with('-'); }

std::vector<Flag> FlagsOf(const Command& command) {
  std::vector<Flag> flags = CommonFlags().flags;
  for (const FlagGroup& group : command.flags) {
    flags.insert(flags.end(), group.flags.begin(), group.flags.end());
  }
  return flags;
}

// CLI11 wants them last first, and after "--key=" it would take the next word as the value.
Words ForCli11(const Words& words) {
  Words reversed;
  for (const std::string& word : words) {
    reversed.push_back(word);
    if (word.starts_with("--") && word.find('=') == word.size() - 1) reversed.emplace_back();
  }
  std::ranges::reverse(reversed);
  return reversed;
}

// Moves the flags of `command` into `call`, and returns the other words. For a command that has
// subcommands, it stops at the first word that is not a flag.
absl::StatusOr<Words> TakeFlags(const Command& command, const Words& words, Invocation& call) {
  if (std::ranges::none_of(words, LooksLikeFlag)) return words;
  const std::vector<Flag> flags = FlagsOf(command);
  CLI::App app;
  app.set_help_flag();
  app.allow_extras()->prefix_command(command.run == nullptr);
  for (const Flag& flag : flags) {
    const std::string names =
        flag.alias.empty() ? std::string(flag.name) : fmt::format("{},{}", flag.name, flag.alias);
    (flag.value.kind == Value::kNone ? app.add_flag(names)->disable_flag_override()
                                     : app.add_option(names))
        ->take_all();
  }
  try {
    app.parse(ForCli11(words));
  } catch (const CLI::ParseError& error) {
    const std::string_view message = error.what();
    if (!message.ends_with("missing")) return call.UsageError(message);
    return call.UsageError(fmt::format("{} needs a value", words.back()));
  }
  for (const Flag& flag : flags) {
    for (const std::string& value : app.get_option(std::string(flag.name))->results()) {
      RETURN_IF_ERROR(call.Set(flag, value));
    }
  }
  return app.remaining();
}

absl::Status UnknownFlag(const Command& command, const std::string& word, const Invocation& call) {
  return call.UsageError(Unknown("option", word.substr(0, word.find('=')), FlagsOf(command)));
}

absl::Status TakeOperands(const Command& command, const Words& typed, const Words& words,
                          Words after_dashes, Invocation& call) {
  const Operands& wanted = command.operands;
  for (const std::string& word : words) {
    if (LooksLikeFlag(word)) return UnknownFlag(command, word, call);
    if (wanted.program && std::ssize(call.operands) == wanted.most) {
      if (!after_dashes.empty()) return call.UsageError(fmt::format("unexpected '{}'", word));
      // It may also be a flag's value, and then it is not known where the program begins.
      const auto first = std::ranges::find(typed, word);
      return call.UsageError(MisplacedProgram(std::ranges::count(typed, word) == 1
                                                  ? std::span(first, typed.end())
                                                  : std::span(&word, 1)));
    }
    call.operands.push_back(word);
  }
  if (wanted.program) {
    call.program = std::move(after_dashes);
  } else {
    call.operands.insert(call.operands.end(), after_dashes.begin(), after_dashes.end());
  }

  if (std::ssize(call.operands) > wanted.most) {
    return call.UsageError(fmt::format("unexpected '{}'", call.operands[wanted.most]));
  }
  if (std::ssize(call.operands) < wanted.least) {
    return call.UsageError(fmt::format("expected {} {}", call.path, wanted.usage));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<const Command*> ParseCommandLine(const Command& root, Words words,
                                                Invocation& call) {
  for (const std::string& word : words) {
    if (ValidUtf8(word) != word) return call.UsageError(fmt::format("'{}' is not UTF-8", word));
  }
  const auto dashes = std::ranges::find(words, "--");
  Words after_dashes(dashes == words.end() ? dashes : dashes + 1, words.end());
  words.erase(dashes, words.end());
  if (!words.empty() && words.front() == "help") words.front() = "--help";

  const Command* command = &root;
  Words typed;  // After the command's name.
  while (true) {
    typed = words;
    ASSIGN_OR_RETURN(words, TakeFlags(*command, words, call));
    if (command->run != nullptr) break;
    if (words.empty()) return command;
    const std::string name = words.front();
    if (LooksLikeFlag(name)) return UnknownFlag(*command, name, call);
    const auto next = std::ranges::find(command->subcommands, name, &Command::name);
    if (next == command->subcommands.end()) {
      return call.UsageError(Unknown("command", name, command->subcommands));
    }
    command = &*next;
    call.path += " " + name;
    words.erase(words.begin());
  }
  if (call.Has("--help")) return command;
  if (call.json() && !command->has_json) return call.UsageError("this command has no --json");
  RETURN_IF_ERROR(TakeOperands(*command, typed, words, std::move(after_dashes), call));
  return command;
}

}  // namespace taskloop::cli
