#include "proto/kafka/init_producer_id.h"

#include "broker/api/apis.h"
#include "broker/api/registry.h"
#include "broker/cluster/producer_ids.h"

namespace kelek::broker {

using enum kafka::ErrorCode;
using kafka::InitProducerIdRequest;

void AddInitProducerId(Registry& registry, ProducerIds& ids) {
  registry.Add<InitProducerIdRequest>([&](Exchange<InitProducerIdRequest> exchange) {
    const InitProducerIdRequest& request = exchange.request;
    if (request.transactional_id == "" ||
        (request.producer_id == -1) != (request.producer_epoch == -1)) {
      return exchange.Respond({.error_code = kInvalidRequest, .producer_epoch = -1});
    }
    // There is no transaction coordinator, and this is an error that clients do not retry.
    if (request.transactional_id) {
      return exchange.Respond({.error_code = kUnsupportedVersion, .producer_epoch = -1});
    }
    // A producer that comes with an old id gets a new one too, so its epoch never runs out.
    ids.Take([exchange = std::move(exchange)](const kafka::OrRefusal<int64_t>& id) mutable {
      if (id) return exchange.Respond({.producer_id = *id});
      exchange.Respond({.error_code = kCoordinatorLoadInProgress, .producer_epoch = -1});
    });
  });
}

}  // namespace kelek::broker
