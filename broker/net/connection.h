#ifndef KELEK_BROKER_NET_CONNECTION_H_
#define KELEK_BROKER_NET_CONNECTION_H_

#include <any>
#include <atomic>
#include <deque>
#include <functional>
#include <limits>
#include <list>
#include <memory>
#include <optional>
#include <string_view>

#include "base/worker_pool.h"
#include "broker/net/call.h"
#include "broker/net/event_loop.h"
#include "broker/net/inbox.h"
#include "broker/net/outbox.h"
#include "broker/net/transport.h"

namespace kelek::broker {

// Runs on an event loop, and must not wait. `frame` lasts until it returns.
using RequestHandler = std::function<void(std::string_view frame, Call call)>;

// What a listener asks of its clients.
struct ListenerSecurity {
  std::shared_ptr<const tls::Context> tls;  // Null for plain text.
  bool needs_login = false;
};

// One client. Everything but `peer`, `loop` and `is_closed` is for the loop's thread only.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // What all of a server's connections have in common.
  struct Shared {
    RequestHandler handler;
    RequestLimits limits;
    Millis max_idle{};
    Millis max_request_time{};  // For one request to arrive, from its first byte.
    // Makes the pieces of lazy replies. A connection has at most one job there.
    WorkerPool piece_makers{"lazy-replies", 2, std::numeric_limits<size_t>::max()};
  };

  // The memory that unread replies hold on one loop.
  struct Backlog {
    size_t max_bytes = 0;
    size_t bytes = 0;
    std::list<Connection*> holders;  // From the one that has gone longest without reading.
  };

  using ClosedCallback = std::function<void(const std::shared_ptr<Connection>&)>;

  Connection(Shared& shared, EventLoop& loop, Backlog& backlog, std::unique_ptr<Socket> socket,
             Peer peer, const ListenerSecurity& security, ClosedCallback on_closed);

  // It reads nothing for the first `delay`.
  void Start(Duration delay);
  void Close();

  const Peer& peer() const { return peer_; }
  EventLoop& loop() const { return loop_; }
  bool is_closed() const { return closed_; }

 private:
  friend Call;

  // A reply, or why to disconnect instead.
  using Outcome = Result<kafka::Output>;

  // Runs `action` on the connection's loop: at once, if that is this thread.
  template <typename Action>
  static void OnLoopOf(std::shared_ptr<Connection> connection, Action action) {
    if (connection->is_closed()) return;
    EventLoop& loop = connection->loop();
    if (loop.IsCurrentThread()) return action(*connection);
    loop.Post([connection = std::move(connection), action = std::move(action)]() mutable {
      action(*connection);
    });
  }

  void Complete(uint64_t number, Outcome outcome);
  void LetNextStart(uint64_t number);
  void Mute(Duration time);

  // Whether it is over, and has gone well.
  Result<bool> ShakeHands();
  void Receive();
  // Does all that can be done now, and arranges to be called again.
  void Advance();
  bool MayStartRequest() const;
  void StartRequest();
  Result<> Send();
  void AskForPiece();
  void CountBacklog(size_t bytes, bool has_read);
  void ShedBacklog();
  size_t unsent_bytes() const { return outbox_.unsent_bytes() + transport_.unsent_bytes(); }
  void WaitForSocket();
  void CloseIfIdleOrStalled();
  void ReadLater(Duration delay);
  void ResumeReading();
  void NoteHangUp();
  void LogDisconnect(std::string_view reason) const;

  Shared& shared_;
  EventLoop& loop_;
  Backlog& backlog_;
  std::unique_ptr<Socket> socket_;
  Transport transport_;
  Peer peer_;
  const ListenerSecurity security_;
  std::any login_state_;
  std::any produce_state_;
  ClosedCallback on_closed_;
  std::optional<Timer> watchdog_;
  std::optional<Timer> read_later_;
  std::optional<Timer> unmute_;
  std::optional<Instant> muted_until_;
  Instant last_active_;
  Instant request_begun_;  // Of the one that is arriving.

  Inbox inbox_;
  Outbox outbox_;
  size_t backlog_bytes_ = 0;  // While it is above 0, this connection is among the holders.
  std::list<Connection*>::iterator backlog_place_;
  // One for each request that has started and whose reply is not yet in the outbox, oldest first.
  std::deque<std::optional<Outcome>> unanswered_;
  uint64_t next_number_ = 0;
  bool busy_ = false;  // The newest request has not had its effects yet.
  Task on_hang_up_;    // Of that request.

  bool shaking_hands_;
  bool advancing_ = false;
  bool awaiting_turn_ = false;
  bool awaiting_readable_ = false;
  bool awaiting_writable_ = false;
  bool awaiting_piece_ = false;
  bool peer_finished_ = false;  // It has sent its last byte.
  bool disconnecting_ = false;
  std::atomic<bool> closed_ = false;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_NET_CONNECTION_H_
