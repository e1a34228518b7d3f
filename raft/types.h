#ifndef KELEK_RAFT_TYPES_H_
#define KELEK_RAFT_TYPES_H_

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/host_port.h"
#include "base/uuid.h"

namespace kelek::raft {

using NodeId = int32_t;

// A counter that does not mix with counters of another kind.
template <typename Tag>
struct Ordinal {
  uint64_t value = 0;

  Ordinal operator+(uint64_t steps) const { return {value + steps}; }
  Ordinal operator-(uint64_t steps) const { return {value - steps}; }
  uint64_t operator-(Ordinal earlier) const { return value - earlier.value; }
  auto operator<=>(const Ordinal&) const = default;
};

using Term = Ordinal<struct TermTag>;
using Index = Ordinal<struct IndexTag>;  // The first entry is 1.
using ReadId = Ordinal<struct ReadIdTag>;

// Where a node is reached.
struct Peer {
  NodeId id = -1;
  HostPort address;

  bool operator==(const Peer&) const = default;
};

// Who leads, as far as this node knows.
struct Leadership {
  Term term;
  std::optional<Peer> leader;
  // This node leads and has applied an entry of its own term, and so all that came before.
  bool active = false;
  // Minted when the group was founded; nil until this node has joined one.
  Uuid group_id;
  // The voters of the newest membership in the log, or the configured ones before there is any.
  std::vector<Peer> voters;

  bool operator==(const Leadership&) const = default;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_TYPES_H_
