#include "raft/core/core.h"

#include <fmt/core.h>

#include <algorithm>

namespace kelek::raft {
namespace {

// Messages pile up only while the disk is stuck on a promise.
constexpr size_t kMaxHeldMessages = 1024;
constexpr size_t kMaxWarningsRemembered = 256;

bool IsPoll(const Body& body) {
  const auto* request = std::get_if<VoteRequest>(&body);
  return request != nullptr && request->poll != 0;
}

}  // namespace

Core::Core(NodeOptions options, Recovered recovered, const Archive& archive, const Entropy& entropy)
    : options_(std::move(options)),
      self_(recovered.self),
      fresh_group_(entropy.fresh_group),
      archive_(archive),
      random_(entropy.seed),
      hard_state_(recovered.hard_state),
      synced_hard_state_(recovered.hard_state),
      log_(std::move(recovered.log)),
      commit_(recovered.commit) {
  if (hard_state_.group.is_nil()) return;
  // Never as the leader: it may have sent entries of its term that it then lost.
  role_ = Follower{};
  CampaignSoon();
}

void Core::Receive(const Message& message) {
  if (!Admit(message)) return;
  std::visit([&](const auto& body) { Handle(message, body); }, message.body);
}

// Checks the addressee, the group and the term.
bool Core::Admit(const Message& message) {
  if (std::holds_alternative<Probe>(message.body)) return true;
  const bool foreign =
      !message.group.is_nil() && !hard_state_.group.is_nil() && message.group != hard_state_.group;
  if (foreign) {
    WarnOnce(fmt::format("refusing node {}: it belongs to group {}, and this node to group {}",
                         message.from.node, message.group.ToString(),
                         hard_state_.group.ToString()));
  }
  if (std::holds_alternative<Hello>(message.body)) return message.to == self_;
  if (foreign || message.to != self_ || message.from.node == self_.node) {
    if (!message.is_reply()) Greet(message.from, 0);
    return false;
  }
  if (IsPoll(message.body)) return true;
  if (hard_state_.group.is_nil()) {
    if (message.is_reply() || message.group.is_nil()) return false;
    // Only a group that was told this directory's id can have named it.
    hard_state_.group = message.group;
    Note(fmt::format("joined group {}", message.group.ToString()));
    BecomeFollower();
  }
  return ObserveTerm(message);
}

bool Core::ObserveTerm(const Message& message) {
  if (message.term > hard_state_.term) {
    hard_state_.term = message.term;
    hard_state_.vote.reset();
    const bool was_follower = std::holds_alternative<Follower>(role_);
    const Instant campaign_at = campaign_at_;
    BecomeFollower();
    // A term alone shows no leader. A follower's clock runs on, or a hopeless candidate could
    // keep it from ever standing.
    campaign_at_ = campaign_at;
    if (!was_follower) CampaignSoon();
  }
  if (message.term == hard_state_.term) return true;
  // A voter that lags in term may still grant a pre-vote.
  if (const auto* reply = std::get_if<VoteReply>(&message.body)) return reply->poll != 0;
  // The sender learns the term from any reply.
  if (!message.is_reply()) Reply(message.from, VoteReply{});
  return false;
}

void Core::BecomeFollower() {
  role_ = Follower{};
  confirmed_reads_ = {};
  if (change_) {
    FinishChange(std::unexpected(Refusal{
        Refusal::Reason::kNotLeader,
        fmt::format("node {} lost leadership before the change had finished", self_.node)}));
  }
  AwaitLeader();
}

void Core::OnSynced() {
  synced_hard_state_ = writing_.value_or(synced_hard_state_);
  writing_.reset();
  log_.OnSynced();
}

void Core::Tick() {
  if (const auto* unjoined = std::get_if<Unjoined>(&role_)) TickUnjoined(*unjoined);
  if (!is_leader() && !std::holds_alternative<Unjoined>(role_)) TickElection();
  if (auto* leader = std::get_if<Leader>(&role_)) TickLeader(*leader);
  if (is_leader() && must_resign() && !handover_) BeginHandover(std::nullopt, nullptr);
  if (handover_) TickHandover(*handover_);
}

Effects Core::TakeEffects() {
  if (auto* leader = std::get_if<Leader>(&role_)) {
    CutRun(*leader);
    BeginReadRound(*leader);
    Replicate(*leader);
  }
  // Group commit: whatever arrives during one write goes into the next.
  if (!writing_ && (log_.needs_write() || hard_state_ != synced_hard_state_)) {
    LogWrite& write = effects_.write.emplace(log_.TakeWrite());
    write.head.hard_state = hard_state_;
    write.head.commit = commit_;
    writing_ = hard_state_;
    writing_since_ = now_;
  }
  if (auto* follower = std::get_if<Follower>(&role_)) Acknowledge(*follower, effects_.write);

  Effects effects = std::exchange(effects_, {});
  if (hard_state_ != synced_hard_state_) effects_.send = std::exchange(effects.send, {});
  return effects;
}

Instant Core::NextDeadline() const {
  Instant deadline = campaign_at_;
  if (const auto* leader = std::get_if<Leader>(&role_)) {
    deadline = std::min(leader->heartbeat_at, leader->announce_commit_at);
  }
  return handover_ ? std::min(deadline, handover_->deadline) : deadline;
}

std::optional<Peer> Core::FindLeader() const {
  NodeId id = self_.node;
  if (!is_leader()) {
    const auto* follower = std::get_if<Follower>(&role_);
    if (follower == nullptr || !follower->leader) return std::nullopt;
    id = follower->leader->node;
  }
  // A leader may be on its way out of the membership, and a new node may not know any yet.
  for (const Membership* known : {&membership(), &log_.MembershipAt(commit_)}) {
    if (const Member* member = known->Find(id)) return Peer{id, member->address};
  }
  if (id == self_.node) return Peer{id, options_.address};
  const auto configured = std::ranges::find(options_.initial_voters, id, &Peer::id);
  if (configured == options_.initial_voters.end()) return std::nullopt;
  return *configured;
}

void Core::Describe(NodeStatus& status) const {
  status.id = self_.node;
  status.role = membership().IsVoter(self_) ? Role::kFollower : Role::kLearner;
  if (std::holds_alternative<Unjoined>(role_)) status.role = Role::kUnjoined;
  if (std::holds_alternative<Candidate>(role_)) status.role = Role::kCandidate;
  if (is_leader()) status.role = Role::kLeader;
  status.term = hard_state_.term;
  status.leader = FindLeader();
  status.group_id = hard_state_.group;
  status.directory_id = self_.directory;
  status.first_index = log_.base().index + 1;
  status.last_index = log_.last().index;
  status.commit_index = commit_;
  status.snapshot_index = log_.snapshot_index();

  status.members.clear();
  for (const Member& member : membership().members) {
    status.members.push_back({.id = member.id.node,
                              .directory_id = member.id.directory,
                              .address = member.address,
                              .voter = member.voter});
    if (member.id != self_) continue;
    status.members.back().match_index = log_.synced();
    if (!is_leader()) continue;
    status.members.back().since_contact = status.members.back().since_caught_up = Duration::zero();
  }
  const auto* leader = std::get_if<Leader>(&role_);
  if (leader == nullptr) return;
  for (const Progress& progress : leader->replicas) {
    auto member =
        std::ranges::find(status.members, progress.id.directory, &MemberStatus::directory_id);
    if (member == status.members.end()) {
      member = status.members.insert(member, {.id = progress.id.node,
                                              .directory_id = progress.id.directory,
                                              .address = progress.address});
    }
    member->match_index = progress.match;
    if (progress.contact) member->since_contact = now_ - *progress.contact;
    if (progress.caught_up) member->since_caught_up = now_ - *progress.caught_up;
  }
}

Outgoing Core::Address(const ReplicaId& to, const HostPort& address, Body body) const {
  return {address, {hard_state_.group, self_, to, hard_state_.term, std::move(body)}};
}

void Core::Send(const ReplicaId& to, const HostPort& address, Body body) {
  if (hard_state_ != synced_hard_state_ && effects_.send.size() >= kMaxHeldMessages) return;
  effects_.send.push_back(Address(to, address, std::move(body)));
}

void Core::Note(std::string text) { effects_.notices.push_back({.text = std::move(text)}); }

void Core::WarnOnce(std::string text) {
  if (warned_.size() == kMaxWarningsRemembered) warned_.clear();
  if (warned_.insert(text).second) effects_.notices.push_back({true, std::move(text)});
}

Duration Core::Jitter(Duration span) {
  return Duration(random_() % (static_cast<uint64_t>(span.count()) + 1));
}

uint64_t Core::NewToken() { return random_() | 1; }

}  // namespace kelek::raft
