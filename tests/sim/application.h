#ifndef KELEK_TESTS_SIM_APPLICATION_H_
#define KELEK_TESTS_SIM_APPLICATION_H_

#include <functional>
#include <memory>

#include "base/clock.h"
#include "raft/state_machine.h"
#include "raft/types.h"

namespace kelek::sim {

class Cluster;

// What a simulated cluster replicates, with its clients. It takes its time and chance from the
// cluster's World, and reports its own invariants there.
class Application {
 public:
  virtual ~Application() = default;

  // For each start of a node. It is destroyed when the node stops or crashes.
  virtual std::unique_ptr<raft::StateMachine> NewMachine(raft::NodeId node) = 0;
  // A client does something, at a node that is running.
  virtual void Stir(raft::NodeId node) = 0;
  // Called again and again once the faults have ended, until it returns true: new work has been
  // served by `leader`, and nobody is left waiting.
  virtual bool Settle(raft::NodeId leader) = 0;
};

using ApplicationFactory = std::function<std::unique_ptr<Application>(Cluster&)>;

}  // namespace kelek::sim

#endif  // KELEK_TESTS_SIM_APPLICATION_H_
