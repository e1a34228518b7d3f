#ifndef KELEK_METADATA_CONFIGS_H_
#define KELEK_METADATA_CONFIGS_H_

#include <cstdint>
#include <string>

#include "metadata/config_definitions.h"
#include "metadata/image.h"

namespace kelek::metadata {

// In order of precedence, and numbered as in the Kafka protocol.
enum class ConfigSource : uint8_t { kTopic = 1, kBroker, kEveryBroker, kFile, kDefault };

struct ConfigValue {
  std::string value;  // Canonical, and in the topic config's unit.
  ConfigSource source = ConfigSource::kDefault;
};

// Where one broker looks for a value. All of them hold canonical values.
struct ConfigLayers {
  const Configs& topic;
  const Configs& broker;
  const Configs& every_broker;
  const Configs& file;
};

// `topic` may be null. `file` has the broker's keys from its properties file.
ConfigLayers LayersOf(const Image& image, const Topic* topic, BrokerId broker, const Configs& file);

ConfigValue Resolve(const TopicConfigDefinition& definition, const ConfigLayers& layers);

// The settings that a broker applies to a topic's logs. They can change only when
// `Topic::configs` or `Image::broker_configs` does.
struct TopicConfig {
  bool compact = false;
  bool log_append_time = false;
  int32_t max_message_bytes = 0;
  int32_t min_insync_replicas = 0;
  int32_t segment_bytes = 0;
  int64_t flush_messages = 0;
  int64_t flush_ms = 0;
  int64_t segment_ms = 0;
  int64_t timestamp_after_max_ms = 0;
  int64_t timestamp_before_max_ms = 0;

  bool operator==(const TopicConfig&) const = default;
};

TopicConfig ResolveTopicConfig(const ConfigLayers& layers);

}  // namespace kelek::metadata

#endif  // KELEK_METADATA_CONFIGS_H_
