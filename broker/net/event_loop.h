#ifndef KELEK_BROKER_NET_EVENT_LOOP_H_
#define KELEK_BROKER_NET_EVENT_LOOP_H_

#include <functional>
#include <memory>

#include "base/clock.h"
#include "base/file.h"
#include "base/result.h"

namespace kelek::broker {

using Task = std::move_only_function<void()>;

// A thread that runs short tasks as sockets become ready and timers fall due.
class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  // Thread-safe. Tasks run in order; one posted after Stop never does.
  void Post(Task task);
  bool IsCurrentThread() const;
  // Runs the tasks posted so far, and joins the thread.
  void Stop();

 private:
  friend class Timer;
  friend class Socket;
  struct Impl;

  std::unique_ptr<Impl> impl_;
};

// For its loop's thread only. A task that has already fallen due may still run after the timer is
// restarted or destroyed.
class Timer {
 public:
  explicit Timer(EventLoop& loop);
  ~Timer();

  void Start(Instant due, Task task);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

// A non-blocking descriptor, for its loop's thread only. Destroying it closes the descriptor, and
// drops the tasks that still wait.
class Socket {
 public:
  static Result<std::unique_ptr<Socket>> Adopt(EventLoop& loop, Descriptor descriptor);
  ~Socket();

  int fd() const;
  // Each task runs once, also when the socket has failed.
  void WhenReadable(Task task);
  void WhenWritable(Task task);

 private:
  struct Impl;
  explicit Socket(EventLoop& loop);

  std::unique_ptr<Impl> impl_;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_NET_EVENT_LOOP_H_
