#include "controller/server/broker_sessions.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

#include "base/socket.h"
#include "controller/commands/brokers.h"

namespace kelek::controller {
namespace {

constexpr Millis kProbePatience{100};
constexpr Millis kSecondProbeDelay{15};
constexpr size_t kMaxWitnesses = 3;

OrRefusal<> CheckSender(const Image& image, const v1::Heartbeat& heartbeat) {
  KELEK_ASSIGN(const metadata::Broker* broker,
               CheckRegistration(image, heartbeat.broker_id(), heartbeat.broker_epoch()));
  if (broker->incarnation_id == heartbeat.incarnation_id()) return {};
  return Refuse(ErrorCode::kBrokerIdNotRegistered, "this process is not registered as broker {}",
                broker->id);
}

bool Refuses(const metadata::Broker* broker) {
  return RefusesConnections(broker->listeners.front().address, kProbePatience);
}

}  // namespace

BrokerSessions::BrokerSessions(const Wiring& wiring) : wiring_(wiring) {
  const auto open = [this](const rpc::Caller& caller, std::shared_ptr<rpc::Stream> stream) {
    if (const auto meant = wiring_.published.CheckAddressee(caller); !meant) {
      stream->Close(meant.error());
      return rpc::StreamEvents();
    }
    const auto session = std::make_shared<Session>(std::move(stream), caller);
    return rpc::StreamEvents{
        .on_message = [this, session](const std::string& bytes) { OnHeartbeat(session, bytes); },
        .on_drained = [this, session] { wiring_.feed.Pump(session->stream.get()); },
        .on_closed = [this, session](const rpc::Status&) { OnClosed(session); }};
  };
  wiring.endpoint.AddStream(AdminPath("BrokerSession"), open);
}

void BrokerSessions::OnHeartbeat(const std::shared_ptr<Session>& session,
                                 const std::string& bytes) {
  rpc::Stream& stream = *session->stream;
  v1::Heartbeat heartbeat;
  if (!heartbeat.ParseFromString(bytes) ||
      (session->progress && session->progress->id != heartbeat.broker_id())) {
    return stream.Close(ToStatus({ErrorCode::kInvalidRequest, "a malformed heartbeat"}));
  }
  if (const auto refused = wiring_.guard.Recheck(AdminPath("BrokerSession"), session->caller)) {
    return stream.Close(*refused);
  }
  // Leadership first: the image of a controller that is already active has every registration.
  const raft::Leadership leadership = wiring_.published.leadership();
  if (!leadership.active) return stream.Close(wiring_.published.NotController());
  const Image image = wiring_.published.image();
  if (const OrRefusal<> known = CheckSender(image, heartbeat); !known) {
    return stream.Close(ToStatus(known.error()));
  }
  if (!session->progress) {
    if (const auto begun = Begin(session, heartbeat); !begun) return stream.Close(begun.error());
  }

  if (heartbeat.has_load()) {
    const std::lock_guard lock(mutex_);
    session->load = {heartbeat.load(), Now()};
  }
  const bool same_history = heartbeat.history_id() == leadership.group_id.ToString();
  Report(*session,
         {.id = heartbeat.broker_id(),
          .epoch = heartbeat.broker_epoch(),
          .applied_offset = same_history ? heartbeat.applied_offset() : 0,
          .ready = same_history && heartbeat.ready(),
          .leaving = heartbeat.leaving()},
         heartbeat.sequence(), image.offset);
}

std::expected<void, rpc::Status> BrokerSessions::Begin(const std::shared_ptr<Session>& session,
                                                       const v1::Heartbeat& heartbeat) {
  const FeedPosition from = {heartbeat.history_id(), heartbeat.applied_offset()};
  if (wiring_.feed.IsBehind(from)) {
    LOG_EVERY_T(WARNING, 4)
        << "refusing broker " << heartbeat.broker_id()
        << ", whose metadata is newer: this controller has been replaced, or has lost data";
    return std::unexpected(ToStatus(
        {ErrorCode::kNotController, "the controller's metadata is older than the broker's"}));
  }
  if (!wiring_.feed.Subscribe(session->stream, from, {.include_secrets = true})) {
    return std::unexpected(wiring_.published.NotController());
  }
  const std::lock_guard lock(mutex_);
  session->progress = {.id = heartbeat.broker_id()};
  if (const auto old = std::exchange(sessions_[heartbeat.broker_id()], session)) {
    old->stream->Cancel();
  }
  return {};
}

void BrokerSessions::Report(Session& session, const BrokerReport& report, uint64_t sequence,
                            uint64_t committed_offset) {
  std::unique_lock lock(mutex_);
  Progress& progress = *session.progress;
  progress.applied_offset = report.applied_offset;
  progress.last_heard = Now();
  if (report.applied_offset >= committed_offset) progress.last_caught_up = progress.last_heard;

  const bool on_its_way = !unreported_.empty();
  Unreported& newest = unreported_[report.id];
  newest.report = report;
  if (sequence != 0) newest = {report, session.stream, sequence};
  if (on_its_way) return;
  lock.unlock();
  wiring_.node.Post([this] { DeliverReports(); });
}

void BrokerSessions::DeliverReports() {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, newest] : std::exchange(unreported_, {})) {
    wiring_.loop.OnHeartbeat(newest.report, Now());
    if (newest.lease_for == nullptr) continue;
    wiring_.loop.WhenLeasesAreSafe(
        [this, newest] { GrantLease(*newest.lease_for, newest.sequence); });
  }
}

void BrokerSessions::GrantLease(rpc::Stream& stream, uint64_t sequence) const {
  if (stream.queued_bytes() > rpc::kMaxMessageBytes) return stream.Cancel();  // It never reads.
  v1::Update update;
  v1::Lease& lease = *update.mutable_lease();
  // A lease vouches for the broker's metadata, so it must not overtake a snapshot.
  lease.set_sequence(wiring_.feed.HasCaughtUp(&stream) ? sequence : 0);
  lease.set_duration_ms(static_cast<int32_t>(wiring_.settings.broker_lease / Millis(1)));
  for (const HostPort& voter : wiring_.published.Hint().voters) lease.add_voters(voter.ToString());
  stream.Send(update.SerializeAsString());
}

void BrokerSessions::AnnounceVoters() const {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, session] : sessions_) GrantLease(*session->stream, /*sequence=*/0);
}

void BrokerSessions::OnClosed(const std::shared_ptr<Session>& session) {
  wiring_.feed.Unsubscribe(session->stream.get());
  if (!session->progress) return;
  {
    const std::lock_guard lock(mutex_);
    const auto found = sessions_.find(session->progress->id);
    if (found != sessions_.end() && found->second == session) sessions_.erase(found);
  }
  ProbeAbsent();
  // A dying process may close its stream a moment before its listener.
  wiring_.endpoint.After(kSecondProbeDelay, [this] { ProbeAbsent(); });
}

void BrokerSessions::ProbeAbsent() {
  // If the queue is full, a probe is about to run anyway.
  if (wiring_.published.active()) std::ignore = prober_.Submit([this] { Probe(); });
}

void BrokerSessions::Probe() {
  const Image image = wiring_.published.image();
  std::vector<const metadata::Broker*> crashed;
  std::vector<const metadata::Broker*> others;
  for (const auto& [id, broker] : image.brokers) {
    if (broker->fenced) continue;
    (!HasSession(id) && Refuses(broker.get()) ? crashed : others).push_back(broker.get());
  }
  // If every broker refuses, it is likelier that their addresses do not work from here.
  const bool alone = crashed.size() + others.size() == 1;
  others.resize(std::min(others.size(), kMaxWitnesses));
  if (crashed.empty() || (!alone && std::ranges::all_of(others, Refuses))) return;
  // All in one turn, so that none of them is chosen to succeed another. `image` keeps them alive.
  wiring_.node.Post([this, image, crashed = std::move(crashed)] {
    for (const metadata::Broker* broker : crashed) {
      if (!HasSession(broker->id)) wiring_.loop.OnRefusal(broker->id, broker->epoch);
    }
  });
}

bool BrokerSessions::HasSession(BrokerId id) const {
  const std::lock_guard lock(mutex_);
  return sessions_.contains(id);
}

void BrokerSessions::SampleLoad() {
  const bool active = wiring_.published.active();
  const std::lock_guard lock(mutex_);
  if (!active) {
    load_history_ = {};
    return;
  }
  std::map<BrokerId, LoadHistory::Report> reports;
  for (const auto& [id, session] : sessions_) {
    // One that has gone silent would otherwise keep its last rates.
    const bool is_recent =
        session->load && Now() < session->load->at + wiring_.settings.broker_lease;
    if (is_recent) reports.emplace(id, *session->load);
  }
  load_history_.Sample(reports, WallClockMs());
}

v1::DescribeLoadResponse BrokerSessions::DescribeLoad() const {
  const std::lock_guard lock(mutex_);
  return load_history_.Describe();
}

std::vector<BrokerSessions::Progress> BrokerSessions::AllProgress() const {
  const std::lock_guard lock(mutex_);
  std::vector<Progress> all;
  all.reserve(sessions_.size());
  for (const auto& [id, session] : sessions_) all.push_back(*session->progress);
  return all;
}

}  // namespace kelek::controller
