#ifndef KELEK_TOOLS_CLI_ACL_COMMANDS_H_
#define KELEK_TOOLS_CLI_ACL_COMMANDS_H_

#include "tools/cli/command.h"

namespace kelek::cli {

// `kelek acl ...`
Commands AclCommands();

}  // namespace kelek::cli

#endif  // KELEK_TOOLS_CLI_ACL_COMMANDS_H_
