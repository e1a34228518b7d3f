#ifndef KELEK_BASE_CRC32C_H_
#define KELEK_BASE_CRC32C_H_

#include <cstdint>
#include <string_view>

namespace kelek {

// The CRC32C of `bytes`, continuing from the checksum of the bytes before them.
uint32_t Crc32c(std::string_view bytes, uint32_t so_far = 0);

}  // namespace kelek

#endif  // KELEK_BASE_CRC32C_H_
