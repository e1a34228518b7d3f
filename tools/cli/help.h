#ifndef KELEK_TOOLS_CLI_HELP_H_
#define KELEK_TOOLS_CLI_HELP_H_

#include <string>
#include <string_view>

#include "tools/cli/command.h"

namespace kelek::cli {

std::string UsageOf(const Command& command);
void PrintHelp(const Command& command);
// Lists the commands of one noun, or all if it is empty.
void PrintOverview(const Commands& commands, std::string_view noun);

}  // namespace kelek::cli

#endif  // KELEK_TOOLS_CLI_HELP_H_
