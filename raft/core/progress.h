#ifndef KELEK_RAFT_CORE_PROGRESS_H_
#define KELEK_RAFT_CORE_PROGRESS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "base/clock.h"
#include "raft/core/durable.h"
#include "raft/core/message.h"
#include "raft/options.h"

namespace kelek::raft {

// The appends that one follower has yet to acknowledge.
class Window {
 public:
  // Full messages go out up to a limit in bytes. Small ones wait for an acknowledgement once two
  // are out, so that a busy leader sends few large messages and an idle one never delays.
  bool Admits(uint64_t backlog_bytes, const Limits& limits) const;
  void Add(Index last, size_t bytes);
  void Release(Index durable);

 private:
  struct Sent {
    Index last;
    size_t bytes = 0;
  };

  std::vector<Sent> sent_;
  size_t bytes_ = 0;
};

// What a leader knows of one other replica.
struct Progress {
  // Looking, one empty append at a time, for where the logs part.
  struct Searching {};
  struct Streaming {
    Window window;
  };
  // One chunk is out at a time.
  struct Snapshotting {
    std::unique_ptr<SnapshotCursor> cursor;
    SnapshotChunk chunk;
    Instant resend_at;
  };

  void Search(Index previous);
  void Stream(Index previous);
  void Heard(Instant now, ReadId echoed);
  void Acknowledged(Instant now, Index durable, Index leader_last);
  bool HeardWithin(Duration span, Instant now) const { return contact && now - *contact <= span; }

  ReplicaId id;
  HostPort address;
  bool guest = false;    // Not in the membership, like a wiped node.
  bool leaving = false;  // A guest until its removal is committed.
  std::variant<Searching, Streaming, Snapshotting> mode;
  Index next;
  Index match;  // Equal to the leader's log, and on the replica's disk.
  Index applied;
  Index told_commit;
  ReadId round;            // The latest that it has echoed.
  bool ping_due = true;    // Send it something that it must answer at once.
  bool connected = true;   // False from a broken stream to the next word from it.
  bool restoring = false;  // It needed a snapshot and has not caught up since.
  std::optional<Instant> contact;
  std::optional<Instant> caught_up;  // It now has all that the leader had then.
  Instant advanced;                  // When it last took or applied more.
  Index goal;                        // The leader's last entry at `goal_set`.
  std::optional<Instant> goal_set;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_CORE_PROGRESS_H_
