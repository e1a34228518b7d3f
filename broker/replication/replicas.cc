#include "broker/replication/replicas.h"

#include <algorithm>
#include <utility>

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using kafka::OrRefusal;
using kafka::Refuse;
using metadata::Image;
using metadata::Topic;

LogStore::Catalog CatalogOf(std::shared_ptr<const ClusterView> view) {
  return [view = std::move(view)](PartitionId id) -> std::optional<LogStore::Assignment> {
    const Topic* trashed = view->image().FindTrashed(id.topic);
    const Topic* topic = trashed != nullptr ? trashed : view->image().FindTopic(id.topic);
    if (topic == nullptr || !topic->partitions.contains(id.index)) return std::nullopt;
    const metadata::Partition partition = topic->partitions[id.index];
    if (!view->HasReplica(partition)) return std::nullopt;
    return LogStore::Assignment{
        .topic_name = topic->name,
        .config = view->SettingsOf(*topic).log,
        .can_hand_over = partition.leader == view->self() && partition.isr.size() > 1,
        .is_trashed = trashed != nullptr};
  };
}

}  // namespace

Replicas::Replicas(BrokerId self, metadata::Configs file_configs, LogStore& store)
    : self_(self),
      file_configs_(std::move(file_configs)),
      store_(store),
      newest_view_(std::make_shared<ClusterView>(Image{}, self_, file_configs_)),
      view_(newest_view_) {}

void Replicas::OnStep(std::function<void(const Step&)> listener) {
  listeners_.push_back(std::move(listener));
}

void Replicas::OnView(std::function<void(const std::shared_ptr<const ClusterView>&)> listener) {
  OnStep([listener = std::move(listener)](const Step& step) { listener(step.view); });
}

std::shared_ptr<const ClusterView> Replicas::view() const {
  const std::lock_guard lock(view_mutex_);
  return view_;
}

Result<> Replicas::Follow(const Image& image, const std::string& history_id, bool fenced) {
  const std::shared_ptr<const ClusterView> before = view();
  Step step = {.view = std::make_shared<const ClusterView>(image, self_, file_configs_),
               .chunks = ChangedChunks(before->image(), image, self_)};
  const metadata::Broker* self = image.FindBroker(self_);
  if (!fenced) unfenced_epoch_ = self->epoch;
  const bool may_lead = self != nullptr && self->epoch == unfenced_epoch_;
  max_follower_lag_ = Millis(step.view->Number("replica.lag.time.max.ms"));

  // Old directories go before clients see the new image, in which a topic may have taken their
  // name.
  const bool is_first = !std::exchange(started_, true);
  const std::vector<Uuid> deleted = DeletedTopics(before->image(), image);
  const std::vector<Uuid> renamed = TrashedOrUndeleted(before->image(), image);
  if (is_first) {
    KELEK_TRY(store_.Start(image.cluster_id, CatalogOf(step.view), deleted));
  } else {
    store_.Follow(CatalogOf(step.view), deleted);
    store_.RenameDirectories(renamed);
  }
  {
    const std::lock_guard lock(replicas_mutex_);
    newest_view_ = step.view;
    may_lead_ = may_lead;
  }
  if (is_first) {
    for (const auto& [id, log] : store_.ListAll()) std::ignore = Obtain(id);
  }
  for (const Uuid topic : renamed) {
    if (image.FindTopic(topic) == nullptr) continue;
    for (const auto& [id, log] : store_.LogsOf(topic)) std::ignore = Obtain(id);
  }

  Replica::Deferred deferred;
  step.replicas = ReplicasIn(step.chunks);
  for (const auto& replica : step.replicas) replica->Follow(step.view, may_lead, deferred);
  DropUnassigned(*before, step, std::exchange(history_id_, history_id) != history_id);
  AcceptCoveredLosses(*step.view, may_lead);

  {
    const std::lock_guard lock(view_mutex_);
    view_ = step.view;
  }
  view_changed_.notify_all();
  // Those who waited are answered only now, so that they can be told who leads.
  for (auto& task : deferred) task();
  for (const auto& replica : step.replicas) replica->WakeWatchers();
  for (const auto& listener : listeners_) listener(step);
  return {};
}

std::vector<std::shared_ptr<Replica>> Replicas::ReplicasIn(std::span<const ChunkId> chunks) const {
  std::vector<std::shared_ptr<Replica>> found;
  for (const ChunkId chunk : chunks) {
    const std::lock_guard lock(replicas_mutex_);
    const auto members = replicas_.find(chunk);
    if (members == replicas_.end()) continue;
    for (const auto& [index, replica] : members->second) found.push_back(replica);
  }
  return found;
}

void Replicas::DropUnassigned(const ClusterView& before, const Step& step, bool is_new_history) {
  std::vector<PartitionId> moved_away;
  bool any_unknown = false;
  for (const auto& replica : step.replicas) {
    const PartitionId id = replica->id();
    const Image& image = step.view->image();
    if (step.view->TopicWithReplica(id.topic, id.index) != nullptr) continue;
    const Topic* topic = image.FindTopic(id.topic);
    const Topic* old = before.TopicWithReplica(id.topic, id.index);
    // A restore raises every epoch, but it has moved nothing: this may be the only copy.
    if (!is_new_history && topic != nullptr && old != nullptr &&
        topic->partitions.contains(id.index) &&
        topic->partitions[id.index].partition_epoch > old->partitions[id.index].partition_epoch) {
      moved_away.push_back(id);
    } else {
      any_unknown |=
          image.deleted_topics.Find(id.topic) == nullptr && image.FindTrashed(id.topic) == nullptr;
    }
    const std::lock_guard lock(replicas_mutex_);
    const auto members = replicas_.find(ChunkOf(id));
    members->second.erase(id.index);
    if (members->second.empty()) replicas_.erase(members);
  }
  if (!moved_away.empty()) store_.DropUnassigned(moved_away);
  if (any_unknown) store_.SetAsideUnknown();
}

// A lost replica may start again, empty, once nothing rests on what it had.
void Replicas::AcceptCoveredLosses(const ClusterView& view, bool may_lead) {
  for (const PartitionId id : store_.Unhealthy()) {
    const Topic* topic = view.TopicWithReplica(id.topic, id.index);
    if (topic == nullptr || store_.HealthOf(id) != Health::kLost) continue;
    const metadata::Partition partition = topic->partitions[id.index];
    const bool elected_unclean =
        partition.leader == self_ && may_lead && partition.replicas.size() > 1;
    const bool led_by_another =
        partition.leader != metadata::kNoLeader && !metadata::Contains(partition.isr, self_);
    if (elected_unclean || led_by_another) store_.AcceptLoss(id);
  }
}

OrRefusal<std::shared_ptr<Replica>> Replicas::Obtain(PartitionId id) {
  Replica::Deferred deferred;
  std::unique_lock lock(replicas_mutex_);
  if (const auto members = replicas_.find(ChunkOf(id)); members != replicas_.end()) {
    const auto known = members->second.find(id.index);
    if (known != members->second.end()) return known->second;
  }
  if (const Health health = store_.HealthOf(id); health != Health::kFine) {
    return Refuse(kKafkaStorageError, "Broker {} has lost the partition's {}.", self_,
                  health == Health::kLost ? "directory" : "disk");
  }
  std::shared_ptr<Log> log =
      newest_view_->TopicWithReplica(id.topic, id.index) != nullptr ? store_.Get(id) : nullptr;
  if (log == nullptr) return Refuse(kNotLeaderOrFollower, "Broker {} has no such replica.", self_);

  auto replica =
      std::make_shared<Replica>(static_cast<ReplicaHost&>(*this), self_, id, std::move(log));
  replica->Follow(newest_view_, may_lead_, deferred);
  replicas_[ChunkOf(id)][id.index] = replica;
  lock.unlock();
  for (auto& task : deferred) task();
  return replica;
}

std::vector<std::shared_ptr<Replica>> Replicas::ListAll() const {
  std::vector<std::shared_ptr<Replica>> all;
  const std::lock_guard lock(replicas_mutex_);
  for (const auto& [chunk, members] : replicas_) {
    for (const auto& [index, replica] : members) all.push_back(replica);
  }
  return all;
}

void Replicas::ForgetIfUnused(PartitionId id) {
  const std::lock_guard lock(replicas_mutex_);
  const auto members = replicas_.find(ChunkOf(id));
  if (members == replicas_.end()) return;
  const auto known = members->second.find(id.index);
  if (known == members->second.end() || known->second.use_count() > 1 ||
      known->second->log().has_files()) {
    return;
  }
  members->second.erase(known);
  if (members->second.empty()) replicas_.erase(members);
  store_.Release(id);
}

void Replicas::AwaitHandover(Duration patience) {
  const Instant deadline = Now() + patience;
  const auto leads = [](const auto& replica) { return replica->CheckLeads(kAnyEpoch).has_value(); };
  for (auto seen = view(); std::ranges::any_of(ListAll(), leads); seen = view()) {
    std::unique_lock lock(view_mutex_);
    if (!view_changed_.wait_until(lock, deadline, [&] { return view_ != seen; })) return;
  }
}

void Replicas::StopLeading() {
  unfenced_epoch_ = -1;
  {
    const std::lock_guard lock(replicas_mutex_);
    may_lead_ = false;
  }
  Replica::Deferred deferred;
  for (const auto& replica : ListAll()) replica->Follow(view(), /*may_lead=*/false, deferred);
  for (auto& task : deferred) task();
}

Replicas::NamedTopic Replicas::FindTopic(const ClusterView& view, bool by_id, Uuid id,
                                         std::string_view name) {
  const Topic* topic = by_id ? view.image().FindTopic(id) : view.image().FindTopic(name);
  return {view, topic, by_id, topic != nullptr ? view.SettingsOf(*topic) : TopicSettings{}};
}

OrRefusal<metadata::Partition> Replicas::FindPartition(const NamedTopic& named, int32_t index,
                                                       int32_t leader_epoch) {
  if (named.topic == nullptr) {
    return Refuse(named.by_id ? kUnknownTopicId : kUnknownTopicOrPartition, "No such topic.");
  }
  if (!named.topic->partitions.contains(index)) {
    return Refuse(kUnknownTopicOrPartition, "No such partition.");
  }
  const metadata::Partition partition = named.topic->partitions[index];
  if (leader_epoch != kAnyEpoch && leader_epoch != partition.leader_epoch &&
      named.view.HasReplica(partition)) {
    return Refuse(leader_epoch < partition.leader_epoch ? kFencedLeaderEpoch : kUnknownLeaderEpoch,
                  "The leader epoch is {}.", partition.leader_epoch);
  }
  return partition;
}

OrRefusal<std::shared_ptr<Replica>> Replicas::FindLed(const NamedTopic& named, int32_t index,
                                                      int32_t leader_epoch) {
  KELEK_ASSIGN(const metadata::Partition partition, FindPartition(named, index, leader_epoch));
  if (LedEpoch(named.view, partition)) return Obtain({named.topic->id, index});
  return Refuse(kNotLeaderOrFollower, "Broker {} does not lead the partition.", self_);
}

OrRefusal<std::shared_ptr<Replica>> Replicas::FindInSync(const NamedTopic& named, int32_t index,
                                                         int32_t leader_epoch) {
  KELEK_ASSIGN(const metadata::Partition partition, FindPartition(named, index, leader_epoch));
  if (named.view.image().IsLive(self_) && metadata::Contains(partition.isr, self_)) {
    return Obtain({named.topic->id, index});
  }
  return FindLed(named, index, leader_epoch);
}

std::optional<int32_t> Replicas::LedEpoch(const ClusterView& view,
                                          const metadata::Partition& partition) const {
  if (partition.leader != self_) return std::nullopt;
  const metadata::Broker* self = view.image().FindBroker(self_);
  if (self == nullptr || self->epoch != unfenced_epoch_) return std::nullopt;
  return partition.leader_epoch;
}

}  // namespace kelek::broker
