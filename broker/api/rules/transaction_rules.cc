#include <algorithm>
#include <functional>
#include <optional>
#include <string>

#include "broker/api/rules/screening.h"
#include "proto/kafka/add_offsets_to_txn.h"
#include "proto/kafka/add_partitions_to_txn.h"
#include "proto/kafka/describe_transactions.h"
#include "proto/kafka/end_txn.h"
#include "proto/kafka/find_coordinator.h"
#include "proto/kafka/init_producer_id.h"
#include "proto/kafka/list_transactions.h"
#include "proto/kafka/write_txn_markers.h"

namespace kelek::broker {
namespace rules {
namespace {

using kafka::AddOffsetsToTxnRequest;
using kafka::AddPartitionsToTxnRequest;
using kafka::DescribeTransactionsRequest;
using kafka::EndTxnRequest;
using kafka::FindCoordinatorRequest;
using kafka::InitProducerIdRequest;
using kafka::ListTransactionsRequest;
using kafka::WriteTxnMarkersRequest;

constexpr int16_t kFirstFindOfManyKeys = 4;
constexpr int16_t kFirstAddFromBrokers = 4;

kafka::ErrorCode CheckKey(const Access& access, int8_t key_type, const std::string& key) {
  constexpr int8_t kGroupKey = 0;
  constexpr int8_t kTransactionKey = 1;
  if (key_type == kGroupKey)
    return access.Grants(kDescribe, kGroup, key) ? kNone : kGroupAuthorizationFailed;
  if (key_type == kTransactionKey) {
    return access.Grants(kDescribe, kTransactionalId, key) ? kNone
                                                           : kTransactionalIdAuthorizationFailed;
  }
  return GrantsOnCluster(access, kClusterAction) ? kNone : kClusterAuthorizationFailed;
}

Interception<FindCoordinatorRequest> ScreenFind(Exchange<FindCoordinatorRequest>& exchange) {
  using Response = FindCoordinatorRequest::Response;
  FindCoordinatorRequest& request = exchange.request;
  if (exchange.version < kFirstFindOfManyKeys) {
    const kafka::ErrorCode code = CheckKey(exchange.access, request.key_type, request.key);
    if (code == kNone) return kPass;
    return Response{.error_code = code, .node_id = -1, .port = -1};
  }
  return ScreenList(
      exchange, request.coordinator_keys, &Response::coordinators,
      [&](const std::string& key) -> std::optional<Response::Coordinator> {
        const kafka::ErrorCode code = CheckKey(exchange.access, request.key_type, key);
        if (code == kNone) return std::nullopt;
        return Response::Coordinator{.key = key, .node_id = -1, .port = -1, .error_code = code};
      });
}

Interception<InitProducerIdRequest> ScreenInit(Exchange<InitProducerIdRequest>& exchange) {
  const Access& access = exchange.access;
  const std::optional<std::string>& id = exchange.request.transactional_id;
  if (id ? MayTransact(access, *id)
         : access.authorizer().AllowsOnSome(kWrite, kTopic) ||
               GrantsOnCluster(access, v1::OPERATION_IDEMPOTENT_WRITE)) {
    return kPass;
  }
  return kafka::InitProducerIdResponse{
      .error_code = id ? kTransactionalIdAuthorizationFailed : kClusterAuthorizationFailed,
      .producer_id = -1,
      .producer_epoch = -1};
}

// Partitions are added all or none.
Interception<AddPartitionsToTxnRequest> ScreenAddPartitions(
    Exchange<AddPartitionsToTxnRequest>& exchange) {
  using Response = AddPartitionsToTxnRequest::Response;
  const Access& access = exchange.access;
  if (exchange.version >= kFirstAddFromBrokers) {
    if (GrantsOnCluster(access, kClusterAction)) return kPass;
    return Response{.error_code = kClusterAuthorizationFailed};
  }
  const bool may_transact = MayTransact(access, exchange.request.v3_and_below_transactional_id);
  bool is_refused = !may_transact;
  Response response;
  for (const auto& topic : exchange.request.v3_and_below_topics) {
    kafka::ErrorCode code =
        may_transact ? kOperationNotAttempted : kTransactionalIdAuthorizationFailed;
    if (may_transact && !MayWrite(access, topic.name)) {
      code = kTopicAuthorizationFailed;
      is_refused = true;
    }
    auto& results =
        response.results_by_topic_v3_and_below.emplace_back(topic.name).results_by_partition;
    for (const int32_t index : topic.partitions) results.push_back({index, code});
  }
  if (is_refused) return response;
  return kPass;
}

Interception<AddOffsetsToTxnRequest> ScreenAddOffsets(Exchange<AddOffsetsToTxnRequest>& exchange) {
  using Response = AddOffsetsToTxnRequest::Response;
  if (!MayTransact(exchange.access, exchange.request.transactional_id)) {
    return Response{.error_code = kTransactionalIdAuthorizationFailed};
  }
  if (exchange.access.Grants(kRead, kGroup, exchange.request.group_id)) return kPass;
  return Response{.error_code = kGroupAuthorizationFailed};
}

Interception<EndTxnRequest> ScreenEnd(Exchange<EndTxnRequest>& exchange) {
  if (MayTransact(exchange.access, exchange.request.transactional_id)) return kPass;
  return kafka::EndTxnResponse{.error_code = kTransactionalIdAuthorizationFailed};
}

// Alter is for operators, who abort hanging transactions this way.
Interception<WriteTxnMarkersRequest> ScreenMarkers(Exchange<WriteTxnMarkersRequest>& exchange) {
  using Response = WriteTxnMarkersRequest::Response;
  if (exchange.access.authorizer().AllowsOnCluster(kAlter) ||
      GrantsOnCluster(exchange.access, kClusterAction)) {
    return kPass;
  }
  Response response;
  for (const auto& marker : exchange.request.markers) {
    auto& topics = response.markers.emplace_back(marker.producer_id).topics;
    for (const auto& topic : marker.topics) {
      topics.push_back({topic.name, RefuseEach<Response::Partition>(topic.partition_indexes,
                                                                    kClusterAuthorizationFailed)});
    }
  }
  return response;
}

Interception<DescribeTransactionsRequest> ScreenTransactions(
    Exchange<DescribeTransactionsRequest>& exchange) {
  using Response = DescribeTransactionsRequest::Response;
  exchange.Amend([access = exchange.access](Response& response) {
    for (Response::Transaction& transaction : response.transaction_states) {
      std::erase_if(transaction.topics, [&](const auto& topic) {
        return !access.Allows(kDescribe, kTopic, topic.topic);
      });
    }
  });
  return ScreenByName(exchange, exchange.request.transactional_ids, &Response::transaction_states,
                      kDescribe, kTransactionalId, std::identity(), [](const std::string& id) {
                        return Response::Transaction{kTransactionalIdAuthorizationFailed, id};
                      });
}

Interception<ListTransactionsRequest> ScreenListing(Exchange<ListTransactionsRequest>& exchange) {
  exchange.Amend([access = exchange.access](ListTransactionsRequest::Response& response) {
    std::erase_if(response.transaction_states, [&](const auto& transaction) {
      return !access.Allows(kDescribe, kTransactionalId, transaction.transactional_id);
    });
  });
  return kPass;
}

}  // namespace
}  // namespace rules

void AddTransactionRules(Registry& registry) {
  registry.Guard(rules::ScreenFind);
  registry.Guard(rules::ScreenInit);
  registry.Guard(rules::ScreenAddPartitions);
  registry.Guard(rules::ScreenAddOffsets);
  registry.Guard(rules::ScreenEnd);
  registry.Guard(rules::ScreenMarkers);
  registry.Guard(rules::ScreenTransactions);
  registry.Guard(rules::ScreenListing);
}

}  // namespace kelek::broker
