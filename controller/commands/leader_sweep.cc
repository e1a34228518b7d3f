#include "controller/commands/leader_sweep.h"

#include <algorithm>
#include <optional>

#include "controller/commands/partition_records.h"

namespace kelek::controller {
namespace {

using metadata::Partition;

// A slice ends after about this many replicas, which keeps its records under a megabyte.
constexpr int64_t kSliceReplicas = 64'000;
constexpr int64_t kCostOfChunk = 8;  // Stands for looking at it, and for its record's header.

// Only a replica that was in sync may lead. If none of them is live, the partition goes offline and
// keeps its ISR, so that it knows whom to wait for. The result may point into `live_isr`.
std::optional<Partition> Reconcile(const Image& image, const Partition& before,
                                   std::vector<BrokerId>& live_isr) {
  live_isr.clear();
  for (const BrokerId id : before.isr) {
    if (image.IsLive(id)) live_isr.push_back(id);
  }
  Partition after = before;
  if (live_isr.empty()) {
    after.leader = metadata::kNoLeader;
  } else {
    after.isr = live_isr;
    if (std::ranges::count(live_isr, before.leader) == 0) {
      after.leader = *std::ranges::find_first_of(before.replicas, live_isr);
    }
  }
  if (after.leader == before.leader && after.isr.size() == before.isr.size()) return std::nullopt;
  if (after.leader != before.leader) ++after.leader_epoch;
  ++after.partition_epoch;
  return after;
}

}  // namespace

void LeaderSweep::StartForAll() {
  *this = {};
  all_ = true;
}

void LeaderSweep::StartFor(BrokerId broker) {
  brokers_.insert(broker);
  next_topic_ = {};
  next_chunk_ = 0;
}

bool LeaderSweep::Concerns(const metadata::PartitionChunk& chunk) const {
  return std::ranges::any_of(chunk.brokers(), [this](BrokerId id) { return Concerns(id); });
}

Records LeaderSweep::Step(const Image& image) {
  Records records;
  PartitionRecords packed(records);
  std::vector<BrokerId> live_isr;
  int64_t budget = kSliceReplicas;
  for (auto topic = image.topics.LowerBound(next_topic_); !topic.done(); ++topic) {
    if (std::exchange(next_topic_, topic.key()) != topic.key()) next_chunk_ = 0;
    const auto chunks = topic.value()->partitions.chunks();
    for (; next_chunk_ < chunks.size(); ++next_chunk_) {
      if (budget <= 0) return records;
      budget -= kCostOfChunk;
      const metadata::PartitionChunk& chunk = *chunks[next_chunk_];
      if (!Concerns(chunk)) continue;
      for (int32_t index = chunk.begin_index(); index < chunk.end_index(); ++index) {
        const Partition partition = chunk[index];
        budget -= std::ssize(partition.replicas);
        if (const auto changed = Reconcile(image, partition, live_isr)) {
          packed.Add(topic.key(), *changed);
        }
      }
    }
  }
  *this = {};
  return records;
}

}  // namespace kelek::controller
