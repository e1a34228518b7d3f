#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "controller/commands/partitions_testing.h"

namespace kelek::controller {
namespace {

using testing::HasSubstr;

class Recovery : public OnePartition {
 protected:
  // Leaves 1 and 2 last known, 3 without a seat, and all of them live.
  void LosePower() {
    Fence({3, 2, 1});
    for (const BrokerId id : {1, 2, 3}) Restart(id, Stop::kUnclean);
    ASSERT_EQ(State(), "leader -1 epoch 1 replicas 1,2,3 last_known 1,2");
  }
};

TEST_F(Recovery, TheLastInSyncReplicaDoesNotLeadAfterLosingItsPageCache) {
  Fence({3, 2, 1});
  EXPECT_EQ(State(), "leader -1 epoch 1 replicas 1,2,3 eligible 2,1");
  Restart(1, Stop::kUnclean);
  Restart(3, Stop::kClean);
  EXPECT_EQ(State(), "leader -1 epoch 1 replicas 1,2,3 eligible 2 last_known 1");
  Restart(2, Stop::kClean);
  EXPECT_EQ(State(), "leader 2 epoch 2 replicas 1,2,3 isr 2 last_known 1");
}

TEST_F(Recovery, ARestartFasterThanTheFenceStillCostsTheLead) {
  Fence({3, 2});
  Restart(1, Stop::kClean);
  EXPECT_EQ(State(), "leader 1 epoch 2 replicas 1,2,3 isr 1 eligible 2");
}

TEST_F(Recovery, ACleanRestartDoesNotHideAnUncleanOneThatWasNotSwept) {
  Fence({3, 2, 1});
  Register(1, Stop::kUnclean);
  Restart(1, Stop::kClean);
  EXPECT_EQ(State(), "leader -1 epoch 1 replicas 1,2,3 eligible 2 last_known 1");
}

TEST_F(Recovery, TheCleanMarkerOfAnOlderRunDoesNotCount) {
  v1::RegisterBrokerRequest restored = NextRegistration(1, Stop::kClean);
  Restart(1, Stop::kClean);
  SetIsr({2, 1});
  Fence({2, 1});
  restored.mutable_broker()->set_incarnation_id("from a copy of the disk");
  Must(Send(RegisterBroker, restored));
  Unfence(1);
  EXPECT_THAT(State(), HasSubstr("eligible 2 last_known 1"));
}

TEST_F(Recovery, ADeadProcessesLateRegistrationDisplacesNobody) {
  const v1::RegisterBrokerRequest late = NextRegistration(3, Stop::kUnclean);
  Must(Send(RegisterBroker, late));
  Restart(3, Stop::kUnclean);
  EXPECT_EQ(CodeOf(Send(RegisterBroker, late)), "DUPLICATE_BROKER_REGISTRATION");
  Fence({3});
  Restart(3, Stop::kWiped);
  Fence({3});
  EXPECT_EQ(CodeOf(Send(RegisterBroker, late)), "DUPLICATE_BROKER_REGISTRATION");
}

TEST_F(Recovery, WaitsForAllThatMayHoldTheWatermarkAndElectsTheFurthest) {
  LosePower();
  Fence({2});
  Report(1, "last_epoch: 0 end_offset: 5");
  Report(3, "last_epoch: 0 end_offset: 1");
  EXPECT_EQ(partition().leader, metadata::kNoLeader);
  Unfence(2);
  Report(2, "last_epoch: 0 end_offset: 9");
  EXPECT_EQ(State(), "leader 2 epoch 2 replicas 1,2,3 isr 2 last_known 1");
}

TEST_F(Recovery, AReplicaWithoutASeatWinsOnlyIfItsLogContinuesTheBest) {
  LosePower();
  const Image before = image;
  for (const auto& [log, leader] :
       {std::pair("last_epoch: 4 end_offset: 12", 2), {"last_epoch: 3 end_offset: 10", 3}}) {
    image = before;
    Report(1, "last_epoch: 2 end_offset: 11");
    Report(2, "last_epoch: 3 end_offset: 9");
    Report(3, log);
    EXPECT_EQ(partition().leader, leader);
  }
}

TEST_F(Recovery, AllThatKeptTheirDirectoryAreInSyncAtOnceIfNothingWasEverWritten) {
  LosePower();
  const Image before = image;
  for (const auto& [third, outcome] :
       {std::pair("last_epoch: -1", "leader 1 epoch 2 replicas 1,2,3 isr 1,2,3"),
        {"state: LOST", "leader 1 epoch 2 replicas 1,2,3 isr 1,2"},
        {"last_epoch: 0 end_offset: 1", "leader 3 epoch 2 replicas 1,2,3 isr 3 last_known 1,2"}}) {
    image = before;
    Report(1, "last_epoch: -1");
    Report(2, "last_epoch: -1");
    Report(3, third);
    EXPECT_EQ(State(), outcome);
  }
}

TEST_F(Recovery, ALogThatRetentionHasEmptiedStillCountsByItsEnd) {
  LosePower();
  Fence({3});
  Report(1, "last_epoch: 3 end_offset: 5");
  Report(2, "last_epoch: -1 end_offset: 9");
  EXPECT_EQ(partition().leader, 2);
}

TEST_F(Recovery, AReportIsVoidOnceItsBrokerRestartsOrIfItIsOfAnEarlierEpoch) {
  LosePower();
  Fence({3});
  Report(1, "end_offset: 9");
  Restart(1, Stop::kUnclean);
  Report(2, "end_offset: 5");
  Report(1, "leader_epoch: -1 end_offset: 9");
  EXPECT_EQ(partition().leader, metadata::kNoLeader);
  Report(1, "end_offset: 2");
  EXPECT_EQ(partition().leader, 2);
}

TEST_F(Recovery, LostLogsNeverWinUnlessAnUncleanElectionIsCommanded) {
  LosePower();
  Report(1, "state: LOST");
  Report(2, "state: LOST");
  Report(3, "end_offset: 1");
  EXPECT_EQ(partition().leader, metadata::kNoLeader);
  EXPECT_EQ(Elect("UNCLEAN"), "NONE");
  EXPECT_EQ(State(), "leader 3 epoch 2 replicas 1,2,3 isr 3");
  EXPECT_EQ(Elect("UNCLEAN"), "ELECTION_NOT_NEEDED");
}

TEST_F(Recovery, AnUncleanElectionNeedsALiveReplica) {
  Fence({3, 2, 1});
  EXPECT_EQ(Elect("UNCLEAN"), "ELIGIBLE_LEADERS_NOT_AVAILABLE");
}

TEST_F(Recovery, ConfiguredUncleanElectionWaitsForNoDeadBrokerButStillTakesTheFurthest) {
  LosePower();
  Configure("unclean.leader.election.enable", "true");
  Fence({1});
  Report(2, "end_offset: 1");
  Report(3, "end_offset: 2");
  EXPECT_EQ(State(), "leader 3 epoch 2 replicas 1,2,3 isr 3");
  Fence({3});
  EXPECT_EQ(State(), "leader 2 epoch 3 replicas 1,2,3 isr 2");
}

TEST_F(Recovery, AWipedBrokerIsAcceptedUnlessItHadTheOnlyCopy) {
  Fence({3, 2, 1});
  Register(3, Stop::kWiped);
  Register(2, Stop::kWiped);
  EXPECT_THAT(ErrorOf(Send(RegisterBroker, NextRegistration(1, Stop::kWiped))),
              HasSubstr("only copy of 1 partition(s)"));
  Unfence(2);
  EXPECT_EQ(State(), "leader -1 epoch 1 replicas 1,2,3 eligible 1");
}

TEST_F(Recovery, OnceTheOnlyCopyIsGivenUpEveryReplicaHasASay) {
  Configure("min.insync.replicas", "1");
  Fence({3, 2, 1});
  const v1::RegisterBrokerRequest wiped = NextRegistration(1, Stop::kWiped);
  Must(Do(UnregisterBroker, "broker_id: 1"));
  for (const BrokerId id : {2, 3}) Unfence(id);
  Report(2, "end_offset: 1");
  Report(3, "end_offset: 2");
  EXPECT_EQ(State(), "leader -1 epoch 1 replicas 1,2,3");
  Must(Send(RegisterBroker, wiped));
  Unfence(1);
  Report(1, "last_epoch: -1");
  EXPECT_EQ(partition().leader, 3);
}

TEST_F(Recovery, ASoleReplicaNeedsNoReport) {
  Must(Do(CreateTopic, "name: 'u' assignments { replicas: 4 }"));
  Fence({4});
  EXPECT_EQ(Spell("u"), "leader -1 epoch 1 replicas 4 isr 4");
  Restart(4, Stop::kUnclean);
  EXPECT_EQ(Spell("u"), "leader 4 epoch 2 replicas 4 isr 4");
}

}  // namespace
}  // namespace kelek::controller
