#ifndef KELEK_CONTROLLER_SERVER_WATCH_SERVICE_H_
#define KELEK_CONTROLLER_SERVER_WATCH_SERVICE_H_

#include "controller/server/wiring.h"

namespace kelek::controller {

inline constexpr int kMaxWatchers = 256;

void ServeWatch(const Wiring& wiring);

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_SERVER_WATCH_SERVICE_H_
