#ifndef KELEK_RAFT_CORE_MESSAGE_H_
#define KELEK_RAFT_CORE_MESSAGE_H_

// What nodes say to each other. Messages may be lost, delayed, repeated or reordered.

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/host_port.h"
#include "base/uuid.h"
#include "raft/core/run.h"
#include "raft/membership.h"
#include "raft/types.h"

namespace kelek::raft {

// Asks whoever is at an address for a Hello.
struct Probe {
  uint64_t token = 0;
};

// Answers a Probe, or a request that was meant for another replica or group.
struct Hello {
  uint64_t token = 0;  // The Probe's, if there was one.
  std::vector<NodeId> initial_voters;
};

struct VoteRequest {
  // If not 0 this is a pre-vote: would you vote for me in the next term? It changes nothing.
  uint64_t poll = 0;
  LogPosition last;
};

struct VoteReply {
  uint64_t poll = 0;
  bool granted = false;
};

// Without runs it is a heartbeat, a search for where two logs part, or news of a commit.
struct Append {
  LogPosition previous;
  std::vector<Run> runs;
  Index commit;
  ReadId round;
  bool wants_reply = false;  // At once, rather than only when more is on disk.
};

struct Ack {
  Index matched;  // The follower's log equals the leader's up to here,
  Index durable;  // and is on its disk up to here.
  ReadId round;
  Index applied;
};

struct Mismatch {
  Index rejected;    // The Append's `previous`.
  LogPosition hint;  // The follower's last entry that the leader may share.
  ReadId round;
};

// What a snapshot stands for.
struct SnapshotLabel {
  Uuid group;
  LogPosition last_included;
  Membership membership;
};

struct SnapshotChunk {
  uint64_t transfer = 0;  // Rises within a term.
  uint64_t sequence = 0;  // From 0.
  SnapshotLabel label;
  std::shared_ptr<const std::string> pairs;  // Packed: key, value, key, value...
  bool last = false;
};

// The last chunk is answered by an Ack instead.
struct SnapshotAck {
  uint64_t transfer = 0;
  uint64_t staged = 0;  // How many of its chunks the follower holds.
};

// Tells the leader's chosen successor to stand for election at once.
struct TakeOver {};

using Body = std::variant<Probe, Hello, VoteRequest, VoteReply, Append, Ack, Mismatch,
                          SnapshotChunk, SnapshotAck, TakeOver>;

struct Message {
  Uuid group;
  ReplicaId from;
  ReplicaId to;
  Term term;
  Body body;

  bool is_reply() const {
    return std::holds_alternative<Hello>(body) || std::holds_alternative<VoteReply>(body) ||
           std::holds_alternative<Ack>(body) || std::holds_alternative<Mismatch>(body) ||
           std::holds_alternative<SnapshotAck>(body);
  }
};

struct Outgoing {
  HostPort address;  // Of a request. A reply goes back the way its request came.
  Message message;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_CORE_MESSAGE_H_
