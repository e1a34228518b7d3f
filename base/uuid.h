#ifndef KELEK_BASE_UUID_H_
#define KELEK_BASE_UUID_H_

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace kelek {

// A 128-bit id. All zeros means "none". Its text is Kafka's: 22 characters of URL-safe base64.
struct Uuid {
  uint64_t high = 0;
  uint64_t low = 0;

  static Uuid Random();
  // A well-formed id from any 128 random bits, for callers that bring their own generator.
  static Uuid FromRandomBits(uint64_t high, uint64_t low);
  // From exactly 16 big-endian bytes.
  static std::optional<Uuid> FromBytes(std::string_view bytes);
  static std::optional<Uuid> Parse(std::string_view text);

  bool is_nil() const { return high == 0 && low == 0; }
  std::string ToBytes() const;
  std::string ToString() const;

  auto operator<=>(const Uuid&) const = default;

  template <typename H>
  friend H AbslHashValue(H state, const Uuid& id) {
    return H::combine(std::move(state), id.high, id.low);
  }
};

}  // namespace kelek

#endif  // KELEK_BASE_UUID_H_
