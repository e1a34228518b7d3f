// Changing the membership, one voter at a time (section 4.1 of the Raft thesis). Each step is
// chosen from the membership as it stands, so any leader can resume a change that is asked again.

#include <fmt/core.h>

#include <algorithm>

#include "raft/core/core.h"
#include "raft/core/quorum.h"
#include "raft/core/refuse.h"

namespace kelek::raft {

using Kind = MembershipChange::Kind;
using enum Refusal::Reason;

void Core::ChangeMembership(MembershipChange change, OutcomeCallback done) {
  if (Outcome vetted = Vet(change); !vetted) {
    effects_.outcomes.emplace_back(std::move(done), std::move(vetted));
    return;
  }
  const Member* member = membership().Find(change.id);
  if (change.kind == Kind::kReplace && change.address.port == 0) change.address = member->address;
  Change& pending = change_.emplace(Change{.request = std::move(change),
                                           .done = std::move(done),
                                           .started = now_,
                                           .round = RequestRead(),
                                           .token = NewToken(),
                                           .advanced = now_});
  if (pending.request.kind == Kind::kAdd && member != nullptr && member->voter) {
    pending.replica = member->id;  // A repeat, which must succeed even if the node is down.
  } else if (pending.request.kind != Kind::kRemove) {
    Send({.node = pending.request.id}, pending.request.address, Probe{pending.token});
  }
}

Outcome Core::Vet(const MembershipChange& request) const {
  if (retiring_) return Refuse(kStopping, "node {} is stopping", self_.node);
  const auto* leader = std::get_if<Leader>(&role_);
  if (leader == nullptr) return Refuse(kNotLeader, "node {} is not the leader", self_.node);
  if (change_) return Refuse(kInProgress, "a change of node {} is under way", change_->request.id);
  if (handover_) return Refuse(kInProgress, "leadership is being handed over");
  if (request.id < 0) return Refuse(kInvalid, "a node id cannot be negative: {}", request.id);
  if (request.address.host.size() > kMaxHostBytes) {
    return Refuse(kInvalid, "a host has at most {} bytes", kMaxHostBytes);
  }

  const Member* member = membership().Find(request.id);
  if (request.kind == Kind::kAdd) {
    if (request.address.host.empty() || request.address.port == 0) {
      return Refuse(kInvalid, "adding node {} needs its host and port", request.id);
    }
    if (member == nullptr && membership().members.size() == kMaxMembers) {
      return Refuse(kInvalid, "a group has at most {} members", kMaxMembers);
    }
    const bool wiped = std::ranges::any_of(leader->replicas, [&](const Progress& progress) {
      return progress.guest && !progress.leaving && progress.id.node == request.id;
    });
    if (member != nullptr && member->voter && (wiped || member->address != request.address)) {
      return Refuse(kInvalid, "node {} is already a voter, at {} with directory {}: replace it",
                    request.id, member->address.ToString(), member->id.directory.ToString());
    }
    return {};
  }
  if (member == nullptr) {
    const std::vector<NodeId>& former = membership().former;
    if (request.kind == Kind::kRemove && std::ranges::count(former, request.id) > 0) return {};
    return Refuse(kUnknownNode, "node {} is not a member", request.id);
  }
  if (request.kind == Kind::kRemove && member->voter && membership().CountVoters() == 1) {
    return Refuse(kLastVoter, "node {} is the last voter", request.id);
  }
  return {};
}

void Core::Identify(Change& change, const Message& hello) {
  const MembershipChange& request = change.request;
  if (change.replica) return;
  if (hello.from.node != request.id) {
    FinishChange(Refuse(kInvalid, "the node at {} is node {}, not node {}",
                        request.address.ToString(), hello.from.node, request.id));
  } else if (!hello.group.is_nil() && hello.group != hard_state_.group) {
    FinishChange(Refuse(kInvalid,
                        "node {} belongs to group {}, not to group {}: empty its directory",
                        request.id, hello.group.ToString(), hard_state_.group.ToString()));
  } else if (hello.from.node == self_.node && hello.from != self_) {
    FinishChange(Refuse(kInvalid, "node {} is the leader: transfer leadership first", request.id));
  } else {
    change.replica = hello.from;
    change.advanced = now_;
  }
}

// A member's address answers from another directory: send it the log, but count it for nothing.
void Core::WelcomeWiped(Leader& leader, const ReplicaId& id) {
  const Member* member = membership().Find(id.node);
  if (member == nullptr || id.node == self_.node || FindProgress(id) != nullptr) return;
  if (change_ && change_->request.id == id.node) return;
  std::erase_if(leader.replicas, [&](const Progress& progress) {
    return progress.guest && progress.id.node == id.node;
  });
  Track(leader, id, member->address);
  WarnOnce(
      fmt::format("node {} has directory {} instead of {}: it cannot vote until it is replaced",
                  id.node, id.directory.ToString(), member->id.directory.ToString()));
}

void Core::TickChange(Leader& leader, Change& change) {
  // A change of an earlier term may be hidden in a log that could still win, until this leader has
  // committed in its own term. The round also shows that it still leads.
  if (commit_ < leader.first_index || leader.confirmed_round < change.round) return;
  if (log_.membership_index() > commit_) return;
  if (change.request.kind == Kind::kRemove) {
    TickRemoval(leader, change);
  } else {
    TickJoin(leader, change);
  }
}

void Core::TickRemoval(Leader& leader, Change& change) {
  if (membership().Find(change.request.id) == nullptr) {
    FinishChange({});
  } else {
    ProposeMembership(leader, change, membership().Without(change.request.id));
  }
}

void Core::TickJoin(Leader& leader, Change& change) {
  const MembershipChange& request = change.request;
  const bool overdue = now_ - change.advanced > timeouts().membership;
  if (!change.replica) {
    if (!overdue) return;
    FinishChange(Refuse(kUnreachable, "node {} does not answer at {}", request.id,
                        request.address.ToString()));
    return;
  }
  const Member* member = membership().Find(request.id);
  const bool listed = member != nullptr && member->id == *change.replica;
  Member wanted = {.id = *change.replica, .address = request.address, .voter = true};
  if (listed && *member == wanted) {
    FinishChange({});
    return;
  }
  if (listed ? member->address != request.address : member == nullptr || !member->voter) {
    wanted.voter = listed && member->voter;
    // It has just answered at the new address, perhaps for the first time.
    if (listed && wanted.id != self_) Track(leader, wanted.id, wanted.address);
    ProposeMembership(leader, change, membership().With(std::move(wanted)));
    return;
  }

  const Progress& progress = Track(leader, wanted.id, wanted.address);
  change.advanced = std::max(change.advanced, progress.advanced);
  // A node can store entries that it then stops on, such as those of a newer release.
  const bool can_apply = progress.applied >= log_.membership_index();
  if (can_apply && progress.caught_up >= std::max(change.started, now_ - timeouts().election)) {
    // Swapping two voters in one step would allow majorities that do not overlap. So the old
    // directory leaves as the new one becomes a learner, and that is promoted afterwards.
    wanted.voter = listed;
    ProposeMembership(leader, change, membership().With(std::move(wanted)));
  } else if (now_ - change.advanced > timeouts().membership) {
    FinishChange(Refuse(kUnreachable, "node {} has stopped catching up, at index {} of {}",
                        request.id, progress.match.value, log_.last().index.value));
  }
}

void Core::ProposeMembership(Leader& leader, Change& change, Membership next) {
  if (must_resign()) return;
  // A membership takes effect at once, so one without a working majority would end the group.
  const auto answers = [&](const Progress& progress) {
    return progress.connected && progress.round >= change.round &&
           progress.HeardWithin(timeouts().election, now_);
  };
  if (ReachedByMajority(next, self_, true, leader.replicas, answers)) {
    change.advanced = now_;
    AppendInternal(leader, std::move(next));
  } else if (now_ - change.advanced > timeouts().election) {
    FinishChange(Refuse(kNoQuorum, "most of the voters of {} do not answer", next.ToString()));
  }
}

void Core::FinishChange(Outcome outcome) {
  if (!change_) return;
  effects_.outcomes.emplace_back(std::move(change_->done), std::move(outcome));
  change_.reset();
}

void Core::DismissGuests(Leader& leader) {
  if (change_ || log_.membership_index() > commit_) return;
  for (auto it = leader.replicas.begin(); it != leader.replicas.end();) {
    const bool silent = now_ - it->contact.value_or(it->advanced) > timeouts().membership;
    // If it hears that its removal is committed, it will not campaign.
    if (it->leaving && log_.TermAt(it->next - 1)) SendAppend(leader, *it, {});
    it = it->leaving || (it->guest && silent) ? leader.replicas.erase(it) : std::next(it);
  }
}

}  // namespace kelek::raft
