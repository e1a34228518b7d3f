#include "tests/sim/network.h"

#include "raft/codec.h"
#include "tests/sim/cluster.h"

namespace kelek::sim {

HostPort AddressOf(raft::NodeId node) { return {"sim", static_cast<uint16_t>(node)}; }

void Network::Send(raft::Outgoing outgoing) {
  World& world = cluster_.world();
  raft::Message& message = outgoing.message;
  const raft::NodeId from = message.from.node;
  const raft::NodeId to = message.is_reply() ? message.to.node : outgoing.address.port;
  if (blocked_.contains({from, to}) || (passes_ && !passes_(message))) return;
  if (world.OneIn(cluster_.conditions().loss_odds)) return;
  if (!cluster_.Has(to) || !cluster_[to].running()) {
    // The host refuses the connection, unless it is down too.
    if (!message.is_reply() && world.OneIn(2)) {
      cluster_[from].Deliver(raft::DialBroke{outgoing.address});
    }
    return;
  }
  // Encoding is the costliest part of a step, so only some messages go through it.
  if (world.OneIn(16)) {
    auto decoded = raft::DecodeMessage(raft::Encode(message));
    if (!decoded || !*decoded) {
      world.Violate("EveryMessageDecodes", decoded ? "unknown kind" : decoded.error().message);
      return;
    }
    message = **std::move(decoded);
  }
  if (world.OneIn(cluster_.conditions().duplicate_odds)) Carry(to, message);
  Carry(to, std::move(message));
}

void Network::Carry(raft::NodeId to, raft::Message message) {
  cluster_.world().After(Latency(), [&node = cluster_[to], message = std::move(message)]() mutable {
    node.Deliver(std::move(message));
  });
}

Duration Network::Latency() {
  World& world = cluster_.world();
  const Conditions& conditions = cluster_.conditions();
  if (world.OneIn(conditions.straggler_odds)) return world.UpTo(conditions.straggler_delay);
  return conditions.latency + world.UpTo(conditions.jitter);
}

void Network::BreakStreamsFrom(const raft::ReplicaId& from) {
  // A stream ends after the messages on it, but for stragglers.
  const Duration behind = cluster_.conditions().jitter;
  for (SimNode& node : cluster_.nodes()) {
    if (blocked_.contains({from.node, node.id()})) continue;
    cluster_.world().After(behind + Latency(),
                           [&node, from] { node.Deliver(raft::StreamBroke{from}); });
  }
}

void Network::Isolate(raft::NodeId node) {
  for (const SimNode& other : cluster_.nodes()) {
    Block(node, other.id());
    Block(other.id(), node);
  }
}

void Network::Heal() {
  blocked_.clear();
  passes_ = nullptr;
}

}  // namespace kelek::sim
