#include "controller/server/gateway.h"

#include <algorithm>

#include "base/text.h"

namespace kelek::controller {

class Gateway::Ticket {
 public:
  Ticket(Gateway& gateway, size_t bytes) : gateway_(gateway), bytes_(bytes) {
    ++gateway_.calls_;
    gateway_.bytes_ += bytes_;
  }
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket() {
    --gateway_.calls_;
    gateway_.bytes_ -= bytes_;
  }

 private:
  Gateway& gateway_;
  const size_t bytes_;
};

Gateway::Admitted Gateway::Admit(const std::string& bytes, const Limits& limits,
                                 google::protobuf::Message& request, rpc::ReplyCallback reply) {
  const auto refuse = [&reply](ErrorCode code, std::string why) {
    reply(std::unexpected(ToStatus({code, std::move(why)})));
    return Admitted();
  };
  if (calls_ >= max_calls_ || bytes_ >= kMaxBytesInProgress) {
    ++refused_;
    return refuse(ErrorCode::kThrottlingQuotaExceeded,
                  "the controller has too many calls in progress; nothing was done, so try again");
  }
  if (bytes.size() > limits.request_bytes) {
    return refuse(ErrorCode::kInvalidRequest,
                  fmt::format("the request is larger than {} bytes", limits.request_bytes));
  }
  if (!request.ParseFromString(bytes)) {
    return refuse(ErrorCode::kInvalidRequest, "the request is not a " + request.GetTypeName());
  }
  // Many tiny fields take far more memory than wire. Measuring is slow, so small requests skip it.
  constexpr size_t kSmallBytes = 4096;
  const size_t held = bytes.size() > kSmallBytes ? request.SpaceUsedLong() : bytes.size();
  return [ticket = std::make_unique<Ticket>(*this, held),
          reply = std::move(reply)](rpc::Reply outcome) mutable {
    ticket.reset();
    reply(std::move(outcome));
  };
}

AnswerCallback Gateway::Answering(Admitted done) {
  return [this, done = std::move(done)](Answer answer) mutable {
    if (answer) return done(*std::move(answer));
    const bool elsewhere = answer.error().code == ErrorCode::kNotController;
    done(std::unexpected(ToStatus(answer.error(), elsewhere ? published_.Hint() : QuorumHint())));
  };
}

void Gateway::Forward(std::string path, std::string request, const rpc::Caller& caller,
                      const Limits& limits, Admitted done) {
  const auto wish = caller.headers.find(kForwardHeader);
  if (wish != caller.headers.end() && wish->second == "no") {
    return done(std::unexpected(published_.NotController()));
  }
  quorum_.CallRaw(std::move(path), std::move(request),
                  {.deadline = std::min(caller.deadline, Now() + kMaxForwardTime),
                   .patience = limits.forward_patience,
                   .client_host = ClientHostOf(caller)},
                  std::move(done));
}

std::string ClientHostOf(const rpc::Caller& caller) {
  constexpr size_t kMaxBytes = 64;
  const auto named = caller.headers.find(kClientHostHeader);
  if (named == caller.headers.end()) return caller.host;
  std::string host = named->second.substr(0, kMaxBytes);
  std::erase_if(host, [](char c) { return c <= ' ' || c > '~'; });
  return host;
}

}  // namespace kelek::controller
