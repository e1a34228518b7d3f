#ifndef KELEK_RAFT_STORAGE_STORE_H_
#define KELEK_RAFT_STORAGE_STORE_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "base/result.h"
#include "raft/codec.h"
#include "raft/core/core.h"
#include "raft/core/durable.h"
#include "raft/state_machine.h"
#include "raft/storage/table.h"

namespace kelek::raft {

struct LabelledCheckpoint {
  SnapshotLabel label;
  Checkpoint changes;
};

using StateWrite = std::variant<LabelledCheckpoint, SnapshotChunk>;

// The layout of a node's two tables; see docs/raft.md. They are apart so that a large checkpoint
// never delays the log. It keeps no state: each table may be written by a thread of its own while
// a third reads.
class Store : public Archive {
 public:
  Store(const ReplicaId& self, Table& log, Table& state) : self_(self), log_(log), state_(state) {}

  // Makes empty tables those of a node that has not joined a group.
  Result<> Format();
  // Reads and checks the whole log, and reconciles it with the snapshot. Writes nothing.
  Result<Recovered> Recover(size_t cache_bytes) const;
  // Frees the space of a snapshot that was only partly received.
  Result<> DiscardStaged();

  Result<> Write(const LogWrite& write);
  Result<> Write(StateWrite& write);

  Result<SnapshotLabel> ReadLabel() const;
  Result<> ScanState(const StateVisitor& visit) const;
  // The stored runs that start from `first` to `last`.
  Result<> ScanRuns(Index first, Index last, const std::function<Result<>(Run)>& visit) const;

  std::vector<Run> ReadRuns(Index first, Index last) const override;
  std::unique_ptr<SnapshotCursor> OpenSnapshot() const override;

 private:
  Result<LogHead> ReadLogHead() const;
  Result<StoredStateHead> ReadStateHead(Table::Cursor& cursor) const;
  Result<> WriteCheckpoint(LabelledCheckpoint& checkpoint, StoredStateHead head);
  Result<> Stage(const SnapshotChunk& chunk, StoredStateHead head);

  const ReplicaId self_;
  Table& log_;
  Table& state_;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_STORAGE_STORE_H_
