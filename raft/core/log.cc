#include "raft/core/log.h"

#include <glog/logging.h>

#include <algorithm>
#include <iterator>
#include <utility>

namespace kelek::raft {

Log::Log(const Archive& archive, LogPosition base, size_t cache_bytes)
    : archive_(&archive),
      cache_limit_(cache_bytes),
      base_{.position = base},
      memberships_{{.membership = std::make_shared<Membership>()}},
      synced_(base.index),
      written_(base.index) {}

void Log::Recover(const Run& run) {
  Outline(run);
  synced_ = written_ = run.last();
}

void Log::Outline(const Run& run) {
  const Slot& previous = slots_.empty() ? base_ : slots_.back();
  CHECK(run.first == previous.position.index + 1 && run.term >= previous.position.term);
  slots_.push_back({.position = run.end(), .total_weight = previous.total_weight + run.weight()});
  if (run.membership) memberships_.push_back({run.first, run.membership});
}

template <typename Predicate>
const Log::Slot& Log::LastSlotWhere(Predicate holds) const {
  if (!slots_.empty() && holds(slots_.back())) return slots_.back();
  const auto after = std::ranges::partition_point(slots_, holds);
  return after == slots_.begin() ? base_ : *std::prev(after);
}

const Log::Slot& Log::SlotAt(Index index) const {
  return LastSlotWhere([&](const Slot& slot) { return slot.position.index <= index; });
}

std::optional<Term> Log::TermAt(Index index) const {
  const LogPosition found = SlotAt(index).position;
  if (found.index != index) return std::nullopt;
  return found.term;
}

std::optional<LogPosition> Log::LastWithin(LogPosition limit) const {
  const auto within = [&](const Slot& slot) {
    return slot.position.index <= limit.index && slot.position.term <= limit.term;
  };
  if (!within(base_)) return std::nullopt;
  return LastSlotWhere(within).position;
}

uint64_t Log::Weigh(Index after, Index last) const {
  return after < last ? SlotAt(last).total_weight - SlotAt(after).total_weight : 0;
}

std::vector<Run> Log::Read(Index first, Index last, size_t bytes) const {
  CHECK(first > base().index && first <= last);
  const uint64_t max_weight = SlotAt(first - 1).total_weight + bytes;
  const Slot& fitting = LastSlotWhere([&](const Slot& slot) {
    return slot.total_weight <= max_weight && slot.position.index <= last;
  });
  const Slot& first_slot = *std::ranges::partition_point(
      slots_, [&](const Slot& slot) { return slot.position.index < first; });
  last = std::max(fitting.position.index, first_slot.position.index);

  if (cache_.empty()) return archive_->ReadRuns(first, last);
  if (first < cache_.front().first) {
    return archive_->ReadRuns(first, std::min(last, cache_.front().first - 1));
  }
  return {std::ranges::lower_bound(cache_, first, {}, &Run::first),
          std::ranges::upper_bound(cache_, last, {}, &Run::first)};
}

const Membership& Log::MembershipAt(Index index) const {
  const auto after = std::ranges::upper_bound(memberships_, index, {}, &MembershipEntry::index);
  CHECK(after != memberships_.begin());
  return *std::prev(after)->membership;
}

void Log::Append(Run run) {
  Outline(run);
  cached_bytes_ += run.weight();
  cache_.push_back(std::move(run));
}

void Log::DropFrom(Index first) {
  CHECK(first > snapshot_index_);
  while (!slots_.empty() && slots_.back().position.index >= first) slots_.pop_back();
  while (!cache_.empty() && cache_.back().first >= first) {
    cached_bytes_ -= cache_.back().weight();
    cache_.pop_back();
  }
  while (memberships_.back().index >= first) memberships_.pop_back();
  synced_ = std::min(synced_, first - 1);
  written_ = std::min(written_, first - 1);
  drop_from_ = std::min(drop_from_.value_or(first), first);
}

void Log::AdoptSnapshot(const SnapshotLabel& label) {
  snapshot_index_ = label.last_included.index;
  if (!Contains(label.last_included)) {
    base_ = {.position = label.last_included};
    slots_.clear();
    cache_.clear();
    cached_bytes_ = 0;
    memberships_.clear();
    synced_ = written_ = snapshot_index_;
    drop_from_ = Index{0};
  }
  std::erase_if(memberships_, [&](const auto& entry) { return entry.index <= snapshot_index_; });
  memberships_.insert(memberships_.begin(),
                      {snapshot_index_, std::make_shared<Membership>(label.membership)});
}

void Log::Trim(uint64_t tail_entries, uint64_t tail_bytes, Index keep_after) {
  const Index limit = std::min({snapshot_index_, synced_, keep_after});
  const uint64_t snapshot_weight = SlotAt(snapshot_index_).total_weight;
  while (!slots_.empty() && slots_.front().position.index <= limit &&
         (snapshot_index_ - base().index > tail_entries ||
          snapshot_weight - base_.total_weight > tail_bytes)) {
    base_ = slots_.front();
    slots_.pop_front();
    trim_ = true;
  }
  while (!cache_.empty() && cache_.front().first <= base().index) EvictFirst();
}

LogWrite Log::TakeWrite() {
  const auto unwritten = std::ranges::upper_bound(cache_, written_, {}, &Run::first);
  written_ = last().index;
  return {.head = {.base = base(), .last = written_},
          .drop_from = std::exchange(drop_from_, std::nullopt),
          .trim = std::exchange(trim_, false),
          .runs = {unwritten, cache_.end()}};
}

void Log::OnSynced() {
  synced_ = written_;
  while (cached_bytes_ > cache_limit_ && cache_.front().last() <= synced_) EvictFirst();
}

void Log::EvictFirst() {
  cached_bytes_ -= cache_.front().weight();
  cache_.pop_front();
}

}  // namespace kelek::raft
