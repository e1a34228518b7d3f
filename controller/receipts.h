#ifndef KELEK_CONTROLLER_RECEIPTS_H_
#define KELEK_CONTROLLER_RECEIPTS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "base/cow.h"
#include "base/persistent_map.h"
#include "controller/stored.pb.h"

namespace kelek::controller {

// The answers to recent changes, by request id. Copies share structure, as images do.
class Receipts {
 public:
  static constexpr int64_t kKeepMs = int64_t{15} * 60 * 1000;
  static constexpr size_t kMaxCount = 250'000;
  static constexpr size_t kMaxBytes = size_t{64} << 20;

  using BySequence = PersistentMap<uint64_t, Cow<stored::Receipt>>;

  const stored::Receipt* Find(std::string_view request_id) const;
  const BySequence& by_sequence() const { return by_sequence_; }
  uint64_t next_sequence() const { return next_sequence_; }

  // The sequence to forget before, in order to stay within the limits; 0 if there is no need.
  uint64_t FirstWorthKeeping(int64_t time_ms) const;

  void Add(stored::Receipt receipt);
  void ForgetBefore(uint64_t sequence);

 private:
  BySequence by_sequence_;
  PersistentMap<std::string, uint64_t, 16> by_id_;  // Narrow, since each write copies some nodes.
  uint64_t next_sequence_ = 0;
  size_t response_bytes_ = 0;
};

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_RECEIPTS_H_
