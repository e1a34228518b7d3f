#ifndef KELEK_RAFT_CORE_QUORUM_H_
#define KELEK_RAFT_CORE_QUORUM_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <span>

#include "raft/core/progress.h"
#include "raft/membership.h"

namespace kelek::raft {

// The greatest value that a majority of voters has reached. The leader's is `own`, and counts only
// if it is a voter; `of` gives another replica's.
template <typename Value, typename Projection>
Value ReachedByMajority(const Membership& membership, const ReplicaId& leader, Value own,
                        std::span<const Progress> replicas, Projection of) {
  std::array<Value, kMaxMembers> values{};
  size_t count = 0;
  if (membership.IsVoter(leader)) values[count++] = own;
  for (const Progress& progress : replicas) {
    if (membership.IsVoter(progress.id)) values[count++] = std::invoke(of, progress);
  }
  std::sort(values.begin(), values.begin() + count, std::greater<>());
  return values[membership.Majority() - 1];
}

}  // namespace kelek::raft

#endif  // KELEK_RAFT_CORE_QUORUM_H_
