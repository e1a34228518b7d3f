#include "raft/mailbox.h"

#include <utility>

namespace kelek::raft {
namespace {

constexpr size_t kMaxNetworkBytes = size_t{64} << 20;

}  // namespace

bool Mailbox::Put(Event&& event, size_t network_bytes) {
  {
    const std::lock_guard lock(mutex_);
    if (closed_) return false;
    if (network_bytes > 0) {
      if (network_bytes_ > kMaxNetworkBytes) return false;
      network_bytes_ += network_bytes + sizeof(Event);
    }
    events_.push_back(std::move(event));
    if (events_.size() > 1) return true;
  }
  wake_.notify_one();
  return true;
}

void Mailbox::Take(Instant deadline, std::vector<Event>& events) {
  std::unique_lock lock(mutex_);
  if (deadline > Now()) wake_.wait_until(lock, deadline, [&] { return !events_.empty(); });
  events.swap(events_);
  network_bytes_ = 0;
}

std::vector<Event> Mailbox::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  return std::exchange(events_, {});
}

}  // namespace kelek::raft
