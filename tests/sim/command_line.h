#ifndef KELEK_TESTS_SIM_COMMAND_LINE_H_
#define KELEK_TESTS_SIM_COMMAND_LINE_H_

#include <string_view>

#include "tests/sim/application.h"

namespace kelek::sim {

// The whole of a simulator's main: runs the seeds that the flags name, and at the first failure
// prints how to replay it with the Bazel target `target`.
int SimulateFromCommandLine(int argc, char** argv, std::string_view target,
                            const ApplicationFactory& application);

}  // namespace kelek::sim

#endif  // KELEK_TESTS_SIM_COMMAND_LINE_H_
