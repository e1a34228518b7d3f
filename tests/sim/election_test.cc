#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/sim/story.h"

namespace kelek::sim {
namespace {

using raft::Message;
using raft::Role;
using raft::Term;
using ::testing::ElementsAre;

TEST(Formation, WaitsForEveryVoterAndThenTakesNoTimeout) {
  Story cluster({.voters = 3}, /*start=*/false);
  cluster[1].Start();
  cluster[2].Start();
  cluster.RunFor(Seconds(10) + Millis(7));
  EXPECT_EQ(cluster[1].status().role, Role::kUnjoined);

  cluster[3].Start();
  EXPECT_TRUE(cluster.RunUntil([&] { return cluster.HasConverged(); }, Millis(10)));
}

TEST(Formation, VotersThatDisagreeOnTheVotersFoundNothing) {
  Story cluster({.voters = 3}, /*start=*/false);
  std::vector<raft::Peer>& voters = cluster[3].options().initial_voters;
  voters.erase(voters.begin() + 1);
  cluster.StartAll();
  cluster.RunFor(Seconds(10));
  for (const SimNode& node : cluster.nodes()) EXPECT_EQ(node.status().role, Role::kUnjoined);
}

TEST(Formation, FounderThatCrashesBeforeAnyoneHasJoinedCarriesOn) {
  Story cluster({.voters = 3});
  cluster[1].CrashAfterWrites(1);
  cluster.AwaitThat([&] { return !cluster[1].running(); });
  cluster[1].Start();
  EXPECT_FALSE(cluster[1].status().group_id.is_nil());
  cluster.AwaitConvergence();
}

TEST(Formation, WipedFounderDoesNotFoundAgain) {
  Story cluster({.voters = 3});
  cluster.Commit(cluster.AwaitLeader(), 1);
  cluster[1].Wipe();
  cluster[2].Kill();
  cluster[3].Kill();
  cluster[1].Start();
  cluster.RunFor(Seconds(10));
  cluster[2].Start();
  cluster.RunFor(Seconds(10));
  EXPECT_EQ(cluster[1].status().role, Role::kUnjoined);
  EXPECT_EQ(cluster.FindLeader(), nullptr) << "the wiped node must not vote";

  cluster[3].Start();
  cluster.AwaitConvergence();
  EXPECT_EQ(cluster[1].status().role, Role::kLearner);
  EXPECT_THAT(cluster.Applied(cluster[1]), ElementsAre("0"));
}

TEST(Formation, MessageOfAnotherGroupIsRefused) {
  Story cluster({.voters = 3});
  SimNode& leader = cluster.AwaitLeader();
  const Term term = leader.status().term;
  leader.Deliver(Message{.group = cluster.world().NewUuid(),
                         .from = cluster.Others(leader)[0]->replica(),
                         .to = leader.replica(),
                         .term = term + 5,
                         .body = raft::Append{}});
  cluster.RunFor(Seconds(1));
  EXPECT_TRUE(leader.active());
  EXPECT_EQ(leader.status().term, term);
}

TEST(Election, KilledLeaderIsReplacedWithinMilliseconds) {
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    Story cluster({.voters = seed % 2 == 0 ? 3 : 5, .seed = seed});
    cluster.conditions().jitter = Millis(1);
    SimNode& leader = cluster.AwaitLeader();
    cluster.Write(leader, "in flight");
    cluster.RunFor(Micros(400));
    leader.Kill();
    EXPECT_TRUE(cluster.RunUntil([&] { return cluster.FindLeader() != nullptr; }, Millis(60)))
        << "seed " << seed;
  }
}

TEST(Election, IsolatedLeaderStepsDownAndLosesOnlyWhatItNeverCommitted) {
  Story cluster({.voters = 3});
  SimNode& old_leader = cluster.AwaitLeader();
  ASSERT_EQ(cluster.Await(cluster.Write(old_leader, "before")), Fate::kDone);

  cluster.network().Isolate(old_leader.id());
  const Ticket stranded = cluster.Write(old_leader, "stranded");
  SimNode& new_leader = cluster.AwaitLeaderOtherThan(old_leader);
  ASSERT_EQ(cluster.Await(cluster.Write(new_leader, "after")), Fate::kDone);
  EXPECT_EQ(cluster.Await(stranded), Fate::kUnknown) << "it steps down by itself";

  cluster.network().Heal();
  cluster.AwaitConvergence();
  for (const SimNode& node : cluster.nodes()) {
    EXPECT_THAT(cluster.Applied(node), ElementsAre("before", "after"));
  }
}

TEST(Election, FollowerThatWasCutOffOrPausedDeposesNobody) {
  Story cluster({.voters = 3});
  SimNode& leader = cluster.AwaitLeader();
  SimNode& follower = *cluster.Others(leader)[0];
  const Term term = leader.status().term;

  cluster.network().Isolate(follower.id());
  cluster.RunFor(Seconds(20));
  EXPECT_EQ(follower.status().role, Role::kCandidate);
  EXPECT_EQ(follower.status().term, term) << "a pre-vote changes no term";
  cluster.network().Heal();
  cluster.RunFor(Seconds(5));

  follower.Pause(Seconds(20));
  cluster.RunFor(Seconds(25));
  follower.Deliver(raft::StreamBroke{leader.replica()});
  cluster.RunFor(Seconds(5));
  EXPECT_TRUE(leader.active());
  EXPECT_EQ(leader.status().term, term);
}

TEST(Election, PauseOfTheWholeMachineChangesNothing) {
  Story cluster({.voters = 3});
  SimNode& leader = cluster.AwaitLeader();
  const Term term = leader.status().term;
  // The leader wakes last.
  for (SimNode& node : cluster.nodes())
    node.Pause(Seconds(30) + Millis(&node == &leader ? 900 : 0));
  cluster.RunFor(Seconds(40));
  for (SimNode& node : cluster.nodes()) node.JumpClock(Seconds(1000));
  cluster.RunFor(Seconds(10));
  EXPECT_TRUE(leader.active());
  EXPECT_EQ(leader.status().term, term);
}

TEST(Election, RestartedLeaderIsElectedAgainAtOnceButInANewTerm) {
  Story cluster({.voters = 3});
  SimNode& leader = cluster.AwaitLeader();
  const Term term = leader.status().term;
  // No stream breaks, so the followers still take it for their leader.
  leader.Crash();
  leader.Start();
  EXPECT_TRUE(cluster.RunUntil([&] { return leader.active(); }, Millis(30)));
  EXPECT_EQ(leader.status().term, term + 1);
}

TEST(Election, LateVotesDoNotLetARestartedLeaderResumeItsTerm) {
  Story cluster({.voters = 3});
  std::vector<Message> votes;
  cluster.network().SetFilter([&](const Message& message) {
    const auto* reply = std::get_if<raft::VoteReply>(&message.body);
    if (reply != nullptr && reply->poll == 0) votes.push_back(message);
    return true;
  });
  SimNode& leader = cluster.AwaitLeader();
  ASSERT_EQ(votes.size(), 2);
  cluster.network().Isolate(leader.id());
  leader.Crash();
  leader.Start();
  cluster.AwaitThat([&] { return leader.status().role == Role::kCandidate; });
  for (const Message& vote : votes) leader.Deliver(vote);
  cluster.RunFor(Millis(100));
  EXPECT_EQ(leader.status().role, Role::kCandidate);
}

TEST(Election, NodeWithTheLongerLogLearnsTheTermFromARefusal) {
  Story cluster({.voters = 3});
  SimNode& first = cluster.AwaitLeader();
  SimNode& second = *cluster.Others(first)[0];
  SimNode& third = *cluster.Others(first)[1];
  // The first has an entry that the others lack. The second raises its term in vain.
  cluster.network().Isolate(first.id());
  cluster.Write(first, "only here");
  cluster.RunFor(Millis(10));
  first.Crash();
  cluster.network().SetFilter([](const Message& message) {
    const auto* request = std::get_if<raft::VoteRequest>(&message.body);
    return request == nullptr || request->poll != 0;
  });
  cluster.AwaitThat([&] { return second.status().term > first.status().term + 2; });
  cluster.RunFor(Millis(1));

  third.Crash();
  cluster.network().Heal();
  first.Start();
  EXPECT_EQ(&cluster.AwaitLeader(), &first);
}

TEST(Election, LeaderWhoseDiskHangsGivesWay) {
  Story cluster({.voters = 3});
  SimNode& leader = cluster.AwaitLeader();
  leader.HoldWrites(true);
  cluster.Write(leader, "stuck");
  SimNode& successor = cluster.AwaitLeaderOtherThan(leader);
  EXPECT_EQ(cluster.Await(cluster.Write(successor, "after")), Fate::kDone);
}

TEST(Handover, StoppingLeaderAnswersItsClientsAndLeavesNoGap) {
  Story cluster({.voters = 3});
  SimNode& leader = cluster.AwaitLeader();
  const Ticket last = cluster.Write(leader, "last");
  cluster.RunFor(Micros(100));
  leader.Stop();
  EXPECT_TRUE(cluster.RunUntil([&] { return !leader.running(); }, Millis(10)));
  EXPECT_EQ(*last, Fate::kDone);
  EXPECT_TRUE(cluster.RunUntil([&] { return cluster.FindLeader() != nullptr; }, Millis(2)));
}

TEST(Handover, NodesThatStopTogetherDoNotWaitForEachOther) {
  Story cluster({.voters = 3});
  cluster.Commit(cluster.AwaitLeader(), 3);
  for (SimNode& node : cluster.nodes()) node.Stop();
  cluster.RunFor(Seconds(1));
  for (const SimNode& node : cluster.nodes()) EXPECT_FALSE(node.running());
}

TEST(Handover, ToADeadNodeFailsAndTheLeaderCarriesOn) {
  Story cluster({.voters = 3});
  SimNode& leader = cluster.AwaitLeader();
  SimNode& dead = *cluster.Others(leader)[0];
  dead.Crash();
  const Cluster::Answer transfer = cluster.Transfer(leader, dead.id());
  const Ticket held = cluster.Write(leader, "held");
  EXPECT_EQ(cluster.Await(transfer), "no successor took over in time");
  EXPECT_EQ(cluster.Await(held), Fate::kDone);
}

}  // namespace
}  // namespace kelek::sim
