#ifndef KELEK_BASE_RPC_REACTOR_H_
#define KELEK_BASE_RPC_REACTOR_H_

#include <absl/container/flat_hash_map.h>
#include <grpcpp/completion_queue.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "base/logging.h"

namespace kelek::rpc {

// A call, stream or timer that gRPC is still working on.
class Operation {
 public:
  virtual ~Operation() = default;
  // Makes it end soon. May come from any thread, and before the operation has started.
  virtual void Abort() = 0;
};

// A gRPC tag. The queue already orders its making before its running; the flag says so again where
// ThreadSanitizer, which cannot see into gRPC, can tell.
class Completion {
 public:
  explicit Completion(std::move_only_function<void(bool ok)> action) : action_(std::move(action)) {
    made_.store(true, std::memory_order_release);
  }

  void Run(bool ok) {
    if (made_.load(std::memory_order_acquire)) action_(ok);
  }

 private:
  std::move_only_function<void(bool ok)> action_;
  std::atomic<bool> made_;
};

// A tag that runs `action` on the reactor's thread.
inline Completion* Then(std::move_only_function<void(bool ok)> action) {
  return new Completion(std::move(action));
}

// The thread behind an Endpoint. It tracks live operations, because gRPC crashes if one starts on
// a queue that has been shut down.
class Reactor {
 public:
  explicit Reactor(std::unique_ptr<grpc::ServerCompletionQueue> queue)
      : queue_(std::move(queue)), thread_([this] { Run(); }) {}

  grpc::ServerCompletionQueue* queue() { return queue_.get(); }

  // False once stopping: the operation must then not start.
  [[nodiscard]] bool Begin(const std::shared_ptr<Operation>& operation) {
    const std::lock_guard lock(mutex_);
    if (!stopping_) live_.emplace(operation.get(), operation);
    return !stopping_;
  }

  void End(Operation* operation) {
    const std::lock_guard lock(mutex_);
    live_.erase(operation);
    if (stopping_) changed_.notify_all();
  }

  void AbortAll() {
    std::vector<std::shared_ptr<Operation>> operations;
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
      for (const auto& [key, operation] : live_) operations.push_back(operation);
    }
    for (const auto& operation : operations) operation->Abort();
  }

  // After AbortAll.
  void Join() {
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return live_.empty(); });
    }
    queue_->Shutdown();
    thread_.join();
  }

 private:
  void Run() {
    NameThisThread("rpc");
    void* tag = nullptr;
    for (bool ok = false; queue_->Next(&tag, &ok);) {
      const std::unique_ptr<Completion> completion(static_cast<Completion*>(tag));
      completion->Run(ok);
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  absl::flat_hash_map<Operation*, std::shared_ptr<Operation>> live_;
  bool stopping_ = false;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::thread thread_;
};

}  // namespace kelek::rpc

#endif  // KELEK_BASE_RPC_REACTOR_H_
