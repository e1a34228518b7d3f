#ifndef KELEK_BROKER_API_APIS_H_
#define KELEK_BROKER_API_APIS_H_

#include <cstdint>
#include <optional>

#include "metadata/features.h"

namespace kelek {
class QuorumClient;
class WorkerPool;
}  // namespace kelek

namespace kelek::broker {

class ProducerIds;
class Registry;
class Replicas;

// One function for each API, in the file of that name. Each adds a handler that keeps the
// references it is given. `pool` takes the work that an event loop must not wait for; it has at
// most one job for each connection.

struct AutoCreation {
  bool enabled = true;
  std::optional<int32_t> partitions;
  std::optional<int32_t> replication_factor;
};

void AddProduce(Registry& registry, const Replicas& replicas, WorkerPool& pool);
void AddFetch(Registry& registry, const Replicas& replicas, WorkerPool& pool, int32_t max_bytes);
void AddListOffsets(Registry& registry, const Replicas& replicas, WorkerPool& pool);
void AddInitProducerId(Registry& registry, ProducerIds& ids);

void AddApiVersions(Registry& registry, const Replicas& replicas, metadata::VersionRange supported);
void AddMetadata(Registry& registry, const Replicas& replicas, WorkerPool& pool,
                 QuorumClient& quorum, AutoCreation auto_creation);
void AddDescribeCluster(Registry& registry, const Replicas& replicas);
void AddFindCoordinator(Registry& registry);

void AddCreateTopics(Registry& registry, const Replicas& replicas, QuorumClient& quorum);
void AddDeleteTopics(Registry& registry, QuorumClient& quorum);
void AddCreatePartitions(Registry& registry, QuorumClient& quorum);
void AddDescribeQuorum(Registry& registry, QuorumClient& quorum);
void AddUpdateFeatures(Registry& registry, QuorumClient& quorum);

}  // namespace kelek::broker

#endif  // KELEK_BROKER_API_APIS_H_
