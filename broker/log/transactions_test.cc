#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>

#include "broker/log/test_log.h"
#include "broker/log/testing.h"

namespace kelek::broker {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

class TransactionsTest : public ::testing::Test {
 protected:
  std::string_view Send(BatchHeader identity, std::optional<int64_t> verified_at,
                        bool epoch_per_transaction = false) {
    ValidBatch batch = KeyedBatch({{"k", "v"}}, identity);
    batch.verified_at = verified_at;
    batch.epoch_per_transaction = epoch_per_transaction;
    return CodeOf(log_->Append(batch, log_.leader_epoch, log_.config, 0));
  }
  std::string_view Mark(int16_t epoch, int32_t coordinator_epoch,
                        bool epoch_per_transaction = false) {
    ValidBatch marker = MarkerBatch(9, epoch, /*commit=*/true, coordinator_epoch, 0);
    marker.epoch_per_transaction = epoch_per_transaction;
    return CodeOf(log_.Write(marker));
  }
  std::vector<int64_t> AbortedFrom(int64_t offset, Reach reach = Reach::kStable) {
    const Log::Slice slice = Must(log_->Read(offset, reach, {1 << 20}, Io::kMayWait)).value();
    std::vector<int64_t> first_offsets;
    for (const AbortedTransaction& each : slice.aborted) first_offsets.push_back(each.first_offset);
    return first_offsets;
  }
  int64_t stable() const { return log_->bounds().last_stable_offset; }

  TestLog log_;
};

TEST_F(TransactionsTest, OnlyAVerifiedBatchOpensOne) {
  EXPECT_EQ(Send(InTransaction(9, 0), std::nullopt), "INVALID_TXN_STATE");
  EXPECT_FALSE(log_->has_files());
  EXPECT_EQ(Send(InTransaction(9, 0), 0), "NONE");
  EXPECT_TRUE(log_->HasOpenTransaction(9, 0));
  EXPECT_EQ(Send(InTransaction(9, 1), std::nullopt), "NONE");
  EXPECT_EQ(Send(From(9, 2), std::nullopt), "INVALID_TXN_STATE");
  EXPECT_EQ(Send(InTransaction(9, 0, /*epoch=*/1), std::nullopt), "INVALID_TXN_STATE");
}

TEST_F(TransactionsTest, AWriteThatItsMarkerOvertookOpensNone) {
  const int64_t verified_at = log_->BeginVerification(InTransaction(9, 0), 0);
  log_.Abort(9);
  log_.Restart();
  EXPECT_EQ(Send(InTransaction(9, 0), verified_at), "INVALID_TXN_STATE");

  BatchBuilder offsets(9, 0);
  offsets.Add("k", "v", 0);
  ValidBatch commit = std::move(offsets).Build();
  commit.verified_at = verified_at;
  EXPECT_EQ(CodeOf(log_.Write(commit)), "INVALID_TXN_STATE");
  EXPECT_EQ(log_.CommitAll().last_stable_offset, 1);

  // A coordinator's batches all have one sequence number, and none is a retry.
  commit.verified_at = 1;
  EXPECT_EQ(Must(log_.Write(commit)).base_offset, 1);
  EXPECT_EQ(Must(log_.Write(commit)).base_offset, 2);
}

TEST_F(TransactionsTest, ALaterBatchCannotOvertakeAFirstThatAwaitsItsCoordinator) {
  log_->BeginVerification(InTransaction(9, 0), 0);
  log_->BeginVerification(InTransaction(9, 1), 0);
  EXPECT_EQ(Send(InTransaction(9, 1), 0), "OUT_OF_ORDER_SEQUENCE_NUMBER");
  EXPECT_EQ(Send(InTransaction(9, 0), 0), "NONE");
  EXPECT_EQ(Send(InTransaction(8, 1), 0, /*epoch_per_transaction=*/true),
            "OUT_OF_ORDER_SEQUENCE_NUMBER");
}

TEST_F(TransactionsTest, MarkersFenceOlderProducersAndCoordinators) {
  log_.Put({{}}, InTransaction(9, 0, /*epoch=*/2));
  EXPECT_EQ(Mark(1, 5), "INVALID_PRODUCER_EPOCH");
  EXPECT_EQ(Mark(3, 5), "NONE");
  EXPECT_EQ(Mark(3, 4), "TRANSACTION_COORDINATOR_FENCED");
  EXPECT_EQ(Send(InTransaction(9, 1, 2), log_.end()), "INVALID_PRODUCER_EPOCH");
  EXPECT_EQ(Send(InTransaction(9, 1, 3), log_.end()), "OUT_OF_ORDER_SEQUENCE_NUMBER");
  EXPECT_EQ(Send(InTransaction(9, 0, 3), log_.end()), "NONE");
  EXPECT_THAT(log_->DescribeProducers(), ElementsAre(ProducerSummary{9, 3, 0, 1000, 5, 2}));
}

TEST_F(TransactionsTest, ALateMarkerCannotEndTheNextTransactionThatHasItsEpoch) {
  log_.Put({{}}, InTransaction(9, 0, /*epoch=*/0));
  EXPECT_EQ(Mark(1, 0, true), "NONE");
  EXPECT_EQ(Mark(1, 0, true), "NONE");
  log_.Put({{}}, InTransaction(9, 0, /*epoch=*/1));
  EXPECT_EQ(Mark(1, 0, true), "INVALID_PRODUCER_EPOCH");
  EXPECT_EQ(Mark(std::numeric_limits<int16_t>::max(), 0, true), "NONE");
}

TEST_F(TransactionsTest, AMarkerCannotFollowOneOfALaterAttempt) {
  const auto mark = [&](int32_t coordinator_epoch, int64_t attempt) {
    ValidBatch marker = MarkerBatch(9, 0, /*commit=*/true, coordinator_epoch, 0);
    marker.marker_attempt = attempt;
    return CodeOf(log_.Write(marker));
  };
  EXPECT_EQ(mark(5, 8), "NONE");
  EXPECT_EQ(mark(5, 7), "TRANSACTION_COORDINATOR_FENCED");
  EXPECT_EQ(mark(5, 0), "NONE");  // An operator's.
  EXPECT_EQ(mark(5, 7), "TRANSACTION_COORDINATOR_FENCED");
  EXPECT_EQ(mark(6, 1), "NONE");  // Each coordinator counts for itself.
  EXPECT_EQ(mark(6, 2), "NONE");
}

TEST_F(TransactionsTest, NoBatchPassesForARetryOfOneWhoseTransactionHasEnded) {
  EXPECT_EQ(Send(InTransaction(9, 0), 0), "NONE");
  EXPECT_EQ(Send(InTransaction(9, 0), 0), "NONE");
  EXPECT_EQ(Mark(0, 0), "NONE");
  EXPECT_EQ(Send(InTransaction(9, 0), log_.end()), "OUT_OF_ORDER_SEQUENCE_NUMBER");
  EXPECT_EQ(Send(InTransaction(9, 1), log_.end()), "NONE");
  EXPECT_EQ(Send(InTransaction(9, 1), log_.end()), "NONE");
  EXPECT_EQ(log_.end(), 3);
}

TEST_F(TransactionsTest, ABatchOfAnEndedOneDoesNotStandInForOneThatWasRefused) {
  EXPECT_EQ(Send(InTransaction(9, 0), 0), "NONE");
  EXPECT_EQ(Mark(0, 0), "NONE");
  ValidBatch second = KeyedBatch({{"k", "v"}}, InTransaction(9, 1));
  second.follows_unacknowledged = true;
  EXPECT_EQ(CodeOf(log_.Write(second)), "NOT_ENOUGH_REPLICAS");
}

TEST_F(TransactionsTest, OneStaysUnstableUntilItsMarkerIsCommitted) {
  log_.Put({{"plain", "1"}});
  log_.Put({{"in", "1"}}, InTransaction(9, 0));
  log_.Put({{"plain", "2"}});
  const int64_t marker = log_.Commit(9);
  log_->AdvanceHighWatermark(marker);
  Must(log_->Checkpoint());
  for (int round = 0; round < 2; ++round, log_.Restart()) {
    EXPECT_EQ(stable(), 1);
    EXPECT_THAT(log_.Consume(Reach::kStable), ElementsAre(Pair(0, "plain=1")));
  }
  EXPECT_EQ(log_.CommitAll().last_stable_offset, 4);
}

TEST_F(TransactionsTest, TruncatingAMarkerOpensItsTransactionAgain) {
  log_.Put({{"in", "1"}}, InTransaction(9, 0));
  log_.Abort(9);
  Must(log_->Checkpoint());
  Must(log_->TruncateTo(1));
  EXPECT_EQ(log_.CommitAll().last_stable_offset, 0);
  log_.Commit(9);
  log_.CommitAll();
  EXPECT_THAT(log_.Consume(Reach::kStable), ElementsAre(Pair(0, "in=1")));
}

TEST_F(TransactionsTest, ListsTheAbortedOnesThatOverlapAReadInOrder) {
  log_.config.segment_bytes = 160;
  log_.Put({{"long", "x"}}, InTransaction(1, 0));
  log_.Put({{"short", "x"}}, InTransaction(2, 0));
  log_.Abort(2);
  log_.Put({{"good", "1"}}, InTransaction(2, 1));
  log_.Commit(2);
  log_.Abort(1);
  log_.Put({{"late", "x"}}, InTransaction(1, 1));
  log_.Abort(1);
  for (int round = 0; round < 3; ++round) {
    log_.CommitAll();
    EXPECT_THAT(AbortedFrom(0), ElementsAre(0, 1));
    EXPECT_THAT(AbortedFrom(3), ElementsAre(0));
    EXPECT_THAT(AbortedFrom(0, Reach::kCommitted), IsEmpty());
    EXPECT_THAT(log_.Consume(Reach::kStable), ElementsAre(Pair(3, "good=1")));
    Must(log_->Checkpoint());
    log_.Crash();
    if (round == 1) Must(RemoveTree(CheckpointPath(log_.directory)));
    log_.Restart();
  }
}

TEST_F(TransactionsTest, AnOpenOneOutlivesProducerExpiryAndItsOwnRecords) {
  log_.Put({{"in", "1"}}, InTransaction(9, 0));
  log_.CommitAll();
  log_->Tidy(kUnlimited);
  Must(log_->ApplyRetention(log_.config, WallClockMs()));
  log_.Put({{"plain", "1"}});
  log_.Restart();
  EXPECT_EQ(log_.start(), 1);
  EXPECT_EQ(log_.CommitAll().last_stable_offset, 1);
  log_.Commit(9);
  EXPECT_EQ(log_.CommitAll().last_stable_offset, 3);
}

}  // namespace
}  // namespace kelek::broker
