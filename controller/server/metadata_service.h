#ifndef KELEK_CONTROLLER_SERVER_METADATA_SERVICE_H_
#define KELEK_CONTROLLER_SERVER_METADATA_SERVICE_H_

#include "controller/server/wiring.h"

namespace kelek::controller {

// Serves the Admin methods that are commands or queries on the metadata.
void ServeMetadata(const Wiring& wiring);

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_SERVER_METADATA_SERVICE_H_
