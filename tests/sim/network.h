#ifndef KELEK_TESTS_SIM_NETWORK_H_
#define KELEK_TESTS_SIM_NETWORK_H_

#include <functional>
#include <set>
#include <utility>

#include "base/clock.h"
#include "raft/core/message.h"

namespace kelek::sim {

class Cluster;

// A node's port is its id.
HostPort AddressOf(raft::NodeId node);

// Carries messages as the cluster's conditions say. It promises less than a stream does.
class Network {
 public:
  using Filter = std::function<bool(const raft::Message&)>;

  explicit Network(Cluster& cluster) : cluster_(cluster) {}

  void Send(raft::Outgoing outgoing);
  void BreakStreamsFrom(const raft::ReplicaId& from);

  // One way only.
  void Block(raft::NodeId from, raft::NodeId to) { blocked_.emplace(from, to); }
  void Isolate(raft::NodeId node);
  // From now on a message is sent only if `passes` agrees.
  void SetFilter(Filter passes) { passes_ = std::move(passes); }
  // Removes all blocks and the filter.
  void Heal();

 private:
  void Carry(raft::NodeId to, raft::Message message);
  Duration Latency();

  Cluster& cluster_;
  std::set<std::pair<raft::NodeId, raft::NodeId>> blocked_;
  Filter passes_;
};

}  // namespace kelek::sim

#endif  // KELEK_TESTS_SIM_NETWORK_H_
