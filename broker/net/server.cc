#include "broker/net/server.h"

#include <glog/logging.h>

#include <algorithm>

namespace kelek::broker {
namespace {

constexpr int kAcceptsPerTurn = 64;
constexpr Millis kAcceptRetryDelay(100);

}  // namespace

Server::Server(const Options& options, RequestHandler handler)
    : options_(options),
      // Growing a buffer needs the old one and the new one for a moment.
      shared_{std::move(handler),
              {options.max_request_bytes,
               std::max(options.max_queued_request_bytes,
                        2 * int64_t{options.max_request_bytes} + (int64_t{1} << 20))},
              // A longer time would overflow the clock.
              std::min<Millis>(options.max_idle, std::chrono::years(100)),
              options.max_request_time},
      workers_(options.threads) {}

Result<uint16_t> Server::Bind(std::string listener_name, const HostPort& address) {
  KELEK_ASSIGN(BoundPort bound, BoundPort::Bind(address));
  const uint16_t port = bound.port();
  listeners_.push_back({.name = std::move(listener_name), .port = std::move(bound)});
  return port;
}

Result<> Server::Listen() {
  EventLoop& loop = workers_.front().loop;
  for (Listener& listener : listeners_) {
    KELEK_ASSIGN(Descriptor listening, std::move(listener.port).value().Listen(options_.sockets));
    KELEK_ASSIGN(listener.socket, Socket::Adopt(loop, std::move(listening)));
    listener.retry = std::make_unique<Timer>(loop);
  }
  return {};
}

void Server::Accept() {
  workers_.front().loop.Post([this] {
    for (Listener& listener : listeners_) AcceptWaiting(listener);
  });
}

void Server::AcceptWaiting(Listener& listener) {
  if (listener.socket == nullptr) return;
  const auto again = [this, &listener] { AcceptWaiting(listener); };
  for (int i = 0; i < kAcceptsPerTurn; ++i) {
    Result<std::optional<Accepted>> accepted = AcceptFrom(listener.socket->fd());
    if (!accepted) {
      // Most likely we are out of descriptors, and the socket would stay readable.
      LOG_EVERY_T(ERROR, 5) << accepted.error().message;
      return listener.retry->Start(Now() + kAcceptRetryDelay, again);
    }
    if (!*accepted) break;
    Admit(listener.name, **std::move(accepted));
  }
  listener.socket->WhenReadable(again);
}

void Server::Admit(const std::string& listener_name, Accepted accepted) {
  if (connection_count_ >= options_.max_connections) {
    LOG_EVERY_T(WARNING, 5) << "refusing " << accepted.peer.ToString() << ": there are "
                            << options_.max_connections
                            << " connections, which is max.connections or half of ulimit -n";
    return;
  }
  ++connection_count_;
  Worker& worker = workers_[next_worker_++ % workers_.size()];
  Peer peer = {listener_name, std::move(accepted.peer.host), accepted.peer.port};
  worker.loop.Post(
      [this, &worker, peer = std::move(peer), descriptor = std::move(accepted.socket)]() mutable {
        auto socket = Socket::Adopt(worker.loop, std::move(descriptor));
        if (!socket || stopping_) {
          LOG_IF(ERROR, !socket) << socket.error().message;
          --connection_count_;
          return;
        }
        const auto connection =
            std::make_shared<Connection>(shared_, worker.loop, *std::move(socket), std::move(peer),
                                         [this, &worker](const auto& closed) {
                                           worker.connections.erase(closed);
                                           --connection_count_;
                                         });
        worker.connections.insert(connection);
        connection->Start();
      });
}

void Server::Stop() {
  if (stopping_.exchange(true)) return;
  workers_.front().loop.Post([this] {
    for (Listener& listener : listeners_) listener = {};
  });
  for (Worker& worker : workers_) {
    worker.loop.Post([&worker] {
      for (const auto& connection : std::exchange(worker.connections, {})) connection->Close();
    });
    worker.loop.Stop();
  }
}

}  // namespace kelek::broker
