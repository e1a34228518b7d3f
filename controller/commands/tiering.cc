#include "controller/commands/tiering.h"

#include <algorithm>

#include "controller/commands/brokers.h"
#include "controller/commands/features.h"
#include "controller/commands/topic_names.h"
#include "metadata/configs.h"
#include "metadata/records.h"
#include "proto/kafka/topic_name.h"

namespace kelek::controller {
namespace {

using enum ErrorCode;
using metadata::Configs;
using metadata::RemoteLog;
using metadata::RemoteLogId;
using metadata::Topic;

// Every node keeps them all in memory.
constexpr size_t kMaxSegmentsPerPartition = 1'000'000;

OrRefusal<const Topic*> LedTopic(const Image& image, const v1::AlterRemoteLogRequest& request) {
  const Topic* topic = FindTopicById(image, request.topic_id());
  if (topic == nullptr || !topic->partitions.contains(request.index())) {
    return Refuse(kUnknownTopicId, "there is no such partition");
  }
  const metadata::Partition partition = topic->partitions[request.index()];
  if (partition.leader_epoch != request.leader_epoch() || partition.leader != request.broker_id()) {
    return Refuse(kFencedLeaderEpoch, "the leader is {}, in epoch {}", partition.leader,
                  partition.leader_epoch);
  }
  return topic;
}

OrRefusal<> CheckFollows(const RemoteLog& log, const v1::RemoteSegment& segment, int64_t start) {
  if (segment.base_offset() < log.end_offset ||
      segment.end_offset() <= std::max(segment.base_offset(), start)) {
    return Refuse(kInvalidRequest, "a segment from {} to {} cannot follow offset {}",
                  segment.base_offset(), segment.end_offset(), std::max(log.end_offset, start));
  }
  // Its object may have been swept.
  if (segment.version() < log.version) {
    return Refuse(kInvalidUpdateVersion, "the remote log has passed the segment's version");
  }
  if (log.segments.size() >= kMaxSegmentsPerPartition) {
    return Refuse(kPolicyViolation, "a partition has at most {} remote segments",
                  kMaxSegmentsPerPartition);
  }
  return {};
}

// -2 stands for the total, and -1 for no limit.
OrRefusal<> CheckWithinTotal(const metadata::ConfigLayers& layers, std::string_view total_key) {
  const std::string local_key = "local." + std::string(total_key);
  const int64_t local = layers.Number(local_key);
  const int64_t total = layers.Number(total_key);
  if (total < 0 || local == -2 || (local >= 0 && local <= total)) return {};
  return Refuse(kInvalidConfig, "{} ({}) must not exceed {} ({})", local_key,
                local < 0 ? "no limit" : std::to_string(local), total_key, total);
}

}  // namespace

Decision<v1::AlterRemoteLogResponse> AlterRemoteLog(const Context& context,
                                                    const v1::AlterRemoteLogRequest& request) {
  const Image& image = context.image;
  KELEK_TRY(CheckLevel(image, metadata::kTieringVersion));
  KELEK_TRY(CheckRegistration(image, request.broker_id(), request.broker_epoch()));
  KELEK_ASSIGN(const Topic* topic, LedTopic(image, request));
  if (!IsTiered(metadata::ConfigsOf(*topic)) || image.is_passive()) {
    return Refuse(kInvalidRequest, "topic {} is not being tiered", topic->name);
  }
  const RemoteLogId id = {topic->id, request.index()};
  const RemoteLog log = image.RemoteLogOf(id.topic, id.index);
  if (request.version() != log.version) {
    return Refuse(kInvalidUpdateVersion, "the remote log is at version {}", log.version);
  }

  const int64_t start = std::max(log.start_offset, request.start_offset());
  Accepted<v1::AlterRemoteLogResponse> accepted;
  if (start == log.start_offset && !request.has_segment()) return accepted;
  accepted.records.push_back(metadata::RemoteLogRecord(id, log.version + 1, start));
  if (request.has_segment()) {
    KELEK_TRY(CheckFollows(log, request.segment(), start));
    metadata::RemoteSegment segment = metadata::FromProto(request.segment());
    segment.upload_time_ms = context.time_ms;
    accepted.records.push_back(metadata::RemoteSegmentRecord(id, segment));
  }
  return accepted;
}

bool IsTiered(const Configs& topic_configs) {
  const auto found = topic_configs.find("remote.storage.enable");
  return found != topic_configs.end() && found->second == "true";
}

v1::TieredSizes SizesOf(const RemoteLog& log) {
  v1::TieredSizes sizes;
  sizes.set_remote_bytes(log.bytes);
  sizes.set_remote_segments(log.segments.size());
  sizes.set_remote_end_offset(log.end_offset);
  return sizes;
}

OrRefusal<> CheckTiering(const Context& context, const Topic* topic, const Configs& configs) {
  const metadata::ConfigLayers stored = metadata::LayersOf(
      context.image, nullptr, metadata::kEveryBroker, context.settings.file_configs);
  const metadata::ConfigLayers layers = {configs, stored.broker, stored.every_broker, stored.file};
  const bool was_tiered = topic != nullptr && IsTiered(metadata::ConfigsOf(*topic));
  if (!IsTiered(configs)) {
    if (!was_tiered || layers.Flag("remote.log.delete.on.disable")) return {};
    return Refuse(kInvalidConfig,
                  "to switch tiering off deletes the records that are only remote: set "
                  "remote.log.delete.on.disable=true as well, or keep them and stop uploading with "
                  "remote.log.copy.disable=true");
  }
  if (!was_tiered) {
    if (!layers.Flag("remote.log.storage.system.enable")) {
      return Refuse(kInvalidConfig,
                    "remote.storage.enable needs remote.log.storage.system.enable=true in the "
                    "properties file of every node, controllers too");
    }
    KELEK_TRY(CheckLevel(context.image, metadata::kTieringVersion));
  }
  if (layers.Text("cleanup.policy").contains("compact") ||
      (topic != nullptr && kafka::IsInternalTopic(topic->name))) {
    return Refuse(kInvalidConfig, "a compacted topic cannot have remote.storage.enable=true");
  }
  KELEK_TRY(CheckWithinTotal(layers, "retention.ms"));
  return CheckWithinTotal(layers, "retention.bytes");
}

Records FollowTiering(const Image& image, const Topic& topic, const Configs& configs) {
  Records records;
  if (IsTiered(configs) || !IsTiered(metadata::ConfigsOf(topic))) return records;
  for (auto each = image.remote_logs.LowerBound(RemoteLogId{topic.id});
       !each.done() && each.key().topic == topic.id; ++each) {
    const RemoteLog& log = *each.value();
    records.push_back(metadata::RemoteLogRecord(each.key(), log.version + 1, log.start_offset));
    records.back().mutable_remote_log()->set_clear(true);
  }
  return records;
}

}  // namespace kelek::controller
