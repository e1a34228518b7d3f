#include "broker/testing/fake_controller.h"

#include "base/testing.h"
#include "metadata/packing.h"
#include "metadata/records.h"
#include "proto/quorum_client.h"

namespace kelek::broker {

using enum kafka::ErrorCode;
using kafka::OrRefusal;
using kafka::Refuse;

// Like the real one, it holds a reply until the broker has applied what the call changed.
template <typename Request, typename Handle>
void FakeController::Serve(Handle handle) {
  endpoint_.AddUnary(AdminPath(MethodOf<Request>()), [this, handle](const rpc::Caller& /*caller*/,
                                                                    const std::string& bytes,
                                                                    rpc::ReplyCallback done) {
    Request request;
    CHECK(request.ParseFromString(bytes));
    const std::lock_guard lock(mutex_);
    const auto response = handle(request);
    if (!response) return done(std::unexpected(ToStatus(response.error())));
    held_replies_.emplace_back(
        [done = std::move(done), reply = response->SerializeAsString()]() mutable { done(reply); });
    AnswerWhatIsApplied();
  });
}

FakeController::FakeController() {
  log_.push_back(metadata::ClusterRecord(kClusterId, metadata::kLatestVersion));
  Serve<v1::RegisterBrokerRequest>(
      [this](const auto& request) -> OrRefusal<v1::RegisterBrokerResponse> {
        if (refusal_) return Refuse(*refusal_, "as the test wishes");
        session_.reset();
        v1::Broker& broker = registrations_.emplace_back(request.broker());
        broker.set_epoch(std::ssize(registrations_));
        broker.set_fenced(true);
        Append({metadata::BrokerRecord(metadata::FromProto(broker))});
        v1::RegisterBrokerResponse response;
        response.set_broker_epoch(broker.epoch());
        response.set_cluster_id(kClusterId);
        return response;
      });
  Serve<v1::AllocateProducerIdsRequest>([this](const auto& /*request*/) {
    OrRefusal<v1::AllocateProducerIdsResponse> response;
    response->set_first_producer_id(std::exchange(next_producer_id_, next_producer_id_ + 1000));
    response->set_count(1000);
    return response;
  });
  Serve<v1::AlterPartitionsRequest>([this](const auto& request) {
    isr_changes_.insert(isr_changes_.end(), request.changes().begin(), request.changes().end());
    return OrRefusal<v1::AlterPartitionsResponse>();
  });
  Serve<v1::ReportReplicasRequest>([this](const auto& request) {
    reports_.insert(reports_.end(), request.replicas().begin(), request.replicas().end());
    return OrRefusal<v1::ReportReplicasResponse>();
  });
  endpoint_.AddStream(AdminPath("BrokerSession"),
                      [this](const rpc::Caller& /*caller*/, const auto& stream) {
                        return rpc::StreamEvents{.on_message =
                                                     [this, stream](const std::string& bytes) {
                                                       v1::Heartbeat heartbeat;
                                                       CHECK(heartbeat.ParseFromString(bytes));
                                                       OnHeartbeat(stream, heartbeat);
                                                     },
                                                 .on_closed =
                                                     [this, stream](const rpc::Status& /*status*/) {
                                                       const std::lock_guard lock(mutex_);
                                                       if (session_ == stream) session_.reset();
                                                       AnswerWhatIsApplied();
                                                     }};
                      });
  ServeAdmin();
  port_ = Must(endpoint_.Listen({"127.0.0.1", 0}));
}

void FakeController::ServeAdmin() {
  Serve<v1::CreateTopicRequest>([this](const auto& request) -> OrRefusal<v1::CreateTopicResponse> {
    if (request.replication_factor() > 1) return Refuse(kInvalidReplicationFactor, "one broker");
    v1::CreateTopicResponse response;
    response.set_partitions(std::max({request.partitions(), request.assignments_size(), 1}));
    response.set_replication_factor(1);
    if (request.validate_only()) return response;
    const Uuid id = Uuid::Random();
    response.set_topic_id(id.ToString());
    Append(Topic(id, request.name(), response.partitions()));
    return response;
  });
  // These three show the test what they were asked.
  Serve<v1::DeleteTopicRequest>([](const auto& request) -> OrRefusal<v1::DeleteTopicResponse> {
    return Refuse(kTopicDeletionDisabled, "{}/{}", request.name(), request.topic_id());
  });
  Serve<v1::CreatePartitionsRequest>(
      [](const auto& request) -> OrRefusal<v1::CreatePartitionsResponse> {
        return Refuse(kInvalidPartitions, "{}/{}/{}", request.name(), request.partitions(),
                      request.assignments_size());
      });
  Serve<v1::UpdateFeatureRequest>([](const auto& request) -> OrRefusal<v1::UpdateFeatureResponse> {
    return Refuse(kFeatureUpdateFailed, "{}/{}", request.name(), request.level());
  });
  Serve<v1::DescribeQuorumRequest>([](const auto& /*request*/) {
    OrRefusal<v1::DescribeQuorumResponse> response;
    response->set_leader_id(100);
    v1::QuorumMember& leader = *response->add_members();
    leader.set_id(100);
    leader.set_role(v1::QuorumMember::LEADER);
    leader.set_address("leader:9093");
    response->add_members()->set_role(v1::QuorumMember::OBSERVER);
    return response;
  });
}

void FakeController::OnHeartbeat(const std::shared_ptr<rpc::Stream>& stream,
                                 const v1::Heartbeat& heartbeat) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(streams_seen_, stream) == 0) {
    streams_seen_.push_back(session_ = stream);
    openings_.push_back(heartbeat);
    SendUpdate(heartbeat.applied_offset(), log_.size());
  }
  if (stream != session_) return;
  applied_ = heartbeat.applied_offset();
  AnswerWhatIsApplied();
  if (heartbeat.sequence() != 0) {
    v1::Update update;
    update.mutable_lease()->set_sequence(heartbeat.sequence());
    update.mutable_lease()->set_duration_ms(60'000);
    stream->Send(update.SerializeAsString());
  }
  if (v1::Broker& broker = registrations_.back();
      broker.fenced() ? heartbeat.ready() : heartbeat.leaving()) {
    broker.set_fenced(!broker.fenced());
    Append({metadata::BrokerRecord(metadata::FromProto(broker))});
  }
}

void FakeController::Append(const std::vector<v1::Record>& records) {
  log_.insert(log_.end(), records.begin(), records.end());
  SendUpdate(log_.size() - records.size(), log_.size());
}

void FakeController::SendUpdate(size_t from, size_t to) {
  if (session_ == nullptr) return;
  v1::Update update;
  update.set_history_id(history_id_);
  update.set_reset(from == 0);
  update.set_offset(to);
  v1::Change& change = *update.add_changes();
  for (size_t i = from; i < to; ++i) *change.add_records() = log_[i];
  session_->Send(update.SerializeAsString());
}

void FakeController::AnswerWhatIsApplied() {
  if (session_ != nullptr && applied_ < log_.size()) return;
  for (auto& reply : std::exchange(held_replies_, {})) reply();
}

void FakeController::Commit(const std::vector<v1::Record>& records) {
  std::atomic<bool> applied = false;
  {
    const std::lock_guard lock(mutex_);
    Append(records);
    held_replies_.emplace_back([&] { applied = true; });
    AnswerWhatIsApplied();
  }
  CHECK(Eventually([&] { return applied.load(); }));
}

void FakeController::SendOldSnapshot(size_t records) {
  const std::lock_guard lock(mutex_);
  SendUpdate(0, log_.size() - records);
}

void FakeController::SwitchHistory(std::string history_id, const std::vector<v1::Record>& records) {
  const std::lock_guard lock(mutex_);
  history_id_ = std::move(history_id);
  log_.insert(log_.end(), records.begin(), records.end());
  SendUpdate(0, log_.size());
}

void FakeController::HangUp(kafka::ErrorCode code) {
  const std::lock_guard lock(mutex_);
  std::exchange(session_, nullptr)->Close(ToStatus({code, "as the test wishes"}));
}

void FakeController::RefuseRegistrations(kafka::ErrorCode code) {
  const std::lock_guard lock(mutex_);
  refusal_ = code;
}

std::vector<v1::Broker> FakeController::registrations() {
  const std::lock_guard lock(mutex_);
  return registrations_;
}

std::vector<v1::Heartbeat> FakeController::openings() {
  const std::lock_guard lock(mutex_);
  return openings_;
}

std::vector<v1::IsrChange> FakeController::isr_changes() {
  const std::lock_guard lock(mutex_);
  return isr_changes_;
}

std::vector<v1::ReplicaReport> FakeController::reports() {
  const std::lock_guard lock(mutex_);
  return reports_;
}

v1::Record FakeController::Placement(Uuid topic, const metadata::Partition& partition) {
  v1::Record record;
  record.mutable_partitions()->set_topic_id(topic.ToBytes());
  metadata::Pack(partition, *record.mutable_partitions());
  return record;
}

std::vector<v1::Record> FakeController::Topic(Uuid id, std::string_view name, int32_t partitions,
                                              const metadata::Configs& configs,
                                              const std::vector<int32_t>& replicas,
                                              int32_t leader_epoch) {
  v1::Record placement;
  placement.mutable_partitions()->set_topic_id(id.ToBytes());
  for (int32_t i = 0; i < partitions; ++i) {
    metadata::Pack({.index = i,
                    .leader = replicas.front(),
                    .leader_epoch = leader_epoch,
                    .replicas = replicas,
                    .isr = std::span(replicas).first(1)},
                   *placement.mutable_partitions());
  }
  return {metadata::TopicRecord(id, name, configs), placement};
}

}  // namespace kelek::broker
