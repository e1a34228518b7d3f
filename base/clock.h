#ifndef KELEK_BASE_CLOCK_H_
#define KELEK_BASE_CLOCK_H_

#include <chrono>
#include <cstdint>

namespace kelek {

// Timeouts and leases use the monotonic clock. State machines take an Instant as input.
using Instant = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;
using Millis = std::chrono::milliseconds;
using Seconds = std::chrono::seconds;

inline constexpr Instant kNever = Instant::max();

inline Instant Now() { return std::chrono::steady_clock::now(); }

// Milliseconds since the Unix epoch. It can jump, so it is for timestamps only.
inline int64_t WallClockMs() {
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<Millis>(since_epoch).count();
}

}  // namespace kelek

#endif  // KELEK_BASE_CLOCK_H_
