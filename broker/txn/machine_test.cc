#include "broker/txn/machine.h"

#include <absl/strings/escaping.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/testing.h"
#include "broker/txn/testing.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using enum TransactionState;
using kafka::ErrorCode;
using std::unexpected;
using ::testing::ElementsAre;
using Granted = TransactionMachine::Granted;

constexpr Seconds kTimeout(10);
constexpr int16_t kFencingEpoch = kLastProducerEpoch + 1;
constexpr bool kCommit = true;
constexpr bool kAbort = false;
// The two generations of the protocol.
constexpr bool kKeepEpoch = false;
constexpr bool kBumpEpoch = true;

// The Ask methods leave the reply to come. The others commit the journal and return it.
class TransactionTest : public ::testing::Test, protected FakeCoordinator {
 protected:
  void AskInit(std::optional<ProducerEpoch> current = {}) {
    granted_.reset();
    machine().Init("id", Millis(kTimeout).count(), current, [this](Granted g) { granted_ = g; });
  }
  void AskEnd(ProducerEpoch producer, bool commit, bool bump) {
    granted_.reset();
    machine().End("id", producer, commit, bump, [this](Granted g) { granted_ = g; });
  }
  void AskAdd(ProducerEpoch producer, int32_t index, bool verify_only = false) {
    added_.reset();
    machine().Add("id", producer, {{"t", index}}, verify_only,
                  [this](const std::vector<ErrorCode>& codes) { added_ = codes.at(0); });
  }

  std::optional<Granted> Init(std::optional<ProducerEpoch> current = {}) {
    AskInit(current);
    journal.Commit();
    return granted_;
  }
  std::optional<Granted> End(ProducerEpoch producer, bool commit, bool bump) {
    AskEnd(producer, commit, bump);
    journal.Commit();
    return granted_;
  }
  std::optional<ErrorCode> Add(ProducerEpoch producer, int32_t index, bool verify_only = false) {
    AskAdd(producer, index, verify_only);
    journal.Commit();
    return added_;
  }
  std::optional<ErrorCode> Verify(ProducerEpoch producer, int32_t index) {
    return Add(producer, index, true);
  }

  // The producer {100, 0} has a transaction on partition 0.
  void Begin() {
    ASSERT_EQ(Init(), Is(100, 0));
    ASSERT_EQ(Add({100, 0}, 0), kNone);
  }
  void WriteMarkers() {
    machine().OnMarkersWritten(orders.back());
    journal.Commit();
  }
  void Elapse(Duration time) {
    Pass(time);
    journal.Commit();
  }

  const Transaction& stored() { return *machine().Find("id"); }
  static std::optional<Granted> Is(int64_t id, int16_t epoch) { return ProducerEpoch{id, epoch}; }
  static std::optional<Granted> Is(ErrorCode code) { return Granted(unexpected(code)); }

  std::optional<Granted> granted_;
  std::optional<ErrorCode> added_;
};

TEST_F(TransactionTest, NeitherAReplyNorAMarkerLeavesBeforeItsRecordCommits) {
  Begin();
  AskAdd({100, 0}, 1);
  AskAdd({100, 0}, 1, /*verify_only=*/true);
  EXPECT_EQ(added_, std::nullopt);
  journal.Commit();
  EXPECT_EQ(added_, kNone);

  AskEnd({100, 0}, kCommit, kKeepEpoch);
  EXPECT_FALSE(granted_.has_value());
  EXPECT_TRUE(orders.empty());
  journal.Commit();
  EXPECT_EQ(granted_, Is(100, 0));
  EXPECT_EQ(orders.size(), 1);
}

TEST_F(TransactionTest, ASuccessorKnowsEveryPartitionThatWasAcknowledged) {
  Begin();
  ASSERT_EQ(Add({100, 0}, 1), kNone);
  AskAdd({100, 0}, 2);
  Crash();
  EXPECT_EQ(added_, kNotCoordinator);
  ASSERT_EQ(End({100, 0}, kCommit, kKeepEpoch), Is(100, 0));
  EXPECT_THAT(orders.at(0).partitions, ElementsAre(TopicPartition{"t", 0}, TopicPartition{"t", 1}));
}

TEST_F(TransactionTest, ASuccessorSendsTheSameDecisionInALaterEpoch) {
  Begin();
  AskEnd({100, 0}, kCommit, kBumpEpoch);
  Crash(/*surviving=*/1);
  // The decision survived, so the producer must not have been told that it failed.
  EXPECT_EQ(granted_, Is(kNotCoordinator));
  journal.Commit();
  Elapse(2 * kTimeout);
  Crash();
  journal.Commit();

  ASSERT_EQ(orders.size(), 2);
  EXPECT_TRUE(orders[0].unloaded.stop_requested());
  EXPECT_TRUE(orders[0].end.commit && orders[1].end.commit);
  EXPECT_GT(orders[1].end.coordinator_epoch, orders[0].end.coordinator_epoch);
  WriteMarkers();
  EXPECT_EQ(End({100, 0}, kCommit, kBumpEpoch), Is(100, 1));
}

TEST_F(TransactionTest, OnlyItsOwnMarkersCompleteATransaction) {
  // The broker still runs this one when the next has loaded.
  FakeCoordinator predecessor;
  predecessor.Inherit("id", {.producer = {100, 0}, .state = kPrepareCommit});
  predecessor.journal.Commit();

  Begin();
  machine().OnMarkersWritten(predecessor.orders.at(0));
  EXPECT_EQ(stored().state, kOngoing);
  ASSERT_EQ(End({100, 0}, kAbort, kKeepEpoch), Is(100, 0));
  machine().OnMarkersWritten(predecessor.orders.at(0));
  EXPECT_EQ(stored().state, kPrepareAbort);
}

TEST_F(TransactionTest, ALateEndCannotEndTheNextTransaction) {
  Begin();
  ASSERT_EQ(End({100, 0}, kAbort, kBumpEpoch), Is(100, 1));
  WriteMarkers();
  ASSERT_EQ(Add({100, 1}, 0), kNone);
  EXPECT_EQ(End({100, 0}, kAbort, kBumpEpoch), Is(kProducerFenced));
  EXPECT_EQ(stored().state, kOngoing);
}

TEST_F(TransactionTest, ALateWriteIsNotVerified) {
  Begin();
  EXPECT_EQ(Verify({100, 0}, 0), kNone);
  EXPECT_EQ(Verify({100, 0}, 1), kTransactionAbortable);
  EXPECT_EQ(Verify({100, 1}, 0), kProducerFenced);
  EXPECT_EQ(Verify({101, 0}, 0), kInvalidProducerIdMapping);
  ASSERT_EQ(End({100, 0}, kAbort, kKeepEpoch), Is(100, 0));
  AskAdd({100, 0}, 0, /*verify_only=*/true);
  WriteMarkers();
  EXPECT_EQ(added_, kTransactionAbortable);
}

TEST_F(TransactionTest, AnAbortWithNothingAddedStillFencesWritesUnderWay) {
  ASSERT_EQ(Init(), Is(100, 0));
  EXPECT_EQ(End({100, 0}, kAbort, kKeepEpoch), Is(kInvalidTxnState));
  EXPECT_EQ(End({100, 0}, kCommit, kBumpEpoch), Is(kInvalidTxnState));
  EXPECT_EQ(End({100, 0}, kAbort, kBumpEpoch), Is(100, 1));
  EXPECT_EQ(Add({100, 0}, 0), kProducerFenced);
}

TEST_F(TransactionTest, ARetriedEndGetsTheSameOutcome) {
  ProducerEpoch producer = {100, 0};
  ASSERT_EQ(Init(), producer);
  for (const bool bump : {kKeepEpoch, kBumpEpoch}) {
    ASSERT_EQ(Add(producer, 0), kNone);
    const std::optional<Granted> first = End(producer, kCommit, bump);
    EXPECT_EQ(End(producer, kAbort, bump), Is(kInvalidTxnState));
    Elapse(TransactionMachine::kHoldTime);
    EXPECT_EQ(End(producer, kCommit, bump), Is(kConcurrentTransactions));
    WriteMarkers();
    Crash();
    EXPECT_EQ(End(producer, kCommit, bump), first);
    EXPECT_EQ(End(producer, kAbort, bump), Is(kInvalidTxnState));
    EXPECT_EQ(End({100, 7}, kCommit, bump), Is(kProducerFenced));
  }
}

TEST_F(TransactionTest, AFencedProducerCannotPassForARetry) {
  ASSERT_EQ(Init(), Is(100, 0));
  ASSERT_EQ(Init(), Is(100, 1));
  ASSERT_EQ(Add({100, 1}, 0), kNone);
  EXPECT_EQ(Init({{100, 0}}), Is(kProducerFenced));
  ASSERT_EQ(End({100, 1}, kCommit, kKeepEpoch), Is(100, 1));
  WriteMarkers();
  EXPECT_EQ(End({100, 0}, kCommit, kBumpEpoch), Is(kProducerFenced));
  EXPECT_EQ(Init({{100, 0}}), Is(kProducerFenced));
}

TEST_F(TransactionTest, TheNextTransactionWaitsForTheMarkersButNotForLong) {
  Begin();
  ASSERT_EQ(End({100, 0}, kCommit, kBumpEpoch), Is(100, 1));
  EXPECT_EQ(Add({100, 1}, 1), std::nullopt);
  WriteMarkers();
  EXPECT_EQ(added_, kNone);
  EXPECT_THAT(stored().partitions, ElementsAre(TopicPartition{"t", 1}));

  ASSERT_EQ(End({100, 1}, kCommit, kBumpEpoch), Is(100, 2));
  EXPECT_EQ(Add({100, 2}, 0), std::nullopt);
  Elapse(TransactionMachine::kHoldTime);
  EXPECT_EQ(added_, kConcurrentTransactions);
  EXPECT_EQ(Add({100, 2}, 0), kConcurrentTransactions);
}

TEST_F(TransactionTest, AHeldCopyOfAnEndDoesNotFallIntoTheNextTransaction) {
  Begin();
  ASSERT_EQ(End({100, 0}, kCommit, kKeepEpoch), Is(100, 0));
  AskAdd({100, 0}, 1);
  AskEnd({100, 0}, kCommit, kKeepEpoch);
  WriteMarkers();
  EXPECT_EQ(granted_, Is(100, 0));
  EXPECT_EQ(stored().state, kOngoing);
}

TEST_F(TransactionTest, AHeldRequestIsAnsweredWhenTheCoordinatorMoves) {
  Begin();
  EXPECT_FALSE(Init().has_value());
  Crash();
  EXPECT_EQ(granted_, Is(kNotCoordinator));
}

TEST_F(TransactionTest, ANewInstanceAbortsWhatTheOldOneLeftOpen) {
  Begin();
  EXPECT_FALSE(Init().has_value());
  EXPECT_EQ(orders.at(0).end.producer, (ProducerEpoch{100, 1}));
  EXPECT_FALSE(orders.at(0).end.commit);
  WriteMarkers();
  EXPECT_EQ(granted_, Is(100, 2));
  EXPECT_EQ(Add({100, 0}, 0), kProducerFenced);
  EXPECT_EQ(End({100, 0}, kAbort, kBumpEpoch), Is(kProducerFenced));
}

TEST_F(TransactionTest, FencingThatFailsToCommitCostsNoEpoch) {
  Begin();
  for (int i = 0; i < 5; ++i) {
    AskInit();
    Crash();
  }
  Init();
  Elapse(TransactionMachine::kHoldTime);
  EXPECT_EQ(Init(), Is(kConcurrentTransactions));
  EXPECT_EQ(stored().producer, (ProducerEpoch{100, 1}));
}

TEST_F(TransactionTest, ATimeoutOutlivesItsCoordinatorAndTheProducerCanResume) {
  Begin();
  Elapse(kTimeout - Millis(1));
  Crash();
  ASSERT_EQ(Add({100, 0}, 1), kNone);
  Elapse(Millis(1));
  EXPECT_EQ(stored().state, kPrepareAbort);
  WriteMarkers();
  EXPECT_EQ(End({100, 0}, kCommit, kKeepEpoch), Is(kProducerFenced));
  EXPECT_EQ(End({100, 0}, kCommit, kBumpEpoch), Is(kInvalidTxnState));
  EXPECT_EQ(Init({{100, 0}}), Is(100, 1));
}

TEST_F(TransactionTest, ARetriedBumpGivesTheSameEpoch) {
  ASSERT_EQ(Init(), Is(100, 0));
  EXPECT_EQ(Init({{100, 0}}), Is(100, 1));
  EXPECT_EQ(Init({{100, 0}}), Is(100, 1));
  EXPECT_EQ(Init({{99, 1}}), Is(kProducerFenced));
}

class LastEpochTest : public TransactionTest {
 protected:
  static constexpr ProducerEpoch kWorn = {7, kLastProducerEpoch};

  LastEpochTest() {
    Inherit("id", {.producer = kWorn, .timeout_ms = 1000, .update_ms = journal.wall_clock_ms()});
  }
};

TEST_F(LastEpochTest, InitGivesANewProducerId) {
  EXPECT_EQ(Init(kWorn), Is(100, 0));
  EXPECT_EQ(Init(kWorn), Is(100, 0));
}

TEST_F(LastEpochTest, EndGivesANewProducerIdAndMarksWithTheOld) {
  ASSERT_EQ(Add(kWorn, 0), kNone);
  EXPECT_EQ(End(kWorn, kCommit, kBumpEpoch), Is(100, 0));
  Crash();
  EXPECT_EQ(Add({100, 0}, 0), std::nullopt);
  EXPECT_EQ(orders.back().end.producer, (ProducerEpoch{7, kFencingEpoch}));
  Elapse(TransactionMachine::kHoldTime);
  WriteMarkers();
  Crash();
  EXPECT_EQ(End(kWorn, kCommit, kBumpEpoch), Is(100, 0));
  EXPECT_EQ(Add(kWorn, 0), kInvalidProducerIdMapping);
}

TEST_F(LastEpochTest, WithoutAProducerIdAtHandAllIsRetried) {
  ASSERT_EQ(Add(kWorn, 0), kNone);
  has_producer_ids = false;
  EXPECT_EQ(End(kWorn, kCommit, kBumpEpoch), Is(kCoordinatorLoadInProgress));
  EXPECT_EQ(Init(), Is(kConcurrentTransactions));
  Elapse(kTimeout);
  EXPECT_EQ(stored().state, kOngoing);

  has_producer_ids = true;
  Elapse(kTimeout);
  WriteMarkers();
  EXPECT_EQ(End(kWorn, kAbort, kBumpEpoch), Is(100, 0));
}

TEST_F(TransactionTest, AnIdExpiresOnlyOnceItIsIdle) {
  Begin();
  Elapse(2 * kIdleTime);
  ASSERT_EQ(stored().state, kPrepareAbort);
  WriteMarkers();
  Elapse(kIdleTime - kCheckInterval);
  EXPECT_NE(machine().Find("id"), nullptr);
  Elapse(2 * kCheckInterval);
  EXPECT_EQ(journal.log().back().record.value, std::nullopt);
  Crash();
  EXPECT_EQ(Add({100, 1}, 0), kInvalidProducerIdMapping);
}

TEST(TransactionRecord, ReadsKafkasFirstVersion) {
  const Transaction transaction =
      Must(DecodeTransaction(absl::HexStringToBytes("0000"
                                                    "000000000000002a"
                                                    "0003"
                                                    "0000ea60"
                                                    "02"
                                                    "00000001"
                                                    "000174"
                                                    "00000002"
                                                    "00000000"
                                                    "00000005"
                                                    "0000000000000009"
                                                    "0000000000000008")));
  EXPECT_EQ(transaction.producer, (ProducerEpoch{42, 3}));
  EXPECT_EQ(transaction.timeout_ms, 60'000);
  EXPECT_EQ(transaction.state, kPrepareCommit);
  EXPECT_THAT(transaction.partitions, ElementsAre(TopicPartition{"t", 0}, TopicPartition{"t", 5}));
  EXPECT_EQ(transaction.start_ms, 8);
  EXPECT_EQ(transaction.previous, std::nullopt);
}

TEST(TransactionRecord, SkipsUnknownKeysAndRefusesDamage) {
  EXPECT_EQ(Must(DecodeTransactionKey(absl::HexStringToBytes("0009abcd"))), std::nullopt);
  EXPECT_FALSE(DecodeTransactionKey(absl::HexStringToBytes("00000005")));
  EXPECT_FALSE(DecodeTransaction(EncodeTransaction({}).substr(0, 12)));
  EXPECT_THAT(ErrorOf(DecodeTransaction(EncodeTransaction({.state = kDead}))),
              ::testing::HasSubstr("unknown state"));
}

}  // namespace
}  // namespace kelek::broker
