#include "controller/commands/brokers.h"

#include <algorithm>

#include "base/text.h"
#include "controller/commands/paging.h"
#include "metadata/records.h"

namespace kelek::controller {
namespace {

using metadata::Broker;

Result<> CheckWellFormed(const v1::Broker& broker) {
  constexpr size_t kMaxBytes = size_t{64} << 10;
  if (broker.id() < 0) return Fail("its id is negative");
  if (broker.incarnation_id().empty()) return Fail("it has no incarnation id");
  if (broker.listeners().empty()) return Fail("it has no listener");
  if (broker.ByteSizeLong() > kMaxBytes) return Fail("it is larger than {} bytes", kMaxBytes);
  for (const v1::Listener& listener : broker.listeners()) {
    const HostPort address = {listener.host(), static_cast<uint16_t>(listener.port())};
    if (listener.name().empty() || address.host.empty() || address.port == 0 ||
        address.port != listener.port() || !HostPort::Parse(address.ToString())) {
      return Fail("listener {} needs a name, a host and a port", Quoted(listener.name()));
    }
  }
  return {};
}

// A directory is locked by one process at a time, so the old one must be gone.
bool SharesDirectory(const Broker& a, const Broker& b) {
  return std::ranges::find_first_of(a.directory_ids, b.directory_ids) != a.directory_ids.end();
}

int64_t CountOnlyCopies(const Image& image, BrokerId id) {
  int64_t count = 0;
  for (const auto& [topic_id, topic] : image.topics) {
    for (int32_t index = 0; index < topic->partitions.size(); ++index) {
      const std::span<const BrokerId> isr = topic->partitions[index].isr;
      count += isr.size() == 1 && isr.front() == id ? 1 : 0;
    }
  }
  return count;
}

// Without this, a disk that is merely not mounted would pass for partitions that are empty.
OrRefusal<> CheckNoDataIsMissing(const Image& image, const Broker& old, const Broker& now) {
  const auto missing = std::ranges::find_if(old.directory_ids, [&](const std::string& id) {
    return std::ranges::count(now.directory_ids, id) == 0;
  });
  const int64_t at_risk = missing == old.directory_ids.end() ? 0 : CountOnlyCopies(image, old.id);
  if (at_risk == 0) return {};
  return Refuse(ErrorCode::kInvalidRegistration,
                "broker {0} lacks its directory {1}, and has the only copy of {2} partition(s): "
                "bring it back, or accept the loss with `kelek broker unregister {0}`",
                old.id, Printable(*missing), at_risk);
}

}  // namespace

Decision<v1::RegisterBrokerResponse> RegisterBroker(const Context& context,
                                                    const v1::RegisterBrokerRequest& request) {
  const Image& image = context.image;
  if (!request.cluster_id().empty() && request.cluster_id() != image.cluster_id) {
    return Refuse(ErrorCode::kInconsistentClusterId,
                  "the broker has cluster id {}, but the controllers have cluster id {}",
                  Quoted(request.cluster_id()), Quoted(image.cluster_id));
  }
  if (const Result<> valid = CheckWellFormed(request.broker()); !valid) {
    return Refuse(ErrorCode::kInvalidRegistration, "invalid broker: {}", valid.error().message);
  }
  Broker broker = metadata::FromProto(request.broker());
  if (const auto known = CheckUnderstood(image.metadata_version, broker.metadata_versions);
      !known) {
    return Refuse(ErrorCode::kUnsupportedVersion, "{}", known.error().message);
  }

  Accepted<v1::RegisterBrokerResponse> accepted;
  accepted.response.set_cluster_id(image.cluster_id);
  const Broker* old = image.FindBroker(broker.id);
  if (old != nullptr && old->incarnation_id == broker.incarnation_id) {
    accepted.response.set_broker_epoch(old->epoch);
    return accepted;
  }
  if (old != nullptr && context.holds_lease(broker.id) && !SharesDirectory(*old, broker)) {
    return Refuse(ErrorCode::kDuplicateBrokerRegistration,
                  "node.id {} is in use by the broker at {}", broker.id,
                  old->listeners.front().address.ToString());
  }
  if (old != nullptr) KELEK_TRY(CheckNoDataIsMissing(image, *old, broker));
  if (old == nullptr && image.brokers.size() >= kMaxBrokers) {
    return Refuse(ErrorCode::kInvalidRegistration, "a cluster has at most {} brokers", kMaxBrokers);
  }

  metadata::Counters counters = image.counters;
  broker.epoch = counters.next_broker_epoch++;
  broker.fenced = true;
  accepted.records = {metadata::CountersRecord(counters), metadata::BrokerRecord(broker)};
  accepted.response.set_broker_epoch(broker.epoch);
  return accepted;
}

Decision<v1::UnregisterBrokerResponse> UnregisterBroker(
    const Context& context, const v1::UnregisterBrokerRequest& request) {
  const BrokerId id = request.broker_id();
  if (context.image.FindBroker(id) == nullptr) {
    return Refuse(ErrorCode::kBrokerIdNotRegistered, "broker {} is not registered", id);
  }
  if (context.image.IsLive(id)) {
    return Refuse(ErrorCode::kPolicyViolation, "broker {} is live: stop it first", id);
  }
  Accepted<v1::UnregisterBrokerResponse> accepted;
  accepted.records.emplace_back().set_remove_broker(id);
  accepted.records.push_back(metadata::BrokerConfigsRecord(id, {}));
  return accepted;
}

Decision<v1::AllocateProducerIdsResponse> AllocateProducerIds(
    const Context& context, const v1::AllocateProducerIdsRequest& request) {
  KELEK_TRY(CheckRegistration(context.image, request.broker_id(), request.broker_epoch()));
  metadata::Counters counters = context.image.counters;
  Accepted<v1::AllocateProducerIdsResponse> accepted;
  accepted.response.set_first_producer_id(counters.next_producer_id);
  accepted.response.set_count(kProducerIdsPerBlock);
  counters.next_producer_id += kProducerIdsPerBlock;
  accepted.records.push_back(metadata::CountersRecord(counters));
  return accepted;
}

OrRefusal<v1::ListBrokersResponse> ListBrokers(const Context& context,
                                               const v1::ListBrokersRequest& request) {
  KELEK_ASSIGN(Page page, Page::OfSize(request.page_size()));
  KELEK_ASSIGN(const BrokerId first, FirstNumberOfPage(request.page_token()));
  v1::ListBrokersResponse response;
  response.set_cluster_id(context.image.cluster_id);
  auto next = context.image.brokers.LowerBound(first);
  for (; !next.done() && !page.full(); ++next) {
    page.Add(metadata::ToProto(*next.value()), response.mutable_brokers());
  }
  if (!next.done()) response.set_next_page_token(std::to_string(next.key()));
  return response;
}

OrRefusal<const Broker*> CheckRegistration(const Image& image, BrokerId id, int64_t epoch) {
  const Broker* broker = image.FindBroker(id);
  if (broker == nullptr || broker->epoch < epoch) {
    return Refuse(ErrorCode::kBrokerIdNotRegistered, "broker {} is not registered with epoch {}",
                  id, epoch);
  }
  if (broker->epoch > epoch) {
    return Refuse(ErrorCode::kStaleBrokerEpoch, "another process has registered as broker {}", id);
  }
  return broker;
}

}  // namespace kelek::controller
