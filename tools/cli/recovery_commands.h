#ifndef KELEK_TOOLS_CLI_RECOVERY_COMMANDS_H_
#define KELEK_TOOLS_CLI_RECOVERY_COMMANDS_H_

#include "tools/cli/command.h"

namespace kelek::cli {

// `kelek backup`, `kelek restore` and `kelek quorum recover`
Commands RecoveryCommands();

}  // namespace kelek::cli

#endif  // KELEK_TOOLS_CLI_RECOVERY_COMMANDS_H_
