#ifndef KELEK_RAFT_OFFLINE_H_
#define KELEK_RAFT_OFFLINE_H_

// Work on the directory of a node that is not running.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/uuid.h"
#include "raft/membership.h"
#include "raft/state_machine.h"
#include "raft/types.h"

namespace kelek::raft {

struct DirectorySummary {
  ReplicaId self;
  Uuid group_id;  // Nil if the node never joined a group.
  Term term;
  std::optional<ReplicaId> vote;
  Membership membership;  // The newest, which may not be committed.
  Index snapshot_index;
  Term snapshot_term;
  Index first_index;  // The log may start before the snapshot ends.
  Index last_index;
  Index commit_index;  // At least this much was committed.
};

struct LogEntry {
  Index index;
  Term term;
  std::string_view command;                // Empty for Raft's own entries.
  const Membership* membership = nullptr;  // Set if the entry changes it.
};

// Reads a directory without changing its data, and keeps its node from starting meanwhile.
class StoppedNode {
 public:
  using EntryVisitor = std::function<Result<>(const LogEntry&)>;

  static Result<std::unique_ptr<StoppedNode>> Open(const std::string& directory);
  virtual ~StoppedNode() = default;

  virtual const DirectorySummary& summary() const = 0;
  // The snapshot, in key order.
  virtual Result<> ScanState(const StateVisitor& visit) const = 0;
  // The entries from `from` on, or all of them if the log starts later.
  virtual Result<> ScanLog(Index from, const EntryVisitor& visit) const = 0;
};

struct GroupSeed {
  Peer voter;
  Term term;             // At least 1. The first leader's term is the next.
  Index snapshot_index;  // At least 1.
  StateScan state;       // Keys may come in any order.
};

// Makes `directory`, which must be missing or empty, the only voter of a new group, and returns
// the group's id. If this is interrupted, the directory is refused until it is emptied.
Result<Uuid> SeedNewGroup(const std::string& directory, const GroupSeed& seed);

}  // namespace kelek::raft

#endif  // KELEK_RAFT_OFFLINE_H_
