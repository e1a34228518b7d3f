// Any bytes are either refused as a batch, or stored as one that would be accepted again.
#include <glog/logging.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/log/testing.h"
#include "broker/log/validation.h"

namespace kelek::broker {
namespace {

void Validate(std::string_view batch, const LogConfig& config) {
  constexpr int64_t kNowMs = 1'000'000;
  const auto valid = ValidateBatch(batch, config, kNowMs);
  if (!valid) return;
  std::string stored(BatchHeader::kSize, '\0');
  valid->header.Store(stored.data());
  stored += valid->body();
  CHECK(ValidateBatch(stored, config, kNowMs));
}

void Fuzz(std::string_view input) {
  if (input.size() < 2) return;
  const auto choices = static_cast<uint8_t>(input[0]);
  const int32_t count = 1 + static_cast<uint8_t>(input[1]) % 4;
  input.remove_prefix(2);
  LogConfig config = {.compacted = (choices & 0x20) != 0, .log_append_time = (choices & 0x40) != 0};
  if ((choices & 0x80) != 0) config.codec = Codec::kLz4;
  Validate(input, config);

  // Mutation would never get past the checksum, so it is made right for a header and for a body.
  if (input.size() >= BatchHeader::kSize) {
    Validate(SealBatch(BatchHeader::Load(input.data()), input.substr(BatchHeader::kSize)), config);
  }
  BatchHeader header = With(static_cast<Codec>(choices % 5));
  header.record_count = count;
  header.last_offset_delta = count - 1;
  Validate(SealBatch(header, input), config);
  Validate(SealBatch(header, Compress(header.codec(), input)), config);
}

}  // namespace
}  // namespace kelek::broker

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  kelek::broker::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
