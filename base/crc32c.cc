#include "base/crc32c.h"

#include <isa-l/crc.h>

namespace kelek {

uint32_t Crc32c(std::string_view bytes, uint32_t so_far) {
  constexpr size_t kStepBytes = size_t{1} << 30;  // ISA-L takes the length as an int.
  uint32_t state = ~so_far;
  while (!bytes.empty()) {
    const std::string_view step = bytes.substr(0, kStepBytes);
    auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(step.data()));
    state = crc32_iscsi(data, static_cast<int>(step.size()), state);
    bytes.remove_prefix(step.size());
  }
  return ~state;
}

}  // namespace kelek
