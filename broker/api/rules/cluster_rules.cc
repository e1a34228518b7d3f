#include <optional>
#include <string>
#include <vector>

#include "broker/api/rules/screening.h"
#include "proto/kafka/alter_configs.h"
#include "proto/kafka/alter_partition_reassignments.h"
#include "proto/kafka/alter_replica_log_dirs.h"
#include "proto/kafka/api_versions.h"
#include "proto/kafka/describe_cluster.h"
#include "proto/kafka/describe_configs.h"
#include "proto/kafka/describe_log_dirs.h"
#include "proto/kafka/describe_quorum.h"
#include "proto/kafka/elect_leaders.h"
#include "proto/kafka/incremental_alter_configs.h"
#include "proto/kafka/list_config_resources.h"
#include "proto/kafka/list_partition_reassignments.h"
#include "proto/kafka/unregister_broker.h"
#include "proto/kafka/update_features.h"

namespace kelek::broker {
namespace rules {
namespace {

using kafka::AlterReplicaLogDirsRequest;
using kafka::DescribeClusterRequest;
using kafka::ElectLeadersRequest;

// Kinds of resource in the config APIs. The rest belong to the cluster.
constexpr int8_t kTopicConfigs = 2;
constexpr int8_t kGroupConfigs = 32;

kafka::ErrorCode CheckConfigs(const Access& access, v1::Operation operation, int8_t kind,
                              const std::string& name) {
  if (kind == kTopicConfigs)
    return access.Grants(operation, kTopic, name) ? kNone : kTopicAuthorizationFailed;
  if (kind == kGroupConfigs)
    return access.Grants(operation, kGroup, name) ? kNone : kGroupAuthorizationFailed;
  return GrantsOnCluster(access, operation) ? kNone : kClusterAuthorizationFailed;
}

template <typename Request, typename Entry>
void GuardConfigs(Registry& registry, v1::Operation operation,
                  std::vector<Entry> Request::Response::* entries) {
  registry.Guard<Request>([=](Exchange<Request>& exchange) {
    return ScreenList(exchange, exchange.request.resources, entries,
                      [&](const auto& resource) -> std::optional<Entry> {
                        const kafka::ErrorCode code =
                            CheckConfigs(exchange.access, operation, resource.resource_type,
                                         resource.resource_name);
                        if (code == kNone) return std::nullopt;
                        return Entry{code, "Authorization failed.", resource.resource_type,
                                     resource.resource_name};
                      });
  });
}

Interception<DescribeClusterRequest> ScreenDescribeCluster(
    Exchange<DescribeClusterRequest>& exchange) {
  exchange.Amend([access = exchange.access](DescribeClusterRequest::Response& response) {
    NarrowForCluster(response.cluster_authorized_operations, access);
  });
  return kPass;
}

Interception<ElectLeadersRequest> ScreenElectLeaders(Exchange<ElectLeadersRequest>& exchange) {
  if (GrantsOnCluster(exchange.access, kAlter)) return kPass;
  ElectLeadersRequest::Response response = {.error_code = kClusterAuthorizationFailed};
  if (!exchange.request.topic_partitions) return response;
  for (const auto& topic : *exchange.request.topic_partitions) {
    auto& refusals = response.replica_election_results.emplace_back(topic.topic).partition_result;
    for (const int32_t index : topic.partitions)
      refusals.push_back({index, kClusterAuthorizationFailed});
  }
  return response;
}

Interception<AlterReplicaLogDirsRequest> ScreenMoves(
    Exchange<AlterReplicaLogDirsRequest>& exchange) {
  using Response = AlterReplicaLogDirsRequest::Response;
  if (GrantsOnCluster(exchange.access, kAlter)) return kPass;
  Response response;
  for (const auto& directory : exchange.request.dirs) {
    for (const auto& topic : directory.topics) {
      response.results.push_back({topic.name, RefuseEach<Response::Partition>(
                                                  topic.partitions, kClusterAuthorizationFailed)});
    }
  }
  return response;
}

}  // namespace
}  // namespace rules

void AddClusterRules(Registry& registry) {
  using rules::GuardByCluster;
  using rules::GuardConfigs;
  rules::LetThrough<kafka::ApiVersionsRequest>(registry);
  registry.Guard(rules::ScreenDescribeCluster);
  registry.Guard(rules::ScreenElectLeaders);
  registry.Guard(rules::ScreenMoves);
  GuardConfigs<kafka::DescribeConfigsRequest>(registry, rules::kDescribeConfigs,
                                              &kafka::DescribeConfigsResponse::results);
  GuardConfigs<kafka::AlterConfigsRequest>(registry, rules::kAlterConfigs,
                                           &kafka::AlterConfigsResponse::responses);
  GuardConfigs<kafka::IncrementalAlterConfigsRequest>(
      registry, rules::kAlterConfigs, &kafka::IncrementalAlterConfigsResponse::responses);
  GuardByCluster<kafka::ListConfigResourcesRequest>(registry, rules::kDescribeConfigs);
  GuardByCluster<kafka::DescribeLogDirsRequest>(registry, rules::kDescribe);
  GuardByCluster<kafka::DescribeQuorumRequest>(registry, rules::kDescribe);
  GuardByCluster<kafka::ListPartitionReassignmentsRequest>(registry, rules::kDescribe);
  GuardByCluster<kafka::AlterPartitionReassignmentsRequest>(registry, rules::kAlter);
  GuardByCluster<kafka::UnregisterBrokerRequest>(registry, rules::kAlter);
  GuardByCluster<kafka::UpdateFeaturesRequest>(registry, rules::kAlter);
}

}  // namespace kelek::broker
