#ifndef KELEK_BROKER_NET_PEER_CONNECTION_H_
#define KELEK_BROKER_NET_PEER_CONNECTION_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/file.h"
#include "base/host_port.h"
#include "base/result.h"
#include "broker/net/transport.h"
#include "proto/kafka/frame.h"

namespace kelek::broker {

class PeerConnection;

// How a connection to a broker is protected.
struct PeerSecurity {
  std::shared_ptr<const tls::Context> tls;  // Null for plain text.
  // Unless null, it runs after each connect and may call Ask, within the time of the call that
  // connected. It gives the session's lifetime, if that has a limit.
  std::function<Result<std::optional<Duration>>(PeerConnection&)> log_in;
};

// A blocking Kafka client of one broker. It connects on first use, and again after a failure. For
// one thread at a time, but for Interrupt.
class PeerConnection {
 public:
  static constexpr int32_t kMaxResponseBytes = 1 << 30;

  PeerConnection(HostPort address, std::string client_id, PeerSecurity security = {});

  const HostPort& address() const { return address_; }

  // Records in the response last until the next call. After an error the request's fate is unknown.
  template <typename Request>
  Result<typename Request::Response> Ask(const Request& request, int16_t version,
                                         Duration timeout) {
    const int32_t id = ++asked_;
    const kafka::Output sent = kafka::EncodeRequest(request, version, id, client_id_);
    KELEK_ASSIGN(const std::string_view frame, RoundTrip(sent.bytes, Now() + timeout));
    auto response = kafka::DecodeResponse<typename Request::Response>(frame, version, id);
    if (!response) Disconnect();
    return response;
  }

  // Fails the call in progress and every later one. Thread-safe.
  void Interrupt();

 private:
  Result<std::string_view> RoundTrip(std::string_view request, Instant deadline);
  Result<> Connect(Instant deadline);
  Result<> Dial(Instant deadline);
  Result<> ShakeHands(Instant deadline);
  bool IsFit() const;
  void Disconnect();
  Result<> Flush(Instant deadline);
  Result<> Send(std::string_view bytes, Instant deadline);
  Result<std::string_view> ReceiveFrame(Instant deadline);
  Result<> Receive(std::span<char> room, Instant deadline);
  Result<> Await(int16_t events, Instant deadline) const;

  const HostPort address_;
  const std::string client_id_;
  const PeerSecurity security_;
  const Descriptor interruption_;
  Descriptor socket_;
  Transport transport_{-1};
  std::optional<Instant> login_deadline_;  // While `log_in` runs.
  Instant reconnect_at_ = kNever;
  int32_t asked_ = 0;
  std::unique_ptr<char[]> buffer_;
  size_t capacity_ = 0;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_NET_PEER_CONNECTION_H_
