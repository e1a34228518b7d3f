#include "broker/store/store.h"

#include <glog/logging.h>

#include <algorithm>
#include <atomic>
#include <iterator>
#include <utility>

#include "base/file.h"
#include "broker/store/faults.h"
#include "broker/store/names.h"
#include "broker/store/parts.h"

namespace kelek::broker {
namespace {

constexpr Seconds kTidyInterval(30);

// Call it with the store locked, so that nobody can come by the log meanwhile.
bool IsDispensable(const std::shared_ptr<Log>& log) {
  if (log.use_count() > 1) return false;
  std::atomic_thread_fence(std::memory_order_acquire);  // To see all that its last user did.
  return !log->has_files();
}

}  // namespace

class LogStore::Home final : public LogHome {
 public:
  Home(LogStore& store, PartitionId partition) : store_(store), partition_(partition) {}

  Result<std::string> MakeDirectory() override {
    const std::optional<Assignment> assignment = store_.AssignmentOf(partition_);
    if (!assignment) return Fail("this broker no longer has the partition");
    return store_.parts_->disks->Place(partition_,
                                       LiveName(assignment->topic_name, partition_.index));
  }

  void OnFailure(const Error& error, bool in_doubt) override {
    Disks& disks = *store_.parts_->disks;
    disks.NoteFailure(disks.HomeOf(partition_), error, in_doubt);
    if (!IsOutOfSpace(error) || disks.HealthOf(partition_) != Health::kFine) return;
    // The last disk stays online when it is full, but a leader that has a successor makes way.
    const std::optional<Assignment> assignment = store_.AssignmentOf(partition_);
    if (assignment && assignment->can_hand_over) disks.GiveUp(partition_, error);
  }

 private:
  LogStore& store_;
  const PartitionId partition_;
};

void SetAside(const std::string& directory, std::string_view why) {
  const std::string aside = TaggedPath(directory, Use::kStray);
  if (const Result<> renamed = RenameDurably(directory, aside); renamed) {
    LOG(WARNING) << "set a directory aside as " << aside << ": " << why;
  } else {
    LOG(ERROR) << renamed.error().message;
  }
}

const std::vector<DataDirectory>& LogStore::directories() const {
  return parts_->disks->directories();
}

std::vector<Uuid> LogStore::directory_ids() const { return parts_->disks->ids(); }

void LogStore::Configure(const Upkeep& upkeep) { parts_->pacer.Set(upkeep); }

std::optional<LogStore::Assignment> LogStore::LookUpInCatalog(PartitionId partition) {
  const std::lock_guard lock(mutex_);
  return catalog_(partition);
}

std::optional<LogStore::Assignment> LogStore::AssignmentOf(PartitionId partition) {
  std::optional<Assignment> assignment = LookUpInCatalog(partition);
  if (assignment && assignment->is_trashed) assignment.reset();
  return assignment;
}

std::shared_ptr<Log> LogStore::Add(PartitionId partition, std::string directory) {
  return topics_[partition.topic][partition.index] = std::make_shared<Log>(
             services_, std::make_unique<Home>(*this, partition), std::move(directory));
}

std::shared_ptr<Log> LogStore::Remove(PartitionId partition) {
  const auto topic = topics_.find(partition.topic);
  if (topic == topics_.end()) return nullptr;
  auto entry = topic->second.extract(partition.index);
  if (topic->second.empty()) topics_.erase(topic);
  return entry ? std::move(entry.mapped()) : nullptr;
}

const std::shared_ptr<Log>* LogStore::Lookup(PartitionId partition) const {
  const auto topic = topics_.find(partition.topic);
  if (topic == topics_.end()) return nullptr;
  const auto entry = topic->second.find(partition.index);
  return entry != topic->second.end() ? &entry->second : nullptr;
}

std::shared_ptr<Log> LogStore::Get(PartitionId partition) {
  if (HealthOf(partition) != Health::kFine) return nullptr;
  const std::lock_guard lock(mutex_);
  if (const std::shared_ptr<Log>* log = Lookup(partition)) return *log;
  return catalog_(partition) ? Add(partition, /*directory=*/"") : nullptr;
}

std::shared_ptr<Log> LogStore::Find(PartitionId partition) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Log>* log = Lookup(partition);
  return log != nullptr ? *log : nullptr;
}

void LogStore::Release(PartitionId partition) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Log>* log = Lookup(partition);
  if (log != nullptr && IsDispensable(*log)) Remove(partition);
}

LogStore::Listing LogStore::LogsOf(Uuid topic) {
  Listing logs;
  const std::lock_guard lock(mutex_);
  if (const auto found = topics_.find(topic); found != topics_.end()) {
    for (const auto& [index, log] : found->second)
      logs.emplace_back(PartitionId{topic, index}, log);
  }
  return logs;
}

LogStore::Listing LogStore::ListAll() {
  Listing listing;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, topic] : topics_) {
    for (const auto& [index, log] : topic) listing.emplace_back(PartitionId{id, index}, log);
  }
  return listing;
}

Health LogStore::HealthOf(PartitionId partition) { return parts_->disks->HealthOf(partition); }

std::vector<PartitionId> LogStore::Unhealthy() { return parts_->disks->Unhealthy(); }

void LogStore::AcceptLoss(PartitionId partition) { parts_->disks->ForgetIfLost(partition); }

void LogStore::TakeFailedLogsOffline() {
  // First, as the disk may keep a log waiting for long.
  if (on_failure_ && !closing_) on_failure_();
  for (const PartitionId partition : Unhealthy()) {
    if (const std::shared_ptr<Log> log = Find(partition)) log->TakeOffline();
  }
}

void LogStore::Follow(Catalog catalog, std::span<const Uuid> deleted_topics) {
  {
    const std::lock_guard lock(mutex_);
    std::swap(catalog_, catalog);
  }
  for (const Uuid topic : deleted_topics) {
    for (const auto& [partition, log] : LogsOf(topic)) Erase(RetireIfUnassigned(partition));
    parts_->disks->ForgetTopic(topic);
  }
}

void LogStore::RenameDirectories(std::span<const Uuid> topics) {
  Listing logs;
  for (const Uuid topic : topics) std::ranges::move(LogsOf(topic), std::back_inserter(logs));
  NameAsInCatalog(logs);
}

// Every name is given up before any is taken, since two topics may have swapped theirs. A log is
// found by its topic's id, so a crash or a failure here loses nothing.
void LogStore::NameAsInCatalog(const Listing& logs) {
  for (const bool taking : {false, true}) {
    for (const auto& [partition, log] : logs) {
      const std::optional<Assignment> assignment = LookUpInCatalog(partition);
      if (!assignment) continue;
      const std::string name = LiveName(assignment->topic_name, partition.index);
      bool is_renamed = false;
      const Result<> renamed = log->RenameDirectory([&](const std::string& path) {
        const bool is_tagged =
            ParseDirectoryName(NameIn(path)).value_or(DirectoryName()).use != Use::kLive;
        const bool is_right = assignment->is_trashed ? is_tagged : NameIn(path) == name;
        is_renamed = !is_right && taking == is_tagged;
        if (!is_renamed) return path;
        return taking ? path.substr(0, path.rfind('/') + 1) + name
                      : TaggedPath(path, Use::kTrashed);
      });
      LOG_IF(ERROR, !renamed) << renamed.error().message;
      if (is_renamed) parts_->mover->Cancel(partition);
    }
  }
}

void LogStore::DropUnassigned(std::span<const PartitionId> partitions) {
  for (const PartitionId partition : partitions) Erase(RetireIfUnassigned(partition));
}

void LogStore::SetAsideUnknown() {
  for (const auto& [partition, log] : ListAll()) {
    const std::string directory = RetireIfUnassigned(partition);
    if (directory.empty()) continue;
    SetAside(directory,
             "this broker has no such partition of topic id " + partition.topic.ToString());
  }
  for (const PartitionId partition : Unhealthy()) RetireIfUnassigned(partition);
}

std::string LogStore::RetireIfUnassigned(PartitionId partition) {
  std::unique_lock lock(mutex_);
  if (catalog_(partition)) return "";
  const std::shared_ptr<Log> log = Remove(partition);
  lock.unlock();

  if (log != nullptr) {
    parts_->mover->Cancel(partition);
    log->Retire();
  }
  parts_->disks->Forget(partition);
  return log != nullptr ? log->directory() : "";
}

// It is tried on a disk that is offline too, which may only be full. Whatever is left undone, here
// or by a crash, the next start takes up.
void LogStore::Erase(const std::string& directory) {
  if (directory.empty()) return;
  std::string doomed = TaggedPath(directory, Use::kDoomed);
  if (Rename(directory, doomed)) return EraseInBackground(std::move(doomed));
  // A disk can be too full even for a new name, and a new topic may be about to need the old one.
  if (const Result<> removed = RemoveTree(directory); !removed) {
    LOG(ERROR) << removed.error().message;
  }
}

void LogStore::EraseInBackground(std::string path) {
  ++erasures_;
  const bool queued = services_.background.Submit([this, path = std::move(path)] {
    if (closing_) return;
    if (const Result<> removed = RemoveTree(path); !removed) LOG(ERROR) << removed.error().message;
    --erasures_;
  });
  if (!queued) --erasures_;
}

void LogStore::TidyLater() {
  services_.alarms.After(kTidyInterval, [this] {
    services_.files.DropIdle();
    services_.indexes.DropIdle();
    const int64_t silent_since = WallClockMs() - options_.producer_expiry.count();
    for (auto& [partition, log] : ListAll()) {
      std::exchange(log, nullptr)->Tidy(silent_since);
      Release(partition);
    }
    std::unique_lock lock(mutex_);
    for (auto& [id, topic] : topics_) {
      if (topic.size() < topic.capacity() / 4) topic.rehash(0);
    }
    lock.unlock();
    parts_->disks->CheckInPlace();
    TidyLater();
  });
}

}  // namespace kelek::broker
