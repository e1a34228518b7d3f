#include "proto/kafka/find_coordinator.h"

#include "broker/api/apis.h"
#include "broker/api/registry.h"

namespace kelek::broker {
namespace {

using kafka::FindCoordinatorRequest;
using kafka::FindCoordinatorResponse;

constexpr size_t kMaxKeys = 50'000;

template <typename Entry>
void SetUnavailable(Entry& entry) {
  entry.error_code = kafka::ErrorCode::kCoordinatorNotAvailable;
  entry.error_message = "This broker has no consumer groups or transactions.";
  entry.node_id = -1;
  entry.port = -1;
}

}  // namespace

// No broker coordinates anything. The API is served because librdkafka sends lz4 batches only to
// brokers that have it.
void AddFindCoordinator(Registry& registry) {
  registry.Add<FindCoordinatorRequest>([](Exchange<FindCoordinatorRequest> exchange) {
    if (exchange.request.coordinator_keys.size() > kMaxKeys) {
      return exchange.call.Disconnect(
          fmt::format("FindCoordinator takes at most {} keys", kMaxKeys));
    }
    FindCoordinatorResponse response;
    SetUnavailable(response);
    for (std::string& key : exchange.request.coordinator_keys) {
      SetUnavailable(response.coordinators.emplace_back(std::move(key)));
    }
    exchange.Respond(response);
  });
}

}  // namespace kelek::broker
