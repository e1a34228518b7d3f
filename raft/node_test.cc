#include "raft/node.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>

#include "raft/codec.h"
#include "raft/test_cluster.h"
#include "raft/transport.h"

namespace kelek::raft {
namespace {

using ::testing::HasSubstr;
using Commands = std::vector<std::string>;
using Kind = MembershipChange::Kind;
using Reason = Refusal::Reason;

Commands Numbered(int count, size_t padding = 0) {
  Commands commands;
  commands.reserve(count);
  for (int i = 0; i < count; ++i) commands.push_back(std::to_string(i) + std::string(padding, '.'));
  return commands;
}

NodeId FollowerOf(NodeId leader) { return leader % 3 + 1; }

// With these, only a broken stream or a handover can start an election.
void DisableTimeouts(TestCluster& cluster) { cluster.options().timeouts.election = Seconds(3600); }

TEST(Node, SingleVoterLeadsWithoutATimeoutAndKeepsItsData) {
  TestCluster cluster(1);
  DisableTimeouts(cluster);
  cluster.StartAll();
  cluster.Write({"a", "b"});
  const NodeStatus before = cluster[1].node->Status();

  cluster.StopAll();
  cluster.StartAll();
  EXPECT_EQ(cluster[1].machine.commands(), Commands({"a", "b"}));
  cluster.Write({"c"});
  const NodeStatus after = cluster[1].node->Status();
  EXPECT_GT(after.term, before.term);
  EXPECT_EQ(after.group_id, before.group_id);
  EXPECT_EQ(after.directory_id, before.directory_id);
  EXPECT_EQ(after.snapshot_index, before.last_index) << "a clean stop takes a checkpoint";
}

TEST(Node, ThreeVotersFormAGroupAndSurviveAFullRestart) {
  TestCluster cluster(3);
  cluster.StartAll();
  const Commands commands = Numbered(5000);
  cluster.Write(commands);
  ASSERT_TRUE(cluster.AllReach(commands));

  cluster.StopAll();
  cluster.StartAll();
  cluster.AwaitLeader();
  EXPECT_TRUE(cluster.AllReach(commands));
}

TEST(Node, BrokenStreamsElectANewLeaderWithoutATimeout) {
  TestCluster cluster(3);
  DisableTimeouts(cluster);
  cluster.options().timeouts.transfer = Millis(10);
  cluster.StartAll();
  cluster.Write({"before"});
  ASSERT_TRUE(cluster.AllReach({"before"}));

  const NodeId old_leader = cluster.AwaitLeader();
  cluster.Cut(old_leader);
  cluster.Stop(old_leader);
  cluster.Write({"after"});
  cluster.Start(old_leader);
  EXPECT_TRUE(cluster.AllReach({"before", "after"}));
}

TEST(Node, LeadershipMovesOnRequestAndOnStop) {
  TestCluster cluster(3);
  DisableTimeouts(cluster);
  cluster.options().timeouts.transfer = Seconds(60);
  cluster.StartAll();
  const NodeId first = cluster.AwaitLeader();
  const NodeId second = FollowerOf(first);
  EXPECT_EQ(cluster.Transfer(second, first).error().reason, Reason::kNotLeader);
  EXPECT_EQ(cluster.Transfer(first, 9).error().reason, Reason::kUnknownNode);
  ASSERT_EQ(ErrorOf(cluster.Transfer(first, second)), "no error");
  EXPECT_EQ(cluster.AwaitLeader(), second);

  const Term term = cluster[second].node->Status().term;
  cluster[second].node->Stop();
  EXPECT_GT(cluster[second].node->Status().term, term) << "it saw its successor stand";
  EXPECT_EQ(cluster.Transfer(second, first).error().reason, Reason::kStopping);
  EXPECT_NE(cluster.AwaitLeader(), second);
}

TEST(Node, LaggingVoterCatchesUpFromASnapshotLargerThanAMessage) {
  TestCluster cluster(3);
  cluster.options().checkpoint = {.entries = 5, .trailing_entries = 2};
  cluster.StartAll();
  const NodeId leader = cluster.AwaitLeader();
  const NodeId laggard = FollowerOf(leader);
  ASSERT_TRUE(Eventually([&] { return cluster[laggard].node->Status().commit_index > Index{}; }));
  cluster.Stop(laggard);

  const Commands commands = Numbered(20, (1 << 20) - 100);
  static_assert(rpc::kMaxMessageBytes < size_t{19} << 20);
  cluster.Write(commands);
  ASSERT_TRUE(Eventually([&] { return cluster[leader].node->Status().first_index > Index{10}; }));

  cluster.Start(laggard);
  ASSERT_TRUE(cluster.AllReach(commands));
  cluster.Stop(laggard);
  cluster.Start(laggard);
  EXPECT_EQ(cluster[laggard].machine.commands(), commands);
  EXPECT_GT(cluster[laggard].node->Status().first_index, Index{10});
}

TEST(Node, CarriesTheLargestCommand) {
  TestCluster cluster(3);
  cluster.StartAll();
  const Commands commands(3, std::string(kMaxCommandBytes, 'x'));
  cluster.Write(commands);
  EXPECT_TRUE(cluster.AllReach(commands));
}

TEST(Node, GroupGrowsAndThenLosesItsFounder) {
  TestCluster cluster(1);
  cluster.StartAll();
  cluster.Write({"a"});
  EXPECT_EQ(cluster.Change(1, {.kind = Kind::kRemove, .id = 1}).error().reason, Reason::kLastVoter);
  for (const NodeId id : {2, 3}) {
    cluster.Start(id);
    EXPECT_EQ(cluster[id].node->Status().role, Role::kUnjoined);
    ASSERT_EQ(ErrorOf(cluster.Change(1, {Kind::kAdd, id, cluster.AddressOf(id)})), "no error");
  }
  EXPECT_THAT(ErrorOf(cluster.Change(1, {Kind::kAdd, 4, cluster.AddressOf(3)})),
              HasSubstr("is node 3, not node 4"));

  ASSERT_EQ(ErrorOf(cluster.Change(1, {.kind = Kind::kRemove, .id = 1})), "no error");
  ASSERT_TRUE(Eventually([&] { return cluster[1].node->Status().role == Role::kLearner; }));
  cluster.Stop(1);
  cluster.Write({"b"});
  EXPECT_TRUE(cluster.AllReach({"a", "b"}));
}

TEST(Node, WipedVoterIsALearnerUntilItIsReplaced) {
  TestCluster cluster(3);
  cluster.options().timeouts.transfer = Seconds(30);
  cluster.StartAll();
  cluster.Write({"a"});
  const NodeId leader = cluster.AwaitLeader();
  const NodeId wiped = FollowerOf(leader);
  cluster.Stop(wiped);
  Must(RemoveTree(cluster.DirectoryOf(wiped)));

  cluster.Start(wiped);
  ASSERT_TRUE(cluster.AllReach({"a"}));
  EXPECT_EQ(cluster[wiped].node->Status().role, Role::kLearner);
  EXPECT_EQ(cluster[leader].node->Status().members.size(), 4);

  ASSERT_EQ(ErrorOf(cluster.Change(leader, {.kind = Kind::kReplace, .id = wiped})), "no error");
  EXPECT_EQ(ErrorOf(cluster.Transfer(leader, wiped)), "no error");
}

TEST(Node, MalformedMessageCostsOnlyItsStream) {
  TestCluster cluster(1);
  cluster.StartAll();
  rpc::Endpoint client;
  const Message empty_run = {
      .term = Term{9},
      .body = Append{.runs = {{.first = Index{1}, .commands = std::make_shared<std::string>()}}}};
  for (const std::string& bytes : {std::string("\xff\xff\xff"), Encode(empty_run)}) {
    std::atomic<rpc::Code> code = rpc::Code::kOk;
    client
        .Open(cluster.AddressOf(1), kExchangeMethod, {},
              {.on_closed = [&](const rpc::Status& status) { code = status.code; }})
        ->Send(bytes);
    ASSERT_TRUE(Eventually([&] { return code != rpc::Code::kOk; }));
    EXPECT_EQ(code, rpc::Code::kInvalidArgument);
  }
  client.Stop();
  cluster.Write({"a"});
  EXPECT_LT(cluster[1].node->Status().term, Term{9});
}

TEST(Node, ALateStreamOfAPeerDoesNotKeepItsReplies) {
  TestCluster cluster(1);
  cluster.StartAll();
  std::atomic<int> replies_to_live = 0;
  std::atomic<int> replies_to_late = 0;
  rpc::Endpoint client;
  const auto open = [&](std::atomic<int>& replies) {
    return client.Open(cluster.AddressOf(1), kExchangeMethod, {},
                       {.on_message = [&replies](const std::string&) { ++replies; }});
  };
  const std::string probe = Encode({.from = {2, Uuid::Random()}, .body = Probe{.token = 1}});

  const auto live = open(replies_to_live);
  live->Send(probe);
  EXPECT_TRUE(Eventually([&] { return replies_to_live == 1; }));
  open(replies_to_late)->Send(probe);
  EXPECT_TRUE(Eventually([&] { return replies_to_late == 1; }));
  live->Send(probe);
  EXPECT_TRUE(Eventually([&] { return replies_to_live + replies_to_late == 3; }));
  EXPECT_EQ(replies_to_live, 2);
  client.Stop();
}

TEST(Node, RefusesBadOptions) {
  TestCluster cluster(2);
  cluster.options().timeouts.election = Millis(100);
  EXPECT_THAT(ErrorOf(cluster.TryStart(1)), HasSubstr("at least three heartbeats"));
  cluster.options().initial_voters[1].id = 1;
  EXPECT_EQ(ErrorOf(cluster.TryStart(1)), "voter 1 is listed twice");
}

}  // namespace
}  // namespace kelek::raft
