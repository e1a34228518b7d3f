#ifndef KELEK_BROKER_REPLICATION_REPLICAS_H_
#define KELEK_BROKER_REPLICATION_REPLICAS_H_

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "broker/cluster/view.h"
#include "broker/net/peer_connection.h"
#include "broker/replication/changes.h"
#include "broker/replication/replica.h"
#include "broker/store/store.h"

namespace kelek::broker {

// Keeps this broker's replicas in step with the metadata. There is a Replica for each partition
// that has files or is in use, so an idle, empty one costs nothing. Thread-safe, with one thread
// calling Follow.
class Replicas final : private ReplicaHost {
 public:
  // A topic as a request names it. It lasts as long as the view.
  struct NamedTopic {
    const ClusterView& view;
    const metadata::Topic* topic;  // Null if there is no such topic.
    bool by_id = false;
    TopicSettings settings;
  };

  // What one image changed.
  struct Step {
    std::shared_ptr<const ClusterView> view;
    // Those with a replica here that changed, or whose brokers did.
    std::vector<ChunkId> chunks;
    std::vector<std::shared_ptr<Replica>> replicas;
  };

  // What needs threads or the network.
  struct Services {
    std::function<void(std::shared_ptr<Replica>)> attend;
    std::function<void(std::shared_ptr<Replica>)> propose;
    std::function<void(PartitionId)> give_up;
    std::function<void(PartitionId, int32_t, std::span<const BrokerId>)> invite;
    std::function<bool()> has_lease;
    // Starts to bring a follower from its position to the leader's local start, which is given.
    std::function<void(std::shared_ptr<Replica>, Replica::Position, int64_t)> skip_tiered{};
    PeerSecurity peer_security{};
  };

  Replicas(BrokerId self, metadata::Configs file_configs, LogStore& store);

  // Call these three before the first image. Listeners run after each one, and must be quick.
  void Use(Services services) { services_ = std::move(services); }
  void OnStep(std::function<void(const Step&)> listener);
  void OnView(std::function<void(const std::shared_ptr<const ClusterView>&)> listener);

  // The first image starts the store. Waits for the disk. This broker leads nothing until an image
  // shows its registration unfenced: until then, the leader that they name is an earlier process.
  Result<> Follow(const metadata::Image& image, const std::string& history_id, bool fenced);
  std::shared_ptr<const ClusterView> view() const override;
  // Without a lease, this broker may have been replaced and not know it.
  bool has_lease() const { return services_.has_lease(); }
  void SkipTiered(std::shared_ptr<Replica> replica, Replica::Position from, int64_t local_start) {
    services_.skip_tiered(std::move(replica), from, local_start);
  }
  // For connections to other brokers.
  const PeerSecurity& peer_security() const { return services_.peer_security; }

  // Newer versions of a request have an id, and older ones a name.
  static NamedTopic FindTopic(const ClusterView& view, bool by_id, Uuid id, std::string_view name);
  // The replica may not be open yet.
  kafka::OrRefusal<std::shared_ptr<Replica>> FindLed(const NamedTopic& topic, int32_t index,
                                                     int32_t leader_epoch = kAnyEpoch);
  // The same, but a follower that is in sync will do.
  kafka::OrRefusal<std::shared_ptr<Replica>> FindInSync(const NamedTopic& topic, int32_t index,
                                                        int32_t leader_epoch);
  // The epoch, if this broker acts as the partition's leader.
  std::optional<int32_t> LedEpoch(const ClusterView& view,
                                  const metadata::Partition& partition) const;

  // In any role.
  kafka::OrRefusal<std::shared_ptr<Replica>> Obtain(PartitionId id);
  std::vector<std::shared_ptr<Replica>> ListAll() const;
  // Drops the replica if it has no files and no user.
  void ForgetIfUnused(PartitionId id);
  // Waits until it leads none of the partitions in use.
  void AwaitHandover(Duration patience);
  // Refuses the writes that wait, and all later ones. Call it after the last image.
  void StopLeading();

 private:
  Duration max_follower_lag() const override { return max_follower_lag_; }
  void Attend(std::shared_ptr<Replica> replica) override { services_.attend(std::move(replica)); }
  void Propose(std::shared_ptr<Replica> replica) override { services_.propose(std::move(replica)); }
  void GiveUp(PartitionId partition) override { services_.give_up(partition); }
  void Invite(PartitionId partition, int32_t leader_epoch,
              std::span<const BrokerId> followers) override {
    services_.invite(partition, leader_epoch, followers);
  }

  static ChunkId ChunkOf(PartitionId id) {
    return {id.topic, id.index / metadata::PartitionChunk::kCapacity};
  }
  static kafka::OrRefusal<metadata::Partition> FindPartition(const NamedTopic& topic, int32_t index,
                                                             int32_t leader_epoch);
  std::vector<std::shared_ptr<Replica>> ReplicasIn(std::span<const ChunkId> chunks) const;
  void DropUnassigned(const ClusterView& before, const Step& step, bool is_new_history);
  void AcceptCoveredLosses(const ClusterView& view, bool may_lead);

  const BrokerId self_;
  const metadata::Configs file_configs_;
  LogStore& store_;
  Services services_;
  std::vector<std::function<void(const Step&)>> listeners_;
  std::atomic<Duration> max_follower_lag_{};
  std::atomic<int64_t> unfenced_epoch_ = -1;  // Of the last registration that was seen unfenced.
  bool started_ = false;
  std::string history_id_;

  // Taken before a replica's own locks.
  mutable std::mutex replicas_mutex_;
  std::shared_ptr<const ClusterView> newest_view_;  // That which replicas have, or are being given.
  bool may_lead_ = false;
  absl::flat_hash_map<ChunkId, absl::flat_hash_map<int32_t, std::shared_ptr<Replica>>> replicas_;

  mutable std::mutex view_mutex_;
  std::condition_variable view_changed_;
  std::shared_ptr<const ClusterView> view_;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_REPLICATION_REPLICAS_H_
