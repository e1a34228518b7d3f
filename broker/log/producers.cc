#include "broker/log/producers.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "base/result.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using kafka::OrRefusal;
using kafka::Refuse;

// The version of a stored file from which it knows of transactions.
constexpr int16_t kFirstWithTransactions = 2;

std::unexpected<kafka::Refusal> OutOfOrder(const BatchHeader& batch, int32_t expected) {
  return Refuse(kOutOfOrderSequenceNumber, "Producer {} sent sequence {} in place of {}.",
                batch.producer_id, batch.base_sequence, expected);
}

// The batch before this one was refused or truncated, and will be sent again. If this one were
// stored first, librdkafka would report the other as delivered. If it were called out of order,
// librdkafka would renumber its batches, and so store some twice. Every client retries this code.
std::unexpected<kafka::Refusal> SendBothAgain(const BatchHeader& batch) {
  return Refuse(kNotEnoughReplicas, "The log lacks the batch of producer {} before sequence {}.",
                batch.producer_id, batch.base_sequence);
}

}  // namespace

int32_t Producers::StoredBatch::last_sequence() const {
  return WrapSequence(int64_t{base_sequence} + last_offset_delta);
}

int32_t Producers::StoredBatch::next_sequence() const {
  return WrapSequence(int64_t{last_sequence()} + 1);
}

const Producers::Producer* Producers::Find(int64_t producer_id) const {
  const auto found = producers_.find(producer_id);
  return found == producers_.end() ? nullptr : &found->second;
}

void Producers::Expect(const BatchHeader& batch, int64_t now_ms) {
  const Producer* producer = Find(batch.producer_id);
  if (producer != nullptr && producer->has_written) return;
  if (expected_.size() >= kMaxProducers) expected_.clear();
  Expected& expected = expected_[batch.producer_id];
  if (batch.producer_epoch > expected.epoch ||
      (batch.producer_epoch == expected.epoch && batch.base_sequence < expected.lowest_sequence)) {
    expected = {batch.producer_epoch, batch.base_sequence, now_ms};
  }
}

OrRefusal<std::optional<Producers::StoredBatch>> Producers::Check(
    const ValidBatch& batch, const std::optional<Marker>& marker) const {
  const BatchHeader& header = batch.header;
  if (header.producer_id < 0) return std::nullopt;
  const Producer* producer = Find(header.producer_id);
  if (producer != nullptr && header.producer_epoch < producer->epoch) {
    return Refuse(kInvalidProducerEpoch, "Producer {} sent epoch {} after epoch {}.",
                  header.producer_id, header.producer_epoch, producer->epoch);
  }
  if (marker) {
    if (producer != nullptr) KELEK_TRY(CheckMarker(batch, *marker, *producer));
    return std::nullopt;
  }

  const bool has_written = producer != nullptr && producer->has_written;
  OrRefusal<std::optional<StoredBatch>> earlier = std::nullopt;
  if (batch.origin == Origin::kClient && has_written) {
    earlier = CheckSequence(header, *producer);
    if (earlier && *earlier) return earlier;
  }
  KELEK_TRY(CheckTransaction(batch, producer));
  if (batch.follows_unacknowledged && !(has_written && earlier && producer->wrote_since_marker())) {
    return SendBothAgain(header);
  }
  if (batch.origin == Origin::kClient && !has_written) KELEK_TRY(CheckFirstSequence(batch));
  return earlier;
}

kafka::Refusal Producers::ExcuseFirstGap(const BatchHeader& batch, int32_t leader_epoch,
                                         kafka::Refusal refusal) {
  const auto found = producers_.find(batch.producer_id);
  if (refusal.code != kOutOfOrderSequenceNumber || found == producers_.end()) return refusal;
  Producer& producer = found->second;
  const bool is_gap = batch.producer_epoch == producer.epoch && !producer.batches.empty() &&
                      batch.base_sequence > producer.batches.back().next_sequence();
  if (!is_gap || std::exchange(producer.leader_epoch, leader_epoch) == leader_epoch) return refusal;
  return SendBothAgain(batch).error();
}

// One that was forgotten, or whose topic was created again, carries on from where it was.
OrRefusal<> Producers::CheckFirstSequence(const ValidBatch& batch) const {
  const BatchHeader& header = batch.header;
  if (!header.Has(BatchHeader::kTransactional)) return {};
  if (batch.epoch_per_transaction && header.base_sequence != 0) return OutOfOrder(header, 0);
  const auto expected = expected_.find(header.producer_id);
  if (expected != expected_.end() && expected->second.epoch == header.producer_epoch &&
      expected->second.lowest_sequence < header.base_sequence) {
    return OutOfOrder(header, expected->second.lowest_sequence);
  }
  return {};
}

OrRefusal<std::optional<Producers::StoredBatch>> Producers::CheckSequence(
    const BatchHeader& batch, const Producer& producer) {
  const bool carries_on = batch.producer_epoch == producer.epoch && !producer.batches.empty();
  const int32_t expected = carries_on ? producer.batches.back().next_sequence() : 0;
  if (batch.base_sequence == expected) return std::nullopt;
  for (const StoredBatch& stored : producer.batches) {
    // After an abort, librdkafka uses the sequences of unanswered batches again for new records.
    if (stored.base_offset < producer.last_marker) continue;
    if (carries_on && stored.base_sequence == batch.base_sequence &&
        stored.last_offset_delta == batch.last_offset_delta) {
      return stored;
    }
  }
  return OutOfOrder(batch, expected);
}

OrRefusal<> Producers::CheckTransaction(const ValidBatch& batch, const Producer* producer) {
  const BatchHeader& header = batch.header;
  const bool is_open = producer != nullptr && producer->in_transaction();
  if (!header.Has(BatchHeader::kTransactional)) {
    if (!is_open) return {};
    return Refuse(kInvalidTxnState, "Producer {} wrote outside its open transaction.",
                  header.producer_id);
  }
  if (is_open && producer->epoch == header.producer_epoch) return {};
  // A marker since then may have ended the very transaction that the coordinator vouched for.
  if (batch.verified_at && (producer == nullptr || producer->last_marker < *batch.verified_at)) {
    return {};
  }
  return Refuse(kInvalidTxnState, "Producer {} has no transaction that includes the partition.",
                header.producer_id);
}

OrRefusal<> Producers::CheckMarker(const ValidBatch& batch, const Marker& marker,
                                   const Producer& producer) {
  const BatchHeader& header = batch.header;
  // KIP-1228. The last epoch has no next one for its marker to take.
  if (batch.epoch_per_transaction && producer.in_transaction() &&
      header.producer_epoch == producer.epoch &&
      producer.epoch != std::numeric_limits<int16_t>::max()) {
    return Refuse(kInvalidProducerEpoch, "The marker is for an earlier transaction of producer {}.",
                  header.producer_id);
  }
  if (marker.coordinator_epoch < producer.coordinator_epoch) {
    return Refuse(kTransactionCoordinatorFenced, "The coordinator has epoch {}, after epoch {}.",
                  marker.coordinator_epoch, producer.coordinator_epoch);
  }
  if (batch.marker_attempt > 0 &&
      std::pair(marker.coordinator_epoch, batch.marker_attempt) < producer.last_attempt) {
    return Refuse(kTransactionCoordinatorFenced, "A later marker of producer {} has come first.",
                  header.producer_id);
  }
  return {};
}

void Producers::NoteAttempt(const ValidBatch& batch, const Marker& marker) {
  const auto found = producers_.find(batch.header.producer_id);
  if (found == producers_.end() || batch.marker_attempt <= 0) return;
  found->second.last_attempt = {marker.coordinator_epoch, batch.marker_attempt};
}

std::optional<AbortedTransaction> Producers::Record(const BatchHeader& batch,
                                                    const std::optional<Marker>& marker,
                                                    int64_t now_ms) {
  if (batch.producer_id < 0) return std::nullopt;
  if (producers_.size() - unstable_.open_count() >= kMaxProducers) ForgetOldestTenth();
  end_offset_ = batch.last_offset() + 1;

  Producer& producer = producers_[batch.producer_id];
  if (producer.epoch != batch.producer_epoch) producer.batches.clear();
  producer.epoch = batch.producer_epoch;
  producer.last_heard_ms = now_ms;
  producer.last_timestamp = batch.max_timestamp;
  if (marker) return EndTransaction(batch, *marker, producer);
  if (batch.Has(BatchHeader::kControl)) return std::nullopt;

  producer.leader_epoch = batch.leader_epoch;
  if (!std::exchange(producer.has_written, true)) expected_.erase(batch.producer_id);
  if (producer.batches.size() == kBatchesKept) producer.batches.erase(producer.batches.begin());
  producer.batches.push_back(
      {batch.base_sequence, batch.last_offset_delta, batch.base_offset, batch.max_timestamp});
  if (batch.Has(BatchHeader::kTransactional) && !producer.in_transaction()) {
    producer.transaction_start = batch.base_offset;
    unstable_.Open(batch.base_offset);
  }
  return std::nullopt;
}

std::optional<AbortedTransaction> Producers::EndTransaction(const BatchHeader& batch,
                                                            const Marker& marker,
                                                            Producer& producer) {
  producer.coordinator_epoch = marker.coordinator_epoch;
  producer.last_marker = batch.base_offset;
  if (!producer.in_transaction()) return std::nullopt;
  const int64_t first_offset = std::exchange(producer.transaction_start, -1);
  unstable_.End(first_offset, batch.base_offset);
  if (marker.commit) return std::nullopt;
  return AbortedTransaction{batch.producer_id, first_offset, batch.base_offset,
                            unstable_.FirstOpen(end_offset_)};
}

void Producers::ForgetSilentSince(int64_t time_ms) {
  absl::erase_if(producers_, [&](const auto& each) {
    return each.second.last_heard_ms <= time_ms && !each.second.in_transaction();
  });
  absl::erase_if(expected_, [&](const auto& each) { return each.second.last_heard_ms <= time_ms; });
  if (producers_.empty()) producers_.rehash(0);
  if (expected_.empty()) expected_.rehash(0);
}

void Producers::ForgetOldestTenth() {
  std::vector<std::pair<int64_t, int64_t>> by_offset;
  by_offset.reserve(producers_.size());
  for (const auto& [id, producer] : producers_) {
    if (producer.in_transaction()) continue;
    const int64_t last_data = producer.batches.empty() ? -1 : producer.batches.back().base_offset;
    by_offset.emplace_back(std::max(last_data, producer.last_marker), id);
  }
  const auto kept = by_offset.begin() + kMaxProducers / 10;
  std::ranges::nth_element(by_offset, kept);
  std::for_each(by_offset.begin(), kept, [&](const auto& each) { producers_.erase(each.second); });
}

bool Producers::HasOpenTransaction(int64_t producer_id, int16_t epoch) const {
  const Producer* producer = Find(producer_id);
  return producer != nullptr && producer->in_transaction() && producer->epoch == epoch;
}

std::vector<ProducerSummary> Producers::Describe() const {
  std::vector<ProducerSummary> summaries;
  summaries.reserve(producers_.size());
  for (const auto& [id, producer] : producers_) {
    summaries.push_back({id, producer.epoch,
                         producer.batches.empty() ? -1 : producer.batches.back().last_sequence(),
                         producer.last_timestamp, producer.coordinator_epoch,
                         producer.transaction_start});
  }
  std::ranges::sort(summaries, {}, &ProducerSummary::producer_id);
  return summaries;
}

std::vector<int64_t> Producers::LastBatchesOf(std::span<const ProducerSummary> wanted) const {
  std::vector<int64_t> offsets;
  for (const ProducerSummary& each : wanted) {
    const Producer* producer = Find(each.producer_id);
    if (producer == nullptr) continue;
    if (!producer->batches.empty()) offsets.push_back(producer->batches.back().base_offset);
    if (producer->last_marker >= 0) offsets.push_back(producer->last_marker);
  }
  std::ranges::sort(offsets);
  return offsets;
}

void Producers::ReadFrom(kafka::Reader& in) {
  const bool has_transactions = in.version() >= kFirstWithTransactions;
  uint32_t count = 0;
  for (in.Read(count); count > 0 && in.fault() == nullptr; --count) {
    int64_t id = 0;
    uint8_t batches = 0;
    Producer producer;
    in.ReadAll(id, producer.epoch, producer.last_heard_ms, batches);
    producer.batches.resize(std::min<size_t>(batches, kBatchesKept));
    for (StoredBatch& batch : producer.batches) {
      in.ReadAll(batch.base_sequence, batch.last_offset_delta, batch.base_offset,
                 batch.max_timestamp);
      producer.last_timestamp = batch.max_timestamp;
      end_offset_ = std::max(end_offset_, batch.base_offset + batch.last_offset_delta + 1);
    }
    producer.has_written = true;
    if (has_transactions) {
      in.ReadAll(producer.has_written, producer.last_timestamp, producer.coordinator_epoch,
                 producer.transaction_start, producer.last_marker);
    }
    if (producer.in_transaction()) unstable_.Open(producer.transaction_start);
    producers_[id] = std::move(producer);
  }
  if (has_transactions) in.ReadAll(unstable_, end_offset_);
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
    out.WriteAll(producer.has_written, producer.last_timestamp, producer.coordinator_epoch,
                 producer.transaction_start, producer.last_marker);
  }
  out.WriteAll(unstable_, end_offset_);
}

}  // namespace kelek::broker
