#ifndef KELEK_TESTS_SIM_STORY_H_
#define KELEK_TESTS_SIM_STORY_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tests/sim/cluster.h"
#include "tests/sim/ledger.h"

namespace kelek::sim {

// A cluster with a Ledger and the product's timeouts, for tests that read like a story. Every wait
// has a budget of simulated time. A wait that runs out, or a violated invariant, fails the test.
class Story : public Cluster {
 public:
  // Starts every node, unless told not to.
  explicit Story(const ClusterOptions& options, bool start = true);
  ~Story();

  Ticket Write(SimNode& at, std::string command) { return ledger().Write(at, std::move(command)); }
  Ticket Read(SimNode& at) { return ledger().Read(at); }
  const std::vector<std::string>& Applied(const SimNode& node) { return ledger().CommandsOf(node); }
  // The nodes other than `node`, by id.
  std::vector<SimNode*> Others(const SimNode& node);

  void AwaitThat(const std::function<bool()>& holds);
  // Also waits until its followers have caught up, if they can be reached.
  SimNode& AwaitLeader();
  SimNode& AwaitLeaderOtherThan(const SimNode& old_leader);
  Fate Await(const Ticket& ticket);
  // "ok", or the message of the refusal.
  std::string Await(const Answer& answer);
  void AwaitConvergence();
  // Commits the commands "0", "1"... one at a time, and returns them.
  std::vector<std::string> Commit(SimNode& leader, int count);

 private:
  Ledger& ledger() { return static_cast<Ledger&>(application()); }
};

template <typename Body>
bool Is(const raft::Message& message) {
  return std::holds_alternative<Body>(message.body);
}

}  // namespace kelek::sim

#endif  // KELEK_TESTS_SIM_STORY_H_
