#ifndef KELEK_BROKER_CLUSTER_VIEW_H_
#define KELEK_BROKER_CLUSTER_VIEW_H_

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <mutex>
#include <string_view>

#include "broker/log/config.h"
#include "metadata/configs.h"
#include "metadata/image.h"

namespace kelek::broker {

struct TopicSettings {
  LogConfig log;
  int32_t min_insync_replicas = 1;
};

// The cluster's metadata at one moment, as this broker reads it. Thread-safe.
class ClusterView {
 public:
  // `file_configs` outlives the view.
  ClusterView(metadata::Image image, metadata::BrokerId self, const metadata::Configs& file_configs)
      : image_(std::move(image)), self_(self), file_configs_(file_configs) {}

  const metadata::Image& image() const { return image_; }
  metadata::BrokerId self() const { return self_; }

  metadata::ConfigLayers LayersOf(const metadata::Topic* topic) const {
    return metadata::LayersOf(image_, topic, self_, file_configs_);
  }
  TopicSettings SettingsOf(const metadata::Topic& topic) const;

  bool HasReplica(const metadata::Partition& partition) const;
  // Where clients of `listener` reach a broker. Null if it has no such listener.
  static const HostPort* AddressOf(const metadata::Broker& broker, std::string_view listener);
  // The broker that clients are told is the controller. Any live one forwards their admin requests.
  metadata::BrokerId AdminBroker(std::string_view listener) const;

 private:
  const metadata::Image image_;
  const metadata::BrokerId self_;
  const metadata::Configs& file_configs_;

  mutable std::mutex mutex_;
  // Topics without configs of their own share the entry for null.
  mutable absl::flat_hash_map<const metadata::Configs*, TopicSettings> settings_;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_CLUSTER_VIEW_H_
