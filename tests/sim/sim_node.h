#ifndef KELEK_TESTS_SIM_SIM_NODE_H_
#define KELEK_TESTS_SIM_SIM_NODE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "raft/driver.h"
#include "tests/sim/memory_table.h"
#include "tests/sim/witness.h"

namespace kelek::sim {

class Cluster;

// The real driver, core and store on a simulated machine.
class SimNode : private raft::Environment {
 public:
  SimNode(Cluster& cluster, raft::NodeOptions options);

  raft::NodeId id() const { return options_.id; }
  const raft::ReplicaId& replica() const { return disk_->id; }
  raft::NodeOptions& options() { return options_; }  // For its next start.
  bool running() const { return driver_ != nullptr; }
  bool active() const { return running() && witness_->leadership().active; }
  const raft::NodeStatus& status() const { return status_; }
  const raft::Core& core() const { return driver_->core(); }
  // Its own clock, which may have jumped.
  Instant now() const;
  void Trace(std::string_view what) const;

  void Start();
  // Each write under way either reaches the disk or does not.
  void Crash();
  // As kill -9: the others see its streams break.
  void Kill();
  void Stop() { Deliver(raft::StopRequest{}); }
  // Crashes it, and gives it an empty disk.
  void Wipe();
  void Pause(Duration span);
  void JumpClock(Duration forward);
  // While held, writes of the log do not finish.
  void HoldWrites(bool held);
  // Crashes it, with no write under way, right after this many more writes have reached the disk.
  void CrashAfterWrites(int count) { writes_to_live_ = count; }

  // Dropped unless it is running.
  void Deliver(raft::Event event);
  void Post(std::move_only_function<void()> action) { Deliver(raft::Action{std::move(action)}); }

 private:
  struct Disk {
    explicit Disk(const raft::ReplicaId& replica) : id(replica), store(id, log, state) {}

    raft::ReplicaId id;
    MemoryTable log{"log"};
    MemoryTable state{"state"};
    raft::Store store;
  };

  void Send(raft::Outgoing outgoing) override;
  void BeginLogWrite(raft::LogWrite write) override;
  void BeginStateWrite(raft::StateWrite write) override;
  void Publish(const raft::NodeStatus& status) override { status_ = status; }
  void Report(const raft::Notice& notice) override;

  void NewDisk();
  // Runs `step` later, unless the process has ended by then.
  void Later(Duration delay, void (SimNode::*step)());
  void WakeAt(Instant at);
  void OnWake();
  void FinishLogWrite();
  void FinishStateWrite();
  void SyncLog();
  void SyncState();
  void ReportStateWritten() { Deliver(raft::StateWritten{}); }
  bool DiesAfterWrite();
  void End();

  Cluster& cluster_;
  World& world_;
  raft::NodeOptions options_;
  std::unique_ptr<Disk> disk_;
  Duration clock_skew_{};

  uint64_t life_ = 0;
  std::unique_ptr<Witness> witness_;
  std::unique_ptr<raft::Driver> driver_;
  raft::NodeStatus status_;
  std::vector<raft::Event> inbox_;
  Instant turn_at_ = kNever;
  Instant wake_at_ = kNever;  // Of the earliest wake-up scheduled.
  Instant paused_until_;
  std::optional<raft::LogWrite> log_write_;
  std::optional<raft::StateWrite> state_write_;
  bool writes_held_ = false;
  bool write_waits_ = false;
  int writes_to_live_ = 0;
};

}  // namespace kelek::sim

#endif  // KELEK_TESTS_SIM_SIM_NODE_H_
