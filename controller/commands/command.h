#ifndef KELEK_CONTROLLER_COMMANDS_COMMAND_H_
#define KELEK_CONTROLLER_COMMANDS_COMMAND_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "base/uuid.h"
#include "controller/commands/settings.h"
#include "metadata/authorizer.h"
#include "metadata/image.h"
#include "proto/kafka/error_code.h"
#include "proto/records.pb.h"

// A command is a pure function from a context and a request to records and a reply; a query returns
// only a reply. Neither changes anything. proto/admin.proto says what each one means.
namespace kelek::controller {

using kafka::ErrorCode;
using kafka::OrRefusal;
using kafka::Refusal;
using kafka::Refuse;
using metadata::BrokerId;
using metadata::Image;

class CopyReports;
class History;
class ReplicaReports;

// Time and randomness come in here, so that equal inputs give equal records.
struct Context {
  // For what the method's rule leaves open, such as which items a listing shows.
  bool Allows(v1::Operation operation, v1::ResourceType type, std::string_view name) const {
    return !is_restricted || metadata::Authorizer(settings.access_policy, image, principal, host)
                                 .Allows(operation, type, name);
  }
  bool MayDescribe(const metadata::Topic& topic) const {
    return Allows(v1::OPERATION_DESCRIBE, v1::RESOURCE_TYPE_TOPIC, topic.name);
  }

  const Image& image;
  const Settings& settings;
  int64_t time_ms = 0;
  Uuid fresh_id;
  std::string_view principal;
  std::string_view host;
  bool is_restricted = false;  // The ACLs apply: the caller lacks ClusterAction.
  std::string_view history_id;
  std::span<const int32_t> voters;
  std::function<bool(BrokerId)> holds_lease;
  // For commands only, and the only things that they may change.
  ReplicaReports* reports = nullptr;
  CopyReports* copies = nullptr;
  const History* history = nullptr;  // For commands, and for the query that lists it.
};

using Records = std::vector<v1::Record>;

template <typename Response>
struct Accepted {
  Records records;
  Response response;
};

template <typename Response>
using Decision = OrRefusal<Accepted<Response>>;

// For the result of one item of a request.
template <typename T>
void SetOutcome(auto& result, const OrRefusal<T>& outcome) {
  if (outcome) return;
  result.set_error_code(static_cast<int32_t>(outcome.error().code));
  result.set_error_message(outcome.error().message);
}

// No record or reply is larger, so each fits in a log entry and in a client's default gRPC limit.
inline constexpr size_t kMaxItemBytes = size_t{2} << 20;

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_COMMANDS_COMMAND_H_
