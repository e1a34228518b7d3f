#ifndef KELEK_CONTROLLER_SERVER_GATEWAY_H_
#define KELEK_CONTROLLER_SERVER_GATEWAY_H_

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/rpc/endpoint.h"
#include "controller/server/published.h"
#include "controller/task.h"
#include "proto/quorum_client.h"

namespace kelek::controller {

// The front door of the Admin service's unary methods. It bounds the calls in progress, parses each
// request, and hands it to its handler here or forwards it to the active controller.
class Gateway {
 public:
  static constexpr size_t kMaxBytesInProgress = size_t{256} << 20;
  static constexpr size_t kMaxRequestIdBytes = 128;
  static constexpr Seconds kMaxForwardTime{60};

  struct Limits {
    size_t request_bytes = size_t{1} << 20;
    Duration forward_patience = CallOptions().patience;
  };

  template <typename Request>
  using Handler = std::function<void(Request, const rpc::Caller&, AnswerCallback)>;

  Gateway(rpc::Endpoint& endpoint, const Published& published, QuorumClient& quorum,
          size_t max_calls)
      : endpoint_(endpoint), published_(published), quorum_(quorum), max_calls_(max_calls) {}

  // `handler` runs on the endpoint's thread, and only while this controller is active.
  template <typename Request>
  void Serve(Handler<Request> handler, Limits limits) {
    const std::string path = AdminPath(MethodOf<Request>());
    endpoint_.AddUnary(path, [=, this](const rpc::Caller& caller, const std::string& bytes,
                                       rpc::ReplyCallback reply) {
      Request request;
      Admitted done = Admit(bytes, limits, request, std::move(reply));
      if (!done) return;
      if (published_.active())
        return handler(std::move(request), caller, Answering(std::move(done)));
      Forward(path, QuorumClient::Identified(std::move(request)), caller, limits, std::move(done));
    });
  }

  size_t calls_in_progress() const { return calls_; }
  uint64_t calls_refused() const { return refused_; }

 private:
  class Ticket;
  // Holds the call's place until it is destroyed. Null if the call was refused.
  using Admitted = rpc::ReplyCallback;

  Admitted Admit(const std::string& bytes, const Limits& limits, google::protobuf::Message& request,
                 rpc::ReplyCallback reply);
  AnswerCallback Answering(Admitted done);
  void Forward(std::string path, std::string request, const rpc::Caller& caller,
               const Limits& limits, Admitted done);

  rpc::Endpoint& endpoint_;
  const Published& published_;
  QuorumClient& quorum_;
  const size_t max_calls_;
  std::atomic<size_t> calls_ = 0;
  std::atomic<size_t> bytes_ = 0;
  std::atomic<uint64_t> refused_ = 0;
};

// The address that a change is recorded as coming from.
std::string ClientHostOf(const rpc::Caller& caller);

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_SERVER_GATEWAY_H_
