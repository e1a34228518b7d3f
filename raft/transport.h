#ifndef KELEK_RAFT_TRANSPORT_H_
#define KELEK_RAFT_TRANSPORT_H_

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/host_port.h"
#include "base/rpc/endpoint.h"
#include "raft/core/message.h"
#include "raft/mailbox.h"

namespace kelek::raft {

inline constexpr char kExchangeMethod[] = "/kelek.v1.raft.Raft/Exchange";

// Carries messages over one long-lived stream to each address, dialled again by the next request
// after it breaks. It drops what it cannot deliver: Raft repeats what matters. Thread-safe.
class Transport : public std::enable_shared_from_this<Transport> {
 public:
  Transport(rpc::Endpoint& endpoint, std::shared_ptr<Mailbox> mailbox)
      : endpoint_(endpoint), mailbox_(std::move(mailbox)) {}

  // Adds the method to the endpoint, which shares the transport from then on.
  void Serve();
  void Send(const Outgoing& outgoing);
  // Ends every stream, and refuses new ones.
  void Close();

 private:
  struct Accepted {
    std::shared_ptr<rpc::Stream> stream;
    std::optional<ReplicaId> peer;  // Known from its first message.
  };

  rpc::StreamEvents Accept(std::shared_ptr<rpc::Stream> stream);
  void OnRequest(Accepted& accepted, const std::string& bytes);
  void OnAcceptedClosed(const Accepted& accepted);
  std::shared_ptr<rpc::Stream> StreamFor(const Outgoing& outgoing);
  std::shared_ptr<rpc::Stream> Dial(const HostPort& address);

  rpc::Endpoint& endpoint_;
  const std::shared_ptr<Mailbox> mailbox_;
  std::mutex mutex_;
  std::map<HostPort, std::shared_ptr<rpc::Stream>> dialled_;
  std::map<ReplicaId, std::shared_ptr<rpc::Stream>> accepted_;  // Where each peer spoke last.
  bool closed_ = false;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_TRANSPORT_H_
