#include "broker/log/log.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <latch>
#include <random>

#include "base/crc32c.h"
#include "base/testing.h"
#include "broker/log/files.h"
#include "broker/log/testing.h"

namespace kelek::broker {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

class LogTest : public ::testing::Test {
 protected:
  LogTest() { Restart(); }

  // As after kill -9: nothing is written on the way out but what was already queued.
  void Crash() {
    services_ = std::make_unique<LogServices>(/*max_open_files=*/2);
    log_ = std::make_shared<Log>(*services_, Uuid{1, 2}, directory_, PathExists(directory_));
  }
  void Restart() {
    Crash();
    Must(log_->Open(config_));
  }

  kafka::OrRefusal<Log::Appended> TryAppend(const std::string& batch, int32_t epoch = 3) {
    return log_->Append(Must(ValidateBatch(batch, config_, WallClockMs())), epoch, config_,
                        WallClockMs());
  }
  int64_t Append(const std::string& batch) { return Must(TryAppend(batch)).base_offset; }

  std::string Read(int64_t offset, Log::ReadLimit limit = {1 << 20, true}) {
    const kafka::FileRegion region = Must(log_->Read(offset, limit, Io::kMayWait)).value().region;
    return region.size == 0 ? "" : Must(CopyRegion(region, Io::kMayWait)).value();
  }

  int64_t end() const { return log_->bounds().high_watermark; }
  File Segment(int64_t base) const {
    return Must(File::Open(SegmentPath(directory_, base), O_RDWR));
  }

  TempDirectory root_;
  const std::string directory_ = root_.path() + "/t-0";
  LogConfig config_;
  std::unique_ptr<LogServices> services_;
  std::shared_ptr<Log> log_;
};

TEST_F(LogTest, AnEmptyLogHasNoFiles) {
  EXPECT_EQ(Read(0), "");
  EXPECT_EQ(Must(log_->FindMaxTimestamp()).offset, -1);
  Must(log_->Checkpoint());
  EXPECT_FALSE(PathExists(directory_));
}

TEST_F(LogTest, StoresBatchesAsSentInKafkasLayout) {
  Append(BatchOfSize(5));
  Append(BatchOfSize(6));
  EXPECT_EQ(
      Must(ReadFile(directory_ + "/00000000000000000000.log", 1000)),
      BatchOfSize(5, {.leader_epoch = 3}) + BatchOfSize(6, {.base_offset = 1, .leader_epoch = 3}));
  EXPECT_EQ(Must(ReadFile(directory_ + "/partition.metadata", 1000)),
            "version: 0\ntopic_id: AAAAAAAAAAEAAAAAAAAAAg");
  EXPECT_EQ(CodeOf(TryAppend(BatchOfSize(1), /*epoch=*/2)), "NOT_LEADER_OR_FOLLOWER");
}

TEST_F(LogTest, ReadsFromTheBatchThatHoldsTheOffset) {
  for (int i = 0; i < 3; ++i) Append(MakeBatch({{}, {}, {}}));
  EXPECT_THAT(BaseOffsets(Read(4)), ElementsAre(3, 6));
  EXPECT_THAT(BaseOffsets(Read(4, {1, true})), ElementsAre(3));
  EXPECT_EQ(Read(4, {1, false}), "");
  EXPECT_EQ(Read(9), "");
  EXPECT_EQ(CodeOf(log_->Read(10, {}, Io::kMayWait)), "OFFSET_OUT_OF_RANGE");
  EXPECT_EQ(CodeOf(log_->Read(-1, {}, Io::kMayWait)), "OFFSET_OUT_OF_RANGE");
}

TEST_F(LogTest, RollsBySizeAndByAge) {
  config_ = {.segment_bytes = 1000, .segment_ms = 50};
  for (int i = 0; i < 3; ++i) Append(BatchOfSize(400));
  Append(MakeBatch({{.timestamp = 1050}}));
  Append(MakeBatch({{.timestamp = 1051}}));
  EXPECT_THAT(Must(ListSegments(directory_)), ElementsAre(0, 2, 4));
}

TEST_F(LogTest, FindsEveryOffsetAndTimeAcrossRollsCrashesAndLostIndexes) {
  config_.segment_bytes = 200'000;
  std::mt19937 random(1);
  std::vector<int64_t> times;
  std::vector<int64_t> batch_of;
  for (int i = 0; i < 400; ++i) {
    std::vector<TestRecord> records(1 + random() % 4);
    for (TestRecord& record : records) {
      record.value.resize(random() % 10 == 0 ? random() % 20'000 : random() % 300);
      times.push_back(record.timestamp = i * 10 + static_cast<int>(random() % 200));
    }
    batch_of.insert(batch_of.end(), records.size(),
                    Append(MakeBatch(records, With(Codec(i % 7 == 0 ? i % 5 : 0)))));
    if (random() % 60 == 0) Restart();
    if (random() % 100 == 0) Must(log_->Checkpoint());
  }
  Crash();
  ASSERT_EQ(unlink(IndexPath(directory_, 0).c_str()), 0);
  Must(WriteFileDurably(IndexPath(directory_, Must(ListSegments(directory_))[1]), "damaged"));
  Restart();

  ASSERT_EQ(end(), times.size());
  for (int64_t offset = 0; offset < end(); ++offset) {
    ASSERT_EQ(BaseOffsets(Read(offset, {random() % 50'000, true})).at(0), batch_of[offset]);
  }
  for (int64_t time = 0; time < 4300; time += 7) {
    const auto first = std::ranges::find_if(times, [&](int64_t each) { return each >= time; });
    ASSERT_EQ(Must(log_->FindTimestamp(time)).offset,
              first == times.end() ? -1 : first - times.begin());
  }
  EXPECT_EQ(Must(log_->FindMaxTimestamp()).offset, std::ranges::max_element(times) - times.begin());
}

TEST_F(LogTest, CutsATornOrZeroFilledTailAtAnyByte) {
  const std::string batch = BatchOfSize(20);
  Append(batch);
  for (const bool zero_filled : {false, true}) {
    // The last byte of a batch is a zero already.
    for (size_t kept = 0; kept + 1 < batch.size(); ++kept) {
      ASSERT_EQ(Append(batch), 1);
      Must(Segment(0).Truncate(batch.size() + kept));
      if (zero_filled) Must(Segment(0).Truncate(4096));
      Restart();
      ASSERT_EQ(Must(Segment(0).Size()), batch.size()) << kept;
    }
  }
}

TEST_F(LogTest, CutsAtAWrongBaseOffsetThoughTheChecksumHolds) {
  const std::string batch = BatchOfSize(20);
  for (int i = 0; i < 3; ++i) Append(batch);
  Must(Segment(0).WriteAt(batch.size() + 7, "\x09"));
  Restart();
  EXPECT_EQ(end(), 1);
}

TEST_F(LogTest, SetsAsideSegmentsThatFollowAHole) {
  config_.segment_bytes = 1000;
  for (int i = 0; i < 4; ++i) Append(BatchOfSize(400));
  Crash();
  Must(RemoveTree(CheckpointPath(directory_)));
  Must(Segment(0).Truncate(BatchOfSize(400).size()));
  Restart();
  EXPECT_EQ(Append(BatchOfSize(1)), 1);
  EXPECT_THAT(Must(ListSegments(directory_)), ElementsAre(0));
  EXPECT_THAT(Must(ListDirectory(directory_)), Contains(EndsWith(".orphan")));
}

TEST_F(LogTest, KeepsWhatItCutsAfterDamage) {
  for (int i = 0; i < 3; ++i) Append(BatchOfSize(20));
  Must(Segment(0).WriteAt(70, "?"));
  const std::string damaged = Must(ReadFile(SegmentPath(directory_, 0), 1000));
  Restart();
  const std::string orphan = Must(ListDirectory(directory_)).at(1);
  ASSERT_THAT(orphan, EndsWith(".orphan"));
  EXPECT_EQ(Must(ReadFile(directory_ + "/" + orphan, 1000)), damaged);
}

TEST_F(LogTest, NeverSkipsALostSegment) {
  config_.segment_bytes = 500;
  for (int i = 0; i < 3; ++i) Append(BatchOfSize(400));
  Must(log_->Checkpoint());
  Crash();
  Must(RemoveTree(SegmentPath(directory_, 1)));
  Restart();
  EXPECT_EQ(CodeOf(log_->Read(1, {1000}, Io::kMayWait)), "KAFKA_STORAGE_ERROR");
  EXPECT_THAT(BaseOffsets(Read(2)), ElementsAre(2));
}

TEST_F(LogTest, AQuietLogGetsACheckpointInTime) {
  Append(BatchOfSize(1));
  for (int i = 0; i < 10; ++i) log_->Tidy(0);
  Crash();
  EXPECT_TRUE(PathExists(CheckpointPath(directory_)));
}

TEST_F(LogTest, RecoveryReadsNothingBeforeTheCheckpoint) {
  Append(BatchOfSize(20));
  Must(log_->Checkpoint());
  Append(BatchOfSize(20));
  Must(Segment(0).WriteAt(70, "?"));
  Restart();
  EXPECT_EQ(end(), 2);
}

TEST_F(LogTest, KnowsRetriesAfterACrashWithOrWithoutACheckpoint) {
  for (int i = 0; i < 5; ++i) {
    Append(BatchOfSize(1, From(9, i)));
    if (i == 2) Must(log_->Checkpoint());
  }
  for (int round = 0; round < 2; ++round) {
    Restart();
    for (int i = 0; i < 5; ++i) EXPECT_EQ(Append(BatchOfSize(1, From(9, i))), i);
    EXPECT_EQ(end(), 5);
    Must(WriteFileDurably(CheckpointPath(directory_), "damaged"));
  }
}

TEST_F(LogTest, ReusesNoSyncedOffsetUntilAnOperatorAcceptsTheLoss) {
  Append(BatchOfSize(1, From(9, 0)));
  Append(BatchOfSize(1, From(9, 1)));
  Must(log_->Checkpoint());
  Must(Segment(0).Truncate(BatchOfSize(1).size()));
  Crash();
  EXPECT_THAT(ErrorOf(log_->Open(config_)), HasSubstr("some are gone"));
  Must(RemoveTree(CheckpointPath(directory_)));
  Restart();
  EXPECT_EQ(Append(BatchOfSize(500)), 1);
  Restart();
  EXPECT_EQ(Append(BatchOfSize(1, From(9, 1))), 2);
}

TEST_F(LogTest, RefusesFormatsItDoesNotKnowAndLeavesThemAlone) {
  Append(BatchOfSize(1));
  std::string newer;
  AppendBigEndian(newer, Crc32c({"\0\2", 2}));
  AppendBigEndian<int16_t>(newer, 2);
  Must(WriteFileDurably(CheckpointPath(directory_), newer));
  Crash();
  EXPECT_THAT(ErrorOf(log_->Open(config_)), HasSubstr("format version 2"));

  Must(RemoveTree(CheckpointPath(directory_)));
  Must(Segment(0).WriteAt(BatchHeader::kMagicAt, "\1"));
  Crash();
  EXPECT_THAT(ErrorOf(log_->Open(config_)), HasSubstr("format 1"));
  EXPECT_EQ(Must(Segment(0).Size()), BatchOfSize(1).size());
}

TEST_F(LogTest, HidesRecordsUntilFlushMessagesIsMet) {
  config_.flush_messages = 2;
  EXPECT_FALSE(Must(TryAppend(BatchOfSize(1, From(9, 0)))).needs_sync);

  // With every thread of the pool held up, no sync can finish.
  std::latch disk_is_slow(1);
  for (int i = 0; i < LogServices::kSyncThreads; ++i) {
    ASSERT_TRUE(services_->syncs.Submit([&] { disk_is_slow.wait(); }));
  }
  EXPECT_TRUE(Must(TryAppend(BatchOfSize(1, From(9, 1)))).needs_sync);
  EXPECT_TRUE(Must(TryAppend(BatchOfSize(1, From(9, 1)))).needs_sync);
  std::atomic<int64_t> seen_by_callback = -1;
  log_->WhenSynced(
      [&](const kafka::OrRefusal<>& synced) { seen_by_callback = synced ? end() : 0; });
  EXPECT_THAT(BaseOffsets(Read(0)), ElementsAre(0));
  EXPECT_EQ(Read(1), "");
  EXPECT_EQ(Must(log_->FindTimestamp(0)).offset, 0);
  EXPECT_EQ(seen_by_callback, -1);

  disk_is_slow.count_down();
  EXPECT_TRUE(Eventually([&] { return seen_by_callback == 2; }));
  services_->Stop();
}

TEST_F(LogTest, AFailedWriteLeavesNoTrace) {
  Append(BatchOfSize(100, From(9, 0)));
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full_disk = {1 << 20, usual.rlim_max};
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full_disk);
  const auto refused = TryAppend(BatchOfSize((1 << 20) - 100, From(9, 1)));
  setrlimit(RLIMIT_FSIZE, &usual);

  EXPECT_EQ(CodeOf(refused), "KAFKA_STORAGE_ERROR");
  EXPECT_EQ(Must(Segment(0).Size()), BatchOfSize(100).size());
  EXPECT_EQ(Append(BatchOfSize(5, From(9, 1))), 1);
  EXPECT_EQ(end(), 2);
}

TEST_F(LogTest, AFailedIndexWriteCostsNoOffset) {
  config_.segment_bytes = 500;
  Append(BatchOfSize(400));
  Must(CreateDirectories(IndexPath(directory_, 0) + ".tmp"));
  EXPECT_EQ(Append(BatchOfSize(400)), 1);
  EXPECT_FALSE(log_->Checkpoint());
  EXPECT_THAT(BaseOffsets(Read(0)), ElementsAre(0));
  Restart();
  EXPECT_EQ(Append(BatchOfSize(400)), 2);
}

// The null device takes writes and fails every sync.
class FailingDiskDeathTest : public LogTest {
 protected:
  void AppendAndWait() {
    Must(CreatePartitionDirectory(directory_, {1, 2}));
    PCHECK(symlink(device_, SegmentPath(directory_, 0).c_str()) == 0);
    Restart();
    std::atomic<bool> acknowledged = false;
    if (Must(TryAppend(BatchOfSize(1))).needs_sync) {
      log_->WhenSynced([&](const kafka::OrRefusal<>& /*outcome*/) { acknowledged = true; });
    }
    CHECK(Eventually([&] { return acknowledged.load(); }));
  }

  FailingDiskDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  const char* device_ = "/dev/null";
};

TEST_F(FailingDiskDeathTest, HaltsInsteadOfAcknowledging) {
  config_.flush_messages = 1;
  EXPECT_DEATH(AppendAndWait(), "cannot sync");
}

TEST_F(FailingDiskDeathTest, HaltsIfAFailedWriteCannotBeUndone) {
  device_ = "/dev/full";
  EXPECT_DEATH(AppendAndWait(), "No space left");
}

TEST_F(FailingDiskDeathTest, FlushMsSyncsUnasked) {
  config_.flush_ms = 5;
  EXPECT_DEATH(AppendAndWait(), "cannot sync");
}

}  // namespace

}  // namespace kelek::broker
