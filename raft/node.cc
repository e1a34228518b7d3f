#include "raft/node.h"

#include <fmt/core.h>
#include <glog/logging.h>

#include <mutex>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "base/logging.h"
#include "base/worker_pool.h"
#include "raft/driver.h"
#include "raft/mailbox.h"
#include "raft/storage/directory.h"
#include "raft/transport.h"

namespace kelek::raft {
namespace {

Result<> Validate(const NodeOptions& options) {
  if (options.id < 0) return Fail("a node id cannot be negative: {}", options.id);
  if (options.initial_voters.size() > kMaxMembers) {
    return Fail("a quorum has at most {} voters, not {}", kMaxMembers,
                options.initial_voters.size());
  }
  std::set<NodeId> ids;
  for (const Peer& voter : options.initial_voters) {
    if (voter.id < 0) return Fail("a voter's id cannot be negative: {}", voter.id);
    if (voter.address.host.size() > kMaxHostBytes) {
      return Fail("the host of voter {} is longer than {} bytes", voter.id, kMaxHostBytes);
    }
    if (!ids.insert(voter.id).second) return Fail("voter {} is listed twice", voter.id);
  }
  if (options.address.host.size() > kMaxHostBytes) {
    return Fail("this node's host is longer than {} bytes", kMaxHostBytes);
  }
  const Timeouts& timeouts = options.timeouts;
  if (timeouts.heartbeat <= Duration::zero() || timeouts.failover <= Duration::zero() ||
      timeouts.election < 3 * timeouts.heartbeat) {
    return Fail("timeouts must be positive, and the election timeout at least three heartbeats");
  }
  return {};
}

// Answers a request that no driver will see.
void TurnAway(Event& event) {
  const auto stopped = std::unexpected(Refusal{Refusal::Reason::kStopping, "the node has stopped"});
  if (auto* change = std::get_if<ChangeRequest>(&event)) change->done(stopped);
  if (auto* transfer = std::get_if<TransferRequest>(&event)) transfer->done(stopped);
}

}  // namespace

// Gives a driver the real clock, network and disk, and a thread for itself and for each table.
class Node::Impl : public Environment {
 public:
  Impl(std::unique_ptr<Directory> directory, rpc::Endpoint& endpoint)
      : directory_(std::move(directory)),
        transport_(std::make_shared<Transport>(endpoint, mailbox_)) {}

  Result<> Open(const NodeOptions& options, StateMachine& machine) {
    const Entropy entropy = {.seed = Uuid::Random().low, .fresh_group = Uuid::Random()};
    KELEK_ASSIGN(driver_, Driver::Open(options, entropy, directory_->store(), machine, *this));
    transport_->Serve();
    return {};
  }

  void Start() {
    const std::lock_guard lock(lifecycle_mutex_);
    if (driver_ && !thread_.joinable()) thread_ = std::thread([this] { Run(); });
  }

  void Stop() {
    const std::lock_guard lock(lifecycle_mutex_);
    if (thread_.joinable()) {
      Deliver(StopRequest{});
      thread_.join();
    }
    for (Event& event : mailbox_->Close()) TurnAway(event);
    log_writer_.Stop();
    state_writer_.Stop();
    transport_->Close();
    driver_.reset();
    directory_.reset();
  }

  void Deliver(Event event) {
    // NOLINTNEXTLINE(bugprone-use-after-move): a refused event is untouched.
    if (!mailbox_->Put(std::move(event))) TurnAway(event);
  }

  NodeStatus Status() const {
    const std::lock_guard lock(status_mutex_);
    return status_;
  }

 private:
  void Run() {
    NameThisThread("raft");
    std::vector<Event> events;
    for (Instant deadline = Now(); !driver_->stopped(); events.clear()) {
      mailbox_->Take(deadline, events);
      const Result<Instant> next = driver_->Turn(Now(), events);
      if (!next) Halt(next.error().message);
      deadline = *next;
    }
  }

  void Send(Outgoing outgoing) override { transport_->Send(outgoing); }

  void BeginLogWrite(LogWrite write) override {
    CHECK(log_writer_.Submit([this, write = std::move(write)] {
      if (const Result<> done = directory_->store().Write(write); !done) Halt(done.error().message);
      if (write.then_send) transport_->Send(*write.then_send);
      Deliver(LogWritten{});
    }));
  }

  void BeginStateWrite(StateWrite write) override {
    CHECK(state_writer_.Submit([this, write = std::move(write)]() mutable {
      if (const Result<> done = directory_->store().Write(write); !done) Halt(done.error().message);
      Deliver(StateWritten{});
    }));
  }

  void Publish(const NodeStatus& status) override {
    const std::lock_guard lock(status_mutex_);
    if (status.role != status_.role || status.term != status_.term || status_.id != status.id) {
      SetLogRole(fmt::format("role={} term={}", RoleName(status.role), status.term.value));
    }
    status_ = status;
  }

  void Report(const Notice& notice) override {
    LOG_IF(WARNING, notice.warning) << notice.text;
    LOG_IF(INFO, !notice.warning) << notice.text;
  }

  std::unique_ptr<Directory> directory_;
  const std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  const std::shared_ptr<Transport> transport_;
  std::unique_ptr<Driver> driver_;
  WorkerPool log_writer_{"raft-log", 1, 1};
  WorkerPool state_writer_{"raft-state", 1, 1};
  std::mutex lifecycle_mutex_;
  std::thread thread_;
  mutable std::mutex status_mutex_;
  NodeStatus status_;
};

Result<std::unique_ptr<Node>> Node::Open(const NodeOptions& options, StateMachine& machine,
                                         rpc::Endpoint& endpoint) {
  KELEK_TRY(Validate(options));
  KELEK_ASSIGN(std::unique_ptr<Directory> directory,
               Directory::OpenOrCreate(options.directory, options.id));
  auto impl = std::make_unique<Impl>(std::move(directory), endpoint);
  KELEK_TRY(impl->Open(options, machine));
  return std::unique_ptr<Node>(new Node(std::move(impl)));
}

Node::Node(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

Node::~Node() { Stop(); }

void Node::Start() { impl_->Start(); }

void Node::Stop() { impl_->Stop(); }

void Node::Post(std::move_only_function<void()> action) {
  impl_->Deliver(Action{std::move(action)});
}

NodeStatus Node::Status() const { return impl_->Status(); }

void Node::ChangeMembership(MembershipChange change, OutcomeCallback done) {
  impl_->Deliver(ChangeRequest{std::move(change), std::move(done)});
}

void Node::TransferLeadership(std::optional<NodeId> target, OutcomeCallback done) {
  impl_->Deliver(TransferRequest{target, std::move(done)});
}

}  // namespace kelek::raft
