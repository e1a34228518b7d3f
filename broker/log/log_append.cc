#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "broker/log/log.h"
#include "broker/log/records.h"

namespace kelek::broker {

using enum kafka::ErrorCode;
using kafka::OrRefusal;
using kafka::Refuse;

struct Log::CopiedBatch {
  BatchHeader header;
  std::optional<Marker> marker;
  const char* start = nullptr;
};

int64_t Log::BeginVerification(const BatchHeader& batch, int64_t now_ms) {
  const std::lock_guard lock(mutex_);
  ledger_.producers.Expect(batch, now_ms);
  return end_.offset;
}

OrRefusal<> Log::AwaitWritable(const ValidBatch& batch) {
  const std::lock_guard disk_lock(disk_mutex_);
  Lock lock(mutex_);
  KELEK_TRY(CheckUsable());
  if (has_files_) return {};
  // A batch that is refused leaves no directory behind.
  KELEK_TRY(ledger_.producers.Check(batch, ParseMarker({batch.header, batch.body()})));
  if (const Result<> made = MakeDirectory(lock); !made) return RefuseFor(made.error());
  return {};
}

OrRefusal<Log::Appended> Log::Append(const ValidBatch& batch, int32_t leader_epoch,
                                     const LogConfig& config, int64_t now_ms) {
  const std::optional<Marker> marker = ParseMarker({batch.header, batch.body()});
  if (!has_files_) KELEK_TRY(AwaitWritable(batch));
  Lock lock(mutex_);
  KELEK_TRY(AwaitUsable(lock));
  if (leader_epoch < ledger_.epochs.last()) {
    return Refuse(kNotLeaderOrFollower, "The partition's leader has changed.");
  }
  ObeyFlushConfig(config);

  const auto checked = ledger_.producers.Check(batch, marker);
  if (!checked) {
    return std::unexpected(
        ledger_.producers.ExcuseFirstGap(batch.header, leader_epoch, checked.error()));
  }
  const std::optional<Producers::StoredBatch>& earlier = *checked;
  BatchHeader header = batch.header;
  if (earlier) {
    header.base_offset = earlier->base_offset;
    header.max_timestamp = earlier->max_timestamp;
  } else {
    header.base_offset = end_.offset;
    header.leader_epoch = leader_epoch;
    Result<> written = segments_.MustRollFor(header, 0, config) ? StartSegment() : Result<>();
    const auto write = [&](const File& file, uint64_t at) {
      return WriteBatch(file, at, header, batch.body());
    };
    if (written) written = WriteAtEnd(std::cref(write));
    if (!written) return RefuseFor(written.error());
    NoteWritten(header, marker, now_ms);
    if (marker) ledger_.producers.NoteAttempt(batch, *marker);
  }
  SyncAsConfigured();
  return Appended{header.base_offset, header.last_offset() + 1, header.max_timestamp, SyncIsDue()};
}

OrRefusal<Log::Appended> Log::AppendCopied(std::string_view batches, const LogConfig& config,
                                           int64_t now_ms) {
  std::vector<CopiedBatch> copied;
  int64_t max_timestamp = kNoTimestamp;
  for (const char* start = batches.data();; start = batches.data()) {
    const Result<std::optional<BatchView>> batch = TakeBatch(batches);
    if (!batch) return Refuse(kCorruptMessage, "In the copy, {}.", batch.error().message);
    if (!*batch) break;
    copied.push_back({(*batch)->header, ParseMarker(**batch), start});
    max_timestamp = std::max(max_timestamp, (*batch)->header.max_timestamp);
  }

  Lock lock(mutex_);
  KELEK_TRY(AwaitUsable(lock));
  if (copied.empty()) return Appended{end_.offset, end_.offset, kNoTimestamp, SyncIsDue()};
  KELEK_TRY(PrepareForCopy(copied, lock));
  ObeyFlushConfig(config);
  const Result<> written = WriteCopied(copied, config, now_ms);
  SyncAsConfigured();
  if (!written) return RefuseFor(written.error());
  return Appended{copied.front().header.base_offset, end_.offset, max_timestamp, SyncIsDue()};
}

// Checks that the batches follow the log, and does what must reach the disk before they do.
OrRefusal<> Log::PrepareForCopy(std::span<const CopiedBatch> batches, Lock& lock) {
  const BatchHeader& first = batches.front().header;
  for (Lock disk_lock(disk_mutex_, std::defer_lock);;) {
    const bool straddles = first.base_offset < end_.offset && end_.offset <= first.last_offset() &&
                           segments_.size_bytes() == 0;
    int64_t next_offset = straddles ? first.base_offset : end_.offset;
    int32_t epoch = straddles ? -1 : ledger_.epochs.last();
    int64_t gaps_below = limits_.gaps_below;
    for (const auto& [header, marker, start] : batches) {
      // Even an empty segment must be able to index the batch, however many offsets it skips.
      if (!SegmentIndex(next_offset).Fits(header) || header.leader_epoch < epoch) {
        return Refuse(kInvalidRecord,
                      "A batch at offset {} in epoch {} cannot follow offset {} in epoch {}.",
                      header.base_offset, header.leader_epoch, next_offset - 1, epoch);
      }
      if (header.base_offset > next_offset) gaps_below = std::max(gaps_below, header.base_offset);
      next_offset = header.last_offset() + 1;
      epoch = header.leader_epoch;
    }
    const bool is_prepared = has_files_ && gaps_below == limits_.gaps_below &&
                             (!straddles || end_.segment == first.base_offset);
    if (is_prepared) return {};

    if (!disk_lock.owns_lock()) {
      lock.unlock();
      disk_lock.lock();
      lock.lock();
      KELEK_TRY(CheckUsable());
      continue;
    }
    Result<> prepared;
    if (!has_files_) {
      prepared = MakeDirectory(lock);
    } else if (straddles && end_.segment != first.base_offset) {
      prepared = Restart(end_.offset, first.base_offset, lock);
    } else {
      LogLimits limits = limits_;
      limits.gaps_below = gaps_below;
      prepared = SaveLimits(limits, lock);
    }
    if (!prepared) return RefuseFor(prepared.error());
  }
}

// Writes as many batches at once as go to one segment.
Result<> Log::WriteCopied(std::span<const CopiedBatch> batches, const LogConfig& config,
                          int64_t now_ms) {
  while (!batches.empty()) {
    if (segments_.MustRollFor(batches.front().header, 0, config)) KELEK_TRY(StartSegment());
    size_t count = 1;
    size_t bytes = batches.front().header.size();
    // A segment's first batch goes alone, since it sets the age that the others are judged by.
    for (; end_.byte > 0 && count < batches.size(); bytes += batches[count++].header.size()) {
      if (segments_.MustRollFor(batches[count].header, bytes, config)) break;
    }

    const std::string_view run(batches.front().start, bytes);
    KELEK_TRY(WriteAtEnd([&](const File& file, uint64_t at) { return file.WriteAt(at, run); }));
    for (const CopiedBatch& batch : batches.first(count))
      NoteWritten(batch.header, batch.marker, now_ms);
    batches = batches.subspan(count);
  }
  return {};
}

Result<> Log::StartSegment() {
  KELEK_ASSIGN(File file, File::Open(SegmentPath(segments_.directory(), end_.offset),
                                     O_RDWR | O_CREAT | O_EXCL));
  const bool is_first = segments_.empty();
  Segment& segment = segments_.AddActive(end_.offset, std::move(file));
  end_ = LogPosition::EndOf(*segment.unsaved_index);
  if (is_first) return {};
  segment.unsaved_snapshot = EncodeSnapshot(ledger_.producers);
  ScheduleCheckpoint();
  return {};
}

Result<> Log::WriteAtEnd(const std::function<Result<>(const File&, uint64_t)>& write) {
  KELEK_ASSIGN(const auto file, segments_.FileOf(segments_.active()));
  Result<> written = write(*file, end_.byte);
  if (written) return {};
  // Nobody was told of these offsets. Once their bytes are gone the log can carry on, say after a
  // full disk was cleared.
  if (!file->Truncate(end_.byte)) GoOffline(written.error());
  ++rewrites_;
  return written;
}

void Log::NoteWritten(const BatchHeader& header, const std::optional<Marker>& marker,
                      int64_t now_ms) {
  SegmentIndex& index = *segments_.active().unsaved_index;
  index.Add(header);
  end_ = LogPosition::EndOf(index);
  recent_ends_.Add(end_);
  ledger_.Record(header, marker, now_ms);
}

Log::Bounds Log::AdvanceHighWatermark(int64_t offset) {
  const std::lock_guard lock(mutex_);
  offset = std::min(offset, end_.offset);
  if (offset > high_watermark_) {
    high_watermark_ = offset;
    checkpoint_is_stale_ = true;
    ledger_.producers.Settle(offset);
    recent_ends_.ForgetBefore(ledger_.producers.LastStableOffset(offset));
  }
  return BoundsLocked();
}

}  // namespace kelek::broker
