#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "broker/api/rules/screening.h"
#include "proto/kafka/create_partitions.h"
#include "proto/kafka/create_topics.h"
#include "proto/kafka/delete_topics.h"
#include "proto/kafka/fetch.h"
#include "proto/kafka/produce.h"

namespace kelek::broker {
namespace rules {
namespace {

using kafka::CreatePartitionsRequest;
using kafka::CreateTopicsRequest;
using kafka::DeleteTopicsRequest;
using kafka::FetchRequest;
using kafka::ProduceRequest;

Interception<ProduceRequest> MeterProduce(Quotas& quotas, Exchange<ProduceRequest>& exchange) {
  size_t bytes = 0;
  for (const ProduceRequest::Topic& topic : exchange.request.topic_data) {
    for (const auto& partition : topic.partition_data)
      bytes += partition.records ? SizeOf(*partition.records) : 0;
  }
  HoldBack(exchange,
           quotas.Charge(Rate::kProduceBytes, ClientOf(exchange), static_cast<double>(bytes)));
  return kPass;
}

Interception<FetchRequest> MeterFetch(Quotas& quotas, Exchange<FetchRequest>& exchange) {
  const std::optional<double> limit = quotas.LimitOf(Rate::kFetchBytes, ClientOf(exchange));
  if (!limit) return kPass;
  FetchRequest& request = exchange.request;
  // A new connection is no way around a debt.
  if (const Millis delay = quotas.Charge(Rate::kFetchBytes, ClientOf(exchange), 0);
      delay > Millis(0)) {
    HoldBack(exchange, delay);
    exchange.is_held_back = true;
    request.max_wait_ms = 0;
    return kPass;
  }
  request.max_bytes =
      static_cast<int32_t>(std::min<double>(request.max_bytes, *limit * Quotas::kBurst.count()));
  request.min_bytes = std::min(request.min_bytes, std::max(request.max_bytes, 1));
  exchange.Amend([&quotas, &peer = exchange.call.peer(),
                  id = exchange.client_id](FetchRequest::Response& response) {
    size_t bytes = 0;
    for (const auto& topic : response.responses) {
      for (const auto& partition : topic.partitions)
        bytes += partition.records ? SizeOf(*partition.records) : 0;
    }
    const Millis delay =
        quotas.Charge(Rate::kFetchBytes, {peer.identity.principal, id}, static_cast<double>(bytes));
    response.throttle_time_ms =
        std::max(response.throttle_time_ms, static_cast<int32_t>(delay.count()));
  });
  return kPass;
}

// Charges each item for the partitions that it makes or deletes (KIP-599). Once the client is in
// debt, the rest are refused, if its version can be told so.
template <typename Request, typename Item, typename Entry, typename CostOf, typename Refuse>
Interception<Request> MeterMutations(Quotas& quotas, Exchange<Request>& exchange,
                                     int16_t first_strict_version, std::vector<Item>& items,
                                     std::vector<Entry> Request::Response::* entries,
                                     CostOf cost_of, Refuse refuse) {
  Millis delay = quotas.Charge(Rate::kMutations, ClientOf(exchange), 0);
  auto reply = ScreenList(exchange, items, entries, [&](const Item& item) -> std::optional<Entry> {
    if (delay > Millis(0) && exchange.version >= first_strict_version) {
      Entry refusal = refuse(item);
      SetRefusal(refusal,
                 {kThrottlingQuotaExceeded, "controller_mutation_rate is used up for now."});
      return refusal;
    }
    delay = quotas.Charge(Rate::kMutations, ClientOf(exchange), std::max(cost_of(item), 0));
    return std::nullopt;
  });
  HoldBack(exchange, delay);
  return reply;
}

int32_t PartitionsOf(const metadata::Topic* topic) {
  return topic != nullptr ? topic->partitions.size() : 0;
}

Interception<CreateTopicsRequest> MeterCreateTopics(Quotas& quotas, const ClusterView& view,
                                                    Exchange<CreateTopicsRequest>& exchange) {
  using Response = CreateTopicsRequest::Response;
  if (exchange.request.validate_only) return kPass;
  const auto usual = static_cast<int32_t>(view.Number("num.partitions"));
  const auto cost_of = [&](const CreateTopicsRequest::Topic& topic) -> int32_t {
    if (view.image().FindTopic(topic.name) != nullptr) return 0;
    if (!topic.assignments.empty()) return static_cast<int32_t>(topic.assignments.size());
    return topic.num_partitions == -1 ? usual : topic.num_partitions;
  };
  return MeterMutations(quotas, exchange, 6, exchange.request.topics, &Response::topics, cost_of,
                        [](const auto& topic) { return Response::Topic{.name = topic.name}; });
}

Interception<CreatePartitionsRequest> MeterCreatePartitions(
    Quotas& quotas, const ClusterView& view, Exchange<CreatePartitionsRequest>& exchange) {
  using Response = CreatePartitionsRequest::Response;
  if (exchange.request.validate_only) return kPass;
  const auto cost_of = [&](const CreatePartitionsRequest::Topic& topic) {
    const int32_t before = PartitionsOf(view.image().FindTopic(topic.name));
    return before > 0 ? std::max(topic.count, before) - before : 0;
  };
  return MeterMutations(quotas, exchange, 3, exchange.request.topics, &Response::results, cost_of,
                        [](const auto& topic) { return Response::Topic{.name = topic.name}; });
}

Interception<DeleteTopicsRequest> MeterDeleteTopics(Quotas& quotas, const ClusterView& view,
                                                    Exchange<DeleteTopicsRequest>& exchange) {
  using Response = DeleteTopicsRequest::Response;
  constexpr int16_t kFirstStrict = 5;
  const metadata::Image& image = view.image();
  if (!exchange.request.topic_names.empty()) {
    return MeterMutations(
        quotas, exchange, kFirstStrict, exchange.request.topic_names, &Response::responses,
        [&](const std::string& name) { return PartitionsOf(image.FindTopic(name)); },
        [](const std::string& name) { return Response::Topic{.name = name}; });
  }
  return MeterMutations(
      quotas, exchange, kFirstStrict, exchange.request.topics, &Response::responses,
      [&](const auto& topic) {
        return PartitionsOf(topic.name ? image.FindTopic(*topic.name)
                                       : image.FindTopic(topic.topic_id));
      },
      [](const auto& topic) {
        return Response::Topic{.name = topic.name, .topic_id = topic.topic_id};
      });
}

}  // namespace
}  // namespace rules

void AddMeters(Registry& registry) {
  Quotas& quotas = registry.quotas();
  const auto with_view = [&](auto meter) {
    return [&, meter](auto& exchange) { return meter(quotas, *registry.view(), exchange); };
  };
  registry.Meter<kafka::ProduceRequest>(std::bind_front(rules::MeterProduce, std::ref(quotas)));
  registry.Meter<kafka::FetchRequest>(std::bind_front(rules::MeterFetch, std::ref(quotas)));
  registry.Meter<kafka::CreateTopicsRequest>(with_view(rules::MeterCreateTopics));
  registry.Meter<kafka::CreatePartitionsRequest>(with_view(rules::MeterCreatePartitions));
  registry.Meter<kafka::DeleteTopicsRequest>(with_view(rules::MeterDeleteTopics));
}

}  // namespace kelek::broker
