// Sending and receiving snapshots, and trimming the log behind them.

#include <fmt/core.h>
#include <glog/logging.h>

#include <algorithm>

#include "raft/core/core.h"

namespace kelek::raft {
namespace {

// In election timeouts: how long a leader keeps a snapshot and the log after it for a silent
// replica, which may be busy loading that snapshot.
constexpr int kMaxRestoreSilence = 8;
// In multiples of CheckpointPolicy::trailing_bytes: how much log it keeps for that.
constexpr uint64_t kMaxRestoreTail = 16;

void ReadChunk(Progress::Snapshotting& snapshot, size_t bytes) {
  snapshot.chunk.pairs = std::make_shared<std::string>(snapshot.cursor->Next(bytes));
  snapshot.chunk.last = snapshot.cursor->done();
  snapshot.resend_at = {};
}

}  // namespace

// Only ever after a Mismatch, so the replica has this group and term on its disk.
void Core::BeginSnapshot(Leader& leader, Progress& progress) {
  auto& snapshot = progress.mode.emplace<Progress::Snapshotting>();
  snapshot.cursor = archive_.OpenSnapshot();
  snapshot.chunk = {.transfer = ++leader.snapshot_transfers, .label = snapshot.cursor->label()};
  ReadChunk(snapshot, options_.limits.message_bytes);
  progress.restoring = true;
  Note(fmt::format("sending the snapshot at index {} to node {}",
                   snapshot.chunk.label.last_included.index.value, progress.id.node));
}

void Core::SendChunk(Progress& progress, Progress::Snapshotting& snapshot) {
  if (!progress.HeardWithin(kMaxRestoreSilence * timeouts().election, now_) ||
      snapshot.chunk.label.last_included.index < log_.base().index) {
    progress.Search(log_.base().index);
    return;
  }
  snapshot.resend_at = now_ + timeouts().election / 2;
  Send(progress.id, progress.address, snapshot.chunk);
}

void Core::Handle(const Message& message, const SnapshotAck& ack) {
  Progress* progress = FindProgress(message.from);
  if (progress == nullptr) return;
  progress->Heard(now_, {});
  auto* snapshot = std::get_if<Progress::Snapshotting>(&progress->mode);
  if (snapshot == nullptr || ack.transfer != snapshot->chunk.transfer) return;
  if (ack.staged < snapshot->chunk.sequence) {
    progress->Search(log_.base().index);  // It has lost chunks, as by a restart.
  } else if (ack.staged == snapshot->chunk.sequence + 1 && !snapshot->chunk.last) {
    progress->advanced = now_;
    ++snapshot->chunk.sequence;
    ReadChunk(*snapshot, options_.limits.message_bytes);
  }
}

void Core::Handle(const Message& message, const SnapshotChunk& chunk) {
  if (Follow(message) == nullptr || chunk.label.group != hard_state_.group) return;
  waiting_chunk_ = {message.term, chunk};
}

std::optional<SnapshotChunk> Core::TakeChunk() {
  if (!waiting_chunk_ || staging_chunk_ || hard_state_ != synced_hard_state_) return std::nullopt;
  ReceivedChunk received = *std::move(waiting_chunk_);
  waiting_chunk_.reset();
  const SnapshotChunk& chunk = received.chunk;
  auto* follower = std::get_if<Follower>(&role_);
  if (follower == nullptr || !follower->leader || received.term != hard_state_.term) {
    return std::nullopt;
  }
  if (chunk.label.last_included.index <= commit_) {
    follower->matched = std::max(follower->matched, chunk.label.last_included.index);
    follower->reply_due = true;
    return std::nullopt;
  }
  if (chunk.transfer < follower->transfer) return std::nullopt;
  if (chunk.transfer > follower->transfer) {
    follower->transfer = chunk.transfer;
    follower->staged = 0;
  }
  if (chunk.sequence != follower->staged) {
    Reply(*follower->leader, SnapshotAck{follower->transfer, follower->staged});
    return std::nullopt;
  }
  return staging_chunk_.emplace(std::move(received)).chunk;
}

void Core::OnChunkStaged() {
  CHECK(staging_chunk_.has_value());
  const auto [term, chunk] = *std::move(staging_chunk_);
  staging_chunk_.reset();
  const Index index = chunk.label.last_included.index;
  if (chunk.last) {
    // A node whose log lacks a committed entry cannot have been elected meanwhile, so a leader
    // keeps its log here.
    log_.AdoptSnapshot(chunk.label);
    commit_ = std::max(commit_, index);
    Note(fmt::format("installed the snapshot at index {}", index.value));
  }
  auto* follower = std::get_if<Follower>(&role_);
  if (follower == nullptr || term != hard_state_.term || chunk.transfer != follower->transfer) {
    return;
  }
  follower->staged = chunk.sequence + 1;
  if (chunk.last) {
    follower->matched = std::max(follower->matched, index);
    follower->reply_due = true;
  } else if (follower->leader) {
    Reply(*follower->leader, SnapshotAck{follower->transfer, follower->staged});
  }
}

void Core::OnCheckpoint(const SnapshotLabel& label) {
  const CheckpointPolicy& policy = options_.checkpoint;
  const Index index = label.last_included.index;
  log_.AdoptSnapshot(label);

  // Otherwise a busy log could outrun one snapshot after another.
  Index keep_after = index;
  if (const auto* leader = std::get_if<Leader>(&role_)) {
    for (const Progress& progress : leader->replicas) {
      if (progress.restoring && progress.connected &&
          progress.HeardWithin(kMaxRestoreSilence * timeouts().election, now_) &&
          log_.Weigh(progress.match, index) / kMaxRestoreTail < policy.trailing_bytes) {
        keep_after = std::min(keep_after, progress.match);
      }
    }
  }
  log_.Trim(policy.trailing_entries, policy.trailing_bytes, keep_after);
}

}  // namespace kelek::raft
