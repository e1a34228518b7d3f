#ifndef KELEK_CONTROLLER_RECEIPTS_H_
#define KELEK_CONTROLLER_RECEIPTS_H_

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string_view>

#include "base/cow.h"
#include "base/persistent_map.h"
#include "controller/stored.pb.h"

namespace kelek::controller {

// The answers to recent changes, oldest first. Copies share structure, as images do.
class Receipts {
 public:
  static constexpr int64_t kKeepMs = int64_t{15} * 60 * 1000;
  static constexpr size_t kMaxCount = 250'000;
  static constexpr size_t kMaxBytes = size_t{64} << 20;

  using BySequence = PersistentMap<uint64_t, Cow<stored::Receipt>>;

  const BySequence& by_sequence() const { return by_sequence_; }
  uint64_t next_sequence() const { return next_sequence_; }

  // The sequence to forget before, in order to stay within the limits; 0 if there is no need.
  uint64_t FirstWorthKeeping(int64_t time_ms) const;

  const stored::Receipt& Add(stored::Receipt receipt);
  void ForgetBefore(uint64_t sequence);

 private:
  BySequence by_sequence_;
  uint64_t next_sequence_ = 0;
  size_t response_bytes_ = 0;
};

// Finds receipts by request id. Only the active controller needs that, and only for its newest
// state, so this is an ordinary table and not part of what is copied for every entry.
class ReceiptIndex {
 public:
  explicit ReceiptIndex(const Receipts& receipts);

  const stored::Receipt* Find(std::string_view request_id) const;
  // These change `receipts` and the index together.
  void Add(stored::Receipt receipt, Receipts& receipts);
  void ForgetBefore(uint64_t sequence, Receipts& receipts);

 private:
  absl::flat_hash_map<std::string_view, const stored::Receipt*> by_id_;
};

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_RECEIPTS_H_
