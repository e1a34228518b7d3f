#ifndef KELEK_BROKER_LOG_BATCH_H_
#define KELEK_BROKER_LOG_BATCH_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/endian.h"
#include "broker/log/compression.h"

namespace kelek::broker {

inline constexpr int64_t kNoTimestamp = -1;
inline constexpr int64_t kNoProducer = -1;

// The fixed part of a record batch in Kafka's format 2. docs/log-format.md has the layout.
struct BatchHeader {
  static constexpr size_t kSize = 61;
  // The base offset and the length field, which the length does not count.
  static constexpr size_t kPrefixSize = 12;
  static constexpr size_t kMagicAt = 16;
  static constexpr size_t kChecksumStart = 21;
  static constexpr int8_t kMagic = 2;
  // Far beyond any real log, and low enough that sums of offsets cannot overflow.
  static constexpr int64_t kMaxOffset = int64_t{1} << 62;

  // Bits of `attributes`.
  static constexpr uint16_t kCodecMask = 0x07;
  static constexpr uint16_t kLogAppendTime = 0x08;
  static constexpr uint16_t kTransactional = 0x10;
  static constexpr uint16_t kControl = 0x20;
  static constexpr uint16_t kDeleteHorizon = 0x40;

  int64_t base_offset = 0;
  int32_t length = 0;
  int32_t leader_epoch = -1;
  int8_t magic = kMagic;
  uint32_t checksum = 0;
  uint16_t attributes = 0;
  int32_t last_offset_delta = 0;
  int64_t base_timestamp = kNoTimestamp;
  int64_t max_timestamp = kNoTimestamp;
  int64_t producer_id = kNoProducer;
  int16_t producer_epoch = -1;
  int32_t base_sequence = -1;
  int32_t record_count = 0;

  // Both touch exactly kSize bytes.
  static BatchHeader Load(const char* from);
  void Store(char* to) const;

  // Whether it could be the start of a batch. Says nothing of the checksum.
  bool IsPlausible() const {
    return magic == kMagic && length >= int32_t{kSize - kPrefixSize} && last_offset_delta >= 0 &&
           base_offset >= 0 && base_offset <= kMaxOffset;
  }
  // Sets the length and the checksum for the records that are to follow.
  void Seal(std::string_view body);

  size_t size() const { return kPrefixSize + static_cast<uint32_t>(length); }
  int64_t last_offset() const { return base_offset + last_offset_delta; }
  Codec codec() const { return static_cast<Codec>(attributes & kCodecMask); }
  bool Has(uint16_t attribute) const { return (attributes & attribute) != 0; }
};

// Sequences go from 2^31 - 1 back to 0.
inline int32_t WrapSequence(int64_t sequence) { return static_cast<int32_t>(sequence & INT32_MAX); }

using NullableBytes = std::optional<std::string_view>;

struct Record {
  int64_t offset = 0;
  int64_t timestamp = kNoTimestamp;
  NullableBytes key;
  NullableBytes value;
  std::string_view headers;  // Still encoded, with their count. No broker looks inside.
};

// Walks the uncompressed records of a batch without copying them. The bytes are not trusted.
class RecordCursor {
 public:
  RecordCursor(std::string_view body, const BatchHeader& header)
      : at_(body.data()),
        end_(body.data() + body.size()),
        base_offset_(header.base_offset),
        base_timestamp_(header.base_timestamp) {}

  bool done() const { return at_ == end_; }
  // Nothing if the record is malformed, after which the cursor is of no further use.
  std::optional<Record> Next();

 private:
  const char* at_;
  const char* end_;
  int64_t base_offset_;
  int64_t base_timestamp_;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_LOG_BATCH_H_
