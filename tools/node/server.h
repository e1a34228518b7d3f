#ifndef KELEK_TOOLS_NODE_SERVER_H_
#define KELEK_TOOLS_NODE_SERVER_H_

#include <functional>
#include <string>

#include "base/result.h"

namespace kelek::node {

// Runs the node of a properties file until SIGINT or SIGTERM. `on_ready` runs, on another thread,
// once a broker can serve clients.
Result<> RunServer(const std::string& properties_path, std::function<void()> on_ready = {});

}  // namespace kelek::node

#endif  // KELEK_TOOLS_NODE_SERVER_H_
