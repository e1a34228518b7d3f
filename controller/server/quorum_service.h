#ifndef KELEK_CONTROLLER_SERVER_QUORUM_SERVICE_H_
#define KELEK_CONTROLLER_SERVER_QUORUM_SERVICE_H_

#include <string>

#include "controller/server/broker_sessions.h"
#include "controller/server/wiring.h"

namespace kelek::controller {

// Serves the Admin methods about the quorum itself, and gRPC's health check.
void ServeQuorum(const Wiring& wiring, const BrokerSessions& sessions, std::string listener_name);

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_SERVER_QUORUM_SERVICE_H_
