#include "controller/receipts.h"

#include <algorithm>
#include <utility>

namespace kelek::controller {

const stored::Receipt* Receipts::Find(std::string_view request_id) const {
  const uint64_t* sequence = by_id_.Find(request_id);
  return sequence != nullptr ? by_sequence_.Find(*sequence)->get() : nullptr;
}

uint64_t Receipts::FirstWorthKeeping(int64_t time_ms) const {
  constexpr size_t kMaxAtOnce = 4096;  // More than a batch adds, and still quick.
  const size_t all = by_sequence_.size();
  size_t dropped = 0;
  size_t bytes = response_bytes_;
  uint64_t first = 0;
  for (const auto& [sequence, receipt] : by_sequence_) {
    const bool fits = all - dropped <= kMaxCount && bytes <= kMaxBytes;
    if ((fits && time_ms - receipt->time_ms() < kKeepMs) || ++dropped > kMaxAtOnce) break;
    bytes -= receipt->response().size();
    first = sequence + 1;
  }
  return first;
}

void Receipts::Add(stored::Receipt receipt) {
  const uint64_t sequence = receipt.sequence();
  next_sequence_ = std::max(next_sequence_, sequence + 1);
  response_bytes_ += receipt.response().size();
  by_id_.Put(receipt.request_id(), sequence);
  by_sequence_.Put(sequence, Cow(std::move(receipt)));
}

void Receipts::ForgetBefore(uint64_t sequence) {
  while (!by_sequence_.empty() && by_sequence_.begin().key() < sequence) {
    const Cow<stored::Receipt> oldest = by_sequence_.begin().value();
    response_bytes_ -= oldest->response().size();
    by_id_.Remove(oldest->request_id());
    by_sequence_.Remove(oldest->sequence());
  }
}

}  // namespace kelek::controller
