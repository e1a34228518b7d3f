#ifndef KELEK_TOOLS_CLI_TOPIC_COMMANDS_H_
#define KELEK_TOOLS_CLI_TOPIC_COMMANDS_H_

#include "tools/cli/command.h"

namespace kelek::cli {

// `kelek topic ...`
Commands TopicCommands();

}  // namespace kelek::cli

#endif  // KELEK_TOOLS_CLI_TOPIC_COMMANDS_H_
