#include "tests/sim/cluster.h"

#include <algorithm>
#include <utility>

namespace kelek::sim {
namespace {

raft::OutcomeCallback Into(Cluster::Answer answer) {
  return [answer = std::move(answer)](raft::Outcome outcome) { *answer = std::move(outcome); };
}

}  // namespace

Cluster::Cluster(const ClusterOptions& options, const ApplicationFactory& make_application)
    : world_(options.seed, options.tracing) {
  raft::NodeOptions node = options.node;
  for (raft::NodeId id = 1; id <= options.voters; ++id) {
    node.initial_voters.push_back({id, AddressOf(id)});
  }
  for (node.id = 1; node.id <= options.voters + options.spares; ++node.id) {
    node.address = AddressOf(node.id);
    nodes_.emplace_back(*this, node);
  }
  application_ = make_application(*this);
}

void Cluster::StartAll() {
  for (SimNode& node : nodes_) node.Start();
}

SimNode* Cluster::FindLeader() {
  SimNode* leader = nullptr;
  for (SimNode& node : nodes_) {
    if (node.active() && (leader == nullptr || node.status().term > leader->status().term)) {
      leader = &node;
    }
  }
  return leader;
}

bool Cluster::HasConverged() {
  const SimNode* leader = FindLeader();
  if (leader == nullptr) return false;
  const raft::NodeStatus& goal = leader->status();
  return std::ranges::all_of(goal.members, [&](const raft::MemberStatus& member) {
    const SimNode& node = (*this)[member.id];
    return !node.running() ||
           (node.status().applied_index == goal.last_index && node.status().term == goal.term);
  });
}

Cluster::Answer Cluster::Change(SimNode& at, const raft::MembershipChange& change) {
  const auto answer = std::make_shared<std::optional<raft::Outcome>>();
  at.Deliver(raft::ChangeRequest{change, Into(answer)});
  return answer;
}

Cluster::Answer Cluster::Transfer(SimNode& at, std::optional<raft::NodeId> target) {
  const auto answer = std::make_shared<std::optional<raft::Outcome>>();
  at.Deliver(raft::TransferRequest{target, Into(answer)});
  return answer;
}

bool Cluster::RunUntil(const std::function<bool()>& holds, Duration budget) {
  const Instant end = world_.now() + budget;
  while (world_.violation().empty()) {
    if (holds()) return true;
    if (!world_.Step(end)) break;
  }
  return false;
}

Duration Cluster::SyncTime() {
  if (world_.OneIn(conditions_.slow_sync_odds)) return world_.UpTo(conditions_.slow_sync);
  return conditions_.sync / 2 + world_.UpTo(conditions_.sync);
}

}  // namespace kelek::sim
