#ifndef KELEK_TOOLS_CLI_TOKEN_COMMANDS_H_
#define KELEK_TOOLS_CLI_TOKEN_COMMANDS_H_

#include "tools/cli/command.h"

namespace kelek::cli {

// `kelek token ...`
Commands TokenCommands();

}  // namespace kelek::cli

#endif  // KELEK_TOOLS_CLI_TOKEN_COMMANDS_H_
