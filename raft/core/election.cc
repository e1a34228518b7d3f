// Elections, each after a pre-vote (section 9.6 of the Raft thesis). A pre-vote harms nobody, so a
// node without a leader tries at once and then ever less often.

#include <fmt/core.h>

#include <algorithm>

#include "raft/core/core.h"

namespace kelek::raft {

void Core::AwaitLeader() {
  patience_ = 2 * timeouts().failover;
  campaign_at_ = now_ + timeouts().election + Jitter(timeouts().election);
}

void Core::CampaignSoon() {
  patience_ = 2 * timeouts().failover;
  campaign_at_ = now_;
  // Voters that lose their leader together take turns, so that they seldom split the vote.
  const auto voters = static_cast<int64_t>(membership().CountVoters());
  if (voters <= 1) return;
  const int64_t rank = std::ranges::count_if(membership().members, [&](const Member& member) {
    return member.voter && member.id.node < self_.node;
  });
  const Duration turn = timeouts().failover / voters;
  campaign_at_ += rank * turn + Jitter(turn / 2);
}

void Core::ScheduleRetry() {
  campaign_at_ = now_ + patience_ + Jitter(patience_);
  patience_ = std::min(2 * patience_, timeouts().election);
}

void Core::OnDisconnected(const ReplicaId& peer) {
  auto* follower = std::get_if<Follower>(&role_);
  if (follower == nullptr || follower->leader != peer) return;
  Note(fmt::format("lost the stream from leader {}", peer.node));
  follower->leader.reset();
  CampaignSoon();
}

bool Core::MayCampaign() const {
  // Until its removal commits, a node may be the only one that can win (section 4.2.2).
  return !retiring_ && (membership().IsVoter(self_) || log_.MembershipAt(commit_).IsVoter(self_) ||
                        now_ < drafted_until_);
}

bool Core::TrustsLeaderOtherThan(const ReplicaId& candidate) const {
  const auto* follower = std::get_if<Follower>(&role_);
  if (follower == nullptr) return is_leader();
  return follower->leader && follower->leader != candidate &&
         now_ - follower->heard < timeouts().election;
}

bool Core::IsMajority(const std::vector<ReplicaId>& replicas) const {
  const auto votes = std::ranges::count_if(membership().members, [&](const Member& member) {
    return member.voter && std::ranges::find(replicas, member.id) != replicas.end();
  });
  return static_cast<size_t>(votes) >= membership().Majority();
}

void Core::TickElection() {
  if (now_ >= campaign_at_) {
    if (MayCampaign()) {
      Poll();
    } else {
      if (auto* follower = std::get_if<Follower>(&role_)) follower->leader.reset();
      AwaitLeader();
    }
  }
  const auto* candidate = std::get_if<Candidate>(&role_);
  if (candidate == nullptr || retiring_) return;
  if (IsMajority(candidate->votes)) {
    if (hard_state_ == synced_hard_state_) BecomeLeader();
  } else if (candidate->poll != 0 && IsMajority(candidate->pre_votes)) {
    Stand();
  }
}

void Core::Poll() {
  if (const auto* follower = std::get_if<Follower>(&role_)) {
    if (follower->leader) Note(fmt::format("leader {} has gone silent", follower->leader->node));
    role_ = Candidate{};
  }
  auto& candidate = std::get<Candidate>(role_);
  if (candidate.poll == 0) candidate.poll = NewToken();
  candidate.pre_votes = {self_};
  Canvass(candidate.poll);
}

void Core::Stand() {
  hard_state_.term = hard_state_.term + 1;
  hard_state_.vote = self_;
  role_ = Candidate{.votes = {self_}};
  Canvass(0);
}

void Core::Canvass(uint64_t poll) {
  for (const Member& member : membership().members) {
    if (!member.voter || member.id == self_) continue;
    Send(member.id, member.address, VoteRequest{.poll = poll, .last = log_.last()});
  }
  ScheduleRetry();
}

void Core::Handle(const Message& message, const VoteRequest& request) {
  if (request.poll != 0) {
    AnswerPoll(message, request);
    return;
  }
  const bool free = hard_state_.vote.value_or(message.from) == message.from;
  const bool granted = free && request.last >= log_.last();
  if (granted) {
    hard_state_.vote = message.from;
    if (std::holds_alternative<Candidate>(role_)) role_ = Follower{};
    AwaitLeader();
  }
  Reply(message.from, VoteReply{.granted = granted});
}

void Core::AnswerPoll(const Message& message, const VoteRequest& request) {
  const bool granted = message.term >= hard_state_.term && request.last >= log_.last() &&
                       !TrustsLeaderOtherThan(message.from);
  Reply(message.from, VoteReply{.poll = request.poll, .granted = granted});

  // The sender holds a promotion of this learner that was never committed, so it needs a vote that
  // it will never get. The way out is to win under the older membership, and then hand over.
  const Member* listed = membership().Find(self_.node);
  if (listed != nullptr && listed->id == self_ && !listed->voter && request.last < log_.last() &&
      !TrustsLeaderOtherThan(message.from) && now_ >= drafted_until_) {
    drafted_until_ = now_ + timeouts().election;
    CampaignSoon();
  }

  auto* candidate = std::get_if<Candidate>(&role_);
  if (candidate == nullptr) {
    // Let it finish.
    if (granted) campaign_at_ = std::max(campaign_at_, now_ + timeouts().failover);
    return;
  }
  if (candidate->poll == 0) return;
  const Member* rival = membership().Find(message.from.node);
  if (request.last < log_.last() && rival != nullptr) {
    // It cannot win, but it is there and has no leader: perhaps it has only just started.
    Send(rival->id, rival->address, VoteRequest{.poll = candidate->poll, .last = log_.last()});
  } else if (granted && message.from < self_) {
    candidate->poll = 0;  // Both would win the poll and split the vote.
  }
}

void Core::Handle(const Message& message, const VoteReply& reply) {
  auto* candidate = std::get_if<Candidate>(&role_);
  if (candidate == nullptr || !reply.granted) return;
  if (reply.poll != 0 && reply.poll != candidate->poll) return;
  auto& tally = reply.poll == 0 ? candidate->votes : candidate->pre_votes;
  // Votes that were asked for before a restart must not let it lead the same term again.
  if (tally.empty()) return;
  if (membership().IsVoter(message.from) && std::ranges::find(tally, message.from) == tally.end()) {
    tally.push_back(message.from);
  }
}

void Core::BecomeLeader() {
  const Index last = log_.last().index;
  auto& leader = role_.emplace<Leader>();
  leader.since = leader.heartbeat_at = now_;
  leader.first_index = last + 1;
  TrackMembers(leader);
  // Most followers are up to date, and the rest will say so.
  for (Progress& progress : leader.replicas) progress.Stream(last);

  // A node that is the whole group has nobody to be told by that it has moved.
  std::optional<Membership> moved;
  const Member& first = membership().members.front();
  if (membership().members.size() == 1 && first.id == self_ && first.address != options_.address &&
      options_.address.port != 0) {
    moved = membership().With({.id = self_, .address = options_.address, .voter = true});
  }
  AppendInternal(leader, std::move(moved));
}

}  // namespace kelek::raft
