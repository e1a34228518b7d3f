#include "broker/log/producers.h"

#include <algorithm>
#include <limits>
#include <vector>

namespace kelek::broker {

using enum kafka::ErrorCode;
using kafka::Refuse;

int32_t Producers::StoredBatch::next_sequence() const {
  // Sequences go from 2^31 - 1 back to 0.
  return static_cast<int32_t>((int64_t{base_sequence} + last_offset_delta + 1) &
                              std::numeric_limits<int32_t>::max());
}

kafka::OrRefusal<std::optional<Producers::StoredBatch>> Producers::Check(
    const BatchHeader& batch) const {
  if (batch.producer_id < 0) return std::nullopt;
  const auto found = producers_.find(batch.producer_id);
  // One that was forgotten, or whose topic was created again, carries on from where it was.
  if (found == producers_.end()) return std::nullopt;

  const Producer& producer = found->second;
  if (batch.producer_epoch < producer.epoch) {
    return Refuse(kInvalidProducerEpoch, "Producer {} sent epoch {} after epoch {}.",
                  batch.producer_id, batch.producer_epoch, producer.epoch);
  }
  const bool same_epoch = batch.producer_epoch == producer.epoch;
  const int32_t expected = same_epoch ? producer.batches.back().next_sequence() : 0;
  if (batch.base_sequence == expected) return std::nullopt;
  for (const StoredBatch& stored : producer.batches) {
    if (same_epoch && stored.base_sequence == batch.base_sequence &&
        stored.last_offset_delta == batch.last_offset_delta) {
      return stored;
    }
  }
  return Refuse(kOutOfOrderSequenceNumber, "Producer {} sent sequence {} in place of {}.",
                batch.producer_id, batch.base_sequence, expected);
}

void Producers::Record(const BatchHeader& batch, int64_t now_ms) {
  if (batch.producer_id < 0 || batch.Has(BatchHeader::kControl)) return;
  Producer& producer = producers_[batch.producer_id];
  if (producer.epoch != batch.producer_epoch) producer.batches.clear();
  if (producer.batches.size() == kBatchesKept) producer.batches.erase(producer.batches.begin());
  producer.epoch = batch.producer_epoch;
  producer.last_heard_ms = now_ms;
  producer.batches.push_back(
      {batch.base_sequence, batch.last_offset_delta, batch.base_offset, batch.max_timestamp});
  if (producers_.size() > kMaxProducers) ForgetOldestTenth();
}

void Producers::ForgetSilentSince(int64_t time_ms) {
  absl::erase_if(producers_,
                 [&](const auto& each) { return each.second.last_heard_ms <= time_ms; });
  if (producers_.empty()) producers_.rehash(0);
}

void Producers::ForgetOldestTenth() {
  std::vector<std::pair<int64_t, int64_t>> by_offset;
  by_offset.reserve(producers_.size());
  for (const auto& [id, producer] : producers_) {
    by_offset.emplace_back(producer.batches.back().base_offset, id);
  }
  const auto kept = by_offset.begin() + kMaxProducers / 10;
  std::ranges::nth_element(by_offset, kept);
  std::for_each(by_offset.begin(), kept, [&](const auto& each) { producers_.erase(each.second); });
}

void Producers::ReadFrom(kafka::Reader& in) {
  uint32_t count = 0;
  for (in.Read(count); count > 0 && in.fault() == nullptr; --count) {
    int64_t id = 0;
    uint8_t batches = 0;
    Producer producer;
    in.ReadAll(id, producer.epoch, producer.last_heard_ms, batches);
    producer.batches.resize(std::clamp<size_t>(batches, 1, kBatchesKept));
    for (StoredBatch& batch : producer.batches) {
      in.ReadAll(batch.base_sequence, batch.last_offset_delta, batch.base_offset,
                 batch.max_timestamp);
    }
    producers_[id] = std::move(producer);
  }
}

void Producers::WriteTo(kafka::Writer& out) const {
  out.Write(static_cast<uint32_t>(producers_.size()));
  for (const auto& [id, producer] : producers_) {
    out.WriteAll(id, producer.epoch, producer.last_heard_ms,
                 static_cast<uint8_t>(producer.batches.size()));
    for (const StoredBatch& batch : producer.batches) {
      out.WriteAll(batch.base_sequence, batch.last_offset_delta, batch.base_offset,
                   batch.max_timestamp);
    }
  }
}

}  // namespace kelek::broker
