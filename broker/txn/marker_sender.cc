#include "broker/txn/marker_sender.h"

#include <glog/logging.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.h"
#include "broker/coordinator/gather.h"
#include "broker/replication/replicas.h"
#include "proto/kafka/write_txn_markers.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using kafka::WriteTxnMarkersRequest;

constexpr int16_t kWriteMarkersVersion = 2;
constexpr Seconds kMarkerPatience = 2 * MarkerWriter::kCommitTimeout;
constexpr Millis kRetryStep(5);
constexpr int kFailuresBeforeWarning = 100;  // The delay stops growing there too.

WriteTxnMarkersRequest::Marker EntryFor(const TransactionEnd& end, int32_t leader_epoch,
                                        const std::vector<TopicPartition>& partitions,
                                        const ClusterView& view) {
  auto topics = NestByTopic<WriteTxnMarkersRequest::Topic>(partitions);
  std::vector<Uuid> ids;
  ids.reserve(topics.size());
  for (const auto& topic : topics) ids.push_back(view.image().FindTopic(topic.name)->id);
  return {.producer_id = end.producer.id,
          .producer_epoch = end.producer.epoch,
          .transaction_result = end.commit,
          .topics = std::move(topics),
          .coordinator_epoch = end.coordinator_epoch,
          .transaction_version = end.bumps_epoch ? kBumpingVersion : int8_t{1},
          .attempt = end.attempt,
          .leader_epoch = leader_epoch,
          .topic_ids = std::move(ids)};
}

}  // namespace

MarkerSender::MarkerSender(Replicas& replicas, MarkerWriter& writer, Written on_written)
    : replicas_(replicas), writer_(writer), on_written_(std::move(on_written)) {}

void MarkerSender::Stop() {
  alarms_.Stop();
  courier_.Stop();
}

void MarkerSender::Try(MarkerOrder order, int failures) {
  // Before the check, so that all attempts of a machine come before those of its successor.
  order.end.attempt = ++attempts_;
  if (order.unloaded.stop_requested()) return;
  const std::shared_ptr<const ClusterView> view = replicas_.view();
  std::vector outcomes(order.partitions.size(), kLeaderNotAvailable);
  const auto conclude = [this, failures](Attempt& ended) {
    if (!ended.order.unloaded.stop_requested()) Conclude(ended, failures);
  };
  const auto attempt = Gather(Attempt{std::move(order), view, std::move(outcomes)}, conclude);

  std::map<metadata::BrokerId, Places> places_by_leader;
  for (size_t place = 0; place < attempt->outcomes.size(); ++place) {
    const auto& [name, index] = attempt->order.partitions[place];
    const metadata::Topic* topic = view->image().FindTopic(name);
    if (topic != nullptr && topic->partitions.contains(index)) {
      const metadata::Partition partition = topic->partitions[index];
      places_by_leader[partition.leader][partition.leader_epoch].push_back(place);
    } else {
      attempt->outcomes[place] = kNone;  // It was deleted, with what the transaction wrote.
    }
  }
  const auto local = places_by_leader.extract(view->self());
  for (auto& [leader, places] : places_by_leader) {
    courier_.Send(*view, leader, {attempt, std::move(places)});
  }
  if (local.empty()) return;
  TransactionEnd end = attempt->order.end;
  for (const auto& [leader_epoch, places] : local.mapped()) {
    end.leader_epoch = leader_epoch;
    for (const size_t place : places) {
      writer_.Write(*view, attempt->order.partitions[place], end,
                    [attempt, place](kafka::ErrorCode code) { attempt->outcomes[place] = code; });
    }
  }
}

void MarkerSender::Conclude(Attempt& attempt, int failures) {
  MarkerOrder& order = attempt.order;
  std::vector<TopicPartition> missing;
  for (size_t place = 0; place < attempt.outcomes.size(); ++place) {
    const kafka::ErrorCode code = attempt.outcomes[place];
    // A partition that has seen a later epoch of the producer has nothing open in this one.
    if (code == kNone || code == kInvalidProducerEpoch) continue;
    const TopicPartition& partition = missing.emplace_back(std::move(order.partitions[place]));
    LOG_IF(WARNING, failures == kFailuresBeforeWarning && missing.size() == 1)
        << "The transaction of " << Quoted(order.transactional_id)
        << " cannot end yet: " << partition.topic << "-" << partition.index << " answers "
        << Name(code);
  }
  if (missing.empty()) return on_written_(std::move(order));
  order.partitions = std::move(missing);
  failures = std::min(failures, kFailuresBeforeWarning) + 1;
  alarms_.After(failures * kRetryStep, [this, order = std::move(order), failures]() mutable {
    Try(std::move(order), failures);
  });
}

void MarkerSender::Deliver(PeerConnection& connection, std::vector<Parcel>& parcels) {
  std::erase_if(parcels, [](const Parcel& parcel) {
    return parcel.attempt->order.unloaded.stop_requested();
  });
  WriteTxnMarkersRequest request;
  std::vector<kafka::ErrorCode*> outcomes;
  for (const auto& [attempt, places_by_epoch] : parcels) {
    for (const auto& [leader_epoch, places] : places_by_epoch) {
      std::vector<TopicPartition> partitions;
      for (const size_t place : places) {
        partitions.push_back(attempt->order.partitions[place]);
        outcomes.push_back(&attempt->outcomes[place]);
      }
      request.markers.push_back(
          EntryFor(attempt->order.end, leader_epoch, partitions, *attempt->view));
    }
  }
  const auto response = connection.Ask(request, kWriteMarkersVersion, kMarkerPatience);
  if (!response) return;

  // The answers come in the order of the questions.
  std::vector<kafka::ErrorCode> codes;
  for (const auto& marker : response->markers) {
    for (const auto& topic : marker.topics) {
      for (const auto& partition : topic.partitions) codes.push_back(partition.error_code);
    }
  }
  if (codes.size() != outcomes.size()) return;
  for (size_t i = 0; i < codes.size(); ++i) *outcomes[i] = codes[i];
}

}  // namespace kelek::broker
