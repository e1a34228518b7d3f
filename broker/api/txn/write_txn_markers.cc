#include "proto/kafka/write_txn_markers.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "broker/api/respond_when_filled.h"
#include "broker/api/txn/handlers.h"
#include "broker/replication/replicas.h"
#include "broker/txn/transactions.h"

namespace kelek::broker {
namespace {

using kafka::WriteTxnMarkersRequest;
using kafka::WriteTxnMarkersResponse;

size_t CountEntries(const WriteTxnMarkersRequest& request) {
  size_t count = request.markers.size();
  for (const WriteTxnMarkersRequest::Marker& marker : request.markers)
    count += WeightOf(marker.topics);
  return count;
}

kafka::ErrorCode FaultOf(const WriteTxnMarkersRequest::Marker& marker, const ClusterView& view) {
  using enum kafka::ErrorCode;
  if (marker.producer_id < 0 || marker.producer_epoch < 0) return kInvalidRequest;
  for (size_t i = 0; i < std::min(marker.topics.size(), marker.topic_ids.size()); ++i) {
    const metadata::Topic* topic = view.image().FindTopic(marker.topics[i].name);
    if (topic != nullptr && topic->id != marker.topic_ids[i]) return kUnknownTopicId;
  }
  return kNone;
}

void Write(MarkerWriter& writer, const ClusterView& view,
           const WriteTxnMarkersRequest::Marker& marker,
           const std::shared_ptr<WriteTxnMarkersResponse::Marker>& result) {
  const TransactionEnd end = {.producer = {marker.producer_id, marker.producer_epoch},
                              .commit = marker.transaction_result,
                              .coordinator_epoch = marker.coordinator_epoch,
                              .bumps_epoch = marker.transaction_version >= kBumpingVersion,
                              .attempt = marker.attempt,
                              .leader_epoch = marker.leader_epoch};
  const kafka::ErrorCode fault = FaultOf(marker, view);
  *result = {marker.producer_id,
             NestByTopic<WriteTxnMarkersResponse::Topic>(Flatten(marker.topics))};
  for (WriteTxnMarkersResponse::Topic& topic : result->topics) {
    for (WriteTxnMarkersResponse::Partition& partition : topic.partitions) {
      partition.error_code = fault;
      if (fault != kafka::ErrorCode::kNone) continue;
      writer.Write(view, {topic.name, partition.partition_index}, end,
                   [result, &partition](kafka::ErrorCode code) { partition.error_code = code; });
    }
  }
}

}  // namespace

void AddWriteTxnMarkers(Registry& registry, Transactions& transactions, const Replicas& replicas) {
  registry.Add<WriteTxnMarkersRequest>([&](Exchange<WriteTxnMarkersRequest> exchange) {
    const WriteTxnMarkersRequest request = std::move(exchange.request);
    if (DropIfTooMany(exchange.call, CountEntries(request))) return;
    const auto response = RespondWhenFilled(std::move(exchange), {});
    response->markers.resize(request.markers.size());
    const std::shared_ptr<const ClusterView> view = replicas.view();
    for (size_t i = 0; i < request.markers.size(); ++i) {
      Write(transactions.marker_writer(), *view, request.markers[i],
            {response, &response->markers[i]});
    }
  });
}

}  // namespace kelek::broker
