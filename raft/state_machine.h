#ifndef KELEK_RAFT_STATE_MACHINE_H_
#define KELEK_RAFT_STATE_MACHINE_H_

#include <expected>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/result.h"
#include "raft/types.h"

namespace kelek::raft {

inline constexpr size_t kMaxCommandBytes = size_t{4} << 20;

// What an active leader's state machine may ask of Raft.
class Proposer {
 public:
  virtual ~Proposer() = default;

  // False while too much is uncommitted or leadership is being handed over. Advance is called
  // again when that changes.
  virtual bool CanPropose() const = 0;
  // Requires CanPropose and 1 to kMaxCommandBytes bytes. The command took effect if its index is
  // applied while this node is still active. Otherwise its fate is unknown.
  virtual Index Propose(std::string command) = 0;
  // Starts a read barrier; see StateMachine::OnReadConfirmed. Ids only grow.
  virtual ReadId RequestRead() = 0;
};

// A snapshot is a set of keys with values, both opaque to Raft. A value has at most
// kMaxCommandBytes bytes.
class StateWriter {
 public:
  virtual ~StateWriter() = default;
  virtual void Put(std::string_view key, std::string_view value) = 0;
  virtual void Remove(std::string_view key) = 0;
};

using StateVisitor = std::function<Result<>(std::string_view key, std::string_view value)>;
// Visits a snapshot in key order, up to the first error.
using StateScan = std::function<Result<>(const StateVisitor&)>;
// Writes what changed since the last checkpoint or restore. It runs on another thread.
using Checkpoint = std::move_only_function<void(StateWriter&)>;

// The application that Raft replicates. Calls never overlap. An error stops the node.
class StateMachine {
 public:
  virtual ~StateMachine() = default;

  // Replaces the whole state: at start, and when a snapshot is installed.
  virtual Result<> Restore(Index last_included, const StateScan& scan) = 0;
  // Every committed entry, in order. `command` is empty for Raft's own entries.
  virtual Result<> Apply(Index index, std::string_view command) = 0;
  // A loss of `active` is reported before any entry of a later term is applied. It drops the
  // unconfirmed reads.
  virtual void OnLeadership(const Leadership& leadership) = 0;
  // For this read and all before it: a majority still followed this leader after the request, and
  // all that was committed by then has been applied.
  virtual void OnReadConfirmed(ReadId id) = 0;
  // The turn to propose, after each round of events. Returns when to be called again at the latest.
  virtual Instant Advance(Instant now, Proposer& proposer) = 0;
  // Captures the state as of the last Apply, cheaply; nothing if that is no place to resume from.
  // A checkpoint that was taken is written before the next is taken, unless a Restore comes first.
  virtual std::optional<Checkpoint> TakeCheckpoint() = 0;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_STATE_MACHINE_H_
