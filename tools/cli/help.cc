#include "tools/cli/help.h"

#include <gflags/gflags.h>

#include "base/text.h"
#include "tools/cli/table.h"

namespace kelek::cli {

std::string UsageOf(const Command& command) {
  return std::string(Trim(fmt::format("kelek {} {}", command.name, command.arguments)));
}

void PrintHelp(const Command& command) {
  fmt::print("Usage: {} [flags]\n\n{}\n\nFlags:\n", UsageOf(command), command.summary);
  Table flags;
  for (const std::string_view name : SplitList(command.flags)) {
    const auto flag = gflags::GetCommandLineFlagInfoOrDie(std::string(name).c_str());
    const bool is_switch = flag.type == "bool";
    const bool has_default =
        !is_switch && !flag.default_value.empty() && flag.default_value != "-1";
    flags.Add({fmt::format("  --{}{}", name, is_switch ? "" : "=..."),
               flag.description + (has_default ? " Default: " + flag.default_value + "." : "")});
  }
  flags.Print();
  fmt::print("\nExamples:\n");
  for (const std::string_view example : command.examples) fmt::print("  kelek {}\n", example);
}

void PrintOverview(const Commands& commands, std::string_view noun) {
  fmt::print("Kelek is a Kafka-compatible cluster.\n\n");
  Table table;
  for (const Command& command : commands) {
    if (!command.name.starts_with(noun)) continue;
    const std::string_view first_line = command.summary.substr(0, command.summary.find('\n'));
    table.Add({"  " + UsageOf(command), std::string(first_line)});
  }
  table.Print();
  fmt::print("\nAdd --help to a command for its flags and examples.\n");
}

}  // namespace kelek::cli
