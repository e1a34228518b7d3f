#ifndef KELEK_BROKER_LOG_VALIDATION_H_
#define KELEK_BROKER_LOG_VALIDATION_H_

#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <vector>

#include "broker/log/batch.h"
#include "broker/log/config.h"
#include "proto/kafka/error_code.h"

namespace kelek::broker {

// A producer's batch, fit to be stored once it has an offset and a leader epoch.
struct ValidBatch {
  BatchHeader header;
  std::string_view received_body;
  std::string recompressed_body;  // Only if the topic asks for another codec.

  std::string_view body() const {
    return recompressed_body.empty() ? received_body : recompressed_body;
  }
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
