#include "metadata/snapshot.h"

#include <set>

#include "base/endian.h"
#include "metadata/packing.h"
#include "metadata/records.h"

namespace kelek::metadata {
namespace {

// The first byte of a key. These are a stored format. The cluster record sorts first, so that a
// level which is too new is reported before any record of that level.
constexpr char kClusterKey = 'A';
constexpr char kBrokerKey = 'B';
constexpr char kCountersKey = 'C';
constexpr char kDeletedTopicKey = 'D';
constexpr char kBrokerConfigsKey = 'F';
constexpr char kTokenKey = 'K';
constexpr char kAclKey = 'L';
constexpr char kMigrationKey = 'M';
constexpr char kRemoteLogKey =
    'O';  // Then the partition; for a segment, its end offset after that.
constexpr char kControllerKey = 'Q';
constexpr char kQuotasKey = 'R';
constexpr char kScramCredentialKey = 'S';
constexpr char kTopicKey = 'T';  // Then the topic's id; for a chunk, its number after that.
constexpr char kUndeletionKey = 'U';

std::string Key(std::string key, int32_t number) {
  AppendBigEndian(key, number);
  return key;
}

// Spelled out, because protobuf does not promise the same bytes for the same message.
std::string AclKey(const Acl& acl) {
  std::string key = {kAclKey, static_cast<char>(acl.resource_type),
                     static_cast<char>(acl.pattern_type), static_cast<char>(acl.operation),
                     static_cast<char>(acl.permission)};
  for (const std::string* text : {&acl.resource_name, &acl.principal, &acl.host}) {
    key = Key(std::move(key), static_cast<int32_t>(text->size())) + *text;
  }
  return key;
}

std::string QuotasKey(const QuotaEntity& entity) {
  std::string key = {kQuotasKey};
  for (const auto* part : {&entity.user, &entity.client_id, &entity.ip}) {
    key = Key(std::move(key), *part ? static_cast<int32_t>((*part)->size()) : -1) +
          part->value_or("");
  }
  return key;
}

v1::Record ChunkRecord(Uuid topic_id, const PartitionChunk& chunk) {
  v1::Record record;
  v1::PartitionsRecord& partitions = *record.mutable_partitions();
  partitions.set_topic_id(topic_id.ToBytes());
  for (int32_t index = chunk.begin_index(); index < chunk.end_index(); ++index) {
    Pack(chunk[index], partitions);
  }
  return record;
}

KeyedRecord PutOrRemove(std::string key, const auto* value, auto to_record) {
  if (value == nullptr) return {std::move(key), std::nullopt};
  return {std::move(key), to_record(*value)};
}

// A topic has the same keys in the trash, so a deletion rewrites none of its partitions.
Generator<KeyedRecord> TopicChanges(Uuid id, const Image& old_image, const Image& new_image) {
  const TrashedTopic* was_trashed = old_image.trash->topics.Find(id);
  const TrashedTopic* trashed = new_image.trash->topics.Find(id);
  const Topic* before = was_trashed != nullptr ? was_trashed->topic.get() : old_image.FindTopic(id);
  const Topic* after = trashed != nullptr ? trashed->topic.get() : new_image.FindTopic(id);
  const std::string key = kTopicKey + id.ToBytes();
  if (trashed != nullptr) {
    co_yield {key, TrashedTopicRecord(*trashed)};
  } else if (before == nullptr || after == nullptr || was_trashed != nullptr ||
             before->configs != after->configs || before->name != after->name) {
    co_yield PutOrRemove(key, after, [](const Topic& topic) {
      return TopicRecord(topic.id, topic.name, ConfigsOf(topic));
    });
  }
  const auto chunk_of = [](const Topic* topic, int32_t number) -> const PartitionChunk* {
    const bool exists = topic != nullptr && number < std::ssize(topic->partitions.chunks());
    return exists ? topic->partitions.chunks()[number].get() : nullptr;
  };
  for (int32_t number = 0;; ++number) {
    const PartitionChunk* old = chunk_of(before, number);
    const PartitionChunk* now = chunk_of(after, number);
    if (old == nullptr && now == nullptr) break;
    if (old == now) continue;
    co_yield PutOrRemove(Key(key, number), now,
                         [id](const PartitionChunk& chunk) { return ChunkRecord(id, chunk); });
  }
}

Generator<KeyedRecord> RemoteLogChanges(RemoteLogId id, const RemoteLog* before,
                                        const RemoteLog* after) {
  const std::string key = Key(kRemoteLogKey + id.topic.ToBytes(), id.index);
  co_yield PutOrRemove(key, after, [id](const RemoteLog& log) {
    return RemoteLogRecord(id, log.version, log.start_offset);
  });
  const RemoteLog none;
  for (const auto& [end_offset, old, now] : Diff((before != nullptr ? *before : none).segments,
                                                 (after != nullptr ? *after : none).segments)) {
    std::string segment_key = key;
    AppendBigEndian(segment_key, end_offset);
    co_yield PutOrRemove(std::move(segment_key), now, [id](const RemoteSegment& segment) {
      return RemoteSegmentRecord(id, segment);
    });
  }
}

std::set<BrokerId> BrokersWithOtherConfigs(const Image& before, const Image& after) {
  std::set<BrokerId> ids;
  for (const Image* image : {&before, &after}) {
    for (const auto& [id, configs] : *image->broker_configs) {
      if (ConfigsOf(before, id) != ConfigsOf(after, id)) ids.insert(id);
    }
  }
  return ids;
}

}  // namespace

Generator<KeyedRecord> SnapshotChanges(Image before, Image after) {
  if (before.cluster_id != after.cluster_id || before.metadata_version != after.metadata_version) {
    co_yield {{kClusterKey}, ClusterRecord(after.cluster_id, after.metadata_version)};
  }
  if (before.counters != after.counters) co_yield {{kCountersKey}, CountersRecord(after.counters)};
  if (*before.migration != *after.migration) {
    const bool exists = after.migration->phase != MigrationPhase::kNone;
    co_yield PutOrRemove({kMigrationKey}, exists ? after.migration.get() : nullptr,
                         MigrationRecord);
  }
  for (const auto& [id, old, now] : Diff(before.brokers, after.brokers)) {
    co_yield PutOrRemove(Key({kBrokerKey}, id), now,
                         [](const Cow<Broker>& broker) { return BrokerRecord(*broker); });
  }
  for (const auto& [id, old, now] : Diff(before.controllers, after.controllers)) {
    co_yield PutOrRemove(Key({kControllerKey}, id), now,
                         [id](VersionRange range) { return ControllerRecord(id, range); });
  }
  for (const BrokerId id : BrokersWithOtherConfigs(before, after)) {
    const Configs& now = ConfigsOf(after, id);
    co_yield PutOrRemove(Key({kBrokerConfigsKey}, id), now.empty() ? nullptr : &now,
                         [id](const Configs& configs) { return BrokerConfigsRecord(id, configs); });
  }
  for (const auto& [id, old, now] : Diff(before.deleted_topics, after.deleted_topics)) {
    co_yield PutOrRemove(kDeletedTopicKey + id.ToBytes(), now,
                         [id](int64_t time_ms) { return DeletedTopicRecord(id, time_ms); });
  }
  for (const auto& [acl, old, now] : Diff(before.acls, after.acls)) {
    co_yield PutOrRemove(AclKey(acl), now != nullptr ? &acl : nullptr, AclRecord);
  }
  for (const auto& [id, old, now] : Diff(before.tokens, after.tokens)) {
    co_yield PutOrRemove(kTokenKey + id, now,
                         [](const Cow<Token>& token) { return TokenRecord(*token); });
  }
  for (const auto& [entity, old, now] : Diff(*before.quotas, *after.quotas)) {
    co_yield PutOrRemove(QuotasKey(entity), now, [&entity](const Cow<QuotaValues>& values) {
      return QuotasRecord(entity, *values);
    });
  }
  for (const auto& [user, old, now] : Diff(*before.scram_credentials, *after.scram_credentials)) {
    const std::string key = {kScramCredentialKey, static_cast<char>(user.mechanism)};
    co_yield PutOrRemove(key + user.name, now, [](const Cow<ScramCredential>& credential) {
      return ScramCredentialRecord(*credential);
    });
  }
  for (const auto& [id, old, now] : Diff(before.remote_logs, after.remote_logs)) {
    for (KeyedRecord& change : RemoteLogChanges(id, old != nullptr ? old->get() : nullptr,
                                                now != nullptr ? now->get() : nullptr)) {
      co_yield std::move(change);
    }
  }
  for (const auto& [id, old, now] : Diff(before.topics, after.topics)) {
    for (KeyedRecord& change : TopicChanges(id, before, after)) co_yield std::move(change);
  }
  for (const auto& [id, old, now] : Diff(before.trash->topics, after.trash->topics)) {
    if (before.FindTopic(id) != nullptr || after.FindTopic(id) != nullptr) continue;
    for (KeyedRecord& change : TopicChanges(id, before, after)) co_yield std::move(change);
  }
  for (const auto& [id, old, now] : Diff(before.undeletions, after.undeletions)) {
    co_yield PutOrRemove(kUndeletionKey + id.ToBytes(), now, [id](const Undeletion& undeletion) {
      return UndeletedTopicRecord(id, undeletion);
    });
  }
}

}  // namespace kelek::metadata
