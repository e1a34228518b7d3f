#ifndef KELEK_RAFT_ADMIN_H_
#define KELEK_RAFT_ADMIN_H_

// What an operator can see of a group, and ask of it.

#include <cstdint>
#include <expected>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/host_port.h"
#include "base/uuid.h"
#include "raft/types.h"

namespace kelek::raft {

enum class Role : uint8_t {
  kUnjoined,  // Waits for the group to be founded, or to be added to it.
  kLearner,
  kFollower,
  kCandidate,
  kLeader,
};

constexpr std::string_view RoleName(Role role) {
  switch (role) {
    case Role::kUnjoined:
      return "unjoined";
    case Role::kLearner:
      return "learner";
    case Role::kFollower:
      return "follower";
    case Role::kCandidate:
      return "candidate";
    case Role::kLeader:
      return "leader";
  }
  return "unknown";
}

// A wiped node appears twice until it is replaced: as the lost voter, and as a learner.
struct MemberStatus {
  NodeId id = -1;
  Uuid directory_id;
  HostPort address;
  bool voter = false;
  // Only the leader knows the rest. A time is absent if it has not happened in this term.
  Index match_index;
  std::optional<Duration> since_contact;
  std::optional<Duration> since_caught_up;
};

struct NodeStatus {
  NodeId id = -1;
  Role role = Role::kUnjoined;
  Term term;
  std::optional<Peer> leader;
  Uuid group_id;
  Uuid directory_id;
  Index first_index;  // Of the log; `last_index` + 1 if it is empty.
  Index last_index;
  Index commit_index;
  Index applied_index;
  Index snapshot_index;
  Duration snapshot_age{};  // Since it was written or installed, or since this node started.
  uint64_t elections = 0;   // The terms in which this node has known a leader since it started.
  uint64_t snapshots_installed = 0;
  std::vector<MemberStatus> members;
};

struct MembershipChange {
  enum class Kind : uint8_t {
    kAdd,      // Joins the node as a learner, and makes it a voter once it has caught up.
    kRemove,   // A leader that is removed hands over.
    kReplace,  // Gives a voter's seat to the same node with a new disk, or at a new address.
  };

  Kind kind = Kind::kAdd;
  NodeId id = -1;
  HostPort address;  // Needed to add. To replace, port 0 keeps the address.
};

struct Refusal {
  enum class Reason : uint8_t {
    kNotLeader,    // Also if leadership was lost midway. Asking the next leader again is safe.
    kInProgress,   // Another change or transfer has to finish first.
    kUnknownNode,  // Not a member; for a transfer, not a voter.
    kLastVoter,
    kUnreachable,  // The node did not answer or catch up in time.
    kNoQuorum,     // Too few of the voters that would remain are answering.
    kInvalid,      // Such as adding a node that must be replaced instead.
    kStopping,
  };

  Reason reason = Reason::kInvalid;
  std::string message;
};

using Outcome = std::expected<void, Refusal>;
using OutcomeCallback = std::move_only_function<void(Outcome)>;

}  // namespace kelek::raft

#endif  // KELEK_RAFT_ADMIN_H_
