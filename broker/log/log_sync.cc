#include <fcntl.h>
#include <glog/logging.h>

#include <algorithm>
#include <tuple>

#include "broker/log/files.h"
#include "broker/log/log.h"

namespace kelek::broker {
namespace {

// Less than this is read again after a crash in about the time that a checkpoint takes.
constexpr uint64_t kWorthACheckpoint = uint64_t{16} << 20;
// A quiet log gets one too, so that later damage to its records is not taken for a torn tail.
constexpr int kMaxTidiesWithoutCheckpoint = 10;
// Keeps a large flush.ms from overflowing the clock. To sync sooner is always allowed.
constexpr int64_t kLongestSyncDelayMs = int64_t{24} * 3600 * 1000;

Result<> OpenAndSync(const std::string& path) {
  KELEK_ASSIGN(const File file, File::Open(path, O_RDONLY));
  SyncOrHalt(file);
  return {};
}

}  // namespace

void Log::WhenSynced(SyncCallback done) {
  const std::lock_guard lock(mutex_);
  sync_waiters_.push_back(std::move(done));
  ScheduleSync();
}

void Log::ScheduleSync() {
  sync_wanted_ = true;
  if (sync_scheduled_) return;
  // The pool refuses only once the broker is stopping, when nobody is left to hear the answer.
  sync_scheduled_ =
      services_.syncs.Submit([self = shared_from_this()] { self->ServeSyncWaiters(); });
}

void Log::ScheduleTimedSync() {
  const Millis delay(std::min(flush_ms_, kLongestSyncDelayMs));
  if (timed_sync_at_ <= Now() + delay) return;
  timed_sync_at_ = Now() + delay;
  services_.alarms.After(delay, [weak = weak_from_this()] {
    const std::shared_ptr<Log> self = weak.lock();
    if (self == nullptr) return;
    const std::lock_guard lock(self->mutex_);
    self->timed_sync_at_ = kNever;
    self->ScheduleSync();
  });
}

void Log::ServeSyncWaiters() {
  Lock disk_lock(disk_mutex_);
  Lock lock(mutex_);
  std::vector<SyncCallback> waiters = std::exchange(sync_waiters_, {});
  sync_wanted_ = false;
  const LogPosition target = end_;
  kafka::OrRefusal<> outcome = CheckUsable();
  lock.unlock();

  if (outcome) {
    if (const Result<> synced = SyncTo(target); !synced) outcome = RefuseForStorage(synced.error());
  }
  disk_lock.unlock();
  for (SyncCallback& done : waiters) done(outcome);

  // Going to the back of the queue gives other logs their turn.
  lock.lock();
  sync_scheduled_ = false;
  if (sync_wanted_) ScheduleSync();
}

Result<> Log::SyncTo(LogPosition target) {
  Lock lock(mutex_);
  const LogPosition from = synced_;
  if (from >= target) return {};
  for (auto segment = segments_.lower_bound(from.segment);
       segment != segments_.end() && segment->first <= target.segment; ++segment) {
    KELEK_ASSIGN(const auto file, FileOf(*segment));
    lock.unlock();
    SyncOrHalt(*file);
    lock.lock();
  }
  lock.unlock();

  if (!directory_is_durable_) KELEK_TRY(OpenAndSync(TopicIdPath(directory_)));
  if (!directory_is_durable_ || target.segment != from.segment) KELEK_TRY(OpenAndSync(directory_));
  if (!directory_is_durable_) KELEK_TRY(OpenAndSync(directory_.substr(0, directory_.rfind('/'))));
  directory_is_durable_ = true;

  lock.lock();
  synced_ = target;
  Publish();
  return {};
}

void Log::Tidy(int64_t forget_producers_before_ms) {
  const std::lock_guard lock(mutex_);
  producers_.ForgetSilentSince(forget_producers_before_ms);
  if (visible_ < end_) ScheduleSync();  // The last one could not open its files.
  if (end_ == checkpointed_) return;
  if (++tidies_since_checkpoint_ >= kMaxTidiesWithoutCheckpoint ||
      end_.segment != checkpointed_.segment ||
      end_.byte - checkpointed_.byte >= kWorthACheckpoint) {
    ScheduleCheckpoint();
  }
}

void Log::ScheduleCheckpoint() {
  if (checkpoint_scheduled_) return;
  checkpoint_scheduled_ = services_.background.Submit([self = shared_from_this()] {
    if (const Result<> done = self->Checkpoint(); !done) {
      LOG_EVERY_T(WARNING, 1) << "no checkpoint was made: " << done.error().message;
    }
  });
}

Result<> Log::Checkpoint() {
  const std::lock_guard disk_lock(disk_mutex_);
  Lock lock(mutex_);
  checkpoint_scheduled_ = false;

  if (retired_ || end_ == checkpointed_) return {};
  const LogPosition target = end_;
  const auto active = std::prev(segments_.end());
  const std::string state = EncodeCheckpoint(*active->second.unsaved_index, producers_);
  std::vector<Segment*> closed;
  for (auto each = segments_.lower_bound(checkpointed_.segment); each != active; ++each) {
    closed.push_back(&each->second);
  }
  lock.unlock();

  KELEK_TRY(SyncTo(target));
  for (const Segment* segment : closed) {
    const SegmentIndex& index = *segment->unsaved_index;
    KELEK_TRY(WriteFileDurably(IndexPath(directory_, index.base_offset()), EncodeIndex(index)));
  }
  KELEK_TRY(WriteFileDurably(CheckpointPath(directory_), state));

  lock.lock();
  checkpointed_ = target;
  tidies_since_checkpoint_ = 0;
  for (Segment* segment : closed) {
    const std::shared_ptr<SegmentIndex> index = std::move(segment->unsaved_index);
    segment->max_timestamp = index->max_timestamp();
    services_.indexes.Put(segment->saved_index, *index, index->memory_bytes());
  }
  return {};
}

}  // namespace kelek::broker
