#include "broker/api/pipeline.h"

#include <absl/hash/hash.h>

#include <cstdint>
#include <string_view>

#include "broker/api/produce_batch.h"
#include "broker/log/batch.h"
#include "proto/kafka/topic_name.h"

namespace kelek::broker {

Pipeline::Place Pipeline::Add(const kafka::ProduceRequest::Topic& topic,
                              const kafka::ProduceRequest::Partition& partition) {
  const std::string_view records = RecordsOf(partition);
  if (records.size() < BatchHeader::kSize) return {};
  const BatchHeader batch = BatchHeader::Load(records.data());
  if (batch.magic != BatchHeader::kMagic || batch.producer_id < 0) return {};

  const std::string_view name = std::string_view(topic.name).substr(0, kafka::kMaxTopicNameBytes);
  const size_t stream =
      absl::HashOf(name, topic.topic_id, partition.index, batch.producer_id, batch.producer_epoch);
  const size_t start = absl::HashOf(stream, batch.base_sequence);
  const size_t end = absl::HashOf(
      stream, WrapSequence(int64_t{batch.base_sequence} + batch.last_offset_delta + 1));

  const std::lock_guard lock(mutex_);
  const bool follows_unacknowledged = ends_.erase(start) > 0;
  if (ends_.size() >= kMaxBatches) ends_.clear();
  ends_.insert(end);
  return {follows_unacknowledged, end};
}

void Pipeline::OnAcknowledged(const Place& place) {
  if (!place.end) return;
  const std::lock_guard lock(mutex_);
  ends_.erase(*place.end);
}

}  // namespace kelek::broker
