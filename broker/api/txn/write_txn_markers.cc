#include "proto/kafka/write_txn_markers.h"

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

void Write(MarkerWriter& writer, const ClusterView& view,
           const WriteTxnMarkersRequest::Marker& marker,
           const std::shared_ptr<WriteTxnMarkersResponse::Marker>& result) {
  const TransactionEnd end = {.producer = {marker.producer_id, marker.producer_epoch},
                              .commit = marker.transaction_result,
                              .coordinator_epoch = marker.coordinator_epoch,
                              .bumps_epoch = marker.transaction_version >= kBumpingVersion,
                              .attempt = marker.attempt,
                              .leader_epoch = marker.leader_epoch};
  *result = {marker.producer_id,
             NestByTopic<WriteTxnMarkersResponse::Topic>(Flatten(marker.topics))};
  for (WriteTxnMarkersResponse::Topic& topic : result->topics) {
    for (WriteTxnMarkersResponse::Partition& partition : topic.partitions) {
      if (end.producer.id < 0 || end.producer.epoch < 0) {
        partition.error_code = kafka::ErrorCode::kInvalidRequest;
        continue;
      }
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
