#include "controller/commands/tiering.h"

#include <gtest/gtest.h>

#include <map>

#include "controller/commands/partitions_testing.h"
#include "metadata/snapshot.h"

namespace kelek::controller {
namespace {

class TieringTest : public OnePartition {
 protected:
  TieringTest() {
    Apply({metadata::ClusterRecord(image.cluster_id, metadata::kTieringVersion)});
    settings.file_configs["remote.log.storage.system.enable"] = "true";
    Configure("remote.storage.enable", "true");
  }

  metadata::RemoteLog remote() const { return image.RemoteLogOf(id_, 0); }

  // As the leader would make it now.
  v1::AlterRemoteLogRequest Change(const std::string& text) const {
    auto request = Proto<v1::AlterRemoteLogRequest>(text);
    request.set_broker_id(partition().leader);
    request.set_broker_epoch(EpochOf(partition().leader));
    request.set_topic_id(id_.ToBytes());
    request.set_leader_epoch(partition().leader_epoch);
    request.set_version(remote().version);
    return request;
  }

  v1::AlterRemoteLogRequest Upload(int64_t from, int64_t to) const {
    return Change(
        fmt::format("segment {{ base_offset: {} end_offset: {} version: {} data_bytes: 7 }}", from,
                    to, remote().version));
  }

  std::string_view Try(const v1::AlterRemoteLogRequest& request) {
    return CodeOf(Send(AlterRemoteLog, request));
  }

  std::string_view TryToSet(std::string_view name, std::string_view value) {
    return CodeOf(Do(AlterConfigs, fmt::format("resource {{ topic: 't' }} edits {{ name: '{}' "
                                               "value: '{}' }}",
                                               name, value)));
  }

  // What a controller that has kept its snapshot up to date would load.
  metadata::RemoteLog Reloaded() {
    for (const auto& [key, record] : metadata::SnapshotChanges(saved_, image)) {
      stored_.erase(key);
      if (record) stored_.emplace(key, *record);
    }
    saved_ = image;
    Image loaded;
    for (const auto& [key, record] : stored_) Must(metadata::Apply(record, loaded));
    return loaded.RemoteLogOf(id_, 0);
  }

 private:
  const Uuid id_ = image.FindTopic("t")->id;
  Image saved_;
  std::map<std::string, v1::Record> stored_;
};

TEST_F(TieringTest, OfTwoLeadersOnlyTheCurrentOneIsRecorded) {
  const v1::AlterRemoteLogRequest old_leader = Upload(0, 10);
  Fence({1});
  EXPECT_EQ(Try(old_leader), "FENCED_LEADER_EPOCH");
  const v1::AlterRemoteLogRequest first = Upload(0, 8);
  EXPECT_EQ(Try(first), "NONE");
  EXPECT_EQ(Try(first), "INVALID_UPDATE_VERSION");
  EXPECT_EQ(Try(Upload(7, 20)), "INVALID_REQUEST");
  EXPECT_EQ(Try(Upload(8, 8)), "INVALID_REQUEST");
  EXPECT_EQ(remote().bytes, 7);
}

TEST_F(TieringTest, AnObjectThatMayHaveBeenSweptIsRefused) {
  v1::AlterRemoteLogRequest late = Upload(0, 10);
  EXPECT_EQ(Try(Change("start_offset: 1")), "NONE");
  late.set_version(remote().version);
  EXPECT_EQ(Try(late), "INVALID_UPDATE_VERSION");
}

TEST_F(TieringTest, ANewStartDropsWholeSegmentsAndSnapshotsFollow) {
  for (const int64_t from : {0, 200, 400}) EXPECT_EQ(Try(Upload(from, from + 200)), "NONE");
  EXPECT_EQ(Reloaded().segments.size(), 3);
  EXPECT_EQ(Try(Change("start_offset: 250")), "NONE");
  EXPECT_EQ(Try(Change("start_offset: 5")), "NONE");
  const metadata::RemoteLog loaded = Reloaded();
  EXPECT_EQ(std::tuple(loaded.version, loaded.start_offset, loaded.end_offset, loaded.bytes),
            std::tuple(4, 250, 600, 14));
  EXPECT_EQ(loaded.From(0).value(), remote().From(399).value());
}

TEST_F(TieringTest, SwitchingOffNeedsConsentAndDropsEverySegment) {
  EXPECT_EQ(Try(Upload(0, 10)), "NONE");
  EXPECT_EQ(Reloaded().end_offset, 10);
  EXPECT_EQ(TryToSet("remote.storage.enable", "false"), "INVALID_CONFIG");
  Configure("remote.log.delete.on.disable", "true");
  Configure("remote.storage.enable", "false");
  EXPECT_TRUE(Reloaded().segments.empty());
  EXPECT_EQ(Try(Upload(10, 20)), "INVALID_REQUEST");
  Configure("remote.storage.enable", "true");
  EXPECT_EQ(Try(Upload(5, 20)), "NONE");
}

TEST_F(TieringTest, ConfigsThatContradictAreRefused) {
  EXPECT_EQ(TryToSet("cleanup.policy", "compact,delete"), "INVALID_CONFIG");
  EXPECT_EQ(TryToSet("local.retention.ms", "-1"), "INVALID_CONFIG");
  EXPECT_EQ(TryToSet("local.retention.bytes", "100"), "NONE");
  EXPECT_EQ(TryToSet("retention.bytes", "99"), "INVALID_CONFIG");
  Apply({metadata::ClusterRecord(image.cluster_id, metadata::kTieringVersion - 1)});
  EXPECT_EQ(
      CodeOf(Do(CreateTopic, "name: 'u' configs { key: 'remote.storage.enable' value: 'true' }")),
      "UNSUPPORTED_VERSION");
}

TEST_F(TieringTest, EmptyReplicasOfATieredLogAreNotTakenToBeInSync) {
  ASSERT_EQ(Try(Upload(0, 10)), "NONE");
  Fence({3, 2, 1});
  for (const BrokerId id : {1, 2, 3}) Restart(id, Stop::kUnclean);
  for (const BrokerId id : {1, 2, 3}) Report(id, "last_epoch: -1");
  EXPECT_EQ(State(), "leader 1 epoch 2 replicas 1,2,3 isr 1 last_known 2");
}

}  // namespace
}  // namespace kelek::controller
