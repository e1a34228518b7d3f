#include "broker/coordinator/shard.h"

#include <glog/logging.h>

#include <algorithm>
#include <tuple>

#include "broker/coordinator/batches.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using kafka::ErrorCode;
using kafka::OrRefusal;

constexpr Seconds kCommitTimeout(5);
constexpr Millis kParkTime(250);
constexpr size_t kMaxParked = 10'000;
constexpr Millis kReloadDelay(100);
constexpr Seconds kReloadDelayAfterDamage(10);
// Turns share a batch up to the first size. One turn's records are split only past the second.
constexpr size_t kSharedBatchBytes = 256 << 10;
constexpr size_t kMaxBatchBytes = kSharedBatchBytes + (1 << 20);
// Then a borrowed thread goes back to its own work.
constexpr int kMaxBorrowedRounds = 64;

// The log has refused the producer, and is as it was.
bool IsProducersFault(ErrorCode code) {
  return code == kInvalidProducerEpoch || code == kInvalidTxnState ||
         code == kTransactionCoordinatorFenced;
}

}  // namespace

Shard::Shard(Services& services, PartitionId id, int32_t epoch)
    : services_(services),
      id_(id),
      epoch_(epoch),
      name_(fmt::format("{}-{}", services.topic.name, id.index)) {}

void Shard::Load() {
  PostAfter(kParkTime, &Shard::StopParking);
  std::ignore = services_.loads.Submit([self = shared_from_this()] { self->Open(); });
}

// What the last leader left in the log may yet be lost, so nothing rests on it until it commits.
void Shard::Open() {
  const std::shared_ptr<const ClusterView> view = services_.replicas.view();
  auto found = services_.replicas.FindLed(Replicas::FindTopic(*view, /*by_id=*/true, id_.topic, ""),
                                          id_.index, epoch_);
  if (closing_ || !found || !(*found)->Open()) return ReplaceAfter(kReloadDelay);
  Replica& replica = **found;
  const int64_t end = replica.log().bounds().end_offset;
  replica.WhenCommitted(end, epoch_, Now() + kCommitTimeout,
                        [weak = weak_from_this(), weak_replica = replica.weak_from_this(),
                         end](const OrRefusal<>& committed) {
                          const std::shared_ptr<Shard> self = weak.lock();
                          std::shared_ptr<Replica> led = weak_replica.lock();
                          if (self == nullptr) return;
                          if (!committed || led == nullptr) return self->ReplaceAfter(kReloadDelay);
                          std::ignore = self->services_.loads.Submit(
                              [self, led = std::move(led), end] { self->Replay(led, end); });
                        });
}

void Shard::Replay(const std::shared_ptr<Replica>& replica, int64_t end_offset) {
  std::unique_ptr<Machine> machine = services_.make(*this);
  if (const Result<> read = ReplayLog(replica->log(), end_offset, *machine, closing_); !read) {
    LOG_IF(ERROR, !closing_) << "Cannot load " << name_ << ": " << read.error().message;
    return ReplaceAfter(kReloadDelayAfterDamage);
  }
  Post([this, replica, end_offset, machine = std::move(machine)]() mutable {
    if (closing_) return;
    replica_ = replica;
    machine_ = std::move(machine);
    end_offset_ = settled_offset_ = awaited_offset_ = committed_offset_ = end_offset;
    machine_->OnLoaded();
    Post([this] { StopParking(); });
  });
}

void Shard::ReplaceAfter(Duration delay) {
  if (closing_) return;
  services_.alarms.After(delay, [self = shared_from_this()] {
    self->services_.replace(*self);
    self->Close();
  });
}

void Shard::Close() {
  closing_ = true;
  Post([this] {
    absence_ = kNotCoordinator;
    failure_ = kNotCoordinator;
    StopParking();
  });
}

void Shard::Run(Runtime::Turn turn) {
  Post([this, turn = std::move(turn)]() mutable { Take(std::move(turn)); });
}

void Shard::Take(Runtime::Turn turn) {
  if (parking_ && parked_.size() < kMaxParked) return parked_.push_back(std::move(turn));
  if (machine_ == nullptr || failure_) return turn(std::unexpected(absence_), nullptr);
  turn(machine_.get(), this);
  if (batch_.size() >= kSharedBatchBytes) Flush();
}

void Shard::StopParking() {
  parking_ = false;
  for (Runtime::Turn& turn : std::exchange(parked_, {})) Take(std::move(turn));
}

void Shard::Post(Task task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    if (std::exchange(draining_, true)) return;
  }
  Drain(/*may_wait=*/false);
}

void Shard::PostAfter(Duration delay, void (Shard::*task)()) {
  services_.alarms.After(delay, [weak = weak_from_this(), task] {
    if (const auto self = weak.lock()) self->Post([&shard = *self, task] { (shard.*task)(); });
  });
}

void Shard::Drain(bool may_wait) {
  const std::shared_ptr<Shard> self = shared_from_this();
  for (int round = 0;; ++round) {
    const bool is_slow = round == kMaxBorrowedRounds || (machine_ && !replica_->is_ready());
    if (is_slow && !may_wait && services_.turns.Submit([self] { self->Drain(true); })) return;
    {
      const std::lock_guard lock(mutex_);
      running_.swap(tasks_);
      draining_ = !running_.empty();
      if (!draining_) return;
    }
    for (Task& task : running_) task();
    running_.clear();
    Settle();
  }
}

void Shard::WakeAt(Instant due) {
  if (due >= wake_at_) return;
  wake_at_ = due;
  // Alarms cannot be taken back, so one that will ring anyway is not set again.
  if (!alarms_.empty() && *alarms_.begin() <= due) return;
  alarms_.insert(due);
  PostAfter(due - Now(), &Shard::OnAlarm);
}

void Shard::OnAlarm() {
  alarms_.erase(alarms_.begin());
  if (machine_ == nullptr || failure_) return;
  const Instant due = std::exchange(wake_at_, kNever);
  if (due > Now()) return WakeAt(due);
  Flush();
  machine_->OnWake();
}

void Shard::Write(std::string_view key, std::optional<std::string_view> value) {
  if (batch_.size() + key.size() + value.value_or("").size() > kMaxBatchBytes) Flush();
  if (!failure_) batch_.Add(key, value, WallClockMs());
}

ErrorCode Shard::WriteInTransaction(ProducerEpoch producer, std::optional<int64_t> verified_at,
                                    std::span<const KeyValue> records) {
  if (records.empty()) return kNone;
  BatchBuilder builder(producer.id, producer.epoch);
  const int64_t now_ms = WallClockMs();
  for (const auto& [key, value] : records) builder.Add(key, value, now_ms);
  ValidBatch batch = std::move(builder).Build();
  batch.verified_at = verified_at;
  Flush();
  return Append(batch);
}

bool Shard::HasOpenTransaction(ProducerEpoch producer) const {
  return replica_->log().HasOpenTransaction(producer.id, producer.epoch);
}

void Shard::WriteMarker(const TransactionEnd& end, Completion done) {
  Run([this, end, done = std::move(done)](OrUnavailable<Machine*> machine, Journal*) mutable {
    if (!machine) return done(machine.error());
    if (end.leader_epoch != kAnyEpoch && end.leader_epoch != epoch_) return done(kNotCoordinator);
    Flush();
    if (const ErrorCode code = Append(MarkerFor(end)); code != kNone) return done(code);
    (*machine)->OnMarker(end.producer.id, end.commit);
    WhenCommitted(std::move(done));
  });
}

void Shard::Flush() {
  if (batch_.empty()) return;
  if (Append(std::exchange(batch_, {}).Build()) != kNone && !failure_) {
    failure_ = kCoordinatorNotAvailable;
  }
}

// With too few replicas in sync the append goes through and its commit fails. The next load then
// waits for the replicas, where a refused append would have the log read again at every request.
ErrorCode Shard::Append(const ValidBatch& batch) {
  if (failure_) return *failure_;
  const auto written = replica_->Append(batch, Acks::kLeader, epoch_);
  if (!written) {
    const ErrorCode code = written.error().code;
    return IsProducersFault(code) ? code : NoteFailure(written.error());
  }
  end_offset_ = written->end_offset;
  if (written->is_committed) committed_offset_ = end_offset_;
  return kNone;
}

// Ends a round of turns: writes their records, and completes what is committed.
void Shard::Settle() {
  while (machine_ != nullptr) {
    // Without a lease, only a write that commits shows that no other broker has taken over.
    if (!unplaced_.empty() && batch_.empty() && end_offset_ == settled_offset_ &&
        !services_.replicas.has_lease()) {
      Write(services_.topic.unused_record_key, std::nullopt);
    }
    Flush();
    if (failure_) return Unload(*failure_);
    settled_offset_ = end_offset_;
    for (Completion& done : unplaced_) waiters_.emplace_back(end_offset_, std::move(done));
    unplaced_.clear();

    const auto is_due = [&] { return !waiters_.empty() && waiters_[0].first <= committed_offset_; };
    if (!is_due()) return AwaitCommit();
    for (; is_due(); waiters_.pop_front()) waiters_[0].second(kNone);
  }
}

void Shard::AwaitCommit() {
  if (waiters_.empty() || waiters_.back().first <= awaited_offset_) return;
  awaited_offset_ = waiters_.back().first;
  replica_->WhenCommitted(
      awaited_offset_, epoch_, Now() + kCommitTimeout,
      [weak = weak_from_this(), offset = awaited_offset_](const OrRefusal<>& committed) {
        const std::shared_ptr<Shard> self = weak.lock();
        if (self == nullptr) return;
        self->Post([&shard = *self, offset, committed] {
          if (committed) {
            shard.committed_offset_ = std::max(shard.committed_offset_, offset);
          } else {
            shard.NoteFailure(committed.error());
          }
        });
      });
}

ErrorCode Shard::NoteFailure(const kafka::Refusal& refusal) {
  if (failure_) return *failure_;
  const bool lacks_replicas =
      refusal.code == kRequestTimedOut || refusal.code == kNotEnoughReplicasAfterAppend;
  LOG_IF(WARNING, lacks_replicas) << "A write to " << name_ << " failed: " << refusal.message;
  return *(failure_ = lacks_replicas ? kCoordinatorNotAvailable : kNotCoordinator);
}

void Shard::Unload(ErrorCode why) {
  machine_->OnUnload(why);
  for (auto& [offset, done] : std::exchange(waiters_, {})) done(why);
  while (!unplaced_.empty()) {
    for (Completion& done : std::exchange(unplaced_, {})) done(why);
  }
  replica_ = nullptr;
  // Freeing a large state takes a while.
  std::ignore = services_.loads.Submit([machine = std::move(machine_)] {});
  ReplaceAfter(kReloadDelay);
}

}  // namespace kelek::broker
