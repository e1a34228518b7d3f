#include "tests/sim/command_line.h"
#include "tests/sim/controller_workload.h"

int main(int argc, char** argv) {
  return kelek::sim::SimulateFromCommandLine(argc, argv, "//tests/sim:simulate_controller",
                                             kelek::sim::MakeControllerWorkload);
}
