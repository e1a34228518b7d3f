#include "tests/sim/referee.h"

#include <fmt/core.h>

#include <algorithm>

namespace kelek::sim {

using raft::Index;
using raft::Member;
using raft::Membership;
using raft::ReplicaId;
using raft::Term;

namespace {

template <typename Predicate>
bool MostVoters(const Membership& membership, Predicate holds) {
  const auto count = std::ranges::count_if(
      membership.members, [&](const Member& member) { return member.voter && holds(member.id); });
  return 2 * static_cast<size_t>(count) > membership.CountVoters();
}

size_t CountVotersOnlyIn(const Membership& one, const Membership& other) {
  return std::ranges::count_if(
      one.members, [&](const Member& member) { return member.voter && !other.IsVoter(member.id); });
}

// Of any entry in the log, not only the last of a run.
Term TermWithin(const raft::Log& log, Index index) {
  for (; index < log.last().index; index = index + 1) {
    if (const std::optional<Term> term = log.TermAt(index)) return *term;
  }
  return log.last().term;
}

}  // namespace

void Referee::OnStart(const ReplicaId& id) {
  Replica& replica = replicas_[id];
  ++replica.life;
  replica.commit = {};
}

void Referee::OnTurn(const ReplicaId& id, const raft::Core& core) {
  Replica& replica = replicas_[id];
  const Index commit = core.commit();
  const bool news = commit > committed();
  if (commit < replica.commit) {
    world_.Violate("CommitNeverRetreats", fmt::format("node {} went from {} to {}", id.node,
                                                      replica.commit.value, commit.value));
  }
  replica.commit = commit;
  if (news) RecordCommits(id, core);
  if (commit <= committed() && core.log().TermAt(commit) != TermOf(commit)) {
    world_.Violate("CommittedEntriesAgree",
                   fmt::format("node {} has another entry at {}", id.node, commit.value));
  }
  if (core.is_leader()) CheckLeader(id, core);
  if (Observe(replica, core.log()) || news) CheckElectable();
}

void Referee::OnDown(const ReplicaId& id, const raft::Log& log) {
  Observe(replicas_[id], log);
  CheckElectable();
}

void Referee::RecordCommits(const ReplicaId& id, const raft::Core& core) {
  const raft::Log& log = core.log();
  const Index commit = core.commit();
  // The membership may have changed in the same turn, after the commit.
  if (commit > log.last().index || !(IsOnMostDisks(log.membership(), commit) ||
                                     IsOnMostDisks(replicas_[id].membership, commit))) {
    world_.Violate("CommittedIsOnMostDisks",
                   fmt::format("node {} committed {} too early", id.node, commit.value));
    return;
  }
  for (Index index = committed() + 1; index <= commit; index = index + 1) {
    entries_.push_back({.term = TermWithin(log, index), .committed_in = core.hard_state().term});
    const Membership& next = log.MembershipAt(std::max(index, log.snapshot_index()));
    if (next != membership()) memberships_[index] = next;
  }
}

bool Referee::IsOnMostDisks(const Membership& membership, Index index) {
  return MostVoters(membership, [&](const ReplicaId& id) {
    return std::max(replicas_[id].synced_head.last, replicas_[id].synced_snapshot) >= index;
  });
}

void Referee::CheckLeader(const ReplicaId& id, const raft::Core& core) {
  const raft::Log& log = core.log();
  const Term term = core.hard_state().term;
  const Replica& replica = replicas_[id];
  const auto [leader, is_new] = leaders_.try_emplace(term, id, replica.life);
  if (leader->second != std::pair(id, replica.life)) {
    world_.Violate("OneLeaderPerTerm", fmt::format("nodes {} and {} both led term {}", id.node,
                                                   leader->second.first.node, term.value));
  }
  if (is_new) {
    Index owed = committed();
    while (entries_[owed.value].committed_in > term) owed = owed - 1;
    if (owed > log.base().index &&
        (owed > log.last().index || TermWithin(log, owed) != TermOf(owed))) {
      world_.Violate("LeaderHasAllCommitted",
                     fmt::format("node {} leads without entry {}", id.node, owed.value));
    }
  }
  if (log.membership_index() <= replica.membership_index ||
      log.membership() == replica.membership) {
    return;
  }
  const Membership& next = log.membership();
  proposed_.emplace_back(log.membership_index(), next);
  if (is_new) return;
  const Membership& before = log.MembershipAt(core.commit());
  if (CountVotersOnlyIn(before, next) + CountVotersOnlyIn(next, before) > 1 ||
      log.TermAt(core.commit()) != term) {
    world_.Violate("OneVoterChangesAtATime", fmt::format("node {} went from {} to {}", id.node,
                                                         before.ToString(), next.ToString()));
  }
}

// Returns whether the log has changed.
bool Referee::Observe(Replica& replica, const raft::Log& log) {
  const bool changed = replica.last != log.last();
  replica.last = log.last();
  replica.membership_index = log.membership_index();
  if (replica.membership != log.membership()) replica.membership = log.membership();
  return changed;
}

// Finds a lost commit long before the election that would lose it. A log that ends at or after the
// last committed position holds that entry, unless a later leader was elected without it.
void Referee::CheckElectable() {
  const raft::LogPosition needed = {entries_.back().term, committed()};
  for (const auto& [id, candidate] : replicas_) {
    const bool complete = candidate.last >= needed && candidate.last.index >= needed.index;
    if (complete || candidate.wiped || !candidate.membership.IsVoter(id)) continue;
    const auto would_vote = [&](const ReplicaId& voter_id) {
      const auto voter = replicas_.find(voter_id);
      return voter != replicas_.end() && !voter->second.wiped &&
             voter->second.last <= candidate.last;
    };
    if (MostVoters(candidate.membership, would_vote)) {
      world_.Violate("NoElectionCanLoseACommit", fmt::format("node {} could win without entry {}",
                                                             id.node, needed.index.value));
    }
  }
}

void Referee::OnSend(const raft::Message& message) {
  const Replica& sender = replicas_[message.from];
  const raft::HardState& promised = sender.synced_head.hard_state;
  if (message.term > promised.term) {
    world_.Violate("PromisesAreOnDisk", fmt::format("node {} spoke in term {} before syncing it",
                                                    message.from.node, message.term.value));
  }
  if (const auto* ack = std::get_if<raft::Ack>(&message.body)) {
    if (message.term == promised.term &&
        ack->durable > std::max(sender.synced_head.last, sender.synced_snapshot)) {
      world_.Violate("PromisesAreOnDisk", fmt::format("node {} acknowledged {} before syncing it",
                                                      message.from.node, ack->durable.value));
    }
  } else if (const auto* reply = std::get_if<raft::VoteReply>(&message.body)) {
    if (reply->granted && reply->poll == 0) CheckVote(message, message.to);
  } else if (const auto* request = std::get_if<raft::VoteRequest>(&message.body)) {
    if (request->poll == 0) CheckVote(message, message.from);
  }
}

void Referee::CheckVote(const raft::Message& message, const ReplicaId& candidate) {
  Replica& voter = replicas_[message.from];
  const raft::HardState& promised = voter.synced_head.hard_state;
  if (voter.votes.try_emplace(message.term, candidate).first->second != candidate) {
    world_.Violate("OneVotePerTerm", fmt::format("node {} voted twice in term {}",
                                                 message.from.node, message.term.value));
  }
  if (message.term == promised.term && promised.vote != candidate) {
    world_.Violate("PromisesAreOnDisk",
                   fmt::format("node {} voted before syncing its vote", message.from.node));
  }
}

void Referee::OnLogSynced(const ReplicaId& id, const raft::LogHead& head) {
  if (group_.is_nil()) group_ = head.hard_state.group;
  if (head.hard_state.group != group_) {
    world_.Violate("OneGroupIsFounded", fmt::format("node {} is in a second group", id.node));
  }
  replicas_[id].synced_head = head;
}

void Referee::OnSnapshotSynced(const ReplicaId& id, const raft::SnapshotLabel& label) {
  const auto [term, index] = label.last_included;
  Replica& replica = replicas_[id];
  if (index > committed() || index < replica.synced_snapshot || term != TermOf(index) ||
      label.membership != std::prev(memberships_.upper_bound(index))->second) {
    world_.Violate("SnapshotsHoldOnlyTheCommitted",
                   fmt::format("node {} has a bad snapshot at {}", id.node, index.value));
  }
  replica.synced_snapshot = index;
}

void Referee::OnApply(Index index, std::string_view command) {
  if (index > committed()) {
    world_.Violate("OnlyTheCommittedIsApplied", fmt::format("entry {}", index.value));
    return;
  }
  std::optional<std::string>& first = entries_[index.value].command;
  if (!first) first = command;
  if (*first != command) world_.Violate("AllApplyTheSame", fmt::format("entry {}", index.value));
}

bool Referee::CanLose(const ReplicaId& id) const {
  const auto survives = [&](const Membership& membership) {
    return MostVoters(membership, [&](const ReplicaId& voter) {
      const auto known = replicas_.find(voter);
      return voter != id && known != replicas_.end() && !known->second.wiped;
    });
  };
  return survives(membership()) && std::ranges::all_of(proposed_, [&](const auto& proposed) {
           return proposed.first <= memberships_.rbegin()->first || survives(proposed.second);
         });
}

}  // namespace kelek::sim
