#ifndef KELEK_BROKER_NET_CALL_H_
#define KELEK_BROKER_NET_CALL_H_

#include <any>
#include <cstdint>
#include <memory>
#include <string>

#include "base/identity.h"
#include "broker/net/event_loop.h"
#include "proto/kafka/types.h"

namespace kelek::broker {

class Connection;

struct Peer {
  std::string listener;  // The name of the one that it came in by.
  std::string host;      // Its address. An IPv4 client of an IPv6 listener has an IPv4 one.
  uint16_t port = 0;
  // From its login, or from its certificate on a listener that needs no login.
  Identity identity{};
};

// One request, until it is answered. The connection starts no later request before that, and sends
// replies in the order of their requests. It may be moved to any thread, and is used up by Reply,
// Finish or Disconnect. To destroy it before that is to disconnect.
class Call {
 public:
  Call(std::shared_ptr<Connection> connection, uint64_t number)
      : connection_(std::move(connection)), number_(number) {}
  Call(Call&&) = default;
  ~Call();

  const Peer& peer() const;
  EventLoop& loop() const;

  // Keeps the request's frame alive past the handler's return. Call it before that.
  void KeepFrame();
  // Says that the request has had its effects, so later ones may start while its reply waits.
  void LetNextStart();
  // Runs `task` on the loop if the peer hangs up first. For the loop's thread only.
  void OnHangUp(Task task);
  // Starts no later request for this long. Call it before the reply.
  void Mute(Duration time);

  // These three are for the loop's thread only. The states last as long as the connection.
  std::any& produce_state();
  std::any& login_state();
  // Call it once, while no other request is under way. It lifts the limit on frames before a login.
  void LogIn(Identity identity);

  void Reply(kafka::Output reply);
  // For a request that gets no reply.
  void Finish() { Reply({}); }
  // Closes the connection once the earlier replies have been sent, and logs why.
  void Disconnect(std::string reason);
  // Logs nothing.
  void ReplyAndDisconnect(kafka::Output reply);

 private:
  std::shared_ptr<Connection> connection_;
  uint64_t number_;
  std::shared_ptr<const void> frame_;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_NET_CALL_H_
