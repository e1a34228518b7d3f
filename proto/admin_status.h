#ifndef KELEK_PROTO_ADMIN_STATUS_H_
#define KELEK_PROTO_ADMIN_STATUS_H_

#include <optional>
#include <string>
#include <vector>

#include "base/host_port.h"
#include "base/rpc/types.h"
#include "proto/kafka/error_code.h"

// How a Kafka error travels in a gRPC status.
namespace kelek {

// Where to turn instead, sent with NOT_CONTROLLER.
struct QuorumHint {
  std::optional<HostPort> leader;
  std::vector<HostPort> voters;
  std::string history_id;
};

rpc::Code GrpcCodeOf(kafka::ErrorCode code);
rpc::Status ToStatus(const kafka::Refusal& refusal, const QuorumHint& hint = {});

// A status without our details, such as a failure to connect, gets the nearest Kafka error.
kafka::Refusal RefusalOf(const rpc::Status& status);
QuorumHint HintOf(const rpc::Status& status);

}  // namespace kelek

#endif  // KELEK_PROTO_ADMIN_STATUS_H_
