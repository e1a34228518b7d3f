#include "broker/api/pipeline.h"

#include <absl/hash/hash.h>

#include <cstdint>
#include <string_view>

#include "broker/api/produce_batch.h"
#include "broker/log/batch.h"

namespace kelek::broker {

bool Pipeline::Add(const kafka::ProduceRequest::Topic& topic,
                   const kafka::ProduceRequest::Partition& partition) {
  const std::string_view records = RecordsOf(partition);
  if (records.size() < BatchHeader::kSize) return false;
  const BatchHeader batch = BatchHeader::Load(records.data());
  if (batch.magic != BatchHeader::kMagic || batch.producer_id < 0) return false;

  const auto place = [&](int64_t sequence) {
    return absl::HashOf(topic.name, topic.topic_id, partition.index, batch.producer_id,
                        batch.producer_epoch, WrapSequence(sequence));
  };
  const bool follows = ends_.erase(place(batch.base_sequence)) > 0;
  if (ends_.size() >= kMaxEnds) ends_.clear();
  ends_.insert(place(int64_t{batch.base_sequence} + batch.last_offset_delta + 1));
  return follows;
}

}  // namespace kelek::broker
