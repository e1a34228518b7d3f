#include "tests/sim/sim_node.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/testing.h"
#include "tests/sim/cluster.h"

namespace kelek::sim {

SimNode::SimNode(Cluster& cluster, raft::NodeOptions options)
    : cluster_(cluster), world_(cluster.world()), options_(std::move(options)) {
  NewDisk();
}

Instant SimNode::now() const { return world_.now() + clock_skew_; }

void SimNode::NewDisk() {
  disk_ = std::make_unique<Disk>(raft::ReplicaId{id(), world_.NewUuid()});
  Must(disk_->store.Format());
}

void SimNode::Trace(std::string_view what) const {
  if (!world_.tracing()) return;
  world_.Trace(fmt::format("node {} ({} term={} last={} commit={}): {}", id(),
                           RoleName(status_.role), status_.term.value, status_.last_index.value,
                           status_.commit_index.value, what));
}

void SimNode::Report(const raft::Notice& notice) { Trace(notice.text); }

void SimNode::Start() {
  if (running()) return;
  Referee& referee = cluster_.referee();
  referee.OnStart(replica());
  witness_ = std::make_unique<Witness>(world_, referee, cluster_.application().NewMachine(id()),
                                       [this, &referee] { referee.OnTurn(replica(), core()); });
  const raft::Entropy entropy = {.seed = world_.Bits(), .fresh_group = world_.NewUuid()};
  auto opened = raft::Driver::Open(options_, entropy, disk_->store, *witness_, *this);
  if (!opened) {
    world_.Violate("ANodeCanAlwaysRestart", opened.error().message);
    return;
  }
  driver_ = *std::move(opened);
  Trace("starts");
  WakeAt(world_.now());
}

void SimNode::Crash() {
  if (!running()) return;
  Trace("crashes");
  if (log_write_ && !writes_held_ && world_.OneIn(3)) SyncLog();
  if (state_write_ && world_.OneIn(3)) SyncState();
  End();
}

void SimNode::Kill() {
  if (!running()) return;
  Crash();
  cluster_.network().BreakStreamsFrom(replica());
}

void SimNode::End() {
  ++life_;
  log_write_.reset();
  state_write_.reset();
  inbox_.clear();
  driver_.reset();
  witness_.reset();
  turn_at_ = wake_at_ = kNever;
  paused_until_ = {};
  writes_held_ = write_waits_ = false;
  writes_to_live_ = 0;
  if (const Result<raft::Recovered> recovered = disk_->store.Recover(0)) {
    cluster_.referee().OnDown(replica(), recovered->log);
  } else {
    world_.Violate("ANodeCanAlwaysRestart", recovered.error().message);
  }
}

void SimNode::Wipe() {
  Kill();
  Trace("loses its disk");
  cluster_.referee().OnWipe(replica());
  NewDisk();
}

void SimNode::Pause(Duration span) {
  Trace("pauses");
  paused_until_ = world_.now() + span;
}

void SimNode::JumpClock(Duration forward) {
  Trace("sees its clock jump");
  clock_skew_ += forward;
  if (running()) WakeAt(world_.now());
}

void SimNode::HoldWrites(bool held) {
  writes_held_ = held;
  if (!held && std::exchange(write_waits_, false)) Later({}, &SimNode::FinishLogWrite);
}

void SimNode::Later(Duration delay, void (SimNode::*step)()) {
  world_.After(delay, [this, step, life = life_] {
    if (life == life_) (this->*step)();
  });
}

void SimNode::Deliver(raft::Event event) {
  if (!running()) return;
  inbox_.push_back(std::move(event));
  // A thread takes a moment to wake, and more may arrive meanwhile.
  WakeAt(world_.now() + world_.UpTo(cluster_.conditions().scheduling));
}

void SimNode::WakeAt(Instant at) {
  turn_at_ = std::min(turn_at_, at);
  if (turn_at_ >= wake_at_) return;
  wake_at_ = turn_at_;
  Later(wake_at_ - world_.now(), &SimNode::OnWake);
}

void SimNode::OnWake() {
  if (world_.now() != wake_at_) return;
  wake_at_ = kNever;
  Instant next = std::max(std::exchange(turn_at_, kNever), paused_until_);
  if (next <= world_.now()) {
    std::vector<raft::Event> events = std::exchange(inbox_, {});
    const Result<Instant> deadline = driver_->Turn(now(), events);
    if (!deadline) {
      world_.Violate("ANodeNeverFails", deadline.error().message);
      return;
    }
    cluster_.referee().OnTurn(replica(), core());
    if (driver_->stopped()) {
      Trace("has stopped");
      End();
      cluster_.network().BreakStreamsFrom(replica());
      return;
    }
    next = std::max(*deadline - clock_skew_, world_.now() + Micros(1));
  }
  WakeAt(next);
}

void SimNode::Send(raft::Outgoing outgoing) {
  cluster_.referee().OnSend(outgoing.message);
  cluster_.network().Send(std::move(outgoing));
}

void SimNode::BeginLogWrite(raft::LogWrite write) {
  if (log_write_) world_.Violate("OneWriteAtATime", "to the log");
  log_write_ = std::move(write);
  Later(cluster_.SyncTime(), &SimNode::FinishLogWrite);
}

void SimNode::BeginStateWrite(raft::StateWrite write) {
  if (state_write_) world_.Violate("OneWriteAtATime", "to the snapshot");
  state_write_ = std::move(write);
  Later(cluster_.SyncTime(), &SimNode::FinishStateWrite);
}

void SimNode::SyncLog() {
  if (!log_write_) return;
  Must(disk_->store.Write(*log_write_));
  cluster_.referee().OnLogSynced(replica(), log_write_->head);
}

void SimNode::SyncState() {
  if (!state_write_) return;
  Must(disk_->store.Write(*state_write_));
  const auto* chunk = std::get_if<raft::SnapshotChunk>(&*state_write_);
  if (chunk == nullptr || chunk->last) {
    cluster_.referee().OnSnapshotSynced(replica(), Must(disk_->store.ReadLabel()));
  }
  if (chunk != nullptr && chunk->last) cluster_.CountInstall();
  state_write_.reset();
}

void SimNode::FinishLogWrite() {
  write_waits_ = writes_held_;
  if (write_waits_ || !log_write_) return;
  SyncLog();
  std::optional<raft::Outgoing> then_send = std::move(log_write_->then_send);
  log_write_.reset();
  if (then_send) Send(*std::move(then_send));
  if (!DiesAfterWrite()) Deliver(raft::LogWritten{});
}

void SimNode::FinishStateWrite() {
  SyncState();
  // Readers see the write before the driver hears of it.
  if (!DiesAfterWrite()) Later(world_.UpTo(Micros(300)), &SimNode::ReportStateWritten);
}

bool SimNode::DiesAfterWrite() {
  if (writes_to_live_ == 0 || --writes_to_live_ > 0) return false;
  Trace("crashes after a write");
  End();
  return true;
}

}  // namespace kelek::sim
