// Transferring leadership (section 3.10 of the Raft thesis): when asked, when stopping, and when
// removed.

#include <fmt/core.h>

#include <algorithm>

#include "raft/core/core.h"
#include "raft/core/refuse.h"

namespace kelek::raft {

using enum Refusal::Reason;

void Core::TransferLeadership(std::optional<NodeId> target, OutcomeCallback done) {
  const Member* member = target ? membership().Find(*target) : nullptr;
  Outcome outcome;
  if (retiring_) {
    outcome = Refuse(kStopping, "node {} is stopping", self_.node);
  } else if (!is_leader()) {
    outcome = Refuse(kNotLeader, "node {} is not the leader", self_.node);
  } else if (handover_ || change_) {
    outcome = Refuse(kInProgress, "another transfer or a membership change is under way");
  } else if (target && (member == nullptr || !member->voter)) {
    outcome = Refuse(kUnknownNode, "node {} is not a voter", *target);
  } else if (!target && membership().CountVoters() == 1) {
    outcome = Refuse(kLastVoter, "there is no other voter");
  } else if (target != self_.node) {
    BeginHandover(target, std::move(done));
    return;
  }
  effects_.outcomes.emplace_back(std::move(done), std::move(outcome));
}

void Core::Retire() {
  retiring_ = true;
  FinishChange(Refuse(kStopping, "node {} is stopping", self_.node));
}

bool Core::must_resign() const {
  return retiring_ || (!membership().IsVoter(self_) && log_.membership_index() <= commit_);
}

bool Core::has_retired() const {
  return retiring_ && !is_leader() && !handover_ && !writing_ && !log_.needs_write();
}

void Core::BeginHandover(std::optional<NodeId> target, OutcomeCallback done) {
  handover_ = {.target = target,
               .done = std::move(done),
               .term = hard_state_.term,
               .deadline = now_ + timeouts().transfer};
}

const Progress* Core::ChooseSuccessor(const Leader& leader, std::optional<NodeId> target) const {
  const Progress* best = nullptr;
  for (const Progress& progress : leader.replicas) {
    if (!membership().IsVoter(progress.id)) continue;
    if (target == progress.id.node) return &progress;
    if (target || !progress.connected ||
        now_ - progress.contact.value_or(leader.since) > timeouts().election) {
      continue;
    }
    if (best == nullptr ||
        std::tie(progress.match, progress.contact) > std::tie(best->match, best->contact)) {
      best = &progress;
    }
  }
  return best;
}

void Core::TickHandover(Handover& handover) {
  const auto* follower = std::get_if<Follower>(&role_);
  const auto* leader = std::get_if<Leader>(&role_);
  if (hard_state_.term > handover.term &&
      (leader != nullptr || (follower != nullptr && follower->leader))) {
    const NodeId winner = leader != nullptr ? self_.node : follower->leader->node;
    const bool wanted = handover.target ? winner == handover.target : leader == nullptr;
    FinishHandover(wanted ? Outcome()
                          : Refuse(kUnreachable, "node {} was elected instead", winner));
    return;
  }
  if (now_ >= handover.deadline) {
    FinishHandover(Refuse(kUnreachable, "no successor took over in time"));
    return;
  }
  if (leader == nullptr) {
    // The successor needs at most this node's vote, which is on its way.
    if (retiring_) handover.deadline = std::min(handover.deadline, now_ + timeouts().heartbeat);
    return;
  }

  // Proposals have stopped. Those already made get their answers from this leader, if they can.
  const Index last = log_.last().index;
  const bool settled = commit_ == last && log_.synced() == last;
  const Progress* successor = ChooseSuccessor(*leader, handover.target);
  if (successor == nullptr) {
    if (log_.synced() == last) {
      FinishHandover(Refuse(kUnreachable, "no other voter answers"));
    }
    return;
  }
  if (settled && successor->match == last && now_ >= handover.ask_at) {
    if (handover.ask_at == Instant{}) {
      Note(fmt::format("handing leadership to node {}", successor->id.node));
    }
    handover.ask_at = now_ + timeouts().heartbeat;
    Send(successor->id, successor->address, TakeOver{});
  }
}

void Core::FinishHandover(Outcome outcome) {
  if (handover_ && handover_->done) {
    effects_.outcomes.emplace_back(std::move(handover_->done), std::move(outcome));
  }
  handover_.reset();
  if (is_leader() && must_resign()) BecomeFollower();
}

void Core::Handle(const Message& message, const TakeOver& /*take_over*/) {
  if (Follow(message) != nullptr && MayCampaign()) Stand();
}

}  // namespace kelek::raft
