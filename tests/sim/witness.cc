#include "tests/sim/witness.h"

#include <fmt/core.h>

namespace kelek::sim {

Result<> Witness::Restore(raft::Index last_included, const raft::StateScan& scan) {
  if (last_included < applied_ || leadership_.active) {
    world_.Violate("EntriesApplyInOrder",
                   fmt::format("restored {} after {}", last_included.value, applied_.value));
  }
  applied_ = last_included;
  return machine_->Restore(last_included, scan);
}

Result<> Witness::Apply(raft::Index index, std::string_view command) {
  if (index > referee_.committed()) observe_();
  referee_.OnApply(index, command);
  if (index != applied_ + 1) {
    world_.Violate("EntriesApplyInOrder",
                   fmt::format("applied {} after {}", index.value, applied_.value));
  }
  applied_ = index;
  if (!proposals_.empty() && proposals_.front().first == index) {
    if (proposals_.front().second != command) {
      world_.Violate("AnActiveLeaderAppliesWhatItProposed", fmt::format("entry {}", index.value));
    }
    proposals_.pop_front();
  }
  if (!world_.violation().empty()) return {};
  if (leadership_.active && referee_.TermOf(index) != leadership_.term) {
    world_.Violate("AnActiveLeaderAppliesWhatItProposed",
                   fmt::format("entry {} is of another term", index.value));
    return {};
  }
  return machine_->Apply(index, command);
}

void Witness::OnLeadership(const raft::Leadership& leadership) {
  if (!world_.violation().empty()) return;
  if (leadership.active && referee_.TermOf(applied_) != leadership.term) {
    world_.Violate("AnActiveLeaderHasAppliedItsTerm",
                   fmt::format("term {}", leadership.term.value));
  }
  if (!leadership.active) {
    proposals_.clear();
    reads_.clear();
  }
  leadership_ = leadership;
  machine_->OnLeadership(leadership);
}

void Witness::OnReadConfirmed(raft::ReadId id) {
  for (; !reads_.empty() && reads_.front().id <= id; reads_.pop_front()) {
    if (applied_ < reads_.front().index) {
      world_.Violate("ReadsAreLinearizable",
                     fmt::format("a read saw {} although {} was committed before it began",
                                 applied_.value, reads_.front().index.value));
    }
  }
  machine_->OnReadConfirmed(id);
}

Instant Witness::Advance(Instant now, raft::Proposer& proposer) {
  if (!world_.violation().empty()) return kNever;
  proposer_ = &proposer;
  return machine_->Advance(now, *this);
}

raft::Index Witness::Propose(std::string command) {
  const raft::Index index = proposer_->Propose(command);
  proposals_.emplace_back(index, std::move(command));
  return index;
}

raft::ReadId Witness::RequestRead() {
  const raft::ReadId id = proposer_->RequestRead();
  reads_.push_back({id, referee_.committed()});
  return id;
}

}  // namespace kelek::sim
