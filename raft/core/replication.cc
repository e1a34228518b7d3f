// Leading: proposing, sending the log and deciding what is committed.

#include <glog/logging.h>

#include <algorithm>

#include "raft/core/core.h"
#include "raft/core/quorum.h"

namespace kelek::raft {
namespace {

// News of a commit waits this long for an append to travel with.
constexpr Duration kCommitAnnouncementDelay = Millis(1);
// In election timeouts. A busy disk may stall for seconds, and then the others' probably do too.
constexpr int kMaxWriteStall = 10;

}  // namespace

bool Core::accepts_proposals() const { return is_leader() && !handover_ && !must_resign(); }

Index Core::Propose(std::string_view command) {
  auto& leader = std::get<Leader>(role_);
  if (leader.open_run.size() + command.size() > options_.limits.message_bytes) CutRun(leader);
  Pack(leader.open_run, command);
  return log_.last().index + ++leader.open_count;
}

void Core::CutRun(Leader& leader) {
  if (leader.open_count == 0) return;
  // A copy has no spare capacity.
  log_.Append({.first = log_.last().index + 1,
               .term = hard_state_.term,
               .count = std::exchange(leader.open_count, 0),
               .commands = std::make_shared<std::string>(leader.open_run)});
  leader.open_run.clear();
}

void Core::AppendInternal(Leader& leader, std::optional<Membership> next) {
  CHECK(leader.open_count == 0);
  log_.Append(Run::Internal({hard_state_.term, log_.last().index + 1}, std::move(next)));
  TrackMembers(leader);
}

Progress* Core::FindProgress(const ReplicaId& id) {
  auto* leader = std::get_if<Leader>(&role_);
  if (leader == nullptr) return nullptr;
  const auto found = std::ranges::find(leader->replicas, id, &Progress::id);
  return found == leader->replicas.end() ? nullptr : &*found;
}

Progress& Core::Track(Leader& leader, const ReplicaId& id, const HostPort& address) {
  Progress* progress = FindProgress(id);
  if (progress == nullptr) {
    progress = &leader.replicas.emplace_back(
        Progress{.id = id, .guest = true, .next = log_.last().index + 1, .advanced = now_});
  }
  progress->address = address;
  return *progress;
}

void Core::TrackMembers(Leader& leader) {
  for (const Member& member : membership().members) {
    if (member.id != self_) Track(leader, member.id, member.address);
  }
  for (Progress& progress : leader.replicas) {
    const Member* member = membership().Find(progress.id.node);
    const bool listed = member != nullptr && member->id == progress.id;
    progress.leaving = !listed && (member == nullptr || progress.leaving || !progress.guest);
    progress.guest = !listed;
  }
}

void Core::OnUnreachable(const HostPort& address) {
  auto* leader = std::get_if<Leader>(&role_);
  if (leader == nullptr) return;
  for (Progress& progress : leader->replicas) {
    if (progress.address == address) progress.connected = false;
  }
}

void Core::Handle(const Message& message, const Ack& ack) {
  Progress* progress = FindProgress(message.from);
  if (progress == nullptr || ack.matched > log_.last().index) return;
  progress->Heard(now_, ack.round);
  progress->Acknowledged(now_, ack.durable, log_.last().index);
  if (ack.applied > std::exchange(progress->applied, ack.applied)) progress->advanced = now_;

  const bool streaming = std::holds_alternative<Progress::Streaming>(progress->mode);
  if (log_.TermAt(ack.matched) && (!streaming || ack.matched >= progress->next)) {
    progress->Stream(ack.matched);
  }
}

void Core::Handle(const Message& message, const Mismatch& mismatch) {
  Progress* progress = FindProgress(message.from);
  if (progress == nullptr) return;
  progress->Heard(now_, mismatch.round);
  const bool current = std::holds_alternative<Progress::Streaming>(progress->mode)
                           ? mismatch.rejected >= progress->match
                           : std::holds_alternative<Progress::Searching>(progress->mode) &&
                                 mismatch.rejected + 1 == progress->next;
  if (!current) return;
  if (const std::optional<LogPosition> shared = log_.LastWithin(mismatch.hint)) {
    progress->Search(shared->index);
  } else {
    BeginSnapshot(std::get<Leader>(role_), *progress);
  }
}

void Core::TickLeader(Leader& leader) {
  if (now_ >= leader.heartbeat_at) {
    if (!IsFitToLead(leader)) {
      BecomeFollower();
      return;
    }
    leader.heartbeat_at = now_ + timeouts().heartbeat;
    for (Progress& progress : leader.replicas) progress.ping_due = true;
    if (change_ && !change_->replica && change_->request.kind != MembershipChange::Kind::kRemove) {
      Send({.node = change_->request.id}, change_->request.address, Probe{change_->token});
    }
  }
  AdvanceCommit(leader);
  ConfirmReadRound(leader);
  if (change_) TickChange(leader, *change_);
  DismissGuests(leader);
}

bool Core::IsFitToLead(const Leader& leader) {
  const Instant followed = ReachedByMajority(
      membership(), self_, now_, leader.replicas,
      [&](const Progress& progress) { return progress.contact.value_or(leader.since); });
  if (now_ - followed > 2 * timeouts().election) {
    Note("stepping down: a majority of the voters has gone silent");
    return false;
  }
  if (writing_ && now_ - writing_since_ > kMaxWriteStall * timeouts().election) {
    Note("stepping down: a write to the log does not finish");
    return false;
  }
  return true;
}

void Core::AdvanceCommit(Leader& leader) {
  const Index stored =
      ReachedByMajority(membership(), self_, log_.synced(), leader.replicas, &Progress::match);
  // An entry of an earlier term can be overwritten even when a majority has it (section 3.6.2).
  if (stored < leader.first_index) return;
  commit_ = std::max(commit_, stored);
}

void Core::Replicate(Leader& leader) {
  const Index last = log_.last().index;
  const bool announce = now_ >= leader.announce_commit_at;
  bool untold = false;
  for (Progress& progress : leader.replicas) {
    if (auto* snapshot = std::get_if<Progress::Snapshotting>(&progress.mode)) {
      progress.next = log_.base().index + 1;
      if (now_ >= snapshot->resend_at) SendChunk(progress, *snapshot);
    } else if (progress.next <= log_.base().index) {
      progress.Search(log_.base().index);
    }
    auto* streaming = std::get_if<Progress::Streaming>(&progress.mode);
    while (streaming != nullptr && progress.connected && progress.next <= last &&
           streaming->window.Admits(log_.Weigh(progress.next - 1, last), options_.limits)) {
      std::vector<Run> runs = log_.Read(progress.next, last, options_.limits.message_bytes);
      const Index end = runs.back().last();
      streaming->window.Add(end, log_.Weigh(progress.next - 1, end));
      SendAppend(leader, progress, std::move(runs));
      progress.next = end + 1;
    }
    const bool behind = streaming != nullptr && progress.connected &&
                        progress.told_commit < std::min(commit_, progress.next - 1);
    if (progress.ping_due || (behind && announce)) {
      SendAppend(leader, progress, {});
    } else {
      untold |= behind;
    }
  }
  leader.announce_commit_at =
      untold ? std::min(leader.announce_commit_at, now_ + kCommitAnnouncementDelay) : kNever;
}

void Core::SendAppend(const Leader& leader, Progress& progress, std::vector<Run> runs) {
  const Index previous = progress.next - 1;
  const std::optional<Term> previous_term = log_.TermAt(previous);
  CHECK(previous_term.has_value());
  progress.told_commit = commit_;
  Send(progress.id, progress.address,
       Append{.previous = {*previous_term, previous},
              .runs = std::move(runs),
              .commit = commit_,
              .round = leader.round.id,
              .wants_reply = std::exchange(progress.ping_due, false)});
}

}  // namespace kelek::raft
