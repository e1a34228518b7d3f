#ifndef KELEK_BROKER_LOG_VALIDATION_H_
#define KELEK_BROKER_LOG_VALIDATION_H_

#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/log/batch.h"
#include "broker/log/config.h"
#include "proto/kafka/error_code.h"

namespace kelek::broker {

// A coordinator's batches have no sequence numbers to check, and may be markers.
enum class Origin : uint8_t { kClient, kCoordinator };

// A batch that is fit to be stored once it has an offset and a leader epoch.
struct ValidBatch {
  BatchHeader header;
  std::string_view received_body;
  std::string own_body;  // If the broker made the batch, or the topic asks for another codec.
  Origin origin = Origin::kClient;
  // The log's end before the coordinator confirmed that the partition is in the transaction. Only
  // with this can a batch open one.
  std::optional<int64_t> verified_at;
  // The transaction follows the second part of KIP-890: it has an epoch of its own, and its marker
  // has the next.
  bool epoch_per_transaction = false;
  // Its producer may send the batch before it again, so it must not be stored without that one.
  bool follows_unacknowledged = false;
  // The number of the coordinator's attempt that brought this marker, or 0.
  int64_t marker_attempt = 0;

  std::string_view body() const { return own_body.empty() ? received_body : own_body; }
  // The header and the body, as they are sent.
  std::string Encode() const;
};

struct BatchRefusal {
  kafka::ErrorCode code;
  std::string message;
  // The records at fault, if the rest are good. The Java producer reports each to its sender.
  std::vector<int32_t> records;
  // Not a verdict: the batch needs more work than the caller allowed.
  bool over_budget = false;
};

// Checks what a producer sent for one partition, in place. The result refers to `records`.
//
// Unless `work_budget` is null, decompressing takes from it and stops when it runs out. It counts
// bytes, with those of slow codecs weighted.
std::expected<ValidBatch, BatchRefusal> ValidateBatch(std::string_view records,
                                                      const LogConfig& config, int64_t now_ms,
                                                      size_t* work_budget = nullptr);

}  // namespace kelek::broker

#endif  // KELEK_BROKER_LOG_VALIDATION_H_
