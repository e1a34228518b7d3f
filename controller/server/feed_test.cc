#include "controller/server/feed.h"

#include <gtest/gtest.h>

#include <deque>

#include "controller/server/recovery.h"
#include "controller/testing.h"
#include "metadata/follower.h"

namespace kelek::controller {
namespace {

// A subscriber that reads only when told to.
class Reader : public rpc::Stream {
 public:
  void Send(std::string message) override { unread.push_back(std::move(message)); }
  size_t queued_bytes() const override { return unread.empty() ? 0 : unread.front().size(); }
  void Close(rpc::Status status) override { closed = status.code; }
  void Cancel() override {}

  // True if its image moved on.
  bool ReadOne(Feed& feed) {
    v1::Update update;
    CHECK(update.ParseFromString(unread.front()));
    unread.pop_front();
    snapshots += update.reset() ? 1 : 0;
    feed.Pump(this);
    return Must(follower.Receive(update));
  }

  void ReadAll(Feed& feed) {
    while (!unread.empty()) ReadOne(feed);
  }

  std::deque<std::string> unread;
  metadata::Follower follower;
  int snapshots = 0;
  std::optional<rpc::Code> closed;
};

class FeedTest : public testing::Test {
 protected:
  FeedTest() {
    cluster_.AddLiveBroker(1);
    feed_.Restart(cluster_.image);
    feed_.Open("h");
  }

  // Each record is a part of its own, as in a transaction.
  void Commit(int topics, int partitions = 1) {
    for (int i = 0; i < topics; ++i) {
      const auto request = Proto<v1::CreateTopicRequest>(
          fmt::format("name: 't{}' partitions: {}", ++cluster_.image.offset, partitions));
      const Records records = Must(CreateTopic(cluster_.context(), request)).records;
      cluster_.Apply(records);
      Updates updates;
      for (const v1::Record& record : records) {
        v1::Update update;
        *update.add_changes()->add_records() = record;
        updates.push_back(update.SerializeAsString());
      }
      feed_.Publish(cluster_.image, updates);
    }
  }

  void Subscribe(FeedOptions options = {}) {
    feed_.Unsubscribe(reader_.get());
    reader_->unread.clear();
    metadata::Follower& follower = reader_->follower;
    follower.DropUnfinished();
    ASSERT_TRUE(
        feed_.Subscribe(reader_, {follower.history_id(), follower.image().offset}, options));
  }

  void ExpectCurrentAfter(int snapshots) {
    reader_->ReadAll(feed_);
    EXPECT_EQ(reader_->snapshots, snapshots);
    EXPECT_EQ(reader_->follower.image().offset, cluster_.image.offset);
    EXPECT_TRUE(Contents(reader_->follower.image()) == Contents(cluster_.image));
  }

  Sandbox cluster_;
  Feed feed_{size_t{1} << 20};
  std::shared_ptr<Reader> reader_ = std::make_shared<Reader>();
};

TEST_F(FeedTest, StartsWithASnapshotAndResumesWithoutOne) {
  Commit(2);
  Subscribe();
  Commit(2);
  ExpectCurrentAfter(1);
  Commit(3);
  Subscribe();
  ExpectCurrentAfter(1);
}

TEST_F(FeedTest, AReaderThatStallsCostsOneMessageAndThenGetsASnapshot) {
  Subscribe();
  ExpectCurrentAfter(1);
  Commit(30, 5000);
  EXPECT_EQ(reader_->unread.size(), 1);
  ExpectCurrentAfter(2);
}

TEST_F(FeedTest, AChangeThatSpansMessagesShowsWholeEvenAcrossAReconnection) {
  Subscribe();
  ExpectCurrentAfter(1);
  Commit(1, 60000);
  EXPECT_FALSE(reader_->ReadOne(feed_));
  EXPECT_TRUE(reader_->follower.image().topics.empty());
  Subscribe();
  ExpectCurrentAfter(1);
}

TEST_F(FeedTest, SecretsGoOnlyToAReaderThatAsksForThem) {
  const auto add_user = [this](const std::string& name) {
    v1::Update update;
    *update.add_changes()->add_records() =
        metadata::ScramCredentialRecord({.user = {name}, .salt = "s", .stored_key = "k"});
    Must(metadata::Apply(update, cluster_.image));
    ++cluster_.image.offset;
    feed_.Publish(cluster_.image, {update.SerializeAsString()});
  };
  for (const bool include_secrets : {false, true}) {
    reader_->follower = {};
    add_user("in the snapshot");
    Subscribe({.include_secrets = include_secrets});
    add_user("in a delta");
    reader_->ReadAll(feed_);
    const auto& credentials = *reader_->follower.image().scram_credentials;
    ASSERT_EQ(credentials.size(), 2);
    for (const auto& [user, credential] : credentials) {
      EXPECT_EQ(credential->salt + credential->stored_key, include_secrets ? "sk" : "");
    }
  }
}

TEST_F(FeedTest, AnotherHistoryForcesASnapshot) {
  Subscribe();
  ExpectCurrentAfter(1);
  feed_.Close({.code = rpc::Code::kUnavailable});
  EXPECT_EQ(reader_->closed, rpc::Code::kUnavailable);
  EXPECT_FALSE(feed_.Subscribe(reader_, {}, {}));
  feed_.Open("restored");
  Subscribe();
  ExpectCurrentAfter(2);
}

TEST_F(FeedTest, IsBehindOnlyALaterOffsetOfItsOwnHistory) {
  EXPECT_FALSE(feed_.IsBehind({"h", cluster_.image.offset}));
  EXPECT_TRUE(feed_.IsBehind({"h", cluster_.image.offset + 1}));
  EXPECT_FALSE(feed_.IsBehind({"another", cluster_.image.offset + 1}));
}

TEST_F(FeedTest, AReaderHasCaughtUpOnlyWithTheEndOfItsSnapshot) {
  Commit(1, 60000);
  Subscribe();
  EXPECT_FALSE(feed_.HasCaughtUp(reader_.get()));
  ExpectCurrentAfter(1);
  Commit(1, 60000);
  EXPECT_TRUE(feed_.HasCaughtUp(reader_.get()));
}

TEST_F(FeedTest, ABackupIsOfOneMomentThoughChangesGoOn) {
  Commit(1, 60000);
  Subscribe({.stop_when_current = true});
  Commit(1);
  EXPECT_EQ(reader_->closed, std::nullopt);
  reader_->ReadAll(feed_);
  EXPECT_EQ(reader_->closed, rpc::Code::kOk);
  EXPECT_EQ(reader_->follower.image().partition_count, 60000);
}

TEST(Recovery, RestoringOneBackupTwiceGivesOutNothingTwice) {
  Sandbox cluster;
  cluster.AddLiveBroker(1);
  Must(cluster.Do(CreateTopic, "name: 't'"));
  constexpr int64_t kTimeMs = 1'800'000'000'000;
  // Of a cluster that was itself restored, so its counters are already ahead of the clock.
  const Image backup = Must(JumpAhead(cluster.image, kTimeMs));
  const Image first = Must(JumpAhead(backup, kTimeMs));
  const Image second = Must(JumpAhead(backup, kTimeMs + 600'000));
  const auto epoch = [](const Image& image) {
    return image.FindTopic("t")->partitions[0].leader_epoch;
  };
  EXPECT_FALSE(first.IsLive(1));
  EXPECT_GE(epoch(first), epoch(backup) + kEpochJump);
  EXPECT_EQ(epoch(second), epoch(first) + 60);
  EXPECT_GT(second.counters.next_producer_id, first.counters.next_producer_id + 1'000'000'000);
  EXPECT_GT(second.counters.next_broker_epoch, first.counters.next_broker_epoch);
}

}  // namespace

}  // namespace kelek::controller
