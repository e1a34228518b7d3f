#ifndef KELEK_RAFT_CORE_ROLES_H_
#define KELEK_RAFT_CORE_ROLES_H_

// What a node keeps only while it has a role. Leaving the role forgets it.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/clock.h"
#include "raft/admin.h"
#include "raft/core/message.h"
#include "raft/core/progress.h"

namespace kelek::raft {

// Belongs to no group yet.
struct Unjoined {
  struct Report {
    Uuid directory;
    Instant at;
  };

  std::map<NodeId, Report> empty;  // The other initial voters that belong to no group either.
};

// A voter or a learner.
struct Follower {
  std::optional<ReplicaId> leader;
  Instant heard;
  Index matched;  // The log equals the leader's up to here.
  Index acknowledged;
  ReadId round;
  bool reply_due = false;
  uint64_t transfer = 0;  // The snapshot being received,
  uint64_t staged = 0;    // and how many of its chunks are on disk.
};

// It polls for the next term, has stood in this one, or both: a vote may come late.
struct Candidate {
  uint64_t poll = 0;  // Names the pre-vote under way, if there is one.
  std::vector<ReplicaId> pre_votes;
  std::vector<ReplicaId> votes;
};

// All reads up to `id` may be answered once `index` is applied.
struct ReadBarrier {
  ReadId id;
  Index index;
};

struct Leader {
  Instant since;
  Index first_index;  // Of its own term.
  std::vector<Progress> replicas;
  std::string open_run;  // Commands proposed since the last run was cut.
  uint32_t open_count = 0;
  Instant heartbeat_at;
  Instant announce_commit_at = kNever;
  ReadId wanted_round;
  ReadBarrier round;  // The latest begun.
  ReadId confirmed_round;
  uint64_t snapshot_transfers = 0;
};

using RoleState = std::variant<Unjoined, Follower, Candidate, Leader>;

}  // namespace kelek::raft

#endif  // KELEK_RAFT_CORE_ROLES_H_
