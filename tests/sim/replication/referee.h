#ifndef KELEK_TESTS_SIM_REPLICATION_REFEREE_H_
#define KELEK_TESTS_SIM_REPLICATION_REFEREE_H_

#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "tests/sim/replication/memory_log.h"
#include "tests/sim/replication/setup.h"
#include "tests/sim/world.h"

namespace kelek::sim::replication {

// Holds the invariants. Whatever has been below any replica's high watermark counts as committed:
// that is all that acks=all acknowledges, and all that a consumer sees.
class Referee {
 public:
  Referee(World& world, const Setup& setup, Tally& tally)
      : world_(world), setup_(setup), tally_(tally) {}

  void OnLead(BrokerId id, int32_t epoch, const MemoryLog& log);
  // The log's watermark has risen from `before`.
  void OnCommit(BrokerId leader, int32_t epoch, const MemoryLog& log, int64_t before);
  void OnFollowerWatermark(BrokerId id, const MemoryLog& log, int64_t before);
  void OnTruncate(BrokerId id, const MemoryLog& log, int64_t offset);
  // For each replica that the committed metadata counts on.
  void CheckSeat(BrokerId id, const MemoryLog& log);
  // For each replica, once the faults have ended and all are in sync.
  void CheckFinal(BrokerId id, const MemoryLog& log, const MemoryLog& leaders);

  // Whether the guarantee would still hold if this broker lost records now.
  bool MayLose(BrokerId id) const;
  void OnLoss(BrokerId id, const MemoryLog& what_is_left);
  // The broker is back, and enough replicas are in sync.
  void OnRecovered(BrokerId id) { damaged_.erase(id); }

  int64_t committed() const { return std::ssize(committed_); }

 private:
  bool Holds(const MemoryLog& log, int64_t end) const;
  void Violate(std::string_view invariant, BrokerId id, int64_t offset);

  World& world_;
  const Setup& setup_;
  Tally& tally_;
  std::vector<Record> committed_;            // By offset.
  std::map<int32_t, int64_t> committed_in_;  // How far the leader of each epoch has committed.
  std::set<BrokerId> damaged_;
};

}  // namespace kelek::sim::replication

#endif  // KELEK_TESTS_SIM_REPLICATION_REFEREE_H_
