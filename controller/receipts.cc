#include "controller/receipts.h"

#include <algorithm>
#include <utility>

namespace kelek::controller {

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

const stored::Receipt& Receipts::Add(stored::Receipt receipt) {
  const uint64_t sequence = receipt.sequence();
  next_sequence_ = std::max(next_sequence_, sequence + 1);
  response_bytes_ += receipt.response().size();
  return *(by_sequence_.Edit(sequence) = Cow(std::move(receipt)));
}

void Receipts::ForgetBefore(uint64_t sequence) {
  while (!by_sequence_.empty() && by_sequence_.begin().key() < sequence) {
    const Cow<stored::Receipt> oldest = by_sequence_.begin().value();
    response_bytes_ -= oldest->response().size();
    by_sequence_.Remove(oldest->sequence());
  }
}

ReceiptIndex::ReceiptIndex(const Receipts& receipts) {
  by_id_.reserve(receipts.by_sequence().size());
  for (const auto& [sequence, receipt] : receipts.by_sequence()) {
    by_id_.emplace(receipt->request_id(), receipt.get());
  }
}

const stored::Receipt* ReceiptIndex::Find(std::string_view request_id) const {
  const auto found = by_id_.find(request_id);
  return found != by_id_.end() ? found->second : nullptr;
}

void ReceiptIndex::Add(stored::Receipt receipt, Receipts& receipts) {
  const stored::Receipt& added = receipts.Add(std::move(receipt));
  by_id_.emplace(added.request_id(), &added);
}

void ReceiptIndex::ForgetBefore(uint64_t sequence, Receipts& receipts) {
  for (auto old = receipts.by_sequence().begin(); !old.done() && old.key() < sequence; ++old) {
    by_id_.erase(old.value()->request_id());
  }
  receipts.ForgetBefore(sequence);
}

}  // namespace kelek::controller
