#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/sim/story.h"

namespace kelek::sim {
namespace {

using raft::MembershipChange;
using raft::Message;
using raft::Role;
using ::testing::HasSubstr;

MembershipChange Add(raft::NodeId id) { return {MembershipChange::Kind::kAdd, id, AddressOf(id)}; }
MembershipChange Remove(raft::NodeId id) {
  return {.kind = MembershipChange::Kind::kRemove, .id = id};
}
MembershipChange Replace(raft::NodeId id) {
  return {.kind = MembershipChange::Kind::kReplace, .id = id};
}

size_t CountVoters(const SimNode& node) { return node.core().log().membership().CountVoters(); }

bool CarriesNoEntries(const Message& message) {
  const auto* append = std::get_if<raft::Append>(&message.body);
  return append == nullptr || append->runs.empty();
}

TEST(Membership, NewNodeReplaysMembershipsThatOmitItAndVotesOnlyOnceCaughtUp) {
  Story cluster({.spares = 1, .node = {.limits = {.message_bytes = 1}}});
  SimNode& leader = cluster.AwaitLeader();
  const std::vector<std::string> commands = cluster.Commit(leader, 20);
  cluster[4].HoldWrites(true);
  const Cluster::Answer added = cluster.Change(leader, Add(4));
  cluster.RunFor(Seconds(5));
  EXPECT_EQ(leader.status().members.size(), 4);
  EXPECT_EQ(CountVoters(leader), 3);

  cluster[4].HoldWrites(false);
  EXPECT_EQ(cluster.Await(added), "ok");
  cluster.AwaitConvergence();
  EXPECT_EQ(cluster[4].status().role, Role::kFollower);
  EXPECT_EQ(cluster.Applied(cluster[4]), commands);
}

TEST(Membership, LearnerWithTheNewestLogEndsTheDeadlockOfAnUncommittedPromotion) {
  Story cluster({.spares = 1});
  SimNode& leader = cluster.AwaitLeader();
  SimNode& misled = *cluster.Others(leader)[0];
  SimNode& learner = cluster[4];
  const auto send_entries_only_to = [&](const SimNode& node) {
    cluster.network().SetFilter([id = node.id()](const Message& message) {
      return message.to.node == id || CarriesNoEntries(message);
    });
  };

  // The promotion reaches one follower, and not even the leader's own disk.
  cluster.Change(leader, Add(4));
  cluster.AwaitThat([&] {
    return leader.status().members.size() == 4 &&
           leader.status().commit_index == leader.status().last_index &&
           learner.status().last_index == leader.status().last_index;
  });
  leader.HoldWrites(true);
  send_entries_only_to(misled);
  cluster.AwaitThat([&] { return CountVoters(misled) == 4; });
  cluster.network().Isolate(misled.id());
  leader.Crash();
  leader.HoldWrites(false);
  leader.Start();
  ASSERT_EQ(CountVoters(leader), 3);

  // Elected again, the leader gives its first entry to the learner alone, and is lost for good.
  send_entries_only_to(learner);
  cluster.AwaitThat([&] { return learner.core().log().last() > misled.core().log().last(); });
  leader.Wipe();
  cluster.network().Heal();

  cluster.AwaitThat([&] {
    return misled.status().role == Role::kLeader ||
           cluster.Others(leader)[1]->status().role == Role::kLeader;
  });
  cluster.AwaitThat([&] { return learner.status().role == Role::kLearner; });
}

TEST(Membership, FinishedChangesCanBeRepeated) {
  Story cluster({.spares = 1});
  SimNode& leader = cluster.AwaitLeader();
  for (const MembershipChange& change : {Add(4), Replace(4), Remove(4), Add(4)}) {
    EXPECT_EQ(cluster.Await(cluster.Change(leader, change)), "ok");
    const raft::Index last = leader.status().last_index;
    EXPECT_EQ(cluster.Await(cluster.Change(leader, change)), "ok");
    EXPECT_EQ(leader.status().last_index, last);
  }
}

TEST(Membership, RefusalsNameTheirCause) {
  Story cluster({.voters = 3});
  SimNode& leader = cluster.AwaitLeader();
  SimNode& follower = *cluster.Others(leader)[0];
  SimNode& dead = *cluster.Others(leader)[1];
  EXPECT_THAT(cluster.Await(cluster.Change(follower, Remove(1))), HasSubstr("is not the leader"));
  EXPECT_EQ(cluster.Await(cluster.Change(leader, Remove(9))), "node 9 is not a member");
  EXPECT_EQ(cluster.Await(cluster.Change(leader, Replace(9))), "node 9 is not a member");
  EXPECT_EQ(cluster.Await(cluster.Change(leader, {.id = 9})),
            "adding node 9 needs its host and port");

  const Cluster::Answer absent = cluster.Change(leader, Add(9));
  EXPECT_EQ(cluster.Await(cluster.Change(leader, Remove(2))), "a change of node 9 is under way");
  EXPECT_EQ(cluster.Await(absent), "node 9 does not answer at sim:9");

  // The two that would remain could never commit again.
  dead.Crash();
  EXPECT_THAT(cluster.Await(cluster.Change(leader, Remove(follower.id()))),
              HasSubstr("do not answer"));
  EXPECT_EQ(cluster.Await(cluster.Change(leader, Remove(dead.id()))), "ok");
}

TEST(Membership, NewLeaderChangesNothingBeforeItCommitsInItsOwnTerm) {
  Story cluster({.voters = 5});
  SimNode& leader = cluster.AwaitLeader();
  cluster.network().SetFilter(CarriesNoEntries);
  leader.Crash();
  leader.Start();
  cluster.AwaitThat([&] { return leader.core().is_leader(); });
  const Cluster::Answer removed = cluster.Change(leader, Remove(5));
  cluster.RunFor(Seconds(1));
  EXPECT_EQ(CountVoters(leader), 5);

  cluster.network().Heal();
  EXPECT_EQ(cluster.Await(removed), "ok");
}

TEST(Membership, UncommittedChangeIsUndoneByTruncationOrBySnapshot) {
  for (const uint64_t trailing_entries : {1000, 0}) {
    Story cluster({.voters = 5,
                   .node = {.checkpoint = {.entries = 2, .trailing_entries = trailing_entries}}});
    SimNode& old_leader = cluster.AwaitLeader();
    cluster.network().SetFilter(CarriesNoEntries);
    const Cluster::Answer removed = cluster.Change(old_leader, Remove(5));
    cluster.AwaitThat([&] { return CountVoters(old_leader) == 4; });

    cluster.network().Heal();
    cluster.network().Isolate(old_leader.id());
    cluster.Commit(cluster.AwaitLeaderOtherThan(old_leader), 10);
    cluster.network().Heal();
    cluster.AwaitConvergence();
    EXPECT_THAT(cluster.Await(removed), HasSubstr("lost leadership"));
    EXPECT_EQ(CountVoters(old_leader), 5);
    EXPECT_EQ(old_leader.status().snapshots_installed, trailing_entries == 0 ? 1 : 0);
  }
}

TEST(Membership, LeaderThatRemovesItselfStopsCountingItself) {
  Story cluster({.voters = 3});
  SimNode& leader = cluster.AwaitLeader();
  SimNode& slow = *cluster.Others(leader)[0];
  const raft::Index before = leader.status().commit_index;
  slow.HoldWrites(true);
  const Cluster::Answer removed = cluster.Change(leader, Remove(leader.id()));
  cluster.RunFor(Seconds(5));
  EXPECT_EQ(leader.status().commit_index, before) << "both of the others are needed";

  slow.HoldWrites(false);
  EXPECT_EQ(cluster.Await(removed), "ok");
  const Instant start = cluster.world().now();
  cluster.AwaitLeaderOtherThan(leader);
  EXPECT_LT(cluster.world().now() - start, Millis(10)) << "it hands over";
  EXPECT_EQ(leader.status().role, Role::kLearner);
}

TEST(Membership, LeaderThatRemovesItselfIsNoPartOfItsOwnQuorumCheck) {
  Story cluster({.voters = 3});
  SimNode& leader = cluster.AwaitLeader();
  const Cluster::Answer removed = cluster.Change(leader, Remove(leader.id()));
  cluster.AwaitThat([&] { return CountVoters(leader) == 2; });
  cluster.Others(leader)[0]->Crash();
  EXPECT_THAT(cluster.Await(removed), HasSubstr("lost leadership"));
}

TEST(Membership, RemovalThatOnlyTheRemovedLeaderHoldsIsFinishedByIt) {
  Story cluster({.voters = 2});
  SimNode& leader = cluster.AwaitLeader();
  SimNode& other = *cluster.Others(leader)[0];
  cluster.network().SetFilter(CarriesNoEntries);
  cluster.Change(leader, Remove(leader.id()));
  cluster.RunFor(Millis(10));
  leader.Kill();
  cluster.network().Heal();
  leader.Start();
  cluster.AwaitThat([&] { return other.active(); });
  EXPECT_EQ(CountVoters(other), 1);
}

TEST(Membership, WipedVoterCountsForNothingUntilItIsReplaced) {
  Story cluster({.voters = 3});
  SimNode& leader = cluster.AwaitLeader();
  SimNode& wiped = *cluster.Others(leader)[0];
  SimNode& third = *cluster.Others(leader)[1];
  wiped.Wipe();
  wiped.Start();
  cluster.AwaitConvergence();
  EXPECT_THAT(cluster.Await(cluster.Change(leader, Add(wiped.id()))), HasSubstr("replace it"));

  third.HoldWrites(true);
  const Ticket write = cluster.Write(leader, "a");
  cluster.RunFor(Seconds(1));
  EXPECT_EQ(wiped.status().last_index, leader.status().last_index);
  EXPECT_EQ(*write, Fate::kPending);

  third.HoldWrites(false);
  ASSERT_EQ(cluster.Await(cluster.Change(leader, Replace(wiped.id()))), "ok");
  third.Crash();
  EXPECT_EQ(cluster.Await(cluster.Write(leader, "b")), Fate::kDone);
  EXPECT_EQ(leader.status().members.size(), 3);
}

}  // namespace
}  // namespace kelek::sim
