#ifndef KELEK_TOOLS_CLI_DISPATCH_H_
#define KELEK_TOOLS_CLI_DISPATCH_H_

#include <span>
#include <string_view>

#include "tools/cli/command.h"

namespace kelek::cli {

// Picks the command that `words` name, sets its flags and runs it, or prints help.
Outcome<> Dispatch(const Commands& commands, std::span<const std::string_view> words);

}  // namespace kelek::cli

#endif  // KELEK_TOOLS_CLI_DISPATCH_H_
