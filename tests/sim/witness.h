#ifndef KELEK_TESTS_SIM_WITNESS_H_
#define KELEK_TESTS_SIM_WITNESS_H_

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "raft/state_machine.h"
#include "tests/sim/referee.h"
#include "tests/sim/world.h"

namespace kelek::sim {

// Stands between a driver and its state machine, and checks what raft/state_machine.h promises.
class Witness : public raft::StateMachine, private raft::Proposer {
 public:
  // `observe` shows the referee the node's core, which may have moved on within a turn.
  Witness(World& world, Referee& referee, std::unique_ptr<raft::StateMachine> machine,
          std::function<void()> observe)
      : world_(world),
        referee_(referee),
        machine_(std::move(machine)),
        observe_(std::move(observe)) {}

  const raft::Leadership& leadership() const { return leadership_; }

  Result<> Restore(raft::Index last_included, const raft::StateScan& scan) override;
  Result<> Apply(raft::Index index, std::string_view command) override;
  void OnLeadership(const raft::Leadership& leadership) override;
  void OnReadConfirmed(raft::ReadId id) override;
  Instant Advance(Instant now, raft::Proposer& proposer) override;
  std::optional<raft::Checkpoint> TakeCheckpoint() override { return machine_->TakeCheckpoint(); }

 private:
  bool CanPropose() const override { return proposer_->CanPropose(); }
  raft::Index Propose(std::string command) override;
  raft::ReadId RequestRead() override;

  World& world_;
  Referee& referee_;
  std::unique_ptr<raft::StateMachine> machine_;
  std::function<void()> observe_;
  raft::Proposer* proposer_ = nullptr;
  raft::Leadership leadership_;
  raft::Index applied_;
  std::deque<std::pair<raft::Index, std::string>> proposals_;
  std::deque<raft::ReadBarrier> reads_;  // Each with what was committed anywhere when it began.
};

}  // namespace kelek::sim

#endif  // KELEK_TESTS_SIM_WITNESS_H_
