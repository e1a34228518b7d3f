#ifndef KELEK_BASE_WORKER_POOL_H_
#define KELEK_BASE_WORKER_POOL_H_

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace kelek {

// Threads for work that must not run on an event loop. Jobs start in order. Thread-safe.
class WorkerPool {
 public:
  using Job = std::move_only_function<void()>;

  WorkerPool(const char* name, int threads, size_t max_queued);
  ~WorkerPool() { Stop(); }

  // False, with `job` untouched, if the queue is full or the pool has stopped.
  [[nodiscard]] bool Submit(Job&& job);
  // Finishes the queued jobs and joins the threads.
  void Stop();

 private:
  void Work();

  const size_t max_queued_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Job> queue_;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace kelek

#endif  // KELEK_BASE_WORKER_POOL_H_
