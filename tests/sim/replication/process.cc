#include "tests/sim/replication/process.h"

#include <utility>

#include "controller/commands/brokers.h"
#include "controller/commands/isr.h"
#include "controller/commands/replica_reports.h"
#include "metadata/records.h"
#include "tests/sim/replication/cluster.h"

namespace kelek::sim::replication {
namespace {

using controller::ErrorCode;
using metadata::Contains;
using metadata::kNoLeader;

constexpr Duration kTick = Millis(90);
constexpr Duration kIdleFetchWait = Millis(50);

}  // namespace

Process::Process(Cluster& cluster, BrokerId id, Disk& disk)
    : cluster_(cluster),
      id_(id),
      disk_(disk),
      incarnation_id_(std::to_string(cluster.world().Bits())),
      clean_epoch_(std::exchange(disk.clean_epoch, 0)) {}

void Process::Post(const std::weak_ptr<Process>& process, Task task) {
  const std::shared_ptr<Process> running = process.lock();
  if (running == nullptr || running->halted_) return;
  const Duration pause = running->paused_until_ - running->cluster_.world().now();
  if (pause > Duration()) return running->After(pause, std::move(task));
  task(*running);
  running->SendProposal(/*even_if_sent=*/false);
}

void Process::After(Duration delay, Task task) {
  cluster_.world().After(delay, [self = weak_from_this(), task = std::move(task)]() mutable {
    Post(self, std::move(task));
  });
}

void Process::Start() { After({}, &Process::Tick); }

void Process::Leave() {
  leaving_ = true;
  After({}, &Process::SendHeartbeat);
}

void Process::PauseFor(Duration span) { paused_until_ = cluster_.world().now() + span; }

void Process::HoldImagesFor(Duration span) { images_held_until_ = cluster_.world().now() + span; }

void Process::Tick() {
  After(kTick, &Process::Tick);
  if (epoch_ == 0) return Register();
  SendHeartbeat();
  SendReport();
  if (!replica_) return;
  if (cluster_.world().OneIn(12)) disk_.log.Sync();
  replica_->Advance();
  SendProposal(/*even_if_sent=*/true);
  SendFetch();
}

void Process::Register() {
  v1::RegisterBrokerRequest request;
  request.set_clean_epoch(clean_epoch_);
  *request.mutable_broker() = metadata::ToProto(metadata::Broker{
      .id = id_,
      .incarnation_id = incarnation_id_,
      .listeners = {{"PLAINTEXT", {"broker", 9092}}},
      .directory_ids = disk_.directory_ids,
      .clean_shutdown = clean_epoch_ != 0,
      .follows_leaders = true,
      .registration_time_ms = cluster_.world().now().time_since_epoch() / Micros(1)});
  const auto on_answer = [self = weak_from_this()](const controller::Answer& answer) {
    Post(self, [answer](Process& process) {
      if (process.epoch_ != 0) return;
      v1::RegisterBrokerResponse response;
      if (answer && response.ParseFromString(*answer)) {
        process.epoch_ = response.broker_epoch();
        process.SendHeartbeat();
      } else if (!answer && answer.error().code == ErrorCode::kInvalidRegistration) {
        process.halted_ = true;
        process.cluster_.OnOnlyCopyLost(process.id_);
      }
    });
  };
  cluster_.Call(id_, controller::RegisterBroker, std::move(request), on_answer);
}

void Process::SendHeartbeat() {
  if (epoch_ == 0) return;
  const controller::BrokerReport report = {
      .id = id_, .epoch = epoch_, .ready = image_ != nullptr && !leaving_, .leaving = leaving_};
  cluster_.network().Send(id_, kController, [&cluster = cluster_, self = weak_from_this(), report] {
    if (!cluster.controller().active()) return;
    const bool known =
        controller::CheckRegistration(cluster.image(), report.id, report.epoch).has_value();
    if (known) cluster.controller().OnHeartbeat(report);
    const size_t count = cluster.controller().images().size();
    cluster.network().Send(kController, report.id, [self, known, count] {
      if (const std::shared_ptr<Process> process = self.lock()) {
        process->halted_ |= !known;
        process->OfferImages(count);
      }
    });
  });
}

void Process::OfferImages(size_t count) {
  if (count <= images_applied_) return;
  Post(weak_from_this(), [count](Process& self) {
    if (self.epoch_ == 0 || self.cluster_.world().now() < self.images_held_until_) return;
    if (count <= self.images_applied_) return;
    // A snapshot skips what lies between.
    if (self.images_applied_ == 0 || self.cluster_.world().OneIn(3))
      self.images_applied_ = count - 1;
    while (self.images_applied_ < count) {
      self.Apply(self.cluster_.controller().images()[self.images_applied_++]);
    }
    self.SendReport();
    self.SendFetch();
  });
}

void Process::Apply(const Image& image) {
  const metadata::Broker* self = image.FindBroker(id_);
  const bool registered = self != nullptr && self->epoch == epoch_;
  if (!registered && image_ == nullptr) return;
  if (std::exchange(image_, &image) == nullptr) SendHeartbeat();
  was_unfenced_ |= registered && !self->fenced;
  if (image.FindTopic(kTopic) == nullptr || disk_.failed) return;

  const metadata::Partition partition = PartitionOf(image);
  if (!Contains(partition.replicas, id_)) {
    replica_.reset();
    disk_.log = {};
    disk_.lost = false;
    return;
  }
  const bool may_lead = registered && was_unfenced_;
  const bool led_by_another = partition.leader != kNoLeader && !Contains(partition.isr, id_);
  if (led_by_another || (partition.leader == id_ && may_lead)) disk_.lost = false;
  if (disk_.lost) return;
  if (!replica_) replica_.emplace(cluster_, id_, disk_.log);
  replica_->Follow(image, may_lead);
}

void Process::SendProposal(bool even_if_sent) {
  const broker::IsrProposal* proposal = replica_ ? replica_->proposal() : nullptr;
  if (proposal == nullptr || (proposal_sent_ == proposal->partition_epoch && !even_if_sent)) return;
  proposal_sent_ = proposal->partition_epoch;
  v1::AlterPartitionsRequest request;
  request.set_broker_id(id_);
  request.set_broker_epoch(epoch_);
  v1::IsrChange& change = *request.add_changes();
  change.set_topic_id(image_->FindTopic(kTopic)->id.ToBytes());
  change.set_leader_epoch(proposal->leader_epoch);
  change.set_partition_epoch(proposal->partition_epoch);
  change.set_min_isr(proposal->min_isr);
  for (const auto& [id, broker_epoch] : proposal->isr) {
    v1::IsrChange::Member& member = *change.add_isr();
    member.set_id(id);
    member.set_broker_epoch(broker_epoch);
  }
  cluster_.Call(id_, controller::AlterPartitions, std::move(request));
}

void Process::SendReport() {
  if (image_ == nullptr || image_->FindTopic(kTopic) == nullptr) return;
  const metadata::Partition partition = PartitionOf(*image_);
  const bool is_due = disk_.failed ? !Contains(partition.offline, id_)
                                   : partition.awaits_reports() && image_->IsLive(id_);
  if (!is_due || !Contains(partition.replicas, id_)) return;
  if (!disk_.failed && cluster_.SettledOffset(disk_.log) < disk_.log.end()) return SyncSoon();
  v1::ReportReplicasRequest request;
  request.set_broker_id(id_);
  request.set_broker_epoch(epoch_);
  v1::ReplicaReport& report = *request.add_replicas();
  report.set_topic_id(image_->FindTopic(kTopic)->id.ToBytes());
  report.set_leader_epoch(partition.leader_epoch);
  if (disk_.lost) report.set_state(v1::ReplicaReport::LOST);
  if (disk_.failed) report.set_state(v1::ReplicaReport::OFFLINE);
  report.set_last_epoch(disk_.log.last_epoch());
  report.set_end_offset(disk_.log.end());
  cluster_.Call(id_, controller::ReportReplicas, std::move(request));
}

void Process::SendFetch() {
  const BrokerId leader = replica_ ? replica_->upstream() : kNoLeader;
  if (leader == kNoLeader || cluster_.world().now() < next_fetch_) return;
  next_fetch_ = cluster_.world().now() + kTick;
  if (cluster_.setup().flush_every_write) disk_.log.Sync();
  const Fetch fetch = replica_->NextFetch(epoch_);

  const auto on_answer = [fetch, number = ++fetches_](Process& self, const FetchAnswer& answer) {
    if (number != self.fetches_ || !self.replica_) return;
    ++self.fetches_;
    self.replica_->OnAnswer(fetch, answer);
    const bool is_idle = self.disk_.log.end() == fetch.end_offset;
    self.next_fetch_ = {};
    self.After(self.cluster_.world().UpTo(is_idle ? kIdleFetchWait : Millis(3)),
               &Process::SendFetch);
  };
  const auto serve = [self = weak_from_this(), fetch, on_answer](Process& server) {
    const FetchAnswer answer = server.replica_ ? server.replica_->OnFetch(fetch) : FetchAnswer();
    server.cluster_.network().Send(server.id_, fetch.follower, [self, answer, on_answer] {
      Post(self, [answer, on_answer](Process& process) { on_answer(process, answer); });
    });
  };
  cluster_.network().Send(id_, leader,
                          [&server = cluster_[leader], serve] { Post(server.process(), serve); });
}

void Process::Produce(uint64_t value, bool acks_all) {
  Post(weak_from_this(), [=](Process& self) {
    if (!self.leads()) return;
    self.replica_->Append(value, acks_all);
    if (self.cluster_.setup().flush_every_write) self.SyncSoon();
  });
}

void Process::SyncSoon() {
  After(cluster_.world().UpTo(Millis(40)), [](Process& self) {
    if (!self.replica_) return;
    self.disk_.log.Sync();
    self.replica_->Advance();
  });
}

void Process::ApplyRetention() {
  if (!replica_) return;
  MemoryLog& log = disk_.log;
  log.AdvanceStart(log.watermark() - cluster_.world().AnyOf({0, 0, 1, 5}));
  if (cluster_.world().OneIn(2)) log.EraseDeleted();
  cluster_.Trace("{} starts at {}", id_, log.start());
}

}  // namespace kelek::sim::replication
