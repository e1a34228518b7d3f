#include "raft/offline.h"

#include <algorithm>
#include <utility>

#include "raft/storage/directory.h"

namespace kelek::raft {
namespace {

class StoppedDirectory : public StoppedNode {
 public:
  StoppedDirectory(std::unique_ptr<Directory> directory, Recovered recovered)
      : directory_(std::move(directory)), log_(std::move(recovered.log)) {
    summary_ = {.self = recovered.self,
                .group_id = recovered.hard_state.group,
                .term = recovered.hard_state.term,
                .vote = recovered.hard_state.vote,
                .membership = log_.membership(),
                .snapshot_index = log_.snapshot_index(),
                .snapshot_term = log_.TermAt(log_.snapshot_index()).value_or(Term{}),
                .first_index = log_.base().index + 1,
                .last_index = log_.last().index,
                .commit_index = recovered.commit};
  }

  const DirectorySummary& summary() const override { return summary_; }

  Result<> ScanState(const StateVisitor& visit) const override {
    return directory_->store().ScanState(visit);
  }

  Result<> ScanLog(Index from, const EntryVisitor& visit) const override {
    from = std::max(from, summary_.first_index);
    const LogPosition before = log_.LastWithin({log_.last().term, from - 1}).value_or(log_.base());
    return directory_->store().ScanRuns(
        before.index + 1, summary_.last_index, [&](const Run& run) -> Result<> {
          std::string_view commands = *run.commands;
          for (Index index = run.first; const auto command = Unpack(commands); index = index + 1) {
            if (index >= from) KELEK_TRY(visit({index, run.term, *command, run.membership.get()}));
          }
          return {};
        });
  }

 private:
  std::unique_ptr<Directory> directory_;
  Log log_;
  DirectorySummary summary_;
};

// As if the state came from a leader, so that memory does not grow with it.
Result<> Install(Store& store, const SnapshotLabel& label, const StateScan& state) {
  constexpr size_t kChunkBytes = size_t{1} << 20;
  uint64_t sequence = 0;
  std::string pairs;
  const auto stage = [&](bool last) {
    StateWrite chunk =
        SnapshotChunk{.sequence = sequence++,
                      .label = label,
                      .pairs = std::make_shared<std::string>(std::exchange(pairs, {})),
                      .last = last};
    return store.Write(chunk);
  };
  KELEK_TRY(state([&](std::string_view key, std::string_view value) -> Result<> {
    if (key.size() > kMaxCommandBytes || value.size() > kMaxCommandBytes) {
      return Fail("a key or value of the state is over the limit of {} bytes", kMaxCommandBytes);
    }
    Pack(pairs, key);
    Pack(pairs, value);
    return pairs.size() < kChunkBytes ? Result<>() : stage(false);
  }));
  return stage(true);
}

}  // namespace

Result<std::unique_ptr<StoppedNode>> StoppedNode::Open(const std::string& directory) {
  KELEK_ASSIGN(std::unique_ptr<Directory> opened, Directory::OpenReadOnly(directory));
  KELEK_ASSIGN(Recovered recovered, opened->store().Recover(/*cache_bytes=*/0));
  return std::make_unique<StoppedDirectory>(std::move(opened), std::move(recovered));
}

Result<Uuid> SeedNewGroup(const std::string& directory, const GroupSeed& seed) {
  if (seed.voter.id < 0 || seed.term == Term{} || seed.snapshot_index == Index{}) {
    return Fail("a new group needs a node id of 0 or more, and a term and an index of 1 or more");
  }
  const Uuid group = Uuid::Random();
  const LogPosition end = {seed.term, seed.snapshot_index};
  KELEK_TRY(Directory::Seed(directory, seed.voter.id, [&](Directory& created) -> Result<> {
    const Member voter = {.id = created.self(), .address = seed.voter.address, .voter = true};
    KELEK_TRY(Install(created.store(), {group, end, Membership().With(voter)}, seed.state));
    KELEK_TRY(created.store().Write(LogWrite{
        .head = {
            .hard_state = {.group = group, .term = seed.term}, .base = end, .last = end.index}}));
    KELEK_TRY(created.store().Recover(/*cache_bytes=*/0));
    return {};
  }));
  return group;
}

}  // namespace kelek::raft
