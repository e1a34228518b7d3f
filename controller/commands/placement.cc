#include "controller/commands/placement.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

namespace kelek::controller {

using metadata::BrokerId;

Placer::Placer(const metadata::Image& image) {
  // A broker without a rack is a rack of its own.
  std::map<std::pair<std::string_view, BrokerId>, std::vector<BrokerId>> racks;
  for (const auto& [id, broker] : image.brokers) {
    (broker->fenced ? fenced_ : racks[{broker->rack, broker->rack.empty() ? id : 0}]).push_back(id);
  }
  rack_count_ = static_cast<int32_t>(racks.size());
  for (size_t round = 0; ring_.size() + fenced_.size() < image.brokers.size(); ++round) {
    int32_t rack = 0;
    for (const auto& [name, brokers] : racks) {
      if (round < brokers.size()) ring_.push_back({.broker = brokers[round], .rack = rack});
      ++rack;
    }
  }
}

std::span<const BrokerId> Placer::Place(int64_t turn, int32_t count) {
  const int64_t size = std::ssize(ring_);
  const Seat& leader = ring_[turn % size];
  chosen_ = {leader.broker};
  chosen_racks_ = {leader.rack};

  // Each lap of the ring starts its search for followers further from the leader.
  const int64_t shift = turn / size * rack_count_;
  const int64_t wanted = std::min<int64_t>(count, size);
  for (int32_t per_rack = 1; std::ssize(chosen_) < wanted; ++per_rack) {
    for (int64_t step = 0; step < size - 1 && std::ssize(chosen_) < wanted; ++step) {
      const Seat& seat = ring_[(turn + 1 + (shift + step) % (size - 1)) % size];
      if (std::ranges::count(chosen_racks_, seat.rack) < per_rack &&
          std::ranges::count(chosen_, seat.broker) == 0) {
        chosen_.push_back(seat.broker);
        chosen_racks_.push_back(seat.rack);
      }
    }
  }
  for (int64_t next = turn; std::ssize(chosen_) < count; ++next) {
    chosen_.push_back(fenced_[next % fenced_.size()]);
  }
  return chosen_;
}

}  // namespace kelek::controller
