// What replication asks of a log: copies, epochs, truncation and watermarks.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdio>
#include <thread>

#include "broker/log/test_log.h"
#include "broker/log/testing.h"

namespace kelek::broker {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class ReplicaLogTest : public ::testing::Test {
 protected:
  kafka::OrRefusal<Log::Appended> Copy(const std::string& batches) {
    return follower_->AppendCopied(batches, follower_.config, 0);
  }
  static std::string At(int64_t offset, int32_t epoch = 1) {
    return BatchOfSize(10, {.base_offset = offset, .leader_epoch = epoch});
  }
  static void WriteInEpochs(TestLog& log, const std::vector<int32_t>& epochs) {
    for (const int32_t epoch : epochs) {
      log.leader_epoch = epoch;
      log.Put({{"epoch", std::to_string(epoch)}});
    }
  }

  TestLog leader_;
  TestLog follower_;
};

TEST_F(ReplicaLogTest, ACopyHasTheSameBytesInSegmentsOfItsOwn) {
  follower_.config.segment_bytes = 200;
  WriteInEpochs(leader_, {1, 1, 1, 4, 4});
  const std::string all = leader_.ReadAll();
  EXPECT_EQ(Must(Copy(all.substr(0, all.size() - 1))).end_offset, 4);
  EXPECT_TRUE(follower_.CopyFrom(leader_));
  follower_.Restart();
  EXPECT_EQ(follower_.ReadAll(), all);
  EXPECT_THAT(follower_.segments(), ElementsAre(0, 2, 4));
  EXPECT_EQ(follower_->EndOfEpoch(3), (EpochEnd{1, 3}));
}

TEST_F(ReplicaLogTest, ABadCopyIsRefusedWhole) {
  Must(Copy(At(0, 2)));
  std::string damaged = At(2, 2);
  damaged[70] ^= 1;
  EXPECT_EQ(CodeOf(Copy(At(1, 2) + damaged)), "CORRUPT_MESSAGE");
  EXPECT_EQ(CodeOf(Copy(At(0, 2))), "INVALID_RECORD");
  EXPECT_EQ(CodeOf(Copy(At(2, 2) + At(1, 2))), "INVALID_RECORD");
  EXPECT_EQ(CodeOf(Copy(At(1, 1))), "INVALID_RECORD");
  EXPECT_EQ(follower_.end(), 1);
}

TEST_F(ReplicaLogTest, CopiedGapsSurviveACrashAndADamagedOffsetDoesNot) {
  Must(Copy(At(5) + At(20)));
  Must(Copy(At(21) + At(22)));
  Must(follower_.SegmentFile(0).WriteAt(3 * At(0).size() + 7, "\x30"));
  follower_.Restart();
  EXPECT_THAT(BaseOffsets(follower_.Read(0)), ElementsAre(5, 20, 21));
  EXPECT_THAT(BaseOffsets(follower_.Read(6)), ElementsAre(20, 21));
}

TEST_F(ReplicaLogTest, RecoveryCutsAtALeaderEpochThatFalls) {
  Must(Copy(At(0, 2) + At(1, 2)));
  Must(follower_.SegmentFile(0).WriteAt(At(0).size() + 15, "\x01"));
  follower_.Restart();
  EXPECT_EQ(follower_.end(), 1);
}

TEST_F(ReplicaLogTest, DivergedLogsAgreeAfterTruncatingByEpoch) {
  // Neither has the other's last epochs, so it takes more than one round (KIP-279).
  WriteInEpochs(leader_, {1, 1, 1, 3, 5});
  WriteInEpochs(follower_, {1, 1, 2, 2, 4, 4});
  int rounds = 0;
  for (;; ++rounds) {
    const Log::Bounds own = follower_->bounds();
    const EpochEnd leaders = leader_->EndOfEpoch(own.last_epoch);
    if (leaders.epoch == own.last_epoch && leaders.end_offset >= own.end_offset) break;
    Must(follower_->TruncateTo(
        std::min(leaders.end_offset, follower_->EndOfEpoch(leaders.epoch).end_offset)));
    follower_.Restart();
  }
  EXPECT_EQ(rounds, 2);
  follower_.CopyFrom(leader_);
  EXPECT_EQ(follower_.ReadAll(), leader_.ReadAll());
}

TEST_F(ReplicaLogTest, EpochsWithoutBatchesHaveNoEntry) {
  EXPECT_EQ(leader_->EndOfEpoch(7), (EpochEnd{7, 0}));
  WriteInEpochs(leader_, {2, 6, 6});
  EXPECT_EQ(leader_->EndOfEpoch(1), (EpochEnd{1, 0}));
  EXPECT_EQ(leader_->EndOfEpoch(5), (EpochEnd{2, 1}));
  EXPECT_EQ(leader_->EndOfEpoch(9), (EpochEnd{6, 3}));
  EXPECT_EQ(leader_->EpochAt(2), 6);
  Must(leader_->TruncateTo(1));
  EXPECT_EQ(leader_->EndOfEpoch(9), (EpochEnd{2, 1}));
  Must(leader_->TruncateTo(0));
  EXPECT_EQ(leader_->bounds().last_epoch, -1);
}

TEST_F(ReplicaLogTest, TruncationStopsAtABatchAndNeverShowsASenderOtherBytes) {
  leader_.Put({{"a", "1"}});
  leader_.Put({{"b", "1"}, {"c", "1"}});
  leader_.CommitAll();
  Must(leader_->Checkpoint());
  const auto sending = Must(leader_->Read(1, Reach::kEnd, {1000}, Io::kMayWait)).value().region;

  Must(leader_->TruncateTo(2));
  EXPECT_EQ(leader_->bounds().high_watermark, 1);
  EXPECT_EQ(leader_.Put({{"x", "2"}, {"y", "2"}}), 1);
  EXPECT_EQ(Must(sending.file->Size()), sending.position);
  leader_.Restart();
  EXPECT_EQ(leader_->bounds().high_watermark, 1);
  EXPECT_EQ(leader_.Consume(Reach::kEnd).at(1), "x=2");
}

TEST_F(ReplicaLogTest, AFollowerKnowsRetriesAndForgetsWhatItTruncates) {
  follower_.config.segment_bytes = 300;
  for (int i = 0; i < 12; ++i) leader_.Put({{"k", "v"}}, From(9, i));
  follower_.CopyFrom(leader_);
  Must(follower_->Checkpoint());
  EXPECT_EQ(follower_.Put({{"k", "v"}}, From(9, 10)), 10);

  // Further back than the five batches that were remembered.
  Must(follower_->TruncateTo(6));
  for (int round = 0; round < 2; ++round, follower_.Restart()) {
    EXPECT_EQ(follower_.Put({{"k", "v"}}, From(9, 1)), 1);
    const ValidBatch after_a_gap = KeyedBatch({{}}, From(9, 7));
    ++follower_.leader_epoch;
    EXPECT_EQ(CodeOf(follower_.Write(after_a_gap)), "NOT_ENOUGH_REPLICAS");
    EXPECT_EQ(CodeOf(follower_.Write(after_a_gap)), "OUT_OF_ORDER_SEQUENCE_NUMBER");
    EXPECT_EQ(follower_.end(), 6);
  }
}

TEST_F(ReplicaLogTest, ReadersStopAtTheirReach) {
  for (int i = 0; i < 4; ++i) leader_.Put({{"k", "v"}}, {}, 1000 + i);
  EXPECT_EQ(leader_->AdvanceHighWatermark(2).high_watermark, 2);
  EXPECT_EQ(leader_->AdvanceHighWatermark(1).high_watermark, 2);
  Must(leader_->Checkpoint());
  for (int round = 0; round < 2; ++round, leader_.Restart()) {
    EXPECT_THAT(BaseOffsets(leader_.Read(0, {1000}, Reach::kCommitted)), ElementsAre(0, 1));
    EXPECT_EQ(leader_.Read(3, {1000}, Reach::kCommitted), "");
    EXPECT_EQ(Must(leader_->FindTimestamp(1002, Reach::kCommitted)).offset, -1);
    EXPECT_EQ(Must(leader_->FindMaxTimestamp(Reach::kCommitted)).offset, 1);
  }
  EXPECT_EQ(leader_.CommitAll().high_watermark, 4);
  Must(leader_->Checkpoint());
  leader_.Restart();
  EXPECT_EQ(leader_->bounds().high_watermark, 4);
}

TEST_F(ReplicaLogTest, ANewFollowerTakesABatchThatStraddlesTheStart) {
  leader_.Put({{"a", "1"}});
  leader_.Put({{"b", "1"}, {"c", "1"}, {"d", "1"}});
  leader_.CommitAll();
  Must(leader_->AdvanceStart(2));
  Must(follower_->StartAnewAt(2));
  follower_.Restart();
  follower_.CopyFrom(leader_);
  for (int round = 0; round < 2; ++round, follower_.Restart()) {
    EXPECT_EQ(follower_.start(), 2);
    EXPECT_EQ(follower_.Consume(Reach::kEnd), leader_.Consume(Reach::kEnd));
  }
  Must(follower_->TruncateTo(3));
  EXPECT_EQ(follower_.start(), 2);
  EXPECT_EQ(follower_.end(), 2);
}

TEST_F(ReplicaLogTest, StartingAnewForgetsEverything) {
  leader_.Put({{"a", "1"}}, InTransaction(9, 0));
  Must(leader_->Checkpoint());
  for (const int64_t offset : {100, 7}) {
    Must(leader_->StartAnewAt(offset));
    leader_.Restart();
    EXPECT_THAT(leader_->DescribeProducers(), IsEmpty());
    EXPECT_EQ(leader_->bounds().last_epoch, -1);
    EXPECT_EQ(leader_->bounds().last_stable_offset, offset);
    EXPECT_EQ(leader_.Put({{"b", "1"}}), offset);
  }
}

TEST_F(ReplicaLogTest, ReadsRaceTruncationWithoutAStorageError) {
  leader_.Put({{"first", "1"}});
  std::atomic<bool> done = false;
  std::thread reader([&] {
    while (!done) {
      EXPECT_EQ(CodeOf(leader_->Read(1, Reach::kEnd, {1000}, Io::kMayWait)), "NONE");
      EXPECT_EQ(CodeOf(leader_->FindMaxTimestamp(Reach::kEnd)), "NONE");
    }
  });
  for (int i = 0; i < 30; ++i) {
    leader_.Put({{"doomed", "1"}}, {}, 2000);
    Must(leader_->TruncateTo(1));
  }
  done = true;
  reader.join();
}

TEST_F(ReplicaLogTest, ALogGoesOnInTheDirectoryThatItMovedTo) {
  leader_.Put({{"a", "1"}});
  const std::string moved = leader_.root.path() + "/moved";
  EXPECT_FALSE(leader_->Relocate([]() -> Result<std::string> { return Fail("no room"); }));
  EXPECT_TRUE(leader_->is_writable());

  std::thread writer;
  Must(leader_->Relocate([&]() -> Result<std::string> {
    EXPECT_FALSE(leader_->is_writable());
    EXPECT_FALSE(Must(leader_->Read(0, Reach::kEnd, {1000}, Io::kCachedOnly)));
    writer = std::thread([&] { leader_.Put({{"b", "1"}}); });
    PCHECK(std::rename(leader_.directory.c_str(), moved.c_str()) == 0);
    return moved;
  }));
  writer.join();
  Must(leader_->Checkpoint());
  EXPECT_EQ(leader_.Consume(Reach::kEnd).size(), 2);
  EXPECT_TRUE(PathExists(CheckpointPath(moved)));
}

}  // namespace
}  // namespace kelek::broker
