#ifndef KELEK_RAFT_CORE_DURABLE_H_
#define KELEK_RAFT_CORE_DURABLE_H_

// What the core asks of a disk.

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/uuid.h"
#include "raft/core/message.h"
#include "raft/core/run.h"

namespace kelek::raft {

// What a node has promised. Nothing is sent until the latest promise is on disk.
struct HardState {
  Uuid group;
  Term term;
  std::optional<ReplicaId> vote;

  bool operator==(const HardState&) const = default;
};

// Stored with every write of the log.
struct LogHead {
  HardState hard_state;
  LogPosition base;  // The entry before the first.
  Index last;
  Index commit;
};

// One atomic, synced write. The next is not issued before it is reported done.
struct LogWrite {
  LogHead head;
  std::optional<Index> drop_from;  // First, runs that start here or later are deleted.
  bool trim = false;               // So are runs up to `head.base`.
  std::vector<Run> runs;
  std::optional<Outgoing> then_send;  // Only once the write is synced.
};

// A consistent view of a snapshot, read once from start to end.
class SnapshotCursor {
 public:
  virtual ~SnapshotCursor() = default;

  virtual const SnapshotLabel& label() const = 0;
  // Packed pairs, stopping once there are `bytes` of them.
  virtual std::string Next(size_t bytes) = 0;
  virtual bool done() const = 0;
};

// Reads back what was written. A failure ends the process.
class Archive {
 public:
  virtual ~Archive() = default;

  // The runs that hold exactly these entries.
  virtual std::vector<Run> ReadRuns(Index first, Index last) const = 0;
  virtual std::unique_ptr<SnapshotCursor> OpenSnapshot() const = 0;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_CORE_DURABLE_H_
