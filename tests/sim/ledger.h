#ifndef KELEK_TESTS_SIM_LEDGER_H_
#define KELEK_TESTS_SIM_LEDGER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tests/sim/application.h"
#include "tests/sim/cluster.h"

namespace kelek::sim {

enum class Fate : uint8_t {
  kPending,
  kDone,
  kRefused,  // The node was not the active leader.
  kUnknown,  // The node lost its leadership or its life first.
};

using Ticket = std::shared_ptr<Fate>;

// The simplest application: a list of all commands. It checks that snapshots restore that list.
class Ledger : public Application {
 public:
  explicit Ledger(Cluster& cluster) : cluster_(cluster) {}
  static std::unique_ptr<Application> Make(Cluster& cluster);

  Ticket Write(SimNode& at, std::string command);
  Ticket Read(SimNode& at) { return Write(at, ""); }
  // Of a running node.
  const std::vector<std::string>& CommandsOf(const SimNode& node) const;

  std::unique_ptr<raft::StateMachine> NewMachine(raft::NodeId node) override;
  void Stir(raft::NodeId node) override;
  bool Settle(raft::NodeId leader) override;

 private:
  class Machine;

  Cluster& cluster_;
  std::map<raft::NodeId, Machine*> machines_;
  std::map<raft::Index, std::string> history_;  // Every command applied anywhere.
  uint64_t written_ = 0;
  Ticket last_write_;
  Ticket last_read_;
};

}  // namespace kelek::sim

#endif  // KELEK_TESTS_SIM_LEDGER_H_
