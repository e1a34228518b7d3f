#include "raft/core/progress.h"

#include <algorithm>

namespace kelek::raft {

bool Window::Admits(uint64_t backlog_bytes, const Limits& limits) const {
  constexpr size_t kMaxSmallMessages = 2;
  if (bytes_ >= limits.in_flight_bytes) return false;
  return sent_.size() < kMaxSmallMessages || backlog_bytes >= limits.message_bytes;
}

void Window::Add(Index last, size_t bytes) {
  sent_.push_back({last, bytes});
  bytes_ += bytes;
}

void Window::Release(Index durable) {
  auto kept = sent_.begin();
  for (; kept != sent_.end() && kept->last <= durable; ++kept) bytes_ -= kept->bytes;
  sent_.erase(sent_.begin(), kept);
}

void Progress::Search(Index previous) {
  mode = Searching{};
  next = previous + 1;
  ping_due = true;
}

void Progress::Stream(Index previous) {
  mode = Streaming{};
  next = previous + 1;
  told_commit = {};
}

void Progress::Heard(Instant now, ReadId echoed) {
  contact = now;
  connected = true;
  round = std::max(round, echoed);
}

void Progress::Acknowledged(Instant now, Index durable, Index leader_last) {
  if (durable > match) {
    match = durable;
    advanced = now;
  }
  if (auto* streaming = std::get_if<Streaming>(&mode)) streaming->window.Release(match);
  if (match < goal) return;
  // Under steady load a follower never has everything, so it is measured against an earlier end.
  caught_up = match == leader_last ? now : goal_set;
  if (match == leader_last || (goal_set && now - *goal_set < Seconds(1))) restoring = false;
  goal = leader_last;
  goal_set = now;
}

}  // namespace kelek::raft
