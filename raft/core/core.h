#ifndef KELEK_RAFT_CORE_CORE_H_
#define KELEK_RAFT_CORE_CORE_H_

#include <cstdint>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "raft/admin.h"
#include "raft/core/durable.h"
#include "raft/core/log.h"
#include "raft/core/message.h"
#include "raft/core/roles.h"
#include "raft/options.h"

namespace kelek::raft {

// All the chance that a node needs.
struct Entropy {
  uint64_t seed = 0;
  Uuid fresh_group;  // Used if this node founds a group.
};

struct Recovered {
  ReplicaId self;
  HardState hard_state;
  Index commit;
  Log log;
};

struct Notice {
  bool warning = false;
  std::string text;
};

// Work for the driver, in any order: what must wait for a sync is not in `send` until then.
struct Effects {
  std::vector<Outgoing> send;
  std::optional<LogWrite> write;  // Answered by OnSynced.
  std::vector<Notice> notices;
  std::vector<std::pair<OutcomeCallback, Outcome>> outcomes;
};

// One member of a Raft group, with no thread, clock, socket or disk. The same entropy and calls
// always give the same effects. A round is: SetTime, any inputs, Tick, any proposals, TakeEffects.
class Core {
 public:
  Core(NodeOptions options, Recovered recovered, const Archive& archive, const Entropy& entropy);

  // Time starts at Instant{} and never goes back.
  void SetTime(Instant now) { now_ = now; }
  void Receive(const Message& message);
  // Hints that a stream from `peer`, or to `address`, has broken.
  void OnDisconnected(const ReplicaId& peer);
  void OnUnreachable(const HostPort& address);
  void OnSynced();
  // The state machine has taken everything up to `index`.
  void OnApplied(Index index) { applied_ = index; }
  void ChangeMembership(MembershipChange change, OutcomeCallback done);
  void TransferLeadership(std::optional<NodeId> target, OutcomeCallback done);
  // From now on it seeks no office, and hands over any that it has.
  void Retire();
  // Acts on the time and on the inputs so far.
  void Tick();

  bool accepts_proposals() const;
  Index Propose(std::string_view command);
  ReadId RequestRead();
  [[nodiscard]] Effects TakeEffects();
  Instant NextDeadline() const;

  // The next chunk to stage, if one waits. Answered by OnChunkStaged. The last chunk installs its
  // snapshot, which is then beyond the commit index; nothing may be applied until it is answered.
  std::optional<SnapshotChunk> TakeChunk();
  void OnChunkStaged();
  // A snapshot of this node's own making is on disk.
  void OnCheckpoint(const SnapshotLabel& label);

  const Log& log() const { return log_; }
  const HardState& hard_state() const { return hard_state_; }
  Index commit() const { return commit_; }
  bool is_leader() const { return std::holds_alternative<Leader>(role_); }
  std::optional<Peer> FindLeader() const;
  // The latest reads that a majority has confirmed in this term of office.
  const ReadBarrier& confirmed_reads() const { return confirmed_reads_; }
  // It has retired, is not handing over, and has nothing left to write.
  bool has_retired() const;
  // Fills in all that the core knows.
  void Describe(NodeStatus& status) const;

 private:
  struct Change {
    MembershipChange request;
    OutcomeCallback done;
    Instant started;
    ReadId round;        // Shows who was answering after the request.
    uint64_t token = 0;  // Of the probe.
    std::optional<ReplicaId> replica;
    Instant advanced;
  };
  struct Handover {
    std::optional<NodeId> target;
    OutcomeCallback done;  // Empty if nobody asked.
    Term term;
    Instant deadline;
    Instant ask_at;
  };
  struct ReceivedChunk {
    Term term;
    SnapshotChunk chunk;
  };

  // core.cc
  bool Admit(const Message& message);
  bool ObserveTerm(const Message& message);
  void BecomeFollower();
  Outgoing Address(const ReplicaId& to, const HostPort& address, Body body) const;
  void Send(const ReplicaId& to, const HostPort& address, Body body);
  void Reply(const ReplicaId& to, Body body) { Send(to, {}, std::move(body)); }
  void Note(std::string text);
  void WarnOnce(std::string text);
  Duration Jitter(Duration span);
  uint64_t NewToken();
  const Membership& membership() const { return log_.membership(); }
  const Timeouts& timeouts() const { return options_.timeouts; }

  // formation.cc
  void Handle(const Message& message, const Probe& probe);
  void Handle(const Message& message, const Hello& hello);
  void Greet(const ReplicaId& to, uint64_t token);
  std::vector<NodeId> InitialVoterIds() const;
  void TickUnjoined(const Unjoined& unjoined);
  void Found(const Unjoined& unjoined);

  // election.cc
  void Handle(const Message& message, const VoteRequest& request);
  void Handle(const Message& message, const VoteReply& reply);
  void AnswerPoll(const Message& message, const VoteRequest& request);
  bool MayCampaign() const;
  bool TrustsLeaderOtherThan(const ReplicaId& candidate) const;
  bool IsMajority(const std::vector<ReplicaId>& replicas) const;
  void AwaitLeader();
  void CampaignSoon();
  void ScheduleRetry();
  void TickElection();
  void Poll();
  void Stand();
  void Canvass(uint64_t poll);
  void BecomeLeader();

  // following.cc
  Follower* Follow(const Message& message);
  void Handle(const Message& message, const Append& append);
  bool Extend(const Append& append);
  void Acknowledge(Follower& follower, std::optional<LogWrite>& write);

  // replication.cc
  void Handle(const Message& message, const Ack& ack);
  void Handle(const Message& message, const Mismatch& mismatch);
  Progress* FindProgress(const ReplicaId& id);
  Progress& Track(Leader& leader, const ReplicaId& id, const HostPort& address);
  void TrackMembers(Leader& leader);
  void AppendInternal(Leader& leader, std::optional<Membership> next);
  void CutRun(Leader& leader);
  void TickLeader(Leader& leader);
  bool IsFitToLead(const Leader& leader);
  void AdvanceCommit(Leader& leader);
  void Replicate(Leader& leader);
  void SendAppend(const Leader& leader, Progress& progress, std::vector<Run> runs);

  // reads.cc
  void BeginReadRound(Leader& leader);
  void ConfirmReadRound(Leader& leader);

  // snapshot.cc
  void Handle(const Message& message, const SnapshotChunk& chunk);
  void Handle(const Message& message, const SnapshotAck& ack);
  void BeginSnapshot(Leader& leader, Progress& progress);
  void SendChunk(Progress& progress, Progress::Snapshotting& snapshot);

  // membership_change.cc
  Outcome Vet(const MembershipChange& request) const;
  void Identify(Change& change, const Message& hello);
  void WelcomeWiped(Leader& leader, const ReplicaId& id);
  void TickChange(Leader& leader, Change& change);
  void TickRemoval(Leader& leader, Change& change);
  void TickJoin(Leader& leader, Change& change);
  void ProposeMembership(Leader& leader, Change& change, Membership next);
  void FinishChange(Outcome outcome);
  void DismissGuests(Leader& leader);

  // handover.cc
  void Handle(const Message& message, const TakeOver& take_over);
  void BeginHandover(std::optional<NodeId> target, OutcomeCallback done);
  void TickHandover(Handover& handover);
  const Progress* ChooseSuccessor(const Leader& leader, std::optional<NodeId> target) const;
  void FinishHandover(Outcome outcome);
  bool must_resign() const;

  const NodeOptions options_;
  const ReplicaId self_;
  const Uuid fresh_group_;
  const Archive& archive_;
  std::mt19937_64 random_;
  Instant now_;

  HardState hard_state_;
  HardState synced_hard_state_;
  std::optional<HardState> writing_;  // Set while a write is under way,
  Instant writing_since_;             // which began then.
  Log log_;
  Index commit_;
  Index applied_;

  RoleState role_;
  Instant campaign_at_;    // Or, while unjoined, when to probe.
  Duration patience_{};    // Between attempts. It doubles until there is a leader.
  Instant drafted_until_;  // A learner may campaign until then.
  ReadId last_read_;
  ReadBarrier confirmed_reads_;
  std::optional<Change> change_;
  std::optional<Handover> handover_;
  std::optional<ReceivedChunk> waiting_chunk_;
  std::optional<ReceivedChunk> staging_chunk_;
  bool retiring_ = false;

  Effects effects_;
  std::set<std::string> warned_;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_CORE_CORE_H_
