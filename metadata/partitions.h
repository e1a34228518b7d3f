#ifndef KELEK_METADATA_PARTITIONS_H_
#define KELEK_METADATA_PARTITIONS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "base/cow.h"

namespace kelek::metadata {

using BrokerId = int32_t;

inline constexpr BrokerId kNoLeader = -1;

// A view of one partition, valid as long as what it was read from.
struct Partition {
  int32_t index = 0;
  BrokerId leader = kNoLeader;
  int32_t leader_epoch = 0;     // Grows when the leader changes.
  int32_t partition_epoch = 0;  // Grows when anything changes.
  std::span<const BrokerId> replicas;
  std::span<const BrokerId> isr;
};

// Consecutive partitions packed into one array: about 48 bytes each with three replicas. A chunk is
// the unit that images share, that snapshots store and that a search by broker can skip.
class PartitionChunk {
 public:
  static constexpr int32_t kCapacity = 128;

  PartitionChunk() = default;
  explicit PartitionChunk(std::span<const Partition> consecutive);

  int32_t begin_index() const { return begin_index_; }
  int32_t end_index() const { return begin_index_ + size_; }
  // By its index in the topic.
  Partition operator[](int32_t index) const;
  // Every broker with a replica here, ascending.
  std::span<const BrokerId> brokers() const { return std::span(words_).subspan(words_[size_]); }

 private:
  int32_t begin_index_ = 0;
  int32_t size_ = 0;
  // Where each partition starts, and where the last one ends; the partitions; the brokers.
  std::vector<int32_t> words_;
};

// The partitions of a topic.
class Partitions {
 public:
  int32_t size() const { return chunks_.empty() ? 0 : chunks_.back()->end_index(); }
  bool contains(int32_t index) const { return index >= 0 && index < size(); }
  Partition operator[](int32_t index) const {
    return (*chunks_[index / PartitionChunk::kCapacity])[index];
  }

  // A chunk that compares equal in two images has not changed between them.
  std::span<const Cow<PartitionChunk>> chunks() const { return chunks_; }

  // Replaces or appends. The indexes ascend, and those appended leave no gap.
  void Put(std::span<const Partition> changed);

 private:
  std::vector<Cow<PartitionChunk>> chunks_;
};

}  // namespace kelek::metadata

#endif  // KELEK_METADATA_PARTITIONS_H_
