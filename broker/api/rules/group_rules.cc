#include <algorithm>
#include <functional>
#include <string>
#include <type_traits>

#include "broker/api/rules/screening.h"
#include "proto/kafka/consumer_group_describe.h"
#include "proto/kafka/consumer_group_heartbeat.h"
#include "proto/kafka/delete_groups.h"
#include "proto/kafka/describe_groups.h"
#include "proto/kafka/heartbeat.h"
#include "proto/kafka/join_group.h"
#include "proto/kafka/leave_group.h"
#include "proto/kafka/list_groups.h"
#include "proto/kafka/sync_group.h"

namespace kelek::broker {
namespace rules {
namespace {

using kafka::ConsumerGroupDescribeRequest;
using kafka::ConsumerGroupHeartbeatRequest;
using kafka::DeleteGroupsRequest;
using kafka::DescribeGroupsRequest;
using kafka::ListGroupsRequest;

template <typename Request>
Interception<Request> ScreenMember(Exchange<Request>& exchange) {
  if (exchange.access.Grants(kRead, kGroup, exchange.request.group_id)) return kPass;
  typename Request::Response refusal = {.error_code = kGroupAuthorizationFailed};
  // Only the newest versions allow null here.
  if constexpr (std::is_same_v<Request, kafka::JoinGroupRequest>) refusal.protocol_name = "";
  return refusal;
}

Interception<ConsumerGroupHeartbeatRequest> ScreenHeartbeat(
    Exchange<ConsumerGroupHeartbeatRequest>& exchange) {
  if (auto refusal = ScreenMember(exchange)) return refusal;
  const auto& topics = exchange.request.subscribed_topic_names;
  const auto is_visible = [&](const std::string& topic) {
    return exchange.access.Grants(kDescribe, kTopic, topic);
  };
  if (!topics || std::ranges::all_of(*topics, is_visible)) return kPass;
  return kafka::ConsumerGroupHeartbeatResponse{.error_code = kTopicAuthorizationFailed};
}

Interception<DescribeGroupsRequest> ScreenDescribeGroups(
    Exchange<DescribeGroupsRequest>& exchange) {
  using Response = DescribeGroupsRequest::Response;
  exchange.Amend([access = exchange.access](Response& response) {
    for (Response::Group& group : response.groups)
      Narrow(group.authorized_operations, access, kGroup, group.group_id);
  });
  return ScreenByName(exchange, exchange.request.groups, &Response::groups, kDescribe, kGroup,
                      std::identity(), [](const std::string& id) {
                        return Response::Group{.error_code = kGroupAuthorizationFailed,
                                               .group_id = id};
                      });
}

bool NamesHiddenTopic(const Access& access,
                      const kafka::ConsumerGroupDescribeResponse::Member& member) {
  const auto is_hidden = [&](const auto& assigned) {
    return !access.Allows(kDescribe, kTopic, assigned.topic_name);
  };
  return std::ranges::any_of(member.assignment.topic_partitions, is_hidden) ||
         std::ranges::any_of(member.target_assignment.topic_partitions, is_hidden);
}

Interception<ConsumerGroupDescribeRequest> ScreenDescribeConsumers(
    Exchange<ConsumerGroupDescribeRequest>& exchange) {
  using Response = ConsumerGroupDescribeRequest::Response;
  exchange.Amend([access = exchange.access](Response& response) {
    for (Response::Group& group : response.groups) {
      Narrow(group.authorized_operations, access, kGroup, group.group_id);
      if (std::ranges::any_of(group.members,
                              std::bind_front(NamesHiddenTopic, std::cref(access)))) {
        group = {kTopicAuthorizationFailed, "The group reads a topic that you may not describe.",
                 group.group_id};
      }
    }
  });
  return ScreenByName(exchange, exchange.request.group_ids, &Response::groups, kDescribe, kGroup,
                      std::identity(), [](const std::string& id) {
                        return Response::Group{.error_code = kGroupAuthorizationFailed,
                                               .group_id = id};
                      });
}

Interception<ListGroupsRequest> ScreenListGroups(Exchange<ListGroupsRequest>& exchange) {
  if (exchange.access.authorizer().AllowsOnCluster(kDescribe)) return kPass;
  exchange.Amend([access = exchange.access](ListGroupsRequest::Response& response) {
    std::erase_if(response.groups, [&](const auto& group) {
      return !access.Allows(kDescribe, kGroup, group.group_id);
    });
  });
  return kPass;
}

Interception<DeleteGroupsRequest> ScreenDeleteGroups(Exchange<DeleteGroupsRequest>& exchange) {
  using Response = DeleteGroupsRequest::Response;
  return ScreenByName(
      exchange, exchange.request.groups_names, &Response::results, kDelete, kGroup, std::identity(),
      [](const std::string& id) { return Response::Result{id, kGroupAuthorizationFailed}; });
}

}  // namespace
}  // namespace rules

void AddGroupRules(Registry& registry) {
  registry.Guard(rules::ScreenMember<kafka::JoinGroupRequest>);
  registry.Guard(rules::ScreenMember<kafka::SyncGroupRequest>);
  registry.Guard(rules::ScreenMember<kafka::HeartbeatRequest>);
  registry.Guard(rules::ScreenMember<kafka::LeaveGroupRequest>);
  registry.Guard(rules::ScreenHeartbeat);
  registry.Guard(rules::ScreenDescribeGroups);
  registry.Guard(rules::ScreenDescribeConsumers);
  registry.Guard(rules::ScreenListGroups);
  registry.Guard(rules::ScreenDeleteGroups);
}

}  // namespace kelek::broker
