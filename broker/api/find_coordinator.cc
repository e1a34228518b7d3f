#include "proto/kafka/find_coordinator.h"

#include "broker/api/apis.h"
#include "broker/api/registry.h"

namespace kelek::broker {
namespace {

using kafka::FindCoordinatorRequest;
using kafka::FindCoordinatorResponse;

constexpr size_t kMaxExplainedKeys = 1000;

template <typename Entry>
void SetUnavailable(Entry& entry, bool explain) {
  entry.error_code = kafka::ErrorCode::kCoordinatorNotAvailable;
  if (explain) entry.error_message = "This broker has no consumer groups or transactions.";
  entry.node_id = -1;
  entry.port = -1;
}

}  // namespace

// No broker coordinates anything. The API is served because librdkafka sends lz4 batches only to
// brokers that have it.
void AddFindCoordinator(Registry& registry) {
  registry.Add<FindCoordinatorRequest>([](Exchange<FindCoordinatorRequest> exchange) {
    FindCoordinatorResponse response;
    SetUnavailable(response, /*explain=*/true);
    for (std::string& key : exchange.request.coordinator_keys) {
      const bool explain = response.coordinators.size() < kMaxExplainedKeys;
      SetUnavailable(response.coordinators.emplace_back(std::move(key)), explain);
    }
    exchange.Respond(response);
  });
}

}  // namespace kelek::broker
