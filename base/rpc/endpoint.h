#ifndef KELEK_BASE_RPC_ENDPOINT_H_
#define KELEK_BASE_RPC_ENDPOINT_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/host_port.h"
#include "base/result.h"
#include "base/rpc/types.h"

namespace kelek::rpc {

// A gRPC client and, once it listens, a server, both on one thread. Messages are serialized bytes
// and methods are paths such as "/kelek.v1.Admin/CreateTopic", so gRPC's headers stay in this
// package. Handlers and callbacks run on that thread and must not block. Thread-safe.
class Endpoint {
 public:
  using UnaryHandler = std::function<void(Caller, std::string request, ReplyCallback)>;
  // Serves streaming methods of either kind.
  using StreamHandler = std::function<StreamEvents(const Caller&, std::shared_ptr<Stream>)>;

  Endpoint();
  ~Endpoint();

  // Before Listen. A handler may keep its callback, and call it once from any thread.
  void AddUnary(std::string path, UnaryHandler handler);
  void AddStream(std::string path, StreamHandler handler);
  // Serves the added methods, and reflection. Returns the port, which helps if it was 0.
  Result<uint16_t> Listen(const HostPort& address);

  // Fails at once with kUnavailable if nothing listens there; the next call dials again.
  void Call(const HostPort& address, const std::string& path, std::string request,
            const Headers& headers, Instant deadline, ReplyCallback done);
  // The stream takes messages at once. A failure to connect arrives as `on_closed`.
  std::shared_ptr<Stream> Open(const HostPort& address, const std::string& path,
                               const Headers& headers, StreamEvents events);
  // Runs `action` after `delay`, or at Stop if that comes first.
  void After(Duration delay, std::move_only_function<void()> action);

  // Ends every call and stream, and returns after their last callback. From then on a Call fails
  // with kCancelled on the calling thread, and Open and After do nothing. Not from a callback.
  void Stop();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace kelek::rpc

#endif  // KELEK_BASE_RPC_ENDPOINT_H_
