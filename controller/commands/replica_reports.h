#ifndef KELEK_CONTROLLER_COMMANDS_REPLICA_REPORTS_H_
#define KELEK_CONTROLLER_COMMANDS_REPLICA_REPORTS_H_

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "controller/commands/command.h"
#include "proto/partitions.pb.h"

namespace kelek::controller {

// What a replica of a partition without a leader holds. Nothing changes that until a leader is
// elected or the broker restarts, and either makes the report stale.
struct ReportedLog {
  BrokerId broker = 0;
  int32_t leader_epoch = 0;
  int64_t broker_epoch = 0;
  bool lost = false;
  int32_t last_epoch = -1;
  int64_t end_offset = 0;
};

inline constexpr size_t kUsualReplicas = 3;
using ReportedLogs = absl::InlinedVector<ReportedLog, kUsualReplicas>;

// The reports that wait for the others of their partition. Only the active controller has them, and
// it may forget them at any time, because brokers repeat them.
class ReplicaReports {
 public:
  // Returns how many brokers have reported, be their reports stale or not.
  int64_t Put(Uuid topic_id, int32_t index, const ReportedLog& log);
  void Forget(Uuid topic_id, int32_t index);
  // Those that are not stale, from brokers that are live.
  ReportedLogs Current(const Image& image, Uuid topic_id,
                       const metadata::Partition& partition) const;

 private:
  absl::flat_hash_map<std::pair<Uuid, int32_t>, std::vector<ReportedLog>> logs_;
};

// The broker whose log reaches furthest; kNoLeader if all are lost.
BrokerId Furthest(std::span<const ReportedLog> logs);

// Marks replicas offline, and elects a leader for each partition whose reports are now complete.
Decision<v1::ReportReplicasResponse> ReportReplicas(const Context& context,
                                                    const v1::ReportReplicasRequest& request);

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_COMMANDS_REPLICA_REPORTS_H_
