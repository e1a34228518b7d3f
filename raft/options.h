#ifndef KELEK_RAFT_OPTIONS_H_
#define KELEK_RAFT_OPTIONS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/host_port.h"
#include "raft/types.h"

namespace kelek::raft {

// Safety rests on none of these.
struct Timeouts {
  Duration heartbeat = Millis(100);
  // A follower that hears nothing campaigns after one to two times this. A leader that hears no
  // majority steps down after two times this.
  Duration election = Millis(1500);
  // After its stream to the leader breaks, a voter campaigns within about this long.
  Duration failover = Millis(10);
  Duration transfer = Seconds(3);
  // A membership change fails once its node has made no progress for this long.
  Duration membership = Seconds(10);
};

// A checkpoint is taken when any limit is reached, and at a clean stop.
struct CheckpointPolicy {
  uint64_t entries = 200'000;
  uint64_t bytes = uint64_t{32} << 20;
  Duration interval = Seconds(30);
  // The log keeps this much before the snapshot, whichever is less, for followers that lag.
  uint64_t trailing_entries = 100'000;
  uint64_t trailing_bytes = uint64_t{64} << 20;
};

struct Limits {
  // Of one append or snapshot chunk, unless a single command or value is larger.
  size_t message_bytes = size_t{256} << 10;
  // Sent to one follower and not yet acknowledged.
  size_t in_flight_bytes = size_t{4} << 20;
  // Proposed and not yet both committed and on the leader's disk.
  size_t uncommitted_bytes = size_t{8} << 20;
  // Of applied entries kept in memory for followers. Older ones are read from disk.
  size_t cache_bytes = size_t{8} << 20;
};

struct NodeOptions {
  NodeId id = -1;
  HostPort address;  // As advertised to the other nodes.
  std::string directory;
  // The voters of a group that is yet to be founded. A node that is not one waits to be added.
  std::vector<Peer> initial_voters;
  Timeouts timeouts;
  CheckpointPolicy checkpoint;
  Limits limits;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_OPTIONS_H_
