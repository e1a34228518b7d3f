#ifndef KELEK_TOOLS_NODE_SIGNALS_H_
#define KELEK_TOOLS_NODE_SIGNALS_H_

#include <csignal>
#include <initializer_list>
#include <optional>

#include "base/clock.h"

namespace kelek::node {

// Takes over some signals for the rest of the process, so that they arrive only through Wait.
// Make it before any thread, since threads inherit what is blocked.
class Signals {
 public:
  Signals(std::initializer_list<int> numbers) {
    sigemptyset(&set_);
    for (const int number : numbers) sigaddset(&set_, number);
    pthread_sigmask(SIG_BLOCK, &set_, nullptr);
  }

  int Wait() const {
    int number = 0;
    while (sigwait(&set_, &number) != 0) {
    }
    return number;
  }

  std::optional<int> WaitFor(Millis limit) const {
    const timespec time = {.tv_sec = limit.count() / 1000,
                           .tv_nsec = limit.count() % 1000 * 1'000'000};
    const int number = sigtimedwait(&set_, nullptr, &time);
    return number > 0 ? std::optional(number) : std::nullopt;
  }

 private:
  sigset_t set_{};
};

}  // namespace kelek::node

#endif  // KELEK_TOOLS_NODE_SIGNALS_H_
