#include <utility>

#include "broker/api/rules/screening.h"
#include "proto/kafka/delete_records.h"
#include "proto/kafka/describe_producers.h"
#include "proto/kafka/fetch.h"
#include "proto/kafka/list_offsets.h"
#include "proto/kafka/offset_for_leader_epoch.h"
#include "proto/kafka/produce.h"

namespace kelek::broker {
namespace rules {
namespace {

using kafka::DeleteRecordsRequest;
using kafka::DescribeProducersRequest;
using kafka::FetchRequest;
using kafka::ListOffsetsRequest;
using kafka::OffsetForLeaderEpochRequest;

// A consumer's topics are checked as they are read, since its session names them only once.
Interception<FetchRequest> ScreenFetch(Exchange<FetchRequest>& exchange) {
  using Response = FetchRequest::Response;
  const FetchRequest& request = exchange.request;
  if (!IsFromBroker(request, exchange.version) || GrantsOnCluster(exchange.access, kClusterAction))
    return kPass;
  Response response;
  for (const FetchRequest::Topic& topic : request.topics) {
    auto refusals = RefuseEach<Response::Partition>(topic.partitions, kTopicAuthorizationFailed,
                                                    &FetchRequest::Partition::partition);
    for (Response::Partition& refusal : refusals) {
      refusal.high_watermark = -1;
      refusal.records.emplace();
    }
    response.responses.push_back({topic.topic, topic.topic_id, std::move(refusals)});
  }
  return response;
}

Interception<ListOffsetsRequest> ScreenListOffsets(Exchange<ListOffsetsRequest>& exchange) {
  using Request = ListOffsetsRequest;
  using Response = Request::Response;
  return ScreenByName(
      exchange, exchange.request.topics, &Response::topics, kDescribe, kTopic,
      &Request::Topic::name, [](const Request::Topic& topic) {
        return Response::Topic{
            topic.name, RefuseEach<Response::Partition>(topic.partitions, kTopicAuthorizationFailed,
                                                        &Request::Partition::partition_index)};
      });
}

Interception<OffsetForLeaderEpochRequest> ScreenEpochs(
    Exchange<OffsetForLeaderEpochRequest>& exchange) {
  using Request = OffsetForLeaderEpochRequest;
  using Response = Request::Response;
  if (exchange.access.authorizer().AllowsOnCluster(kClusterAction)) return kPass;
  return ScreenByName(
      exchange, exchange.request.topics, &Response::topics, kDescribe, kTopic,
      &Request::Topic::topic, [](const Request::Topic& topic) {
        Response::Topic refusal = {topic.topic};
        for (const Request::Partition& asked : topic.partitions) {
          refusal.partitions.push_back({kTopicAuthorizationFailed, asked.partition});
        }
        return refusal;
      });
}

Interception<DeleteRecordsRequest> ScreenDeleteRecords(Exchange<DeleteRecordsRequest>& exchange) {
  using Request = DeleteRecordsRequest;
  using Response = Request::Response;
  return ScreenByName(
      exchange, exchange.request.topics, &Response::topics, kDelete, kTopic, &Request::Topic::name,
      [](const Request::Topic& topic) {
        Response::Topic refusal = {topic.name};
        for (const Request::Partition& asked : topic.partitions) {
          refusal.partitions.push_back({asked.partition_index, -1, kTopicAuthorizationFailed});
        }
        return refusal;
      });
}

Interception<DescribeProducersRequest> ScreenProducers(
    Exchange<DescribeProducersRequest>& exchange) {
  using Request = DescribeProducersRequest;
  using Response = Request::Response;
  return ScreenByName(exchange, exchange.request.topics, &Response::topics, kRead, kTopic,
                      &Request::Topic::name, [](const Request::Topic& topic) {
                        return Response::Topic{
                            topic.name, RefuseEach<Response::Partition>(topic.partition_indexes,
                                                                        kTopicAuthorizationFailed)};
                      });
}

}  // namespace
}  // namespace rules

void AddRecordRules(Registry& registry) {
  // Its handler checks each topic and batch, because it must also refuse a write with acks=0.
  rules::LetThrough<kafka::ProduceRequest>(registry);
  registry.Guard(rules::ScreenFetch);
  registry.Guard(rules::ScreenListOffsets);
  registry.Guard(rules::ScreenEpochs);
  registry.Guard(rules::ScreenDeleteRecords);
  registry.Guard(rules::ScreenProducers);
}

}  // namespace kelek::broker
