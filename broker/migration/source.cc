#include "broker/migration/source.h"

#include <algorithm>

#include "base/text.h"
#include "proto/kafka/api_versions.h"
#include "proto/kafka/metadata.h"

namespace kelek::broker {
namespace {

constexpr Seconds kGreetingPatience(10);
constexpr Seconds kLayoutPatience(30);
constexpr int16_t kFetchKey = 1;
constexpr int16_t kLeaderAndIsrKey = 4;
// Kafka 2.8 has these.
constexpr int16_t kFetchWithEpochs = 12;
constexpr int16_t kMetadataWithIds = 10;
constexpr int16_t kFetchWithIds = 13;

}  // namespace

Result<HostPort> SourceLayout::LeaderOf(const metadata::Topic& topic, int32_t index) const {
  const auto found = topics.find(topic.name);
  if (found == topics.end()) {
    return Fail("the source shows no such topic: import again, or allow the copy to describe it");
  }
  const auto& [id, partitions] = found->second;
  if (!id.is_nil() && id != topic.id) {
    return Fail("the source's topic has another id, {}: import again", id.ToString());
  }
  if (index >= std::ssize(partitions)) return Fail("the source has no such partition");
  const auto leader = brokers.find(partitions[index].leader);
  if (leader == brokers.end()) return Fail("it has no leader at the source, on this listener");
  return leader->second;
}

std::string SourceLayout::MissingFrom(const metadata::Image& image) const {
  int64_t count = 0;
  std::string_view first;
  for (const auto& [name, topic] : topics) {
    const metadata::Topic* ours = image.FindTopic(name);
    if (ours != nullptr && ours->partitions.size() >= std::ssize(topic.partitions)) continue;
    if (count++ == 0) first = name;
  }
  if (count == 0) return "";
  return fmt::format(
      "topics that are new or have grown at the source: {}, such as {}; import again", count,
      Quoted(first));
}

Result<int16_t> GreetSource(PeerConnection& connection) {
  KELEK_ASSIGN(const auto versions,
               connection.Ask(kafka::ApiVersionsRequest{}, 0, kGreetingPatience));
  const auto latest = [&](int16_t key) -> int16_t {
    const auto range = std::ranges::find_if(
        versions.api_keys, [key](const auto& each) { return each.api_key == key; });
    return range != versions.api_keys.end() ? range->max_version : -1;
  };
  if (latest(kLeaderAndIsrKey) < 0) {
    return Fail("{} is not a Kafka broker in ZooKeeper mode", connection.address().ToString());
  }
  if (latest(kFetchKey) < kFetchWithEpochs) {
    return Fail("{} is older than Kafka 2.8", connection.address().ToString());
  }
  return std::min(latest(kFetchKey), kFetchWithIds);
}

Result<SourceLayout> ReadLayout(PeerConnection& connection, std::string_view cluster_id) {
  KELEK_TRY(GreetSource(connection));
  kafka::MetadataRequest request;
  request.topics.reset();
  request.allow_auto_topic_creation = false;
  KELEK_ASSIGN(const auto response, connection.Ask(request, kMetadataWithIds, kLayoutPatience));
  if (response.cluster_id != cluster_id) {
    return Fail("{} is of the cluster {}, and the import was of {}",
                connection.address().ToString(), Quoted(response.cluster_id.value_or("")),
                Quoted(cluster_id));
  }
  SourceLayout layout;
  for (const auto& broker : response.brokers) {
    layout.brokers[broker.node_id] = {broker.host, static_cast<uint16_t>(broker.port)};
  }
  if (layout.brokers.empty()) return Fail("{} is still starting", connection.address().ToString());
  for (const auto& described : response.topics) {
    SourceLayout::Topic& topic = layout.topics[described.name.value_or("")];
    topic.id = described.topic_id;
    topic.partitions.resize(described.partitions.size());
    for (const auto& partition : described.partitions) {
      if (static_cast<size_t>(partition.partition_index) >= topic.partitions.size()) continue;
      topic.partitions[partition.partition_index] = {partition.leader_id, partition.leader_epoch};
    }
  }
  return layout;
}

}  // namespace kelek::broker
