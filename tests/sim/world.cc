#include "tests/sim/world.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace kelek::sim {

void World::After(Duration delay, Task task) {
  if (free_slots_.empty()) {
    free_slots_.push_back(tasks_.size());
    tasks_.emplace_back();
  }
  const size_t slot = free_slots_.back();
  free_slots_.pop_back();
  tasks_[slot] = std::move(task);
  heap_.push_back({now_ + delay, scheduled_++, slot});
  std::ranges::push_heap(heap_, std::greater<>());
}

bool World::Step(Instant limit) {
  if (heap_.empty() || heap_.front().at > limit) {
    now_ = std::max(now_, limit);
    return false;
  }
  std::ranges::pop_heap(heap_, std::greater<>());
  const Scheduled next = heap_.back();
  heap_.pop_back();
  Task task = std::move(tasks_[next.slot]);
  free_slots_.push_back(next.slot);
  now_ = next.at;
  ++steps_;
  task();
  return true;
}

void World::RunFor(Duration span) {
  const Instant end = now_ + span;
  while (violation_.empty() && Step(end)) {
  }
}

Uuid World::NewUuid() {
  const uint64_t high = Bits();
  return Uuid::FromRandomBits(high, Bits());
}

void World::Violate(std::string_view invariant, std::string_view detail) {
  if (!violation_.empty()) return;
  violation_ = fmt::format("{}: {}", invariant, detail);
  Trace(violation_);
}

void World::Trace(std::string_view line) const {
  if (!tracing_) return;
  const std::chrono::duration<double, std::milli> since = now_ - Instant{} - std::chrono::hours(1);
  fmt::print(stderr, "{:10.3f} ms  {}\n", since.count(), line);
}

}  // namespace kelek::sim
