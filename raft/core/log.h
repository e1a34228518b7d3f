#ifndef KELEK_RAFT_CORE_LOG_H_
#define KELEK_RAFT_CORE_LOG_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "raft/core/durable.h"
#include "raft/core/run.h"
#include "raft/membership.h"

namespace kelek::raft {

// A node's log: the outline of all of it, the runs of its tail, and what the disk still lacks.
// Every index given to it is the end of a run, or the start where it is called `first`.
class Log {
 public:
  Log(const Archive& archive, LogPosition base, size_t cache_bytes);

  // At start: each stored run in turn, and then AdoptSnapshot.
  void Recover(const Run& run);

  LogPosition base() const { return base_.position; }  // The entry before the first.
  LogPosition last() const { return slots_.empty() ? base_.position : slots_.back().position; }
  Index synced() const { return synced_; }
  // Nothing unless a run, or the base, ends at `index`.
  std::optional<Term> TermAt(Index index) const;
  bool Contains(LogPosition position) const { return TermAt(position.index) == position.term; }
  // The last end of a run that exceeds neither the index nor the term of `limit`.
  std::optional<LogPosition> LastWithin(LogPosition limit) const;
  // The weight of the runs after `after`, up to `last`.
  uint64_t Weigh(Index after, Index last) const;
  // At least one run, and no more than fit in `bytes` and end by `last`.
  std::vector<Run> Read(Index first, Index last, size_t bytes) const;
  size_t cached_bytes() const { return cached_bytes_; }

  const Membership& membership() const { return *memberships_.back().membership; }
  Index membership_index() const { return memberships_.back().index; }
  // `index` is not before the snapshot.
  const Membership& MembershipAt(Index index) const;

  void Append(Run run);
  void DropFrom(Index first);
  // The snapshot on disk is now this one. A log that does not lead up to it is discarded.
  void AdoptSnapshot(const SnapshotLabel& label);
  // Drops runs that the snapshot covers, but for a tail of at most these sizes, and none after
  // `keep_after`.
  void Trim(uint64_t tail_entries, uint64_t tail_bytes, Index keep_after);
  Index snapshot_index() const { return snapshot_index_; }

  bool needs_write() const { return drop_from_ || trim_ || last().index > written_; }
  // All that changed since the last call. The caller completes the head.
  LogWrite TakeWrite();
  void OnSynced();

 private:
  struct Slot {
    LogPosition position;       // Of the run's last entry.
    uint64_t total_weight = 0;  // Of this run and all before it.
  };
  struct MembershipEntry {
    Index index;
    std::shared_ptr<const Membership> membership;
  };

  void Outline(const Run& run);
  // The last slot that ends at or before `index`, or else the base.
  const Slot& SlotAt(Index index) const;
  template <typename Predicate>
  const Slot& LastSlotWhere(Predicate holds) const;
  void EvictFirst();

  const Archive* archive_;
  size_t cache_limit_;
  Slot base_;
  std::deque<Slot> slots_;
  std::deque<Run> cache_;  // The last runs, among them all that are not synced.
  size_t cached_bytes_ = 0;
  std::vector<MembershipEntry> memberships_;  // The snapshot's, then those after it.
  Index snapshot_index_;
  Index synced_;
  Index written_;  // Synced once the write under way is done.
  std::optional<Index> drop_from_;
  bool trim_ = false;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_CORE_LOG_H_
