#ifndef KELEK_BROKER_LOG_TESTING_H_
#define KELEK_BROKER_LOG_TESTING_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/log/batch.h"
#include "proto/kafka/writer.h"

namespace kelek::broker {

struct TestRecord {
  std::optional<std::string> key;
  std::string value;
  int64_t timestamp = 1000;
};

inline std::string EncodeRecords(const std::vector<TestRecord>& records) {
  const auto add = [](std::string& to, int64_t value) {
    kafka::AppendVarint(to, static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63));
  };
  std::string body;
  for (int64_t index = 0; const auto& [key, value, timestamp] : records) {
    std::string record(1, '\0');
    add(record, timestamp - records.front().timestamp);
    add(record, index++);
    add(record, key ? std::ssize(*key) : -1);
    record += key.value_or("");
    add(record, std::ssize(value));
    record += value;
    add(record, /*value=*/0);
    add(body, std::ssize(record));
    body += record;
  }
  return body;
}

inline std::string SealBatch(BatchHeader header, std::string_view body) {
  header.Seal(body);
  std::string batch(BatchHeader::kSize, '\0');
  header.Store(batch.data());
  return batch.append(body);
}

// A batch as a producer sends it. `header` gives the codec and the producer's identity.
inline std::string MakeBatch(const std::vector<TestRecord>& records, BatchHeader header = {}) {
  header.record_count = static_cast<int32_t>(records.size());
  header.last_offset_delta = header.record_count - 1;
  header.base_timestamp = records.front().timestamp;
  for (const TestRecord& record : records) {
    header.max_timestamp = std::max(header.max_timestamp, record.timestamp);
  }
  return SealBatch(header, Compress(header.codec(), EncodeRecords(records)));
}

inline std::string BatchOfSize(size_t value_bytes, BatchHeader header = {}) {
  return MakeBatch({{.value = std::string(value_bytes, 'v')}}, header);
}

inline BatchHeader With(Codec codec) { return {.attributes = std::to_underlying(codec)}; }

inline BatchHeader From(int64_t producer, int32_t sequence, int16_t epoch = 0) {
  return {.producer_id = producer, .producer_epoch = epoch, .base_sequence = sequence};
}

// Of the whole batches in `bytes`.
inline std::vector<int64_t> BaseOffsets(std::string_view bytes) {
  std::vector<int64_t> offsets;
  while (bytes.size() >= BatchHeader::kSize) {
    const auto header = BatchHeader::Load(bytes.data());
    if (header.size() > bytes.size()) break;
    offsets.push_back(header.base_offset);
    bytes.remove_prefix(header.size());
  }
  return offsets;
}

// Kafka's name for what became of a request.
template <typename T, typename E>
std::string_view CodeOf(const std::expected<T, E>& result) {
  return Name(result ? kafka::ErrorCode::kNone : result.error().code);
}

}  // namespace kelek::broker

#endif  // KELEK_BROKER_LOG_TESTING_H_
