#include "raft/transport.h"

#include <glog/logging.h>

#include <utility>

#include "raft/codec.h"

namespace kelek::raft {
namespace {

// Flow control keeps a queue far shorter unless the peer has stopped reading.
constexpr size_t kMaxQueuedBytes = size_t{16} << 20;

rpc::Status Stopped() {
  return {.code = rpc::Code::kUnavailable, .message = "the node has stopped"};
}

}  // namespace

void Transport::Serve() {
  endpoint_.AddStream(
      kExchangeMethod,
      [self = shared_from_this()](const rpc::Caller&, std::shared_ptr<rpc::Stream> stream) {
        return self->Accept(std::move(stream));
      });
}

rpc::StreamEvents Transport::Accept(std::shared_ptr<rpc::Stream> stream) {
  const auto accepted = std::make_shared<Accepted>(Accepted{.stream = std::move(stream)});
  const auto self = shared_from_this();
  return {.on_message = [=](const std::string& bytes) { self->OnRequest(*accepted, bytes); },
          .on_closed = [=](const rpc::Status&) { self->OnAcceptedClosed(*accepted); }};
}

void Transport::OnRequest(Accepted& accepted, const std::string& bytes) {
  Result<std::optional<Message>> decoded = DecodeMessage(bytes);
  if (!decoded) {
    accepted.stream->Close(
        {.code = rpc::Code::kInvalidArgument, .message = decoded.error().message});
    return;
  }
  std::optional<Message>& message = *decoded;
  if (!message) return;
  {
    const std::lock_guard lock(mutex_);
    if (closed_) {
      accepted.stream->Close(Stopped());
      return;
    }
    if (!accepted.peer) accepted.peer = message->from;
    // Each time, since a late message of a peer's dead process may have taken this stream's place.
    accepted_[*accepted.peer] = accepted.stream;
  }
  mailbox_->Put(*std::move(message), bytes.size());
}

void Transport::OnAcceptedClosed(const Accepted& accepted) {
  if (!accepted.peer) return;
  const std::lock_guard lock(mutex_);
  const auto newest = accepted_.find(*accepted.peer);
  if (newest == accepted_.end() || newest->second != accepted.stream) return;
  accepted_.erase(newest);
  mailbox_->Put(StreamBroke{*accepted.peer});
}

void Transport::Send(const Outgoing& outgoing) {
  const std::shared_ptr<rpc::Stream> stream = StreamFor(outgoing);
  if (stream && stream->queued_bytes() < kMaxQueuedBytes) stream->Send(Encode(outgoing.message));
}

std::shared_ptr<rpc::Stream> Transport::StreamFor(const Outgoing& outgoing) {
  const std::lock_guard lock(mutex_);
  if (closed_) return nullptr;
  if (outgoing.message.is_reply()) {
    const auto found = accepted_.find(outgoing.message.to);
    return found == accepted_.end() ? nullptr : found->second;
  }
  std::shared_ptr<rpc::Stream>& stream = dialled_[outgoing.address];
  if (!stream) stream = Dial(outgoing.address);
  return stream;
}

std::shared_ptr<rpc::Stream> Transport::Dial(const HostPort& address) {
  const auto self = shared_from_this();
  const auto on_message = [=](const std::string& bytes) {
    Result<std::optional<Message>> decoded = DecodeMessage(bytes);
    if (!decoded) {
      LOG_FIRST_N(WARNING, 10) << "ignoring a reply from " << address.ToString() << ": "
                               << decoded.error().message;
    } else if (std::optional<Message>& message = *decoded) {
      self->mailbox_->Put(*std::move(message), bytes.size());
    }
  };
  const auto on_closed = [=](const rpc::Status&) {
    const std::lock_guard lock(self->mutex_);
    self->dialled_.erase(address);
    self->mailbox_->Put(DialBroke{address});
  };
  return endpoint_.Open(address, kExchangeMethod, {},
                        {.on_message = on_message, .on_closed = on_closed});
}

void Transport::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const auto& [address, stream] : std::exchange(dialled_, {})) {
    if (stream) stream->Cancel();
  }
  for (const auto& [peer, stream] : std::exchange(accepted_, {})) stream->Close(Stopped());
}

}  // namespace kelek::raft
