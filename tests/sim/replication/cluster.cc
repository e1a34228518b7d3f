#include "tests/sim/replication/cluster.h"

#include <fmt/format.h>

#include <string>

#include "controller/commands/brokers.h"
#include "controller/commands/testing.h"

namespace kelek::sim::replication {

using metadata::Contains;

Cluster::Cluster(World& world, const Setup& setup, Tally& tally)
    : world_(world),
      setup_(setup),
      tally_(tally),
      controller_(world,
                  {.broker_lease = kLease,
                   .leader_imbalance_check = world.AnyOf<Duration>({Millis(500), Seconds(300)})},
                  [this] { OnImage(); }) {
  for (BrokerId id = 0; id < setup.brokers; ++id) machines_.emplace_back(*this, id);
}

void Cluster::OnImage() {
  const size_t count = controller_.images().size();
  for (Machine& machine : machines_) {
    network_.Send(kController, machine.id(), [&machine, count] {
      if (machine.process() != nullptr) machine.process()->OfferImages(count);
    });
  }
  const Image& previous = controller_.images()[count - 2];
  if (previous.FindTopic(kTopic) == nullptr) return;
  TraceImage();
  NoteRecoveries();
  CheckSeats();

  const metadata::Partition before = PartitionOf(previous);
  const metadata::Partition after = PartitionOf(image());
  tally_.recoveries += before.awaits_reports() && !after.awaits_reports() ? 1 : 0;
  tally_.moves += before.is_moving() && !after.is_moving() ? 1 : 0;
  if (after.partition_epoch != before.partition_epoch && on_change_) {
    world_.After(world_.UpTo(Millis(15)), on_change_);
  }
}

void Cluster::TraceImage() const {
  if (!world_.tracing()) return;
  std::string brokers;
  for (const auto& [id, broker] : image().brokers) {
    brokers += fmt::format(" {}@{}{}", id, broker->epoch, broker->fenced ? "-fenced" : "");
  }
  const metadata::Partition partition = PartitionOf(image());
  Trace("#{} {}; brokers{}", partition.partition_epoch, controller::Spell(partition), brokers);
}

void Cluster::NoteRecoveries() {
  const metadata::Partition partition = PartitionOf(image());
  if (std::ssize(partition.isr) < setup_.fewest_copies) return;
  for (const Machine& machine : machines_) {
    const BrokerId id = machine.id();
    if (machine.process() != nullptr && image().IsLive(id) &&
        image().FindBroker(id)->epoch == machine.process()->epoch() &&
        !Contains(partition.last_known, id)) {
      referee_.OnRecovered(id);
    }
  }
}

void Cluster::CheckSeats() {
  const metadata::Partition partition = PartitionOf(image());
  for (const auto seats : {partition.isr, partition.eligible, partition.last_known}) {
    for (const BrokerId id : seats) referee_.CheckSeat(id, (*this)[id].disk().log);
  }
}

void Cluster::OnOnlyCopyLost(BrokerId id) {
  if (!setup_.reckless) world_.Violate("ALossWithinTheGuaranteeIsAccepted", std::to_string(id));
  Trace("{} is unregistered", id);
  v1::UnregisterBrokerRequest request;
  request.set_broker_id(id);
  controller_.Submit(controller::UnregisterBroker, request);
}

bool Cluster::RunUntil(const std::function<bool()>& holds, Duration budget) {
  for (const Instant end = world_.now() + budget; !holds(); RunFor(Millis(50))) {
    if (world_.now() >= end || !world_.violation().empty()) return false;
  }
  return true;
}

}  // namespace kelek::sim::replication
