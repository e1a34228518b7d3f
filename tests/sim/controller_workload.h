#ifndef KELEK_TESTS_SIM_CONTROLLER_WORKLOAD_H_
#define KELEK_TESTS_SIM_CONTROLLER_WORKLOAD_H_

#include <memory>

#include "tests/sim/application.h"

namespace kelek::sim {

// The real controller, with brokers that come and go and admin clients that retry.
std::unique_ptr<Application> MakeControllerWorkload(Cluster& cluster);

}  // namespace kelek::sim

#endif  // KELEK_TESTS_SIM_CONTROLLER_WORKLOAD_H_
