// Measures the Raft module alone: three nodes in one process, over gRPC on loopback, with synced
// RocksDB logs and the default options. Prints one line of JSON.

#include <fmt/core.h>
#include <gflags/gflags.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "base/file.h"
#include "base/logging.h"
#include "base/uuid.h"
#include "raft/node.h"

DEFINE_string(dir, "/tmp", "Where to make the nodes' directories, which are removed afterwards.");
DEFINE_int32(seconds, 5, "How long to measure throughput. Latency takes one second more.");
DEFINE_int32(in_flight, 20000, "Commands proposed and not yet applied while measuring throughput.");
DEFINE_int32(command_bytes, 16, "The size of a command.");

namespace kelek::raft {
namespace {

constexpr int kNodes = 3;

// Counts commands. While it leads, it keeps `in_flight` of them proposed.
class Counter : public StateMachine {
 public:
  Result<> Restore(Index /*last_included*/, const StateScan& /*scan*/) override { return {}; }

  Result<> Apply(Index /*index*/, std::string_view command) override {
    if (command.empty()) return {};
    applied.store(applied.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    return {};
  }

  void OnLeadership(const Leadership& leadership) override {
    proposed_ = applied;
    active = leadership.active;
  }

  void OnReadConfirmed(ReadId /*id*/) override {}

  Instant Advance(Instant /*now*/, Proposer& proposer) override {
    const uint64_t limit = applied + in_flight;
    for (; proposed_ < limit && proposer.CanPropose(); ++proposed_) proposer.Propose(command_);
    return kNever;
  }

  std::optional<Checkpoint> TakeCheckpoint() override {
    return [count = applied.load()](StateWriter& writer) {
      writer.Put("count", std::to_string(count));
    };
  }

  std::atomic<uint64_t> in_flight = 0;
  std::atomic<uint64_t> applied = 0;
  std::atomic<bool> active = false;

 private:
  const std::string command_ = std::string(FLAGS_command_bytes, 'c');
  uint64_t proposed_ = 0;
};

struct Member {
  ~Member() {
    if (node) node->Stop();
    endpoint.Stop();
  }

  Counter counter;
  rpc::Endpoint endpoint;
  std::unique_ptr<Node> node;
};

using Group = std::vector<std::unique_ptr<Member>>;

double MillisSince(Instant start) {
  return std::chrono::duration<double, std::milli>(Now() - start).count();
}

Result<Group> StartGroup(const std::string& root) {
  const int pid = getpid();
  const std::string host = fmt::format("127.1.{}.{}", (pid >> 8) & 255, pid & 255);
  NodeOptions options;
  for (NodeId id = 1; id <= kNodes; ++id) {
    options.initial_voters.push_back({id, {host, static_cast<uint16_t>(19090 + id)}});
  }
  Group group;
  for (const Peer& peer : options.initial_voters) {
    options.id = peer.id;
    options.address = peer.address;
    options.directory = fmt::format("{}/{}", root, peer.id);
    Member& member = *group.emplace_back(std::make_unique<Member>());
    KELEK_ASSIGN(member.node, Node::Open(options, member.counter, member.endpoint));
    KELEK_TRY(member.endpoint.Listen(peer.address));
    member.node->Start();
  }
  return group;
}

Result<Member*> AwaitLeader(const Group& group, const Member* other_than) {
  for (const Instant end = Now() + Seconds(30); Now() < end;) {
    for (const auto& member : group) {
      if (member.get() != other_than && member->counter.active) return member.get();
    }
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return Fail("no leader was elected");
}

// Commands a second that all three nodes have applied.
double MeasureRate(const Group& group, Member& leader, int in_flight, Duration span) {
  const uint64_t before = leader.counter.applied;
  const Instant start = Now();
  leader.node->Post([&] { leader.counter.in_flight = in_flight; });
  std::this_thread::sleep_for(span);
  uint64_t everywhere = leader.counter.applied;
  for (const auto& member : group)
    everywhere = std::min(everywhere, member->counter.applied.load());
  const double rate =
      static_cast<double>(std::max(everywhere, before) - before) / MillisSince(start) * 1000;
  leader.counter.in_flight = 0;
  std::this_thread::sleep_for(Millis(200));
  return rate;
}

Result<> Measure(const std::string& root) {
  KELEK_ASSIGN(const Group group, StartGroup(root));
  const Instant started = Now();
  KELEK_ASSIGN(Member* const leader, AwaitLeader(group, nullptr));
  const double formation_ms = MillisSince(started);

  const double serial_rate = MeasureRate(group, *leader, 1, Seconds(1));
  const double rate = MeasureRate(group, *leader, FLAGS_in_flight, Seconds(FLAGS_seconds));
  const uint64_t elections = leader->node->Status().elections;

  const Instant cut = Now();
  leader->endpoint.Stop();
  KELEK_TRY(AwaitLeader(group, leader));
  fmt::print(
      "{{\"commands_per_second\": {:.0f}, \"one_writer_mean_ms\": {:.3f}, "
      "\"formation_ms\": {:.1f}, \"streams_cut_to_commit_ms\": {:.1f}, \"elections\": {}}}\n",
      rate, 1000 / std::max(serial_rate, 1.0), formation_ms, MillisSince(cut), elections);
  return {};
}

}  // namespace
}  // namespace kelek::raft

int main(int argc, char** argv) {
  gflags::SetUsageMessage("measures three Raft nodes and prints one line of JSON");
  gflags::ParseCommandLineFlags(&argc, &argv, true);
  kelek::InitLogging("bench");
  if (FLAGS_seconds < 1 || FLAGS_in_flight < 1 || FLAGS_command_bytes < 1 ||
      static_cast<size_t>(FLAGS_command_bytes) > kelek::raft::kMaxCommandBytes) {
    kelek::Halt("--seconds and --in_flight must be positive, and --command_bytes 1 to 4 MiB");
  }
  const std::string root = FLAGS_dir + "/kelek-raft-bench-" + kelek::Uuid::Random().ToString();
  const kelek::Result<> measured = kelek::raft::Measure(root);
  const kelek::Result<> removed = kelek::RemoveTree(root);
  if (!measured) kelek::Halt(measured.error().message);
  if (!removed) kelek::Halt(removed.error().message);
  return 0;
}
