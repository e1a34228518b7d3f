#include "tests/sim/ledger.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "base/endian.h"

namespace kelek::sim {
namespace {

std::string Key(char kind, size_t number) {
  std::string key(1, kind);
  AppendBigEndian(key, static_cast<uint32_t>(number));
  return key;
}

}  // namespace

// Its snapshot has a key for each command, and one that moves, so that removals are needed too.
class Ledger::Machine : public raft::StateMachine {
 public:
  Machine(Ledger& ledger, raft::NodeId node) : ledger_(ledger), node_(node) {
    ledger_.machines_[node_] = this;
  }

  ~Machine() override {
    Abandon();
    ledger_.machines_.erase(node_);
  }

  const std::vector<std::string>& commands() const { return commands_; }
  bool idle() const { return waiting_.empty() && writes_.empty() && reads_.empty(); }

  void Take(std::string command, const Ticket& ticket) {
    *ticket = active_ ? Fate::kPending : Fate::kRefused;
    if (active_) waiting_.emplace_back(std::move(command), ticket);
  }

  Result<> Restore(raft::Index last_included, const raft::StateScan& scan) override {
    commands_.clear();
    std::string ends;
    KELEK_TRY(scan([&](std::string_view key, std::string_view value) -> Result<> {
      if (key.starts_with('c')) {
        commands_.emplace_back(value);
      } else {
        ends += key;
      }
      return {};
    }));
    checkpointed_ = commands_.size();
    const auto& history = ledger_.history_;
    const auto equal = [](const std::string& ours, const auto& theirs) {
      return ours == theirs.second;
    };
    if (!std::equal(commands_.begin(), commands_.end(), history.begin(),
                    history.upper_bound(last_included), equal) ||
        ends != (last_included == raft::Index{} ? "" : Key('e', checkpointed_))) {
      ledger_.cluster_.world().Violate(
          "ASnapshotEqualsItsLog", fmt::format("node {} at index {}", node_, last_included.value));
    }
    return {};
  }

  Result<> Apply(raft::Index index, std::string_view command) override {
    if (command.empty()) return {};
    commands_.emplace_back(command);
    ledger_.history_.try_emplace(index, command);
    Complete(writes_, index);
    return {};
  }

  void OnLeadership(const raft::Leadership& leadership) override {
    active_ = leadership.active;
    if (!active_) Abandon();
  }

  void OnReadConfirmed(raft::ReadId id) override { Complete(reads_, id); }

  Instant Advance(Instant /*now*/, raft::Proposer& proposer) override {
    for (; !waiting_.empty(); waiting_.pop_front()) {
      auto& [command, ticket] = waiting_.front();
      if (command.empty()) {
        reads_.emplace_back(proposer.RequestRead(), ticket);
      } else if (proposer.CanPropose()) {
        writes_.emplace_back(proposer.Propose(std::move(command)), ticket);
      } else {
        break;
      }
    }
    return kNever;
  }

  std::optional<raft::Checkpoint> TakeCheckpoint() override {
    // As if in the middle of a transaction.
    if (!commands_.empty() && commands_.back().ends_with('&')) return std::nullopt;
    const size_t first = std::exchange(checkpointed_, commands_.size());
    std::vector<std::string> added(commands_.begin() + static_cast<ptrdiff_t>(first),
                                   commands_.end());
    return [first, added = std::move(added)](raft::StateWriter& writer) {
      writer.Remove(Key('e', first));
      for (size_t i = 0; i < added.size(); ++i) writer.Put(Key('c', first + i), added[i]);
      writer.Put(Key('e', first + added.size()), "");
    };
  }

 private:
  template <typename Id>
  using Queue = std::deque<std::pair<Id, Ticket>>;

  template <typename Id>
  static void Complete(Queue<Id>& queue, Id up_to) {
    for (; !queue.empty() && queue.front().first <= up_to; queue.pop_front()) {
      *queue.front().second = Fate::kDone;
    }
  }

  template <typename Id>
  static void Abandon(Queue<Id>& queue) {
    for (auto& [id, ticket] : queue) *ticket = Fate::kUnknown;
    queue.clear();
  }

  void Abandon() {
    Abandon(waiting_);
    Abandon(writes_);
    Abandon(reads_);
  }

  Ledger& ledger_;
  const raft::NodeId node_;
  bool active_ = false;
  std::vector<std::string> commands_;
  size_t checkpointed_ = 0;
  Queue<std::string> waiting_;  // An empty command is a read.
  Queue<raft::Index> writes_;
  Queue<raft::ReadId> reads_;
};

std::unique_ptr<Application> Ledger::Make(Cluster& cluster) {
  return std::make_unique<Ledger>(cluster);
}

std::unique_ptr<raft::StateMachine> Ledger::NewMachine(raft::NodeId node) {
  return std::make_unique<Machine>(*this, node);
}

Ticket Ledger::Write(SimNode& at, std::string command) {
  Ticket ticket = std::make_shared<Fate>(Fate::kRefused);
  if (!at.running()) return ticket;
  machines_.at(at.id())->Take(std::move(command), ticket);
  at.Post([] {});
  return ticket;
}

const std::vector<std::string>& Ledger::CommandsOf(const SimNode& node) const {
  return machines_.at(node.id())->commands();
}

void Ledger::Stir(raft::NodeId node) {
  World& world = cluster_.world();
  if (world.OneIn(3)) {
    Read(cluster_[node]);
    return;
  }
  for (uint64_t burst = world.OneIn(5) ? 2 + world.Below(6) : 1; burst > 0; --burst) {
    const size_t padding = world.OneIn(20) ? world.Below(200) : 0;
    Write(cluster_[node],
          std::to_string(++written_) + std::string(padding, '.') + (world.OneIn(8) ? "&" : ""));
  }
}

bool Ledger::Settle(raft::NodeId leader) {
  const auto failed = [](const Ticket& ticket) {
    return !ticket || *ticket == Fate::kRefused || *ticket == Fate::kUnknown;
  };
  if (failed(last_write_)) last_write_ = Write(cluster_[leader], "last");
  if (failed(last_read_)) last_read_ = Read(cluster_[leader]);
  return *last_write_ == Fate::kDone && *last_read_ == Fate::kDone &&
         std::ranges::all_of(machines_, [](const auto& entry) { return entry.second->idle(); });
}

}  // namespace kelek::sim
