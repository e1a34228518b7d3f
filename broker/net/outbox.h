#ifndef KELEK_BROKER_NET_OUTBOX_H_
#define KELEK_BROKER_NET_OUTBOX_H_

#include <cstddef>

#include "base/result.h"
#include "proto/kafka/types.h"

namespace kelek::broker {

// The replies that one connection has yet to send. Small ones go out together, in one system call.
class Outbox {
 public:
  void Add(kafka::Output reply);
  // Sends what the socket takes without waiting, up to a fair share of the loop's time.
  Result<> SendTo(int socket);

  size_t unsent_bytes() const { return unsent_bytes_; }

 private:
  // The bytes sent, or 0 if the socket is full.
  Result<size_t> SendNextPiece(int socket);

  kafka::Output sending_;
  size_t next_byte_ = 0;
  size_t next_splice_ = 0;
  kafka::Output queued_;
  size_t unsent_bytes_ = 0;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_NET_OUTBOX_H_
