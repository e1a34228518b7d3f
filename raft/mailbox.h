#ifndef KELEK_RAFT_MAILBOX_H_
#define KELEK_RAFT_MAILBOX_H_

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <vector>

#include "base/clock.h"
#include "raft/driver.h"

namespace kelek::raft {

// The events that wait for a node's thread. Thread-safe.
class Mailbox {
 public:
  // False, with `event` untouched, once the mailbox is closed. An event from the network gives its
  // size, and is also refused when too much of those waits.
  bool Put(Event&& event, size_t network_bytes = 0);
  // Waits for an event until `deadline`, and moves all that there are into the empty `events`.
  void Take(Instant deadline, std::vector<Event>& events);
  // Returns what was never taken.
  std::vector<Event> Close();

 private:
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Event> events_;
  size_t network_bytes_ = 0;
  bool closed_ = false;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_MAILBOX_H_
