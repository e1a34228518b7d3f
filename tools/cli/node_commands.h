#ifndef KELEK_TOOLS_CLI_NODE_COMMANDS_H_
#define KELEK_TOOLS_CLI_NODE_COMMANDS_H_

#include "tools/cli/command.h"

namespace kelek::cli {

// `kelek server` and `kelek dev`
Commands NodeCommands();

}  // namespace kelek::cli

#endif  // KELEK_TOOLS_CLI_NODE_COMMANDS_H_
