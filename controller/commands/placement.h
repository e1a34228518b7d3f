#ifndef KELEK_CONTROLLER_COMMANDS_PLACEMENT_H_
#define KELEK_CONTROLLER_COMMANDS_PLACEMENT_H_

#include <cstdint>
#include <span>
#include <vector>

#include "metadata/image.h"

namespace kelek::controller {

// Chooses the brokers of new partitions. Leaders take turns, a partition covers as many racks as it
// can, and a leader's followers vary, so that its load spreads when it fails.
class Placer {
 public:
  explicit Placer(const metadata::Image& image);

  int32_t live_brokers() const { return static_cast<int32_t>(ring_.size()); }

  // The replicas for the cluster's `turn`-th partition, valid until the next call. Fenced brokers
  // make up the number if too few are live. Needs a live broker and `count` registered ones.
  std::span<const metadata::BrokerId> Place(int64_t turn, int32_t count);

 private:
  struct Seat {
    metadata::BrokerId broker = 0;
    int32_t rack = 0;
  };

  std::vector<Seat> ring_;  // The live brokers, with racks alternating.
  int32_t rack_count_ = 0;
  std::vector<metadata::BrokerId> fenced_;
  std::vector<metadata::BrokerId> chosen_;
  std::vector<int32_t> chosen_racks_;
};

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_COMMANDS_PLACEMENT_H_
