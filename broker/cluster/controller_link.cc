#include "broker/cluster/controller_link.h"

#include <glog/logging.h>

#include <limits>

#include "base/logging.h"
#include "metadata/records.h"
#include "proto/brokers.pb.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;

constexpr Seconds kRegistrationPatience(5);
constexpr Millis kRegistrationRetryDelay(200);
// Long enough for the lease of a dead process with our id to end.
constexpr Seconds kDuplicatePatience(20);
constexpr Seconds kAssumedLease(3);
// Past this, the session is dropped and resumed later, if need be from a snapshot.
constexpr size_t kMaxQueuedUpdateBytes = size_t{256} << 20;
constexpr size_t kMaxQueuedHeartbeatBytes = size_t{64} << 10;

bool IsFinal(kafka::ErrorCode code) {
  return code == kInconsistentClusterId || code == kUnsupportedVersion ||
         code == kInvalidRegistration || code == kStaleBrokerEpoch;
}

[[noreturn]] void HaltFor(const kafka::Refusal& refusal) {
  Halt(fmt::format("the controller refused this broker: {} ({})", refusal.message,
                   Name(refusal.code)));
}

QuorumHint VotersOf(const v1::Lease& lease) {
  QuorumHint hint;
  for (const std::string& text : lease.voters()) {
    if (Result<HostPort> voter = HostPort::Parse(text)) hint.voters.push_back(*std::move(voter));
  }
  return hint;
}

}  // namespace

ControllerLink::ControllerLink(rpc::Endpoint& endpoint, QuorumClient& quorum, Options options,
                               ImageCallback on_image)
    : endpoint_(endpoint),
      quorum_(quorum),
      on_image_(std::move(on_image)),
      heartbeat_interval_(options.heartbeat_interval),
      report_load_(std::move(options.report_load)),
      lease_duration_(kAssumedLease),
      broker_(std::move(options.broker)),
      cluster_id_(std::move(options.cluster_id)),
      clean_epoch_(options.clean_epoch),
      applier_("metadata", 1, std::numeric_limits<size_t>::max()) {
  broker_.epoch = -1;
}

void ControllerLink::Start() {
  endpoint_.After({}, [this] {
    Register();
    Tick();
  });
}

int64_t ControllerLink::broker_epoch() const {
  const std::lock_guard lock(mutex_);
  return broker_.epoch;
}

void ControllerLink::Register() {
  v1::RegisterBrokerRequest request;
  {
    const std::lock_guard lock(mutex_);
    if (leaving_ || stopped_) return;
    broker_.registration_time_ms = WallClockMs();
    request.set_clean_epoch(clean_epoch_);
    *request.mutable_broker() = metadata::ToProto(broker_);
    request.set_cluster_id(cluster_id_);
  }
  quorum_.Call<v1::RegisterBrokerResponse>(
      std::move(request), {.deadline = Now() + kRegistrationPatience},
      [this](const kafka::OrRefusal<v1::RegisterBrokerResponse>& response) {
        std::unique_lock lock(mutex_);
        if (leaving_ || stopped_) return;
        if (!response) return OnRegistrationRefused(response.error());
        // No image follows a registration that changed nothing.
        if (response->broker_epoch() != broker_.epoch) ready_ = false;
        broker_.epoch = response->broker_epoch();
        // If this process registers again, it has lost nothing in between.
        broker_.clean_shutdown = true;
        clean_epoch_ = broker_.epoch;
        cluster_id_ = response->cluster_id();
        quorum_.ExpectCluster(cluster_id_);
        lock.unlock();
        duplicate_since_ = kNever;
        OpenSession();
      });
}

void ControllerLink::OnRegistrationRefused(const kafka::Refusal& refusal) {
  if (refusal.code == kDuplicateBrokerRegistration) {
    duplicate_since_ = std::min(duplicate_since_, Now());
    if (Now() - duplicate_since_ > kDuplicatePatience) HaltFor(refusal);
  }
  if (IsFinal(refusal.code)) HaltFor(refusal);
  LOG_EVERY_T(WARNING, 4) << "not registered yet: " << refusal.message;
  endpoint_.After(kRegistrationRetryDelay, [this] { Register(); });
}

void ControllerLink::OpenSession() {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  unanswered_since_ = Now();
  session_ = quorum_.Open("BrokerSession",
                          {.on_message = [this](const std::string& bytes) { OnMessage(bytes); },
                           .on_closed = [this](const rpc::Status& status) { OnClosed(status); }});
  // Resuming after what was received spares the lease a wait for the applier.
  AskForLease(received_);
}

void ControllerLink::AskForLease(const Position& position) {
  const Instant now = Now();
  std::erase_if(sent_at_, [&](const auto& sent) { return sent.second + lease_duration_ < now; });
  sent_at_[++sequence_] = now;
  SendHeartbeat(position, sequence_);
}

void ControllerLink::SendHeartbeat(const Position& position, uint64_t sequence) {
  if (session_ == nullptr || session_->queued_bytes() > kMaxQueuedHeartbeatBytes) return;
  v1::Heartbeat heartbeat;
  heartbeat.set_broker_id(broker_.id);
  heartbeat.set_broker_epoch(broker_.epoch);
  heartbeat.set_incarnation_id(broker_.incarnation_id);
  heartbeat.set_history_id(position.history_id);
  heartbeat.set_applied_offset(position.offset);
  heartbeat.set_ready(ready_ && !leaving_);
  heartbeat.set_leaving(leaving_);
  heartbeat.set_sequence(sequence);
  if (sequence != 0 && report_load_) report_load_(*heartbeat.mutable_load());
  session_->Send(heartbeat.SerializeAsString());
}

void ControllerLink::Tick() {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  // Silence counts from the heartbeat that went unanswered, so a pause of our own is not taken for
  // it.
  if (session_ != nullptr && unanswered_since_ < Now() - lease_duration_) session_->Cancel();
  unanswered_since_ = std::min(unanswered_since_, Now());
  AskForLease(applied_);
  endpoint_.After(std::min<Duration>(heartbeat_interval_, lease_duration_ / 3), [this] { Tick(); });
}

void ControllerLink::OnMessage(const std::string& bytes) {
  v1::Update update;
  if (!update.ParseFromString(bytes)) Halt("the controller sent an update that cannot be read");
  unanswered_since_ = kNever;
  failures_ = 0;
  if (update.has_lease()) return OnLease(update.lease());

  const bool goes_back = GoesBack(update);
  LOG_IF(WARNING, goes_back && !dropping_updates_)
      << "ignoring a controller whose metadata is older than this broker's";

  const std::lock_guard lock(mutex_);
  if (goes_back || dropping_updates_ || queued_bytes_ > kMaxQueuedUpdateBytes) {
    dropping_updates_ = true;
    return session_->Cancel();
  }
  if (!update.more()) {
    if (update.history_id() != received_.history_id) ended_histories_.insert(received_.history_id);
    received_ = {update.history_id(), update.offset()};
  }
  queued_bytes_ += bytes.size();
  std::ignore = applier_.Submit(
      [this, update = std::move(update), size = bytes.size()] { Apply(update, size); });
}

// Old metadata would bring back deposed leaders, whose followers then drop committed records.
bool ControllerLink::GoesBack(const v1::Update& update) const {
  if (update.history_id() == received_.history_id) return update.offset() < received_.offset;
  return ended_histories_.contains(update.history_id());
}

void ControllerLink::OnLease(const v1::Lease& lease) {
  lease_duration_ = Millis(std::max(lease.duration_ms(), 3));
  quorum_.Learn(VotersOf(lease));
  const auto sent = sent_at_.extract(lease.sequence());
  if (!sent) return;
  const Instant end = sent.mapped() + lease_duration_;
  if (has_lease()) {
    lease_end_ = std::max(lease_end_.load(), end);
  } else {
    // What happened during the lapse must be applied first.
    std::ignore = applier_.Submit([this, end] { lease_end_ = std::max(lease_end_.load(), end); });
  }
}

void ControllerLink::OnClosed(const rpc::Status& status) {
  const kafka::Refusal refusal = RefusalOf(status);
  const std::lock_guard lock(mutex_);
  session_.reset();
  changed_.notify_all();
  if (stopped_) return;
  if (IsFinal(refusal.code) && !status.details.empty() && !leaving_) HaltFor(refusal);
  LOG_IF(INFO, failures_ == 0 && !leaving_)
      << "looking for the active controller: " << refusal.message;
  std::ignore = applier_.Submit([this] { follower_.DropUnfinished(); });

  Duration delay = QuorumClient::RetryDelay(failures_++);
  if (std::exchange(dropping_updates_, false)) delay = heartbeat_interval_;
  endpoint_.After(delay, [this, code = refusal.code] {
    code == kBrokerIdNotRegistered ? Register() : OpenSession();
  });
}

void ControllerLink::Apply(const v1::Update& update, size_t bytes) {
  const Result<bool> moved_on = follower_.Receive(update);
  if (!moved_on) Halt("cannot follow the metadata: " + moved_on.error().message);
  const metadata::Image& image = follower_.image();

  std::unique_lock lock(mutex_);
  queued_bytes_ -= bytes;
  if (!*moved_on || stopped_) return;
  if (auto known = CheckUnderstood(image.metadata_version, broker_.metadata_versions); !known) {
    Halt(known.error().message);
  }
  const int64_t epoch = broker_.epoch;
  const metadata::Broker* self = image.FindBroker(broker_.id);
  const bool registered =
      self != nullptr && self->epoch == epoch && self->incarnation_id == broker_.incarnation_id;
  const bool fenced = !registered || self->fenced;
  lock.unlock();

  // An image from before the registration may lack topics whose logs are here.
  following_ |= registered;
  if (following_) {
    if (const Result<> used = on_image_(image, follower_.history_id(), fenced); !used) {
      Halt(used.error().message);
    }
  }

  lock.lock();
  applied_ = {follower_.history_id(), image.offset};
  ready_ = registered && epoch == broker_.epoch;
  fenced_ = fenced;
  changed_.notify_all();
  SendHeartbeat(applied_, /*sequence=*/0);
}

bool ControllerLink::Leave(Duration patience) {
  std::unique_lock lock(mutex_);
  leaving_ = true;
  SendHeartbeat(applied_, /*sequence=*/0);
  // A lease that still runs says that a controller was there just now, and another may be soon.
  const Instant deadline = std::min(Now() + patience, lease_end_.load());
  return changed_.wait_until(lock, deadline, [this] { return fenced_; });
}

void ControllerLink::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }
  applier_.Stop();
}

}  // namespace kelek::broker
