#include "broker/cluster/replicas.h"

#include <vector>

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using kafka::Refuse;
using metadata::Image;
using metadata::Topic;

LogStore::Catalog CatalogOf(std::shared_ptr<const ClusterView> view) {
  return [view = std::move(view)](PartitionId id) -> std::optional<LogStore::Assignment> {
    const Topic* topic = view->image().FindTopic(id.topic);
    if (topic == nullptr || !topic->partitions.contains(id.index) ||
        !view->HasReplica(topic->partitions[id.index])) {
      return std::nullopt;
    }
    return LogStore::Assignment{topic->name, view->SettingsOf(*topic).log};
  };
}

std::vector<Uuid> DeletedBetween(const Image& before, const Image& after) {
  std::vector<Uuid> deleted;
  for (const auto& change : Diff(before.deleted_topics, after.deleted_topics)) {
    if (change.after != nullptr) deleted.push_back(change.key);
  }
  return deleted;
}

}  // namespace

Replicas::Replicas(metadata::BrokerId self, metadata::Configs file_configs, LogStore& store)
    : self_(self),
      file_configs_(std::move(file_configs)),
      store_(store),
      view_(std::make_shared<ClusterView>(Image{}, self_, file_configs_)) {}

std::shared_ptr<const ClusterView> Replicas::view() const {
  const std::lock_guard lock(mutex_);
  return view_;
}

Result<> Replicas::Follow(const Image& image) {
  const std::shared_ptr<const ClusterView> previous = view();
  const auto next = std::make_shared<const ClusterView>(image, self_, file_configs_);
  const LogStore::Catalog catalog = CatalogOf(next);
  const std::vector<Uuid> deleted = DeletedBetween(previous->image(), image);

  // Old directories go before clients see the new image, in which a topic may have taken their
  // name.
  std::vector<std::shared_ptr<Log>> changed;
  if (!std::exchange(started_, true)) {
    KELEK_TRY(store_.Start(image.cluster_id, catalog, deleted));
  } else {
    store_.Follow(catalog, deleted);
    bool any_unknown = false;
    for (const auto& change : Diff(previous->image().topics, image.topics)) {
      for (auto& [partition, log] : store_.LogsOf(change.key)) {
        any_unknown |= !catalog(partition);
        changed.push_back(std::move(log));
      }
    }
    if (any_unknown) store_.SetAsideUnknown();
  }

  {
    const std::lock_guard lock(mutex_);
    view_ = next;
  }
  // A parked fetch learns at once that the leader has changed.
  for (const std::shared_ptr<Log>& log : changed) log->WakeWatchers();
  return {};
}

Replicas::NamedTopic Replicas::FindTopic(const ClusterView& view, bool by_id, Uuid id,
                                         std::string_view name) {
  const Topic* topic = by_id ? view.image().FindTopic(id) : view.image().FindTopic(name);
  return {view, topic, by_id, topic != nullptr ? view.SettingsOf(*topic) : TopicSettings{}};
}

kafka::OrRefusal<Replicas::Led> Replicas::FindLed(const NamedTopic& named, int32_t index,
                                                  int32_t leader_epoch) const {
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
  if (partition.leader == self_) {
    if (auto log = store_.Get({named.topic->id, index})) return Led{partition, std::move(log)};
  }
  return Refuse(kNotLeaderOrFollower, "Broker {} does not lead the partition.", self_);
}

}  // namespace kelek::broker
