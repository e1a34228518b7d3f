#ifndef KELEK_RAFT_TEST_CLUSTER_H_
#define KELEK_RAFT_TEST_CLUSTER_H_

// Real nodes in one process, on loopback and RocksDB.

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/testing.h"
#include "raft/node.h"

namespace kelek::raft {

// Keeps every command, each under its index. Thread-safe.
class ListMachine : public StateMachine {
 public:
  // Proposed when this node is next active. Post an action to wake it.
  void Enqueue(std::string command);
  std::vector<std::string> commands() const;
  bool active() const;

  Result<> Restore(Index last_included, const StateScan& scan) override;
  Result<> Apply(Index index, std::string_view command) override;
  void OnLeadership(const Leadership& leadership) override;
  void OnReadConfirmed(ReadId /*id*/) override {}
  Instant Advance(Instant now, Proposer& proposer) override;
  std::optional<Checkpoint> TakeCheckpoint() override;

 private:
  mutable std::mutex mutex_;
  std::deque<std::string> waiting_;
  std::vector<std::string> commands_;
  size_t checkpointed_ = 0;
  bool active_ = false;
};

struct TestNode {
  ~TestNode();

  ListMachine machine;
  rpc::Endpoint endpoint;
  std::unique_ptr<Node> node;
};

class TestCluster {
 public:
  // Nodes 1 to `voters` are the initial voters. None runs yet.
  explicit TestCluster(int voters);

  // Shared by all nodes, from their next start.
  NodeOptions& options() { return options_; }
  HostPort AddressOf(NodeId id) const;
  std::string DirectoryOf(NodeId id) const;

  Result<> TryStart(NodeId id);
  void Start(NodeId id) { Must(TryStart(id)); }
  void StartAll();
  void Stop(NodeId id) { nodes_.erase(id); }
  void StopAll() { nodes_.clear(); }
  // Ends the node's streams first, so that the others see what kill -9 would show them.
  void Cut(NodeId id);

  TestNode& operator[](NodeId id) { return *nodes_.at(id); }
  NodeId AwaitLeader();
  // Returns once the leader has applied them.
  void Write(const std::vector<std::string>& commands);
  [[nodiscard]] bool AllReach(const std::vector<std::string>& commands);
  Outcome Change(NodeId at, const MembershipChange& change);
  Outcome Transfer(NodeId at, std::optional<NodeId> target);

 private:
  TempDirectory root_;
  NodeOptions options_;
  uint16_t port_;
  std::map<NodeId, std::unique_ptr<TestNode>> nodes_;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_TEST_CLUSTER_H_
