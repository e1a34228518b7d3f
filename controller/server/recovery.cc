#include "controller/server/recovery.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <limits>

#include "base/file.h"
#include "controller/replica.h"
#include "metadata/apply.h"
#include "metadata/packing.h"
#include "metadata/records.h"
#include "metadata/snapshot.h"

namespace kelek::controller {
namespace {

using metadata::Image;

// A jump grows with the clock, faster than a cluster uses the counter up.
template <typename Counter>
Result<Counter> Jumped(Counter counter, int64_t jump, int64_t per_minute, int64_t time_ms) {
  constexpr int64_t kStartOf2026Ms = 1'767'225'600'000;
  const __int128 elapsed_ms = std::max<int64_t>(0, time_ms - kStartOf2026Ms);
  const __int128 jumped = elapsed_ms * per_minute / 60'000 + counter + jump;
  if (jumped + jump > std::numeric_limits<Counter>::max()) {
    return Fail("an epoch would overflow; is this machine's clock right?");
  }
  return static_cast<Counter>(jumped);
}

Result<v1::Record> JumpPartitions(const metadata::Topic& topic, bool replicates, int64_t time_ms) {
  constexpr int64_t kPerMinute = 6;  // These epochs have only 32 bits.
  v1::Record record;
  record.mutable_partitions()->set_topic_id(topic.id.ToBytes());
  for (int32_t index = 0; index < topic.partitions.size(); ++index) {
    metadata::Partition partition = topic.partitions[index];
    KELEK_ASSIGN(partition.leader_epoch,
                 Jumped(partition.leader_epoch, kEpochJump, kPerMinute, time_ms));
    KELEK_ASSIGN(partition.partition_epoch,
                 Jumped(partition.partition_epoch, kEpochJump, kPerMinute, time_ms));
    // The ISR may have changed since, so only the replicas' logs can tell who should lead.
    if (replicates && partition.replicas.size() > 1) {
      partition.leader = metadata::kNoLeader;
      partition.isr = partition.eligible = {};
      partition.last_known = partition.replicas;
    }
    metadata::Pack(partition, *record.mutable_partitions());
  }
  return record;
}

}  // namespace

Result<State> ReplayToEnd(const raft::StoppedNode& node) {
  const raft::Index snapshot_index = node.summary().snapshot_index;
  Replica replica;
  KELEK_TRY(replica.Restore(
      snapshot_index, [&](const raft::StateVisitor& visit) { return node.ScanState(visit); }));
  KELEK_TRY(node.ScanLog(snapshot_index + 1, [&](const raft::LogEntry& entry) -> Result<> {
    KELEK_TRY(replica.Apply(entry.index, entry.command));
    return {};
  }));
  return replica.state();
}

Result<Image> JumpAhead(Image image, int64_t time_ms) {
  const Image before = image;
  for (const auto& [id, topic] : before.topics) {
    KELEK_ASSIGN(const v1::Record record, JumpPartitions(*topic, before.replicates(), time_ms));
    KELEK_TRY(metadata::Apply(record, image));
  }
  // These may have been undeleted and written to since, so none is purged unless an operator asks.
  for (const auto& [id, trashed] : before.trash->topics) {
    metadata::TrashedTopic held = trashed;
    held.purge_time_ms = 0;
    KELEK_TRY(metadata::Apply(metadata::TrashedTopicRecord(held), image));
    KELEK_ASSIGN(const v1::Record record,
                 JumpPartitions(*held.topic, before.replicates(), time_ms));
    KELEK_TRY(metadata::Apply(record, image));
  }
  for (const auto& [id, registered] : before.brokers) {
    metadata::Broker broker = *registered;
    broker.fenced = true;
    KELEK_TRY(metadata::Apply(metadata::BrokerRecord(broker), image));
  }
  constexpr int64_t kPerMinute = 600'000'000;
  metadata::Counters counters = before.counters;
  KELEK_ASSIGN(counters.next_producer_id,
               Jumped(counters.next_producer_id, kProducerIdJump, kPerMinute, time_ms));
  KELEK_ASSIGN(counters.next_broker_epoch,
               Jumped(counters.next_broker_epoch, kEpochJump, kPerMinute, time_ms));
  KELEK_TRY(metadata::Apply(metadata::CountersRecord(counters), image));
  image.offset += kEpochJump;
  return image;
}

Result<NewHistory> StartNewHistory(const std::string& directory, const raft::Peer& voter,
                                   const Image& image, const History& changes,
                                   raft::Term last_known_term) {
  const auto scan = [&](const raft::StateVisitor& visit) -> Result<> {
    for (const auto& [key, record] : metadata::SnapshotOf(image)) {
      KELEK_TRY(visit(key, record->SerializeAsString()));
    }
    for (const auto& [place, page] : changes.pages()) {
      KELEK_TRY(visit(HistoryKey(place), page->SerializeAsString()));
    }
    return {};
  };
  // It is built under the name that the old directory will have, and then the two swap.
  const std::string other = fmt::format("{}.before-{}", directory, WallClockMs());
  KELEK_ASSIGN(const Uuid id, raft::SeedNewGroup(other, {.voter = voter,
                                                         .term = last_known_term + kEpochJump,
                                                         .snapshot_index = {image.offset},
                                                         .state = scan}));
  if (!PathExists(directory)) {
    KELEK_TRY(RenameDurably(other, directory));
    return NewHistory{.id = id};
  }
  if (renameat2(AT_FDCWD, other.c_str(), AT_FDCWD, directory.c_str(), RENAME_EXCHANGE) != 0) {
    return FailWithErrno("replace", directory);
  }
  KELEK_TRY(SyncDirectory(directory + "/.."));
  return NewHistory{.id = id, .old_directory = other};
}

}  // namespace kelek::controller
