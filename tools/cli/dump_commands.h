#ifndef KELEK_TOOLS_CLI_DUMP_COMMANDS_H_
#define KELEK_TOOLS_CLI_DUMP_COMMANDS_H_

#include "tools/cli/command.h"

namespace kelek::cli {

// `kelek dump`
Commands DumpCommands();

}  // namespace kelek::cli

#endif  // KELEK_TOOLS_CLI_DUMP_COMMANDS_H_
