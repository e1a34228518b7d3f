#ifndef KELEK_BASE_ENDIAN_H_
#define KELEK_BASE_ENDIAN_H_

#include <array>
#include <bit>
#include <concepts>
#include <cstring>
#include <string>

namespace kelek {

static_assert(std::endian::native == std::endian::little);

template <std::integral T>
T LoadBigEndian(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof(value));
  return std::byteswap(value);
}

template <std::integral T>
void StoreBigEndian(char* to, T value) {
  value = std::byteswap(value);
  std::memcpy(to, &value, sizeof(value));
}

template <std::integral T>
void AppendBigEndian(std::string& to, T value) {
  std::array<char, sizeof(T)> bytes;
  StoreBigEndian(bytes.data(), value);
  to.append(bytes.data(), bytes.size());
}

}  // namespace kelek

#endif  // KELEK_BASE_ENDIAN_H_
