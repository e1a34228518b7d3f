#ifndef KELEK_RAFT_DRIVER_H_
#define KELEK_RAFT_DRIVER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "raft/admin.h"
#include "raft/core/core.h"
#include "raft/options.h"
#include "raft/state_machine.h"
#include "raft/storage/store.h"

namespace kelek::raft {

struct StreamBroke {
  ReplicaId from;
};
struct DialBroke {
  HostPort to;
};
struct LogWritten {};
struct StateWritten {};
struct ChangeRequest {
  MembershipChange change;
  OutcomeCallback done;
};
struct TransferRequest {
  std::optional<NodeId> target;
  OutcomeCallback done;
};
struct StopRequest {};
struct Action {
  std::move_only_function<void()> run;
};

using Event = std::variant<Message, StreamBroke, DialBroke, LogWritten, StateWritten, ChangeRequest,
                           TransferRequest, StopRequest, Action>;

// The world around a driver, real or simulated. No method blocks or calls back.
class Environment {
 public:
  virtual ~Environment() = default;

  virtual void Send(Outgoing outgoing) = 0;
  // Store::Write it, then send its `then_send`, then deliver LogWritten. One at a time.
  virtual void BeginLogWrite(LogWrite write) = 0;
  // Store::Write it, then deliver StateWritten. One at a time.
  virtual void BeginStateWrite(StateWrite write) = 0;
  virtual void Publish(const NodeStatus& status) = 0;
  virtual void Report(const Notice& notice) = 0;
};

// All of a node but its threads, clock, sockets and disk: it feeds the core, applies what is
// committed, and takes and installs snapshots. Not thread-safe.
class Driver : private Proposer {
 public:
  // Restores `machine`. The references must outlive the driver.
  static Result<std::unique_ptr<Driver>> Open(const NodeOptions& options, const Entropy& entropy,
                                              Store& store, StateMachine& machine,
                                              Environment& environment);

  // Consumes `events`, and returns when to be called again at the latest. After an error the node
  // must end.
  Result<Instant> Turn(Instant now, std::span<Event> events);
  // After a StopRequest: all is written, and no more turns are needed.
  bool stopped() const { return stopped_; }
  const Core& core() const { return core_; }

 private:
  Driver(const NodeOptions& options, const Entropy& entropy, Recovered recovered, Store& store,
         StateMachine& machine, Environment& environment);

  bool CanPropose() const override;
  Index Propose(std::string command) override;
  ReadId RequestRead() override;

  void AdvanceClock(Instant now);
  Result<> Dispatch(Event& event);
  Result<> OnStateWritten();
  Result<> Restore();
  void Flush();
  void AnnounceLeadership();
  bool CanApply() const;
  Result<> Apply();
  void ConfirmReads();
  void CheckpointIfDue();
  void StageChunk();
  void Publish();
  bool HasWork() const;

  const NodeOptions options_;
  Store& store_;
  StateMachine& machine_;
  Environment& environment_;
  Core core_;

  std::optional<Instant> last_turn_;
  Instant core_now_;
  Leadership leadership_;  // As the state machine last heard it.
  LogPosition applied_;
  uint64_t unapplied_bytes_ = 0;
  ReadId last_read_;
  ReadId last_confirmed_read_;
  std::vector<ReadBarrier> confirmed_reads_;  // Waiting for their index to be applied.

  struct Checkpointing {
    SnapshotLabel label;
  };
  struct Staging {};
  struct Installing {};
  std::variant<std::monostate, Checkpointing, Staging, Installing> state_write_;
  Index declined_;  // The state machine would not take a checkpoint here.
  std::optional<Instant> snapshot_time_;

  NodeStatus status_;
  Term last_led_term_;
  bool closing_ = false;  // It has retired and hears nobody; only the last checkpoint remains.
  bool stopped_ = false;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_DRIVER_H_
