#ifndef KELEK_BASE_RPC_DUPLEX_H_
#define KELEK_BASE_RPC_DUPLEX_H_

#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "base/rpc/convert.h"
#include "base/rpc/reactor.h"
#include "base/rpc/types.h"

namespace kelek::rpc {

// What both sides of a stream share: a queue in front of gRPC's one write at a time, a read loop,
// and an orderly end. `Wire` holds gRPC's `context` and `stream`. It is released at the end, even
// if the user still holds this object, because a server cannot shut down before that.
template <typename Wire>
class Duplex : public Stream, public Operation, public std::enable_shared_from_this<Duplex<Wire>> {
 public:
  explicit Duplex(Reactor& reactor) : reactor_(reactor) {}

  void Send(std::string message) override {
    const std::lock_guard lock(mutex_);
    if (!accepting_) return;
    queued_bytes_ += message.size();
    queue_.push_back(std::move(message));
    WriteNext();
  }

  size_t queued_bytes() const override {
    const std::lock_guard lock(mutex_);
    return queued_bytes_;
  }

  void Abort() override { Cancel(); }

 protected:
  // Hooks, called with the lock held.
  virtual void OnIdle() {}
  virtual void OnLastMessage() {}

  // The rest need the lock.
  void Begin() {
    started_ = true;
    ReadNext();
    WriteNext();
  }

  // A tag whose `handler` runs with the lock, and which the stream outlives.
  template <typename Handler>
  Completion* Await(Handler handler) {
    ++awaited_;
    return Then([this, self = this->shared_from_this(), handler](bool ok) {
      std::unique_lock lock(mutex_);
      handler(ok, lock);
      if (--awaited_ == 0 && outcome_) Retire(lock, *outcome_);
    });
  }

  void WriteNext() {
    if (!started_ || writing_ || outcome_) return;
    if (queue_.empty()) return OnIdle();
    writing_ = true;
    const size_t size = queue_.front().size();
    const grpc::ByteBuffer buffer = ToBuffer(std::move(queue_.front()));
    queue_.pop_front();
    wire_->stream->Write(buffer,
                         Await([this, size](bool ok, auto& lock) { OnWritten(ok, size, lock); }));
  }

  // Nothing more is sent or read; `on_closed` follows once gRPC has returned every tag.
  void EndWith(Status status) {
    accepting_ = false;
    outcome_ = std::move(status);
  }

  Reactor& reactor_;
  mutable std::mutex mutex_;
  std::unique_ptr<Wire> wire_ = std::make_unique<Wire>();
  StreamEvents events_;  // Only the reactor's thread uses them once the stream has begun.
  bool started_ = false;
  bool accepting_ = true;

 private:
  void OnWritten(bool ok, size_t size, std::unique_lock<std::mutex>& lock) {
    writing_ = false;
    queued_bytes_ -= size;
    if (!ok) {
      accepting_ = false;
      queue_.clear();
      queued_bytes_ = 0;
    }
    const bool drained = accepting_ && queue_.empty();
    WriteNext();
    if (!drained || !events_.on_drained) return;
    lock.unlock();
    events_.on_drained();
    lock.lock();
  }

  void ReadNext() {
    if (outcome_) return;
    wire_->stream->Read(&incoming_, Await([this](bool ok, auto& lock) {
      if (!ok) return OnLastMessage();
      lock.unlock();
      std::string message = TakeBytes(incoming_);
      if (events_.on_message) events_.on_message(std::move(message));
      lock.lock();
      ReadNext();
    }));
  }

  void Retire(std::unique_lock<std::mutex>& lock, Status outcome) {
    wire_.reset();
    queue_.clear();
    queued_bytes_ = 0;
    lock.unlock();
    if (events_.on_closed) events_.on_closed(std::move(outcome));
    events_ = {};
    reactor_.End(this);
  }

  std::deque<std::string> queue_;
  size_t queued_bytes_ = 0;
  grpc::ByteBuffer incoming_;
  int awaited_ = 0;
  bool writing_ = false;
  std::optional<Status> outcome_;
};

}  // namespace kelek::rpc

#endif  // KELEK_BASE_RPC_DUPLEX_H_
