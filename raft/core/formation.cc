// Founding a group with no format step. Only the lowest initial voter founds, and only when every
// other one has lately said that it belongs to no group and expects the same voters.

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>

#include "raft/core/core.h"

namespace kelek::raft {

std::vector<NodeId> Core::InitialVoterIds() const {
  std::vector<NodeId> ids;
  ids.reserve(options_.initial_voters.size());
  for (const Peer& peer : options_.initial_voters) ids.push_back(peer.id);
  std::ranges::sort(ids);
  return ids;
}

void Core::Greet(const ReplicaId& to, uint64_t token) {
  Reply(to, Hello{.token = token, .initial_voters = InitialVoterIds()});
}

void Core::Handle(const Message& message, const Probe& probe) {
  Greet(message.from, probe.token);
  // A voter that has just started probes the founder, which need not wait to ask in return.
  const auto* unjoined = std::get_if<Unjoined>(&role_);
  if (unjoined != nullptr && message.group.is_nil() && message.from.node > self_.node &&
      !unjoined->empty.contains(message.from.node)) {
    const auto peer = std::ranges::find(options_.initial_voters, message.from.node, &Peer::id);
    if (peer != options_.initial_voters.end()) Send({.node = peer->id}, peer->address, Probe{});
  }
}

void Core::Handle(const Message& message, const Hello& hello) {
  if (auto* leader = std::get_if<Leader>(&role_)) {
    if (change_ && hello.token == change_->token) {
      Identify(*change_, message);
    } else if (message.group.is_nil() || message.group == hard_state_.group) {
      WelcomeWiped(*leader, message.from);
    }
  }
  auto* unjoined = std::get_if<Unjoined>(&role_);
  const std::vector<NodeId> voters = InitialVoterIds();
  if (unjoined == nullptr || !std::ranges::binary_search(voters, message.from.node)) return;
  unjoined->empty.erase(message.from.node);
  if (!message.group.is_nil()) return;
  if (hello.initial_voters != voters) {
    WarnOnce(fmt::format("cannot found a group: node {} expects the voters {}, and this node {}",
                         message.from.node, fmt::join(hello.initial_voters, ","),
                         fmt::join(voters, ",")));
    return;
  }
  unjoined->empty[message.from.node] = {message.from.directory, now_};
}

void Core::TickUnjoined(const Unjoined& unjoined) {
  const std::vector<NodeId> voters = InitialVoterIds();
  const bool founder = !voters.empty() && voters.front() == self_.node;
  const auto is_empty = [&](NodeId id) {
    const auto report = unjoined.empty.find(id);
    return id == self_.node ||
           (report != unjoined.empty.end() && now_ - report->second.at < timeouts().election);
  };
  if (founder && !retiring_ && std::ranges::all_of(voters, is_empty)) {
    Found(unjoined);
    return;
  }
  if (now_ < campaign_at_) return;
  campaign_at_ = now_ + timeouts().heartbeat;
  if (!std::ranges::binary_search(voters, self_.node)) return;
  for (const Peer& peer : options_.initial_voters) {
    if (peer.id == self_.node || (!founder && peer.id != voters.front())) continue;
    Send({.node = peer.id}, peer.address, Probe{});
    if (now_ - Instant{} > timeouts().election && !is_empty(peer.id) && founder) {
      WarnOnce(fmt::format("waiting for node {} at {} to report an empty log, or for a leader",
                           peer.id, peer.address.ToString()));
    }
  }
}

void Core::Found(const Unjoined& unjoined) {
  Membership first;
  for (const Peer& peer : options_.initial_voters) {
    const Uuid directory =
        peer.id == self_.node ? self_.directory : unjoined.empty.at(peer.id).directory;
    first = first.With({.id = {peer.id, directory}, .address = peer.address, .voter = true});
  }
  // Term 1 has this one entry and no leader.
  hard_state_ = {.group = fresh_group_, .term = Term{1}};
  log_.Append(Run::Internal({hard_state_.term, Index{1}}, std::move(first)));
  Note(fmt::format("founded group {}", fresh_group_.ToString()));
  BecomeFollower();
  campaign_at_ = now_;
}

}  // namespace kelek::raft
