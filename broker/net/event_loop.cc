#include "broker/net/event_loop.h"

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <csignal>
#include <thread>

#include "base/logging.h"

namespace kelek::broker {
namespace {

auto UnlessCancelled(Task task) {
  return [task = std::move(task)](const asio::error_code& error) mutable {
    if (error != asio::error::operation_aborted) task();
  };
}

// sendfile has no flag that keeps a closed peer from raising it.
void BlockSigpipe() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

struct EventLoop::Impl {
  asio::io_context context{/*concurrency_hint=*/1};
  std::thread thread;
};

EventLoop::EventLoop() : impl_(std::make_unique<Impl>()) {
  impl_->thread = std::thread([&context = impl_->context] {
    NameThisThread("network");
    BlockSigpipe();
    const auto keep_running = asio::make_work_guard(context);
    context.run();
  });
}

EventLoop::~EventLoop() { Stop(); }

void EventLoop::Post(Task task) { asio::post(impl_->context, std::move(task)); }

bool EventLoop::IsCurrentThread() const {
  return impl_->context.get_executor().running_in_this_thread();
}

void EventLoop::Stop() {
  if (!impl_->thread.joinable()) return;
  Post([this] { impl_->context.stop(); });
  impl_->thread.join();
}

struct Timer::Impl {
  asio::basic_waitable_timer<Instant::clock, asio::wait_traits<Instant::clock>,
                             asio::io_context::executor_type>
      timer;

  explicit Impl(asio::io_context& context) : timer(context) {}
};

Timer::Timer(EventLoop& loop) : impl_(std::make_unique<Impl>(loop.impl_->context)) {}

Timer::~Timer() = default;

void Timer::Start(Instant due, Task task) {
  impl_->timer.expires_at(due);
  impl_->timer.async_wait(UnlessCancelled(std::move(task)));
}

struct Socket::Impl {
  asio::posix::basic_stream_descriptor<asio::io_context::executor_type> descriptor;

  explicit Impl(asio::io_context& context) : descriptor(context) {}
};

Socket::Socket(EventLoop& loop) : impl_(std::make_unique<Impl>(loop.impl_->context)) {}

Socket::~Socket() = default;

Result<std::unique_ptr<Socket>> Socket::Adopt(EventLoop& loop, Descriptor descriptor) {
  std::unique_ptr<Socket> socket(new Socket(loop));
  asio::error_code error;
  if (socket->impl_->descriptor.assign(descriptor.get(), error)) {
    return Fail("cannot watch a socket: {}", error.message());
  }
  descriptor.Release();
  return socket;
}

int Socket::fd() const { return impl_->descriptor.native_handle(); }

void Socket::WhenReadable(Task task) {
  impl_->descriptor.async_wait(asio::posix::descriptor_base::wait_read,
                               UnlessCancelled(std::move(task)));
}

void Socket::WhenWritable(Task task) {
  impl_->descriptor.async_wait(asio::posix::descriptor_base::wait_write,
                               UnlessCancelled(std::move(task)));
}

}  // namespace kelek::broker
