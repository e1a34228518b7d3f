#ifndef KELEK_TOOLS_CLI_CLUSTER_COMMANDS_H_
#define KELEK_TOOLS_CLI_CLUSTER_COMMANDS_H_

#include "tools/cli/command.h"

namespace kelek::cli {

// `kelek broker ...`, `kelek feature ...` and the online `kelek quorum ...`
Commands ClusterCommands();

}  // namespace kelek::cli

#endif  // KELEK_TOOLS_CLI_CLUSTER_COMMANDS_H_
