#include "controller/server/published.h"

#include <utility>

namespace kelek::controller {

void Published::Set(metadata::Image image) {
  const std::lock_guard lock(mutex_);
  std::swap(image_, image);
}

void Published::Set(raft::Leadership leadership) {
  const std::lock_guard lock(mutex_);
  leadership_ = std::move(leadership);
}

metadata::Image Published::image() const {
  const std::lock_guard lock(mutex_);
  return image_;
}

raft::Leadership Published::leadership() const {
  const std::lock_guard lock(mutex_);
  return leadership_;
}

bool Published::active() const {
  const std::lock_guard lock(mutex_);
  return leadership_.active;
}

QuorumHint Published::Hint() const {
  const std::lock_guard lock(mutex_);
  QuorumHint hint;
  if (leadership_.leader) hint.leader = leadership_.leader->address;
  for (const raft::Peer& voter : leadership_.voters) hint.voters.push_back(voter.address);
  return hint;
}

rpc::Status Published::NotController() const {
  const QuorumHint hint = Hint();
  const std::string why =
      hint.leader ? "the leader is at " + hint.leader->ToString() : "it knows of no leader";
  return ToStatus({kafka::ErrorCode::kNotController,
                   fmt::format("controller {} is not active; {}", self_, why)},
                  hint);
}

}  // namespace kelek::controller
