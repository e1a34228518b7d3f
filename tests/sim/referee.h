#ifndef KELEK_TESTS_SIM_REFEREE_H_
#define KELEK_TESTS_SIM_REFEREE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "raft/core/core.h"
#include "tests/sim/world.h"

namespace kelek::sim {

// Sees everything that every replica does, and checks Raft's safety after each step.
class Referee {
 public:
  explicit Referee(World& world) : world_(world) {}

  void OnStart(const raft::ReplicaId& id);
  void OnTurn(const raft::ReplicaId& id, const raft::Core& core);
  // `log` is what the disk holds.
  void OnDown(const raft::ReplicaId& id, const raft::Log& log);
  void OnWipe(const raft::ReplicaId& id) { replicas_[id].wiped = true; }
  void OnSend(const raft::Message& message);
  void OnLogSynced(const raft::ReplicaId& id, const raft::LogHead& head);
  void OnSnapshotSynced(const raft::ReplicaId& id, const raft::SnapshotLabel& label);
  void OnApply(raft::Index index, std::string_view command);

  // The most that any replica has taken for committed.
  raft::Index committed() const { return {entries_.size() - 1}; }
  raft::Term TermOf(raft::Index committed) const { return entries_.at(committed.value).term; }
  const raft::Membership& membership() const { return memberships_.rbegin()->second; }
  // Whether every membership that may yet prevail would keep a majority without this disk.
  bool CanLose(const raft::ReplicaId& id) const;
  size_t terms_led() const { return leaders_.size(); }

 private:
  struct Entry {
    raft::Term term;
    raft::Term committed_in;
    std::optional<std::string> command;  // Once it has been applied.
  };
  struct Replica {
    uint64_t life = 0;
    bool wiped = false;
    raft::Index commit;
    raft::LogPosition last;
    raft::Index membership_index;
    raft::Membership membership;
    raft::LogHead synced_head;
    raft::Index synced_snapshot;
    std::map<raft::Term, raft::ReplicaId> votes;
  };

  void RecordCommits(const raft::ReplicaId& id, const raft::Core& core);
  void CheckLeader(const raft::ReplicaId& id, const raft::Core& core);
  void CheckVote(const raft::Message& message, const raft::ReplicaId& candidate);
  void CheckElectable();
  bool Observe(Replica& replica, const raft::Log& log);
  bool IsOnMostDisks(const raft::Membership& membership, raft::Index index);

  World& world_;
  Uuid group_;
  std::vector<Entry> entries_ = {{}};                           // Committed, by index.
  std::map<raft::Index, raft::Membership> memberships_ = {{}};  // Committed.
  std::vector<std::pair<raft::Index, raft::Membership>> proposed_;
  std::map<raft::Term, std::pair<raft::ReplicaId, uint64_t>> leaders_;  // With its life.
  std::map<raft::ReplicaId, Replica> replicas_;
};

}  // namespace kelek::sim

#endif  // KELEK_TESTS_SIM_REFEREE_H_
