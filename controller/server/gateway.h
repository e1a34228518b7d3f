#ifndef KELEK_CONTROLLER_SERVER_GATEWAY_H_
#define KELEK_CONTROLLER_SERVER_GATEWAY_H_

#include <google/protobuf/message.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "base/rpc/endpoint.h"
#include "base/worker_pool.h"
#include "controller/server/guard.h"
#include "controller/server/published.h"
#include "controller/task.h"
#include "proto/quorum_client.h"

namespace kelek::controller {

// The front door of the Admin service's unary methods. It bounds the calls in progress, parses and
// authorizes each request, and hands it to its handler here or forwards it to the active
// controller.
class Gateway {
 public:
  static constexpr size_t kMaxBytesInProgress = size_t{256} << 20;
  static constexpr size_t kMaxCallsFromNodes = 30'000;
  static constexpr size_t kMaxRequestIdBytes = 128;
  static constexpr Seconds kMaxForwardTime{60};

  struct Limits {
    size_t request_bytes = size_t{1} << 20;
    size_t items = 10'000;  // In the request's lists and maps together.
    Duration forward_patience = CallOptions().patience;
    // What keeps the cluster running has an allowance of its own, which admin work cannot use up.
    bool is_from_node = false;
  };

  template <typename Request>
  using Handler = std::function<void(Request, const Client&, AnswerCallback)>;

  Gateway(rpc::Endpoint& endpoint, const Published& published, const Guard& guard,
          QuorumClient& quorum, size_t max_calls)
      : endpoint_(endpoint),
        published_(published),
        guard_(guard),
        quorum_(quorum),
        admin_{max_calls} {}

  // `handler` runs on any thread, and only while this controller is active.
  template <typename Request>
  void Serve(Handler<Request> handler, Limits limits) {
    const std::string path = AdminPath(MethodOf<Request>());
    Add(path, limits, [=, this](Call call) {
      Request request;
      if (!Parse(call, limits, request)) return;
      const OrRefusal<Client> client = guard_.Admit(path, call.caller, request);
      if (!client) return Answering(std::move(call))(std::unexpected(client.error()));
      if (published_.active())
        return handler(std::move(request), *client, Answering(std::move(call)));
      call.request = QuorumClient::Identified(std::move(request));
      Forward(path, limits, *client, std::move(call));
    });
  }

  void Stop() { large_requests_.Stop(); }

  // Of admin calls.
  size_t calls_in_progress() const { return admin_.calls; }
  uint64_t calls_refused() const { return admin_.refused; }

 private:
  struct Allowance {
    const size_t max_calls;
    std::atomic<size_t> calls = 0;
    std::atomic<size_t> bytes = 0;
    std::atomic<uint64_t> refused = 0;
  };

  // A call's place among those in progress.
  class Ticket {
   public:
    explicit Ticket(Allowance& allowance) : allowance_(allowance) { ++allowance_.calls; }
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    void Hold(size_t bytes);

   private:
    Allowance& allowance_;
    size_t bytes_ = 0;
  };

  struct Call {
    rpc::Caller caller;
    std::string request;
    rpc::ReplyCallback reply;
    std::unique_ptr<Ticket> ticket;

    void Finish(rpc::Reply outcome);
    void Refuse(ErrorCode code, std::string why);
  };

  void Add(const std::string& path, const Limits& limits, std::function<void(Call)> process);
  // False if it has refused the call instead.
  static bool Parse(Call& call, const Limits& limits, google::protobuf::Message& request);
  AnswerCallback Answering(Call call);
  void Forward(std::string path, const Limits& limits, const Client& client, Call call);

  rpc::Endpoint& endpoint_;
  const Published& published_;
  const Guard& guard_;
  QuorumClient& quorum_;
  Allowance admin_;
  Allowance nodes_{kMaxCallsFromNodes};
  // Parsing these on the endpoint's thread would hold up Raft and the heartbeats.
  WorkerPool large_requests_{"parse", 1, admin_.max_calls + nodes_.max_calls};
};

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_SERVER_GATEWAY_H_
