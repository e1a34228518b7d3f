#ifndef KELEK_TESTS_SIM_CLUSTER_H_
#define KELEK_TESTS_SIM_CLUSTER_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "raft/admin.h"
#include "raft/options.h"
#include "tests/sim/application.h"
#include "tests/sim/network.h"
#include "tests/sim/referee.h"
#include "tests/sim/sim_node.h"
#include "tests/sim/world.h"

namespace kelek::sim {

// How the machines and the network behave. Odds are "one in"; 0 is never.
struct Conditions {
  Duration latency = Micros(100);
  Duration jitter{};  // Above 0, messages overtake each other.
  uint64_t loss_odds = 0;
  uint64_t duplicate_odds = 0;
  uint64_t straggler_odds = 0;
  Duration straggler_delay{};
  Duration sync = Micros(400);
  uint64_t slow_sync_odds = 0;
  Duration slow_sync{};
  Duration scheduling = Micros(50);
};

struct ClusterOptions {
  int voters = 3;
  int spares = 0;  // Nodes that run but are not initial voters.
  uint64_t seed = 1;
  bool tracing = false;
  raft::NodeOptions node;  // Its id, address and voters are filled in.
};

// Nodes 1 to N, none of them started.
class Cluster {
 public:
  // Empty while the node has not answered.
  using Answer = std::shared_ptr<std::optional<raft::Outcome>>;

  Cluster(const ClusterOptions& options, const ApplicationFactory& make_application);

  World& world() { return world_; }
  Referee& referee() { return referee_; }
  Network& network() { return network_; }
  Conditions& conditions() { return conditions_; }
  Application& application() { return *application_; }
  std::deque<SimNode>& nodes() { return nodes_; }
  bool Has(raft::NodeId id) const { return id >= 1 && std::cmp_less_equal(id, nodes_.size()); }
  SimNode& operator[](raft::NodeId id) { return nodes_.at(id - 1); }

  void StartAll();
  // The active leader of the latest term that has one.
  SimNode* FindLeader();
  // Every member that the leader knows, and that runs, has applied its whole log.
  bool HasConverged();
  Answer Change(SimNode& at, const raft::MembershipChange& change);
  Answer Transfer(SimNode& at, std::optional<raft::NodeId> target);

  // These end early at a violation.
  void RunFor(Duration span) { world_.RunFor(span); }
  [[nodiscard]] bool RunUntil(const std::function<bool()>& holds, Duration budget);

  Duration SyncTime();
  void CountInstall() { ++installs_; }
  uint64_t installs() const { return installs_; }

 private:
  World world_;
  Referee referee_{world_};
  Network network_{*this};
  Conditions conditions_;
  std::unique_ptr<Application> application_;
  std::deque<SimNode> nodes_;  // Their state machines may refer to the application.
  uint64_t installs_ = 0;
};

}  // namespace kelek::sim

#endif  // KELEK_TESTS_SIM_CLUSTER_H_
