// Taking the leader's log.

#include <fmt/core.h>

#include <algorithm>

#include "raft/core/core.h"

namespace kelek::raft {

// Takes the sender of a request of this term for the leader.
Follower* Core::Follow(const Message& message) {
  if (is_leader()) {
    WarnOnce(fmt::format("node {} also claims to lead term {}: was a directory copied?",
                         message.from.node, message.term.value));
    return nullptr;
  }
  if (!std::holds_alternative<Follower>(role_)) BecomeFollower();
  auto& follower = std::get<Follower>(role_);
  follower.leader = message.from;
  follower.heard = now_;
  AwaitLeader();
  return &follower;
}

void Core::Handle(const Message& message, const Append& append) {
  Follower* follower = Follow(message);
  if (follower == nullptr) return;
  follower->round = std::max(follower->round, append.round);

  // What was trimmed here is committed, so the leader has the same.
  if (append.previous.index >= log_.base().index && !log_.Contains(append.previous)) {
    Reply(message.from, Mismatch{.rejected = append.previous.index,
                                 .hint = log_.LastWithin(append.previous).value_or(log_.base()),
                                 .round = follower->round});
    return;
  }
  if (!Extend(append)) {
    WarnOnce(fmt::format("refusing entries from node {} that contradict this node's log",
                         message.from.node));
    return;
  }
  const Index end = append.runs.empty() ? append.previous.index : append.runs.back().last();
  follower->matched = std::max(follower->matched, end);
  follower->reply_due |= append.wants_reply;
  commit_ = std::max(commit_, std::min(append.commit, follower->matched));
}

bool Core::Extend(const Append& append) {
  for (const Run& run : append.runs) {
    // A late or repeated message must not cut off what came after it.
    if (run.last() <= log_.base().index || log_.Contains(run.end())) continue;
    const std::optional<Term> before = log_.TermAt(run.first - 1);
    if (run.first <= commit_ || !before || *before > run.term) return false;
    if (run.first <= log_.last().index) log_.DropFrom(run.first);
    log_.Append(run);
  }
  return true;
}

void Core::Acknowledge(Follower& follower, std::optional<LogWrite>& write) {
  if (!follower.leader) return;
  const Index durable = std::min(follower.matched, log_.synced());
  if (std::exchange(follower.reply_due, false) || durable > follower.acknowledged) {
    Reply(*follower.leader, Ack{follower.matched, durable, follower.round, applied_});
    follower.acknowledged = std::max(follower.acknowledged, durable);
  }
  // Sent by whoever does the write, which saves a trip through this thread.
  if (write && follower.matched > follower.acknowledged) {
    write->then_send = Address(*follower.leader, {},
                               Ack{follower.matched, follower.matched, follower.round, applied_});
    follower.acknowledged = follower.matched;
  }
}

}  // namespace kelek::raft
