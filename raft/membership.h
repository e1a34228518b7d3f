#ifndef KELEK_RAFT_MEMBERSHIP_H_
#define KELEK_RAFT_MEMBERSHIP_H_

#include <compare>
#include <cstddef>
#include <string>
#include <vector>

#include "base/host_port.h"
#include "base/uuid.h"
#include "raft/types.h"

namespace kelek::raft {

inline constexpr size_t kMaxMembers = 32;
inline constexpr size_t kMaxHostBytes = 255;

// One life of a node. A node that loses its disk has forgotten its votes, so it comes back as a
// different replica.
struct ReplicaId {
  NodeId node = -1;
  Uuid directory;

  auto operator<=>(const ReplicaId&) const = default;
};

struct Member {
  ReplicaId id;
  HostPort address;
  bool voter = false;  // Otherwise a learner, which only receives the log.

  bool operator==(const Member&) const = default;
};

// Who belongs to the group. It takes effect as soon as it is in a node's log.
struct Membership {
  std::vector<Member> members;  // Each node at most once, by rising node id.
  // The last kMaxMembers nodes removed, to tell a repeated removal from a mistyped one.
  std::vector<NodeId> former;

  const Member* Find(NodeId node) const;
  bool IsVoter(const ReplicaId& id) const;
  size_t CountVoters() const;
  size_t Majority() const { return CountVoters() / 2 + 1; }
  // A copy in which `member` takes the place of its node.
  Membership With(Member member) const;
  Membership Without(NodeId node) const;
  // Such as "1@a:9093, 2@b:9093 (learner)".
  std::string ToString() const;

  bool operator==(const Membership&) const = default;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_MEMBERSHIP_H_
