#include "broker/cluster/view.h"

#include <algorithm>
#include <array>

namespace kelek::broker {
namespace {

std::optional<Codec> CodecOf(const metadata::ConfigLayers& layers) {
  // In the order of Codec. The one other value is "producer".
  constexpr auto kNames =
      std::to_array<std::string_view>({"uncompressed", "gzip", "snappy", "lz4", "zstd"});
  const std::string name = Resolve(*metadata::FindTopicConfig("compression.type"), layers).value;
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Codec>(found - kNames.begin());
}

}  // namespace

TopicSettings ClusterView::SettingsOf(const metadata::Topic& topic) const {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = settings_.try_emplace(topic.configs.get());
  if (is_new) {
    const metadata::ConfigLayers layers = LayersOf(&topic);
    const metadata::TopicConfig config = metadata::ResolveTopicConfig(layers);
    entry->second = {.log = {.segment_bytes = config.segment_bytes,
                             .segment_ms = config.segment_ms,
                             .flush_messages = config.flush_messages,
                             .flush_ms = config.flush_ms,
                             .max_message_bytes = config.max_message_bytes,
                             .compacted = config.compact,
                             .log_append_time = config.log_append_time,
                             .timestamp_before_max_ms = config.timestamp_before_max_ms,
                             .timestamp_after_max_ms = config.timestamp_after_max_ms,
                             .codec = CodecOf(layers)},
                     .min_insync_replicas = config.min_insync_replicas};
  }
  return entry->second;
}

bool ClusterView::HasReplica(const metadata::Partition& partition) const {
  return std::ranges::find(partition.replicas, self_) != partition.replicas.end();
}

metadata::BrokerId ClusterView::AdminBroker(std::string_view listener) const {
  if (image_.IsLive(self_)) return self_;
  for (const auto& [id, broker] : image_.brokers) {
    if (!broker->fenced && AddressOf(*broker, listener) != nullptr) return id;
  }
  return -1;
}

const HostPort* ClusterView::AddressOf(const metadata::Broker& broker, std::string_view listener) {
  const auto found = std::ranges::find(broker.listeners, listener, &metadata::Listener::name);
  return found == broker.listeners.end() ? nullptr : &found->address;
}

}  // namespace kelek::broker
