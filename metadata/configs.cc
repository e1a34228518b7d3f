#include "metadata/configs.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/text.h"
#include "metadata/records.h"

namespace kelek::metadata {
namespace {

// Negative values mean "no limit" in every unit.
std::string Scaled(const std::string& value, int64_t scale) {
  if (scale == 1) return value;
  const int64_t number = ParseNumber<int64_t>(value).value();
  if (number < 0) return value;
  return std::to_string(std::min(number, std::numeric_limits<int64_t>::max() / scale) * scale);
}

}  // namespace

ConfigLayers LayersOf(const Image& image, const Topic* topic, BrokerId broker,
                      const Configs& file) {
  static const auto* const none = new Configs;
  return {.topic = topic != nullptr ? ConfigsOf(*topic) : *none,
          .broker = broker != kEveryBroker ? ConfigsOf(image, broker) : *none,
          .every_broker = ConfigsOf(image, kEveryBroker),
          .file = file};
}

ConfigValue Resolve(const TopicConfigDefinition& definition, const ConfigLayers& layers) {
  if (const auto own = layers.topic.find(definition.name); own != layers.topic.end()) {
    return {own->second, ConfigSource::kTopic};
  }
  const std::pair<const Configs&, ConfigSource> inherited[] = {
      {layers.broker, ConfigSource::kBroker},
      {layers.every_broker, ConfigSource::kEveryBroker},
      {layers.file, ConfigSource::kFile}};
  for (const auto& [configs, source] : inherited) {
    for (const Synonym& synonym : definition.synonyms) {
      const auto found = configs.find(synonym.name);
      if (found != configs.end()) return {Scaled(found->second, synonym.scale), source};
    }
  }
  return {std::string(definition.default_value), ConfigSource::kDefault};
}

TopicConfig ResolveTopicConfig(const ConfigLayers& layers) {
  const auto text = [&](std::string_view name) {
    return Resolve(*FindTopicConfig(name), layers).value;
  };
  const auto int32 = [&](std::string_view name) {
    return ParseNumber<int32_t>(text(name)).value();
  };
  const auto int64 = [&](std::string_view name) {
    return ParseNumber<int64_t>(text(name)).value();
  };
  return {.compact = text("cleanup.policy").contains("compact"),
          .log_append_time = text("message.timestamp.type") == "LogAppendTime",
          .max_message_bytes = int32("max.message.bytes"),
          .min_insync_replicas = int32("min.insync.replicas"),
          .segment_bytes = int32("segment.bytes"),
          .flush_messages = int64("flush.messages"),
          .flush_ms = int64("flush.ms"),
          .segment_ms = int64("segment.ms"),
          .timestamp_after_max_ms = int64("message.timestamp.after.max.ms"),
          .timestamp_before_max_ms = int64("message.timestamp.before.max.ms")};
}

}  // namespace kelek::metadata
