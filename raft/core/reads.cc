// Linearizable reads (section 6.4 of the Raft thesis). One round of messages serves all the reads
// that came before it began, and is named after the last of them, so no name is used twice.

#include "raft/core/core.h"
#include "raft/core/quorum.h"

namespace kelek::raft {

ReadId Core::RequestRead() {
  last_read_ = last_read_ + 1;
  if (auto* leader = std::get_if<Leader>(&role_)) leader->wanted_round = last_read_;
  return last_read_;
}

void Core::BeginReadRound(Leader& leader) {
  if (leader.wanted_round == leader.round.id || leader.confirmed_round < leader.round.id) return;
  // Until it commits in its own term, a leader does not know what is committed.
  if (commit_ < leader.first_index) return;
  leader.round = {.id = leader.wanted_round, .index = commit_};
  for (Progress& progress : leader.replicas) {
    progress.ping_due |= progress.connected && membership().IsVoter(progress.id);
  }
  ConfirmReadRound(leader);
}

void Core::ConfirmReadRound(Leader& leader) {
  if (leader.confirmed_round == leader.round.id) return;
  const ReadId echoed =
      ReachedByMajority(membership(), self_, leader.round.id, leader.replicas, &Progress::round);
  if (echoed < leader.round.id) return;
  leader.confirmed_round = leader.round.id;
  confirmed_reads_ = leader.round;
}

}  // namespace kelek::raft
