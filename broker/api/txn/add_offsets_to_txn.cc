#include "proto/kafka/add_offsets_to_txn.h"

#include <utility>
#include <vector>

#include "broker/api/txn/handlers.h"
#include "broker/replication/replicas.h"
#include "broker/txn/transactions.h"

namespace kelek::broker {
namespace {

using kafka::AddOffsetsToTxnRequest;

constexpr int16_t kFirstAddOffsetsWithFenced = 2;

// A producer may come before any consumer has caused the topic to be made.
int32_t CountOffsetPartitions(const ClusterView& view) {
  const metadata::Topic* topic = view.image().FindTopic(kOffsetsTopic.name);
  return topic != nullptr ? topic->partitions.size()
                          : static_cast<int32_t>(view.Number(kOffsetsTopic.partitions_key));
}

}  // namespace

void AddAddOffsetsToTxn(Registry& registry, Transactions& transactions, const Replicas& replicas) {
  registry.Add<AddOffsetsToTxnRequest>([&](Exchange<AddOffsetsToTxnRequest> exchange) {
    AddOffsetsToTxnRequest request = std::move(exchange.request);
    const int32_t index = PartitionOfKey(request.group_id, CountOffsetPartitions(*replicas.view()));
    transactions.Answer(
        {.transactional_id = std::move(request.transactional_id),
         .producer_id = request.producer_id,
         .producer_epoch = request.producer_epoch,
         .partitions = {{std::string(kOffsetsTopic.name), index}},
         .add = true},
        [exchange = std::move(exchange)](const std::vector<kafka::ErrorCode>& codes) mutable {
          exchange.Respond(
              {.error_code = InVersion(codes[0], exchange.version, kFirstAddOffsetsWithFenced)});
        });
  });
}

}  // namespace kelek::broker
