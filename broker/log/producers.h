#ifndef KELEK_BROKER_LOG_PRODUCERS_H_
#define KELEK_BROKER_LOG_PRODUCERS_H_

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "broker/log/aborted.h"
#include "broker/log/batch.h"
#include "broker/log/records.h"
#include "broker/log/unstable.h"
#include "broker/log/validation.h"
#include "proto/kafka/reader.h"
#include "proto/kafka/writer.h"

namespace kelek::broker {

struct ProducerSummary {
  int64_t producer_id = kNoProducer;
  int16_t epoch = -1;
  int32_t last_sequence = -1;
  int64_t last_timestamp = kNoTimestamp;
  int32_t coordinator_epoch = -1;
  int64_t transaction_start_offset = -1;  // Of the open one.

  bool operator==(const ProducerSummary&) const = default;
};

// What one partition remembers of its idempotent and transactional producers. Replaying the stored
// batches through Record gives the same state.
class Producers {
 public:
  // Clients keep no more batches than this in flight.
  static constexpr size_t kBatchesKept = 5;
  // Past this many with no open transaction, the tenth that has been silent longest is forgotten.
  static constexpr size_t kMaxProducers = 50'000;

  struct StoredBatch {
    int32_t base_sequence = 0;
    int32_t last_offset_delta = 0;
    int64_t base_offset = 0;
    int64_t max_timestamp = 0;

    int32_t last_sequence() const;
    int32_t next_sequence() const;
  };

  // Notes a batch that waits for its coordinator's word. If that is a retriable error, a later
  // batch of a producer that is new here must not be taken for its first.
  void Expect(const BatchHeader& batch, int64_t now_ms);
  // The earlier copy if the batch is a retry, nothing if it is to be appended.
  kafka::OrRefusal<std::optional<StoredBatch>> Check(const ValidBatch& batch,
                                                     const std::optional<Marker>& marker) const;
  // Call with Check's refusal. The first gap that a leader sees from a producer may be of batches
  // that went to the leader before, so that one is refused in a way that brings them here.
  kafka::Refusal ExcuseFirstGap(const BatchHeader& batch, int32_t leader_epoch,
                                kafka::Refusal refusal);
  // Call once the batch is in the log, with its offset. Returns the transaction that it aborts.
  std::optional<AbortedTransaction> Record(const BatchHeader& batch,
                                           const std::optional<Marker>& marker, int64_t now_ms);
  // Call after Record. No batch stores this, so replaying does not bring it back.
  void NoteAttempt(const ValidBatch& batch, const Marker& marker);
  // Spares those with an open transaction.
  void ForgetSilentSince(int64_t time_ms);

  // Call when the high watermark has moved.
  void Settle(int64_t high_watermark) { unstable_.Settle(high_watermark); }
  int64_t LastStableOffset(int64_t high_watermark) const {
    return unstable_.FirstUnstable(high_watermark);
  }

  bool HasOpenTransaction(int64_t producer_id, int16_t epoch) const;
  // By producer id.
  std::vector<ProducerSummary> Describe() const;
  // The base offsets of the last data and the last marker of each of these producers, sorted.
  std::vector<int64_t> LastBatchesOf(std::span<const ProducerSummary> wanted) const;
  // No batch from here on has changed the state.
  int64_t end_offset() const { return end_offset_; }
  size_t size() const { return producers_.size(); }

  void ReadFrom(kafka::Reader& in);
  void WriteTo(kafka::Writer& out) const;

 private:
  struct Producer {
    int16_t epoch = -1;
    bool has_written = false;  // If only its markers were seen, its sequence is unknown.
    int32_t coordinator_epoch = -1;
    int32_t leader_epoch = -1;  // Of its last batch or excused gap. Not stored.
    int64_t last_heard_ms = 0;
    int64_t last_timestamp = kNoTimestamp;
    int64_t transaction_start = -1;
    int64_t last_marker = -1;
    std::pair<int32_t, int64_t> last_attempt;  // The coordinator's epoch, and its number.
    absl::InlinedVector<StoredBatch, kBatchesKept> batches;  // Of this epoch, oldest first.

    bool in_transaction() const { return transaction_start >= 0; }
    bool wrote_since_marker() const {
      return !batches.empty() && batches.back().base_offset > last_marker;
    }
  };

  struct Expected {
    int16_t epoch = -1;
    int32_t lowest_sequence = 0;
    int64_t last_heard_ms = 0;
  };

  const Producer* Find(int64_t producer_id) const;
  kafka::OrRefusal<> CheckFirstSequence(const ValidBatch& batch) const;
  static kafka::OrRefusal<std::optional<StoredBatch>> CheckSequence(const BatchHeader& batch,
                                                                    const Producer& producer);
  static kafka::OrRefusal<> CheckTransaction(const ValidBatch& batch, const Producer* producer);
  static kafka::OrRefusal<> CheckMarker(const ValidBatch& batch, const Marker& marker,
                                        const Producer& producer);
  std::optional<AbortedTransaction> EndTransaction(const BatchHeader& batch, const Marker& marker,
                                                   Producer& producer);
  void ForgetOldestTenth();

  absl::flat_hash_map<int64_t, Producer> producers_;
  absl::flat_hash_map<int64_t, Expected> expected_;
  UnstableTransactions unstable_;
  int64_t end_offset_ = 0;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_LOG_PRODUCERS_H_
