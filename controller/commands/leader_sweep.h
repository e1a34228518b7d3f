#ifndef KELEK_CONTROLLER_COMMANDS_LEADER_SWEEP_H_
#define KELEK_CONTROLLER_COMMANDS_LEADER_SWEEP_H_

#include <set>

#include "controller/commands/command.h"

namespace kelek::controller {

// Brings leaders and ISRs in line with which brokers are live, a slice at a time, so that losing a
// broker with a million partitions holds nothing else up. Its progress is never stored: a new
// controller sweeps everything, and finds only what is left to do.
class LeaderSweep {
 public:
  void StartForAll();
  // Starts over, for this broker's partitions as well as those it was already sweeping.
  void StartFor(BrokerId broker);

  bool running() const { return all_ || !brokers_.empty(); }
  // Until this is false, the broker may still be in an ISR that it was meant to leave.
  bool Concerns(BrokerId broker) const { return all_ || brokers_.contains(broker); }

  // The changes for the next slice, to be applied before the next call.
  Records Step(const Image& image);

 private:
  bool Concerns(const metadata::PartitionChunk& chunk) const;

  bool all_ = false;
  std::set<BrokerId> brokers_;
  Uuid next_topic_;
  size_t next_chunk_ = 0;
};

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_COMMANDS_LEADER_SWEEP_H_
