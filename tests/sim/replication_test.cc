#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/sim/scenario.h"
#include "tests/sim/story.h"

namespace kelek::sim {
namespace {

using raft::Index;
using raft::Message;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

ClusterOptions WithTinySnapshots(uint64_t seed = 1) {
  return {.seed = seed,
          .node = {.checkpoint = {.entries = 4, .trailing_entries = 1},
                   .limits = {.message_bytes = 40}}};
}

TEST(Simulator, ASeedReplaysExactly) {
  Tally first;
  Tally second;
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    EXPECT_EQ(RunScenario(seed, Ledger::Make, false, first),
              RunScenario(seed, Ledger::Make, false, second));
  }
  EXPECT_EQ(first, second);
  EXPECT_GT(first.committed, 0);
}

TEST(Commit, SingleVoterWaitsForItsOwnSync) {
  Story cluster({.voters = 1});
  SimNode& leader = cluster.AwaitLeader();
  leader.HoldWrites(true);
  const Ticket write = cluster.Write(leader, "a");
  cluster.RunFor(Seconds(1));
  EXPECT_EQ(*write, Fate::kPending);
  leader.HoldWrites(false);
  EXPECT_EQ(cluster.Await(write), Fate::kDone);
}

TEST(Commit, LeaderSendsWhileItSyncsButCountsOnlyDisks) {
  Story cluster({.voters = 3});
  SimNode& leader = cluster.AwaitLeader();
  SimNode& slow = *cluster.Others(leader)[0];
  const Index before = leader.status().commit_index;
  leader.HoldWrites(true);
  slow.HoldWrites(true);
  cluster.Write(leader, "a");
  cluster.RunFor(Seconds(5));
  EXPECT_EQ(slow.status().last_index, before + 1);
  EXPECT_EQ(leader.status().commit_index, before);

  slow.HoldWrites(false);
  cluster.RunFor(Millis(5));
  EXPECT_EQ(leader.status().commit_index, before + 1);
}

TEST(Commit, EntryOfAnEarlierTermWaitsForOneOfTheLeadersOwn) {
  Story cluster({.node = {.limits = {.message_bytes = 1}}});
  SimNode& leader = cluster.AwaitLeader();
  const Index committed = leader.status().commit_index;
  const raft::Term old_term = leader.status().term;
  cluster.network().Isolate(leader.id());
  cluster.Write(leader, "old");
  cluster.RunFor(Millis(5));
  leader.Crash();

  // Elected again, it gets the old entry to everyone, but not its new one.
  cluster.network().Heal();
  cluster.network().SetFilter([&](const Message& message) {
    const auto* append = std::get_if<raft::Append>(&message.body);
    return append == nullptr || append->runs.empty() || append->runs[0].term == old_term;
  });
  leader.Start();
  cluster.RunFor(Seconds(1));
  ASSERT_TRUE(leader.core().is_leader());
  for (const SimNode* other : cluster.Others(leader)) {
    EXPECT_EQ(other->status().last_index, committed + 1);
  }
  EXPECT_LE(leader.status().commit_index, committed);
  EXPECT_FALSE(leader.active());
}

TEST(Commit, ReachesFollowersSoonAndCostsABusyLeaderNoMessage) {
  Story cluster({.voters = 3});
  SimNode& leader = cluster.AwaitLeader();
  int messages = 0;
  cluster.network().SetFilter([&](const Message&) { return ++messages > 0; });
  const std::vector<std::string> commands = cluster.Commit(leader, 100);
  EXPECT_LE(messages, 100 * 4 + 8) << "an append and an acknowledgement for each follower";
  cluster.RunFor(Millis(3));
  for (const SimNode& node : cluster.nodes()) EXPECT_EQ(cluster.Applied(node), commands);
}

TEST(Commit, ReplayOfEveryOldMessageUndoesNothing) {
  Story cluster(WithTinySnapshots());
  std::vector<Message> recorded;
  cluster.network().SetFilter([&](const Message& message) {
    recorded.push_back(message);
    return true;
  });
  SimNode& leader = cluster.AwaitLeader();
  SimNode& laggard = *cluster.Others(leader)[0];
  laggard.Crash();
  cluster.Commit(leader, 20);
  laggard.Start();
  cluster.AwaitConvergence();
  ASSERT_EQ(laggard.status().snapshots_installed, 1);
  cluster.Commit(leader, 2);
  cluster.AwaitConvergence();

  cluster.network().Heal();
  const Index last = leader.status().last_index;
  for (const Message& message : recorded) {
    cluster[message.to.node].Deliver(message);
    cluster.RunFor(Millis(1));
    for (const SimNode& node : cluster.nodes()) ASSERT_EQ(node.status().last_index, last);
  }
  EXPECT_EQ(laggard.status().snapshots_installed, 1);
}

TEST(FlowControl, StuckFollowerCostsBoundedMemoryAndIsFedFromDisk) {
  const raft::Limits limits = {.message_bytes = 1000, .in_flight_bytes = 4000, .cache_bytes = 2000};
  Story cluster({.node = {.limits = limits}});
  SimNode& leader = cluster.AwaitLeader();
  SimNode& stuck = *cluster.Others(leader)[0];
  stuck.HoldWrites(true);
  cluster.Commit(leader, 2000);
  EXPECT_LE(leader.core().log().cached_bytes(), limits.cache_bytes);
  EXPECT_LE(stuck.core().log().cached_bytes(),
            limits.cache_bytes + limits.in_flight_bytes + limits.message_bytes);

  stuck.HoldWrites(false);
  cluster.AwaitConvergence();
  EXPECT_EQ(stuck.status().snapshots_installed, 0);
}

TEST(FlowControl, LeaderThatCannotCommitStopsTakingProposals) {
  Story cluster({.node = {.limits = {.uncommitted_bytes = 1000}}});
  SimNode& leader = cluster.AwaitLeader();
  const Index before = leader.status().last_index;
  cluster.network().Isolate(leader.id());
  Ticket last;
  for (int i = 0; i < 100; ++i) last = cluster.Write(leader, std::string(100, 'x'));
  cluster.RunFor(Seconds(1));
  EXPECT_EQ(leader.status().last_index, before + 10);
  cluster.network().Heal();
  EXPECT_EQ(cluster.Await(last), Fate::kDone);
}

TEST(Read, DeposedLeaderAnswersNoneEvenWithLateRepliesInHand) {
  Story cluster({.voters = 3});
  SimNode& old_leader = cluster.AwaitLeader();
  std::vector<Message> replies;
  cluster.network().SetFilter([&](const Message& message) {
    if (Is<raft::Ack>(message)) replies.push_back(message);
    return true;
  });
  ASSERT_EQ(cluster.Await(cluster.Read(old_leader)), Fate::kDone);
  cluster.RunFor(Millis(5));

  cluster.network().Heal();
  cluster.network().BreakStreamsFrom(old_leader.replica());
  cluster.network().Isolate(old_leader.id());
  cluster.Commit(cluster.AwaitLeaderOtherThan(old_leader), 1);
  ASSERT_TRUE(old_leader.active());

  const Ticket stale = cluster.Read(old_leader);
  cluster.RunFor(Millis(1));
  for (const Message& reply : replies) old_leader.Deliver(reply);
  EXPECT_EQ(cluster.Await(stale), Fate::kUnknown);
}

TEST(Read, OneRoundServesAllThatWait) {
  Story cluster({.voters = 3});
  SimNode& leader = cluster.AwaitLeader();
  int messages = 0;
  cluster.network().SetFilter([&](const Message&) { return ++messages > 0; });
  Ticket last;
  for (int i = 0; i < 1000; ++i) last = cluster.Read(leader);
  EXPECT_EQ(cluster.Await(last), Fate::kDone);
  EXPECT_LE(messages, 4);
}

TEST(Snapshot, CrashAfterAnyWriteResumesWithEachEntryAppliedOnce) {
  for (int writes = 1; writes <= 20; ++writes) {
    Story cluster(WithTinySnapshots(writes));
    SimNode& leader = cluster.AwaitLeader();
    SimNode& follower = *cluster.Others(leader)[0];
    follower.CrashAfterWrites(writes);
    const std::vector<std::string> commands = cluster.Commit(leader, 30);
    ASSERT_FALSE(follower.running());
    follower.Start();
    cluster.AwaitConvergence();
    EXPECT_EQ(cluster.Applied(follower), commands);
  }
}

TEST(Snapshot, InstallSurvivesACrashAfterEachStep) {
  bool log_ended_before_snapshot = false;
  for (int writes = 1;; ++writes) {
    Story cluster(WithTinySnapshots());
    SimNode& leader = cluster.AwaitLeader();
    SimNode& laggard = *cluster.Others(leader)[0];
    laggard.Crash();
    const std::vector<std::string> commands = cluster.Commit(leader, 30);
    laggard.Start();
    laggard.CrashAfterWrites(writes);
    cluster.RunFor(Seconds(1));
    if (laggard.running()) break;

    laggard.Start();
    log_ended_before_snapshot |= laggard.core().log().needs_write();
    cluster.AwaitConvergence();
    EXPECT_EQ(cluster.Applied(laggard), commands) << "crash after write " << writes;
  }
  EXPECT_TRUE(log_ended_before_snapshot);
}

TEST(Snapshot, StartsAgainIfARestartedFollowerStagesOnlyALateFirstChunk) {
  Story cluster(WithTinySnapshots());
  SimNode& leader = cluster.AwaitLeader();
  SimNode& laggard = *cluster.Others(leader)[0];
  laggard.Crash();
  cluster.Commit(leader, 30);
  std::vector<Message> chunks;
  cluster.network().SetFilter([&](const Message& message) {
    if (Is<raft::SnapshotChunk>(message)) chunks.push_back(message);
    return !Is<raft::SnapshotChunk>(message) || chunks.size() < 4;
  });
  laggard.Start();
  cluster.AwaitThat([&] { return chunks.size() == 4; });
  laggard.Crash();
  laggard.Start();
  laggard.Deliver(chunks.at(0));
  cluster.network().Heal();
  cluster.AwaitConvergence();
}

TEST(Snapshot, IsTakenAfterAnIntervalButNeverInsideATransaction) {
  Story cluster({.voters = 1, .node = {.checkpoint = {.interval = Seconds(5)}}});
  SimNode& node = cluster.AwaitLeader();
  cluster.Write(node, "begin&");
  cluster.RunFor(Seconds(20));
  EXPECT_EQ(node.status().snapshot_index, Index{});
  node.Crash();
  node.Start();
  EXPECT_THAT(cluster.Applied(node), IsEmpty());

  cluster.Write(cluster.AwaitLeader(), "end");
  cluster.RunFor(Seconds(6));
  EXPECT_EQ(node.status().snapshot_index, node.status().last_index);
  node.Crash();
  node.Start();
  EXPECT_THAT(cluster.Applied(node), ElementsAre("begin&", "end"));
}

TEST(Snapshot, OneIsEnoughWhileTheLogRunsOn) {
  Story cluster(WithTinySnapshots());
  SimNode& leader = cluster.AwaitLeader();
  SimNode& laggard = *cluster.Others(leader)[0];
  laggard.Crash();
  cluster.Commit(leader, 300);
  laggard.Start();
  cluster.Commit(leader, 1000);
  cluster.AwaitConvergence();
  EXPECT_EQ(laggard.status().snapshots_installed, 1);
  EXPECT_GT(leader.status().first_index, Index{1200});
}

}  // namespace
}  // namespace kelek::sim
