#ifndef KELEK_BROKER_NET_LISTENER_H_
#define KELEK_BROKER_NET_LISTENER_H_

#include <cstdint>
#include <optional>

#include "base/file.h"
#include "base/host_port.h"

namespace kelek::broker {

struct SocketOptions {
  int backlog = 4096;
  int send_buffer_bytes = -1;  // -1 lets the kernel tune it.
  int receive_buffer_bytes = -1;
};

// A socket that holds a port and, until Listen, refuses connections to it.
class BoundPort {
 public:
  // An empty host is every interface, in IPv4 and IPv6. Of a name's addresses, IPv4 comes first.
  // With `one_family`, the host :: leaves IPv4 to another listener on the port.
  static Result<BoundPort> Bind(const HostPort& address, bool one_family);

  const HostPort& address() const { return address_; }
  Result<Descriptor> Listen(const SocketOptions& options) &&;

 private:
  BoundPort(Descriptor socket, HostPort address)
      : socket_(std::move(socket)), address_(std::move(address)) {}

  Descriptor socket_;
  HostPort address_;
};

struct Accepted {
  Descriptor socket;
  HostPort peer;
};

// Nothing if no client is waiting.
Result<std::optional<Accepted>> AcceptFrom(int listening_socket);

}  // namespace kelek::broker

#endif  // KELEK_BROKER_NET_LISTENER_H_
