#include "base/uuid.h"

#include <absl/strings/escaping.h>
#include <glog/logging.h>
#include <sys/random.h>

#include <array>

#include "base/endian.h"

namespace kelek {

Uuid Uuid::Random() {
  std::array<uint64_t, 2> bits{};
  PCHECK(getentropy(bits.data(), sizeof(bits)) == 0);
  return FromRandomBits(bits[0], bits[1]);
}

Uuid Uuid::FromRandomBits(uint64_t high, uint64_t low) {
  // Text that starts with '-' would read as a flag on a command line.
  constexpr uint64_t kDash = 62;
  if (high >> 58 == kDash) high ^= uint64_t{1} << 63;
  // Version 4, variant 2: this also rules out the small ids that Kafka reserves.
  return {.high = (high & ~uint64_t{0xf000}) | 0x4000, .low = (low >> 2) | (uint64_t{1} << 63)};
}

std::optional<Uuid> Uuid::FromBytes(std::string_view bytes) {
  if (bytes.size() != 16) return std::nullopt;
  return Uuid{.high = LoadBigEndian<uint64_t>(bytes.data()),
              .low = LoadBigEndian<uint64_t>(bytes.data() + 8)};
}

std::optional<Uuid> Uuid::Parse(std::string_view text) {
  std::string bytes;
  if (text.size() != 22 || !absl::WebSafeBase64Unescape({text.data(), text.size()}, &bytes)) {
    return std::nullopt;
  }
  return FromBytes(bytes);
}

std::string Uuid::ToBytes() const {
  std::string bytes(16, '\0');
  StoreBigEndian(bytes.data(), high);
  StoreBigEndian(bytes.data() + 8, low);
  return bytes;
}

std::string Uuid::ToString() const { return absl::WebSafeBase64Escape(ToBytes()); }

}  // namespace kelek
