#include <algorithm>
#include <utility>

#include "broker/log/log.h"
#include "broker/log/recovery.h"
#include "broker/log/scanner.h"

namespace kelek::broker {
namespace {

using kafka::OrRefusal;

// What the index says of a read. The file tells the rest.
struct ReadPlan {
  std::shared_ptr<const File> file;
  int64_t offset = 0;
  SegmentIndex::Span span;
  uint64_t last_boundary = 0;  // The last one known to be within the size limit.

  int64_t limit_offset = 0;
  std::optional<uint64_t> limit_byte;
  SegmentIndex::Span limit_span;  // Where to look, if the byte is not known.
  bool continues_in_next_segment = false;
};

// Fills in the slice's region. False if it would have to wait and may not.
Result<bool> Locate(ReadPlan plan, Log::ReadLimit limit, Io io, Log::Slice& slice) {
  KELEK_ASSIGN(const auto first, FindBatch(*plan.file, plan.span, plan.offset, io));
  if (!first) return false;
  if (!plan.limit_byte) {
    KELEK_ASSIGN(const auto hidden, FindBatch(*plan.file, plan.limit_span, plan.limit_offset, io));
    if (!hidden) return false;
    plan.limit_byte = hidden->position;
  }

  const uint64_t start = first->position;
  const uint64_t readable = std::max(start, *plan.limit_byte);
  const uint64_t first_end = std::min(readable, start + first->header.size());
  uint64_t end = std::min(readable, start + limit.max_bytes);
  if (end < first_end) {
    end = limit.at_least_one_batch ? first_end : start;
  } else if (end < readable && plan.last_boundary >= first_end) {
    end = plan.last_boundary;  // The client would only throw part of a batch away.
  }
  slice.region = {std::move(plan.file), start, end - start};
  slice.has_more = end < readable || plan.continues_in_next_segment;
  return true;
}

}  // namespace

int64_t Log::Bounds::LimitOf(Reach reach) const {
  if (reach == Reach::kEnd) return end_offset;
  return reach == Reach::kStable ? last_stable_offset : high_watermark;
}

Log::Bounds Log::bounds() const {
  const std::lock_guard lock(mutex_);
  return BoundsLocked();
}

Log::Bounds Log::BoundsLocked() const {
  const int64_t local_start =
      std::max(limits_.start_offset, segments_.empty() ? 0 : segments_.first_offset());
  int64_t start = local_start;
  if (!remote_.segments.empty()) {
    start = std::min(start, std::max({limits_.start_offset, remote_.start_offset,
                                      remote_.segments.begin().value().base_offset}));
  }
  return {
      .start_offset = start,
      .last_stable_offset = std::max(start, ledger_.producers.LastStableOffset(high_watermark_)),
      .high_watermark = high_watermark_,
      .end_offset = end_.offset,
      .settled_offset = settled_offset_,
      .last_epoch = ledger_.epochs.last(),
      .local_start_offset = local_start};
}

uint64_t Log::size_bytes() const {
  const std::lock_guard lock(mutex_);
  return segments_.size_bytes();
}

EpochEnd Log::EndOfEpoch(int32_t epoch) const {
  const std::lock_guard lock(mutex_);
  return ledger_.epochs.EndOf(epoch, end_.offset);
}

int32_t Log::EpochAt(int64_t offset) const {
  const std::lock_guard lock(mutex_);
  return ledger_.epochs.At(offset);
}

bool Log::HasOpenTransaction(int64_t producer_id, int16_t epoch) const {
  const std::lock_guard lock(mutex_);
  return ledger_.producers.HasOpenTransaction(producer_id, epoch);
}

std::vector<ProducerSummary> Log::DescribeProducers() const {
  const std::lock_guard lock(mutex_);
  return ledger_.producers.Describe();
}

Result<Log::IndexPointer> Log::LoadIndex(Segment& segment, Lock& lock) {
  if (IndexPointer cached = segment.index()) return cached;
  KELEK_TRY(segment.index_failure.Check());
  Result<SegmentIndex> index = Unlocked(
      lock, [&] { return LoadClosedIndex(segments_.directory(), segment.base_offset, limits_); });
  if (!index) {
    segment.index_failure.Note(index.error());
    return std::unexpected(index.error());
  }
  return segments_.SetSavedIndex(segment, *std::move(index));
}

Result<Segment::Times> Log::LoadTimes(Segment& segment, Lock& lock) {
  if (!segment.times()) KELEK_TRY(LoadIndex(segment, lock));
  return segment.times().value_or(Segment::Times{});
}

// Gives the index of the segment that holds the offset once the wait is over.
OrRefusal<Log::IndexPointer> Log::AwaitIndex(int64_t offset, Lock& lock) {
  KELEK_TRY(AwaitUsable(lock));
  if (IndexPointer cached = segments_.Holding(offset).index()) return cached;
  lock.unlock();
  const std::lock_guard disk_lock(disk_mutex_);
  lock.lock();
  KELEK_TRY(CheckUsable());
  Result<IndexPointer> index = LoadIndex(segments_.Holding(offset), lock);
  if (!index) return RefuseFor(index.error());
  return *std::move(index);
}

OrRefusal<std::optional<Log::Slice>> Log::Read(int64_t offset, Reach reach, ReadLimit limit,
                                               Io io) {
  IndexPointer loaded;  // Keeps the cache from dropping it before the next round.
  for (Lock lock(mutex_);;) {
    KELEK_TRY(CheckUsable());
    Slice slice = {.bounds = BoundsLocked()};
    if (offset < slice.bounds.start_offset || offset > end_.offset) {
      return kafka::Refuse(kafka::ErrorCode::kOffsetOutOfRange, "Offset {} is not in [{}, {}].",
                           offset, slice.bounds.start_offset, end_.offset);
    }
    if (offset < slice.bounds.local_start_offset) {
      return kafka::Refuse(kafka::ErrorCode::kOffsetMovedToTieredStorage,
                           "Offset {} is in tiered storage.", offset);
    }
    ReadPlan plan = {.offset = offset, .limit_offset = slice.bounds.LimitOf(reach)};
    slice.has_more = offset < plan.limit_offset;
    if (!slice.has_more || (limit.max_bytes == 0 && !limit.at_least_one_batch)) return slice;

    Segment& segment = segments_.Holding(offset);
    const IndexPointer index = segment.index();
    if (index == nullptr || paused_) {
      if (io == Io::kCachedOnly) return std::nullopt;
      KELEK_ASSIGN(loaded, AwaitIndex(offset, lock));
      continue;
    }
    const std::optional<SegmentIndex::Span> span = index->FindOffset(offset);
    if (!span) {
      return RefuseFor(
          {fmt::format("{} has lost the segment with offset {}", segments_.directory(), offset)});
    }
    plan.span = *span;
    limit.max_bytes = std::min<uint64_t>(limit.max_bytes, index->size());
    plan.last_boundary = index->BoundaryAtOrBefore(span->start + limit.max_bytes);
    plan.continues_in_next_segment = plan.limit_offset > index->end_offset();
    plan.limit_byte = plan.limit_offset >= index->end_offset()
                          ? index->size()
                          : recent_ends_.ByteAt(plan.limit_offset);
    if (!plan.limit_byte) plan.limit_span = index->FindOffset(plan.limit_offset).value_or(*span);
    if (reach == Reach::kStable) {
      const int64_t beyond = index->OffsetBeyond(span->end + limit.max_bytes);
      slice.aborted = ledger_.aborted.Overlapping(offset, std::min(beyond, plan.limit_offset));
    }
    auto file = segments_.FileOf(segment);
    if (!file) return RefuseFor(file.error());
    plan.file = *std::move(file);
    const uint64_t rewrites = rewrites_;
    lock.unlock();

    const Result<bool> located = Locate(std::move(plan), limit, io, slice);
    if (located) return *located ? std::optional(std::move(slice)) : std::nullopt;
    if (rewrites == rewrites_) return RefuseFor(located.error());
    lock.lock();  // A truncation came between.
  }
}

OrRefusal<TimedOffset> Log::FindRecord(int64_t timestamp, Search kind, Reach reach, Lock& lock) {
  TimeSearch search = {.to = kUnlimited,
                       .after = std::max<int64_t>(timestamp, 0) - 1,
                       .goes_on = kind == Search::kGreatest};
  IndexPointer loaded;
  for (;;) {
    KELEK_TRY(AwaitUsable(lock));
    const Bounds bounds = BoundsLocked();
    search.from = std::max(search.from, bounds.local_start_offset);
    search.to = std::min(search.to, bounds.LimitOf(reach));
    if (search.is_done()) return search.found;

    Segment& segment = segments_.Holding(search.from);
    const int64_t end_offset = segments_.EndOf(segment);
    if (const auto times = segment.times(); !times || times->max > search.after) {
      const IndexPointer index = segment.index();
      if (index == nullptr) {
        KELEK_ASSIGN(loaded, AwaitIndex(search.from, lock));
        continue;
      }
      const SegmentIndex::Span none = {index->size(), index->size()};
      const uint64_t start = std::max(index->FindTimestamp(search.after + 1).value_or(none).start,
                                      index->FindOffset(search.from).value_or(none).start);
      const int64_t max_timestamp = index->max_timestamp();
      const auto file = segments_.FileOf(segment);
      if (!file) return RefuseFor(file.error());
      const uint64_t rewrites = rewrites_;
      const Result<> scanned = Unlocked(
          lock, [&] { return search.Scan(BatchScanner(**file, start, none.end), max_timestamp); });
      if (!scanned && rewrites == rewrites_) return RefuseFor(scanned.error());
      if (!scanned) continue;
    }
    search.from = end_offset;
  }
}

OrRefusal<TimedOffset> Log::FindTimestamp(int64_t timestamp, Reach reach) {
  Lock lock(mutex_);
  return FindRecord(timestamp, Search::kFirst, reach, lock);
}

OrRefusal<TimedOffset> Log::FindMaxTimestamp(Reach reach) {
  Lock lock(mutex_);
  KELEK_TRY(CheckUsable());
  const Bounds bounds = BoundsLocked();
  const int64_t limit = bounds.LimitOf(reach);
  // The indexes give a time to start from, so that few batches are read.
  int64_t floor = 0;
  for (const Segments::Extent& extent : segments_.Extents()) {
    if (extent.end_offset <= bounds.local_start_offset || extent.base_offset >= limit) continue;
    const std::optional<Segment::Times> times = segments_.Holding(extent.base_offset).times();
    if (times && extent.end_offset <= limit) {
      floor = std::max(floor, times->max);
      continue;
    }
    KELEK_ASSIGN(const IndexPointer index, AwaitIndex(extent.base_offset, lock));
    floor = std::max(floor, index->MaxTimestampBelow(limit));
  }
  KELEK_ASSIGN(const TimedOffset found, FindRecord(floor, Search::kGreatest, reach, lock));
  // The record with that time may lie before the start.
  return found.offset >= 0 ? found : FindRecord(0, Search::kGreatest, reach, lock);
}

}  // namespace kelek::broker
