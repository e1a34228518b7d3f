#include "tools/cli/dispatch.h"

#include <gflags/gflags.h>

#include <algorithm>
#include <optional>

#include "base/text.h"
#include "tools/cli/help.h"

namespace kelek::cli {
namespace {

// gflags takes dashes for underscores.
std::optional<gflags::CommandLineFlagInfo> FindFlag(std::string_view name) {
  gflags::CommandLineFlagInfo info;
  if (!gflags::GetCommandLineFlagInfo(std::string(name).c_str(), &info)) return std::nullopt;
  return info;
}

struct Flag {
  std::string name;
  std::string value;
};

struct CommandLine {
  Arguments words;
  std::vector<Flag> flags;
  bool help = false;
};

// gflags' own parser would exit with the wrong code, and knows nothing of commands.
Outcome<CommandLine> Split(std::span<const std::string_view> words) {
  CommandLine line;
  bool flags_ended = false;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (flags_ended || (!word.starts_with("--") && word != "-h")) {
      line.words.emplace_back(word);
    } else if (word == "--") {
      flags_ended = true;
    } else if (word == "--help" || word == "-h") {
      line.help = true;
    } else if (const size_t equals = word.find('='); equals != std::string_view::npos) {
      line.flags.push_back(
          {std::string(word.substr(2, equals - 2)), std::string(word.substr(equals + 1))});
    } else if (const auto flag = FindFlag(word.substr(2)); !flag || flag->type == "bool") {
      line.flags.push_back({std::string(word.substr(2)), "true"});
    } else if (++i < words.size()) {
      line.flags.push_back({std::string(word.substr(2)), std::string(words[i])});
    } else {
      return Misuse("{} needs a value", word);
    }
  }
  return line;
}

std::string Suggestion(std::string_view word, std::span<const std::string_view> known,
                       std::string_view prefix) {
  const std::optional<std::string_view> meant = Nearest(word, known);
  return meant ? fmt::format("; did you mean {}{}?", prefix, *meant) : "";
}

Outcome<> SetFlags(const Command& command, std::vector<Flag> flags) {
  const std::vector<std::string_view> known = SplitList(command.flags);
  for (auto& [name, value] : flags) {
    std::ranges::replace(name, '_', '-');
    if (std::ranges::count(known, name) == 0) {
      return Misuse("{} has no flag --{}{}", command.name, name, Suggestion(name, known, "--"));
    }
    if (IsSet(name)) return Misuse("--{} is given twice", name);
    // An unset shell variable must not turn a filter into "everything".
    if (value.empty()) return Misuse("--{} needs a value", name);
    if (gflags::SetCommandLineOption(name.c_str(), value.c_str()).empty()) {
      return Misuse("--{}: {} is not {}", name, Quoted(value),
                    FindFlag(name)->type == "bool" ? "true or false" : "a whole number");
    }
  }
  return {};
}

Outcome<> CheckCount(const Command& command, const Arguments& arguments) {
  const std::vector<std::string_view> names = SplitList(command.arguments, ' ');
  const auto required = std::ranges::count_if(names, [](auto name) { return name.front() != '['; });
  const bool too_many = arguments.size() > names.size() && !command.arguments.contains("...");
  if (std::ssize(arguments) >= required && !too_many) return {};
  return Misuse("usage: {}; see --help", UsageOf(command));
}

}  // namespace

Outcome<> Dispatch(const Commands& commands, std::span<const std::string_view> words) {
  KELEK_ASSIGN(CommandLine line, Split(words));
  if (!line.words.empty() && line.words.front() == "help") {
    line.words.erase(line.words.begin());
    line.help = true;
  }

  std::string name;
  Arguments arguments = line.words;
  while (!arguments.empty() && !name.contains(' ')) {
    name += (name.empty() ? "" : " ") + arguments.front();
    arguments.erase(arguments.begin());
    const auto command = std::ranges::find(commands, name, &Command::name);
    if (command == commands.end()) continue;
    if (line.help) {
      PrintHelp(*command);
      return {};
    }
    KELEK_TRY(SetFlags(*command, std::move(line.flags)));
    KELEK_TRY(CheckCount(*command, arguments));
    return command->run(arguments);
  }

  const bool is_noun = name.empty() || std::ranges::any_of(commands, [&](const Command& command) {
                         return command.name.starts_with(name + " ");
                       });
  if (!is_noun) {
    std::vector<std::string_view> names;
    for (const Command& command : commands) names.push_back(command.name);
    const std::string hint = Suggestion(name, names, "");
    return Misuse("there is no command {}{}", Quoted(name),
                  hint.empty() ? "; see `kelek help`" : hint);
  }
  PrintOverview(commands, name);
  if (line.help) return {};
  return Misuse("name a command");
}

}  // namespace kelek::cli
