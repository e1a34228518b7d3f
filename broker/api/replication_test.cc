#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "broker/api/pipeline.h"
#include "broker/log/files.h"
#include "broker/testing/fixture.h"
#include "metadata/records.h"
#include "proto/kafka/offset_for_leader_epoch.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using kafka::FetchRequest;
using kafka::FetchResponse;
using kafka::ProduceResponse;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::IsEmpty;

// The test plays brokers 2 and 3, whose epochs are their ids, and the controller.
class ReplicationTest : public BrokerTest {
 protected:
  void SetUp() override {
    options_.configs["replica.selector.class"] =
        "org.apache.kafka.common.replica.RackAwareReplicaSelector";
    Start();
    for (const int32_t id : {2, 3}) {
      controller_.Commit({metadata::BrokerRecord({.id = id,
                                                  .epoch = id,
                                                  .fenced = false,
                                                  .rack = "rack" + std::to_string(id),
                                                  .follows_leaders = true})});
    }
    controller_.Commit({metadata::TopicRecord(kTopicId, "t", {{"min.insync.replicas", "2"}})});
    Place(1, {1, 2});
  }

  void Place(int32_t leader, const std::vector<int32_t>& isr,
             const std::vector<int32_t>& replicas = {1, 2}) {
    if (std::exchange(leader_, leader) != leader) ++epoch_;
    controller_.Commit({FakeController::Placement(kTopicId, {.leader = leader,
                                                             .leader_epoch = epoch_,
                                                             .partition_epoch = ++changes_,
                                                             .replicas = replicas,
                                                             .isr = isr})});
  }

  void LeadAgain() {
    Place(2, {1, 2});
    Place(1, {1, 2});
  }

  FetchRequest Following(int64_t offset, int32_t last_epoch, int32_t follower = 2) const {
    FetchRequest request = Reading(offset);
    request.replica_state = {follower, follower};
    request.topics[0].partitions[0].current_leader_epoch = epoch_;
    request.topics[0].partitions[0].last_fetched_epoch = last_epoch;
    request.topics[0].partitions[0].log_start_offset = 0;
    return request;
  }

  FetchResponse::Partition Follow(int64_t offset, int32_t last_epoch) {
    return Only(client_->Ask(Following(offset, last_epoch)));
  }

  int64_t ProduceUncommitted() {
    return Only(client_->Ask(Writing(BatchOfSize(1), 0, /*acks=*/1))).base_offset;
  }

  // Returns once the batch is in the log, at `offset`.
  void StartProducing(TestClient& producer, std::string batch, int64_t offset) {
    producer.Send(Writing(std::move(batch)));
    const kafka::ListOffsetsRequest end = {.replica_id = -2,
                                           .topics = {{"t", {{.timestamp = -1}}}}};
    ASSERT_TRUE(
        Eventually([&] { return client_->Ask(end).topics[0].partitions[0].offset > offset; }));
  }

  int32_t leader_ = -1;
  int32_t epoch_ = -1;
  int32_t changes_ = 0;
};

TEST_F(ReplicationTest, RecordsAreAcknowledgedAndShownOnceTheFollowerHasThem) {
  TestClient producer(port());
  StartProducing(producer, BatchOfSize(1), 0);
  EXPECT_THAT(OffsetsIn(Only(client_->Ask(Reading(0)))), IsEmpty());
  EXPECT_EQ(Only(client_->Ask(Reading(1))).error_code, kNone);
  EXPECT_THAT(OffsetsIn(Follow(0, -1)), ElementsAre(0));
  EXPECT_EQ(ListOffset(-1).offset, 0);

  EXPECT_EQ(Follow(1, 0).high_watermark, 1);
  EXPECT_EQ(Only(producer.Receive<ProduceResponse>()).error_code, kNone);
  EXPECT_THAT(OffsetsIn(Only(client_->Ask(Reading(0)))), ElementsAre(0));
}

TEST_F(ReplicationTest, ARetryGetsItsFirstOffsetButOnlyOnceThatIsCommitted) {
  kafka::ProduceRequest request = Writing(BatchOfSize(1, From(4, 0)));
  request.timeout_ms = 1;
  EXPECT_EQ(Only(client_->Ask(request)).error_code, kRequestTimedOut);
  EXPECT_EQ(Only(client_->Ask(request)).error_code, kRequestTimedOut);
  Follow(1, 0);
  EXPECT_EQ(Only(client_->Ask(request)).base_offset, 0);
}

TEST_F(ReplicationTest, AWaitingWriteFailsWithItsLeadership) {
  TestClient producer(port());
  StartProducing(producer, BatchOfSize(1), 0);
  LeadAgain();
  Follow(1, 0);
  EXPECT_EQ(Only(producer.Receive<ProduceResponse>()).error_code, kNotLeaderOrFollower);
}

TEST_F(ReplicationTest, TooFewInSyncRefuseAcksAllAndHideTheRest) {
  TestClient producer(port());
  StartProducing(producer, BatchOfSize(1), 0);
  Place(1, {1});
  EXPECT_EQ(Only(producer.Receive<ProduceResponse>()).error_code, kNotEnoughReplicasAfterAppend);
  EXPECT_EQ(Only(client_->Ask(Writing(BatchOfSize(1)))).error_code, kNotEnoughReplicas);
  EXPECT_EQ(ProduceUncommitted(), 1);
  EXPECT_EQ(ListOffset(-1).offset, 0);
}

class PipeliningTest : public ReplicationTest {
 protected:
  kafka::ErrorCode Send(int32_t sequence, int16_t epoch = 0) {
    const auto request = Writing(BatchOfSize(1, From(4, sequence, epoch)), 0, /*acks=*/1);
    return Only(client_->Ask(request)).error_code;
  }

  void RefuseWhileAnotherLeads(int32_t sequence) {
    Place(2, {1, 2});
    EXPECT_EQ(Send(sequence), kNotLeaderOrFollower);
    Place(1, {1, 2});
  }

  // So many partitions of a topic that does not exist.
  void SendElsewhere(size_t partitions) {
    const std::string batch = BatchOfSize(1, From(4, 0));
    kafka::ProduceRequest request = {.acks = 1, .topic_data = {{.name = "absent"}}};
    for (size_t i = 0; i < partitions; ++i) {
      request.topic_data[0].partition_data.push_back(
          {static_cast<int32_t>(i), std::string_view(batch)});
    }
    EXPECT_EQ(client_->Ask(request).responses[0].partition_responses.size(), partitions);
  }
};

TEST_F(PipeliningTest, BatchesBehindARefusedOneAreSentBackToo) {
  // The producer is new here in the first round, and known in the second.
  for (const int32_t first : {7, 12}) {
    RefuseWhileAnotherLeads(first);
    for (int32_t i = 1; i < 5; ++i) EXPECT_EQ(Send(first + i), kNotEnoughReplicas);
    for (int32_t i = 0; i < 5; ++i) EXPECT_EQ(Send(first + i), kNone);
  }
}

TEST_F(PipeliningTest, ARefusedBatchHoldsBackNoEarlierOne) {
  RefuseWhileAnotherLeads(1);
  EXPECT_EQ(Send(0), kNone);
  EXPECT_EQ(Send(1), kNone);
}

TEST_F(PipeliningTest, ARefusedBatchHoldsBackNoneThatIsMuchLater) {
  RefuseWhileAnotherLeads(0);
  EXPECT_EQ(Send(100), kNone);
}

TEST_F(PipeliningTest, ARefusedRetryHoldsBackNothing) {
  EXPECT_EQ(Send(0), kNone);
  RefuseWhileAnotherLeads(0);
  EXPECT_EQ(Send(1), kNone);
}

TEST_F(PipeliningTest, SequenceZeroFollowsTheLastOneOfItsOwnEpoch) {
  RefuseWhileAnotherLeads(INT32_MAX);
  EXPECT_EQ(Send(0), kNotEnoughReplicas);
  RefuseWhileAnotherLeads(INT32_MAX);
  EXPECT_EQ(Send(0, /*epoch=*/1), kNone);
}

TEST_F(PipeliningTest, AProducerThatGivesUpOnTheRefusedBatchIsNotHeldBackForEver) {
  RefuseWhileAnotherLeads(0);
  EXPECT_EQ(Send(1), kNotEnoughReplicas);
  EXPECT_EQ(Send(1), kNone);
  RefuseWhileAnotherLeads(2);
  EXPECT_EQ(Send(3), kNotEnoughReplicas);
  EXPECT_EQ(Send(3), kNotEnoughReplicas);  // The first gap under this leader.
  EXPECT_EQ(Send(3), kOutOfOrderSequenceNumber);
}

TEST_F(PipeliningTest, OnlyTheFirstGapThatANewLeaderSeesIsExcused) {
  EXPECT_EQ(Send(0), kNone);
  EXPECT_EQ(Send(5), kOutOfOrderSequenceNumber);
  LeadAgain();
  EXPECT_EQ(Send(2), kNotEnoughReplicas);
  EXPECT_EQ(Send(2), kOutOfOrderSequenceNumber);
  EXPECT_EQ(Send(1), kNone);
}

TEST_F(PipeliningTest, UpToTheLimitARefusedBatchIsRemembered) {
  RefuseWhileAnotherLeads(0);
  SendElsewhere(Pipeline::kMaxBatches - 1);
  EXPECT_EQ(Send(1), kNotEnoughReplicas);
}

TEST_F(PipeliningTest, PastTheLimitItIsForgotten) {
  RefuseWhileAnotherLeads(0);
  SendElsewhere(Pipeline::kMaxBatches);
  EXPECT_EQ(Send(1), kNone);
}

TEST_F(ReplicationTest, ADivergingFetchIsToldWhereAndIsNoProgress) {
  ProduceUncommitted();
  LeadAgain();
  for (int i = 0; i < 3; ++i) ProduceUncommitted();
  for (const int32_t last_epoch : {0, 1}) {
    const FetchResponse::Partition answer = Follow(3, last_epoch);
    EXPECT_THAT(answer.diverging_epoch, FieldsAre(0, 1));
    EXPECT_THAT(OffsetsIn(answer), IsEmpty());
    EXPECT_EQ(answer.high_watermark, 0);
  }
}

TEST_F(ReplicationTest, AFetchFromAnEarlierEpochOrProcessIsRefused) {
  ProduceUncommitted();
  const FetchRequest delayed = Following(1, 0);
  LeadAgain();
  EXPECT_EQ(Only(client_->Ask(delayed)).error_code, kFencedLeaderEpoch);
  Follow(0, -1);
  FetchRequest from_the_dead = Following(1, 0);
  from_the_dead.replica_state.replica_epoch = 1;
  EXPECT_EQ(Only(client_->Ask(from_the_dead)).error_code, kStaleBrokerEpoch);
  EXPECT_EQ(Follow(0, -1).high_watermark, 0);
}

TEST_F(ReplicationTest, ANewLeaderNamesNoLatestOffsetUntilItKnowsWhatIsCommitted) {
  ProduceUncommitted();
  LeadAgain();
  EXPECT_EQ(ListOffset(-1).error_code, kOffsetNotAvailable);
  EXPECT_EQ(ListOffset(-1, /*version=*/4).error_code, kLeaderNotAvailable);
  EXPECT_EQ(ListOffset(-2).offset, 0);
  Follow(1, 0);
  EXPECT_EQ(ListOffset(-1).offset, 1);
}

TEST_F(ReplicationTest, EpochsWithoutRecordsEndWhereTheOneBeforeDid) {
  ProduceUncommitted();
  LeadAgain();
  LeadAgain();
  ProduceUncommitted();
  const auto end_of = [&](int32_t epoch, int32_t current = -1) {
    return client_
        ->Ask(kafka::OffsetForLeaderEpochRequest{.topics = {{"t", {{0, current, epoch}}}}})
        .topics[0]
        .partitions[0];
  };
  EXPECT_THAT(end_of(2), FieldsAre(kNone, 0, 0, 1));
  EXPECT_THAT(end_of(4), FieldsAre(kNone, 0, 4, 2));
  EXPECT_THAT(end_of(5), FieldsAre(kNone, 0, -1, -1));
  EXPECT_EQ(end_of(0, /*current=*/3).error_code, kFencedLeaderEpoch);
}

TEST_F(ReplicationTest, AProposalIsRepeatedUntilTheMetadataEndsIt) {
  ProduceUncommitted();
  Place(1, {1, 2}, {1, 2, 3});
  client_->Ask(Following(1, 0, /*follower=*/3));
  ASSERT_TRUE(Eventually([&] { return controller_.isr_changes().size() >= 2; }));
  EXPECT_EQ(controller_.isr_changes().back().isr_size(), 3);
  ProduceUncommitted();
  EXPECT_EQ(Follow(2, 0).high_watermark, 1);
  Place(1, {1, 2}, {1, 2});
  EXPECT_EQ(ListOffset(-1).offset, 2);
}

TEST_F(ReplicationTest, AFollowerIsInvitedToAPartitionWhenItGetsRecords) {
  TestClient follower(port());
  Park(follower, {.replica_state = {2, 2}, .session_epoch = 0});
  ProduceUncommitted();
  EXPECT_THAT(Only(follower.Receive<FetchResponse>()).current_leader, FieldsAre(1, 0));
  const FetchRequest new_session = {.replica_state = {2, 2}, .session_epoch = 0};
  EXPECT_THAT(Only(client_->Ask(new_session)).current_leader, FieldsAre(1, 0));
}

TEST_F(ReplicationTest, AConsumerIsSentToTheFollowerInItsRack) {
  ProduceUncommitted();
  Follow(1, 0);
  FetchRequest request = Reading(0);
  request.rack_id = "rack2";
  EXPECT_EQ(Only(client_->Ask(request)).preferred_read_replica, 2);
  request.rack_id = "rack3";
  EXPECT_THAT(OffsetsIn(Only(client_->Ask(request))), ElementsAre(0));

  Place(2, {1, 2});
  EXPECT_THAT(OffsetsIn(Only(client_->Ask(request))), ElementsAre(0));
  request.topics[0].partitions[0].fetch_offset = 9;
  EXPECT_EQ(Only(client_->Ask(request)).error_code, kNotLeaderOrFollower);
}

TEST_F(ReplicationTest, ALogIsReportedWhenNobodyIsKnownToHaveItAll) {
  ProduceUncommitted();
  Place(metadata::kNoLeader, {});
  ASSERT_TRUE(Eventually([&] { return !controller_.reports().empty(); }));
  const v1::ReplicaReport report = controller_.reports().front();
  EXPECT_EQ(report.leader_epoch(), 1);
  EXPECT_EQ(report.last_epoch(), 0);
  EXPECT_EQ(report.end_offset(), 1);
}

TEST_F(ReplicationTest, AReplicaThatCannotBeOpenedTruncatesNobodyAndIsGivenUp) {
  ProduceUncommitted();
  Must(broker_->Stop());
  Must(RemoveTree(SegmentPath(directory_.path() + "/t-0", 0)));
  Start();
  EXPECT_TRUE(Eventually([&] {
    EXPECT_EQ(Follow(1, 0).error_code, kKafkaStorageError);
    return !controller_.reports().empty();
  }));
  EXPECT_EQ(controller_.reports().at(0).state(), v1::ReplicaReport::OFFLINE);
}

TEST_F(ReplicationTest, AReplicaThatIsReassignedIsErased) {
  ProduceUncommitted();
  Place(2, {2}, {2});
  EXPECT_TRUE(Eventually([&] {
    return std::ranges::none_of(Must(ListDirectory(directory_.path())),
                                [](const std::string& name) { return name.starts_with("t-0"); });
  }));
}

class FetchSessionTest : public BrokerTest {
 protected:
  void SetUp() override {
    options_.configs["max.incremental.fetch.session.cache.slots"] = "1";
    Start();
    PutTopic(3);
    request_.session_epoch = 0;
    const FetchResponse first = client_->Ask(request_);
    ASSERT_EQ(first.responses.at(0).partitions.size(), 3);
    request_ = {.session_id = first.session_id, .session_epoch = 0};
  }

  // The partitions in the answer to the session's next fetch: those with records if `with_records`.
  std::vector<int32_t> Next(bool with_records = false) {
    ++request_.session_epoch;
    const FetchResponse response = client_->Ask(request_);
    EXPECT_EQ(response.error_code, kNone);
    request_.topics.clear();
    request_.forgotten_topics_data.clear();
    std::vector<int32_t> indexes;
    for (const auto& topic : response.responses) {
      for (const auto& partition : topic.partitions) {
        if (!with_records || !OffsetsIn(partition).empty())
          indexes.push_back(partition.partition_index);
      }
    }
    return indexes;
  }

  FetchRequest request_ = Reading(0, 3);
};

TEST_F(FetchSessionTest, OnlyWhatChangedIsSent) {
  EXPECT_THAT(Next(), IsEmpty());
  Produce(BatchOfSize(1), 0);
  EXPECT_THAT(Next(), ElementsAre(0));
  EXPECT_THAT(Next(), ElementsAre(0));
  request_.topics = Reading(1).topics;
  EXPECT_THAT(Next(), IsEmpty());

  Produce(BatchOfSize(1), 1);
  Produce(BatchOfSize(1), 2);
  request_.forgotten_topics_data = {{"t", kTopicId, {1}}};
  EXPECT_THAT(Next(), ElementsAre(2));
}

TEST_F(FetchSessionTest, PartitionsTakeTurnsWhenOneFillsTheReply) {
  for (const int32_t partition : {0, 1, 2}) Produce(BatchOfSize(1000), partition);
  request_.max_bytes = 1;
  std::set<int32_t> served;
  for (int i = 0; i < 3; ++i) served.insert(Next(/*with_records=*/true).at(0));
  EXPECT_THAT(served, ElementsAre(0, 1, 2));
}

TEST_F(FetchSessionTest, WrongEpochsAndIdsAreRefusedAndAFullCacheGivesNoSession) {
  request_.session_epoch = 2;
  EXPECT_EQ(client_->Ask(request_).error_code, kInvalidFetchSessionEpoch);
  FetchRequest another = Reading(0);
  another.session_epoch = 0;
  EXPECT_EQ(client_->Ask(another).session_id, 0);

  request_.session_epoch = -1;
  client_->Ask(request_);
  request_.session_epoch = 1;
  EXPECT_EQ(client_->Ask(request_).error_code, kFetchSessionIdNotFound);
  EXPECT_NE(client_->Ask(another).session_id, 0);
}

}  // namespace
}  // namespace kelek::broker
