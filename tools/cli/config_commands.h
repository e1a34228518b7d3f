#ifndef KELEK_TOOLS_CLI_CONFIG_COMMANDS_H_
#define KELEK_TOOLS_CLI_CONFIG_COMMANDS_H_

#include "tools/cli/command.h"

namespace kelek::cli {

// `kelek config ...`
Commands ConfigCommands();

}  // namespace kelek::cli

#endif  // KELEK_TOOLS_CLI_CONFIG_COMMANDS_H_
