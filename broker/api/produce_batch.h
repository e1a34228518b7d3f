#ifndef KELEK_BROKER_API_PRODUCE_BATCH_H_
#define KELEK_BROKER_API_PRODUCE_BATCH_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "broker/log/validation.h"
#include "proto/kafka/produce.h"

namespace kelek::broker {

// The versions of Produce that brought something new.
namespace produce_version {
inline constexpr int16_t kFormat2 = 3;
inline constexpr int16_t kStorageError = 4;
inline constexpr int16_t kZstd = 7;
inline constexpr int16_t kAbortableError = 11;
inline constexpr int16_t kEpochPerTransaction = 12;
inline constexpr int16_t kTopicIds = 13;
}  // namespace produce_version

inline std::string_view RecordsOf(const kafka::ProduceRequest::Partition& partition) {
  return partition.records ? std::get<std::string_view>(*partition.records) : "";
}

// What a producer sent for one partition, made fit to store. Nothing if that takes more than
// `work_budget`, which is null off the event loop. Records at fault are listed in `answer`.
kafka::OrRefusal<std::optional<ValidBatch>> AdmitBatch(std::string_view records, int16_t version,
                                                       const LogConfig& config, size_t* work_budget,
                                                       kafka::ProduceResponse::Partition& answer);

// A refusal in terms that a producer of that version acts on rightly.
kafka::Refusal ForProducer(kafka::Refusal refusal, int16_t version);

}  // namespace kelek::broker

#endif  // KELEK_BROKER_API_PRODUCE_BATCH_H_
