#include "base/socket.h"
#include "broker/testing/fixture.h"
#include "metadata/records.h"
#include "proto/kafka/init_producer_id.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

TEST_F(BrokerTest, HoldsItsPortButRefusesClientsUntilItHasMetadata) {
  Open();
  EXPECT_TRUE(RefusesConnections({"127.0.0.1", port()}, Seconds(30)));
  const TempDirectory elsewhere;
  Options rival = options_;
  rival.log_dirs = {elsewhere.path()};
  rival.listeners[0].bind.port = port();
  EXPECT_THAT(ErrorOf(Broker::Open(rival)), HasSubstr("Address already in use"));
}

TEST_F(BrokerTest, ComesBackOnItsPortWithItsRecordsAndProducers) {
  PutTopic();
  ASSERT_EQ(Produce(BatchOfSize(1, From(4, 0))), 0);
  options_.listeners[0].bind.port = port();
  Must(broker_->Stop());
  EXPECT_TRUE(controller_.registrations().back().fenced());

  Start();
  const std::vector<v1::Broker> registrations = controller_.registrations();
  EXPECT_FALSE(registrations[0].clean_shutdown());
  EXPECT_TRUE(registrations[1].clean_shutdown());
  EXPECT_EQ(registrations[0].directory_ids(0), registrations[1].directory_ids(0));
  EXPECT_EQ(Produce(BatchOfSize(1, From(4, 0))), 0);
  EXPECT_THAT(OffsetsIn(Only(client_->Ask(Reading(0)))), ElementsAre(0));
}

TEST_F(BrokerTest, KeepsServingWithTheQuorumDown) {
  PutTopic();
  client_->Ask(kafka::InitProducerIdRequest{});
  controller_.Stop();
  EXPECT_EQ(client_->Ask(kafka::InitProducerIdRequest{}).error_code, kNone);
  EXPECT_EQ(Produce(BatchOfSize(1)), 0);
  EXPECT_THAT(OffsetsIn(Only(client_->Ask(Reading(0)))), ElementsAre(0));
  Must(broker_->Stop());
}

TEST_F(BrokerTest, ResumesItsSessionOrRegistersAgainAsTold) {
  controller_.HangUp(kNotController);
  ASSERT_TRUE(Eventually([&] { return controller_.openings().size() == 2; }));
  EXPECT_GT(controller_.openings()[1].applied_offset(), 0);
  EXPECT_EQ(controller_.registrations().size(), 1);

  controller_.HangUp(kBrokerIdNotRegistered);
  EXPECT_TRUE(Eventually([&] {
    const std::vector<v1::Broker> registrations = controller_.registrations();
    return registrations.size() == 2 && !registrations[1].fenced();
  }));
}

TEST_F(BrokerTest, NeverGoesBackToOlderMetadata) {
  PutTopic();
  ASSERT_EQ(Produce(BatchOfSize(1)), 0);

  controller_.SendOldSnapshot(/*records=*/2);

  ASSERT_TRUE(Eventually([&] { return controller_.openings().size() == 2; }));
  EXPECT_EQ(Produce(BatchOfSize(1)), 1);
}

TEST_F(BrokerTest, NeverGoesBackToAHistoryThatHasEnded) {
  controller_.SwitchHistory("restored");
  controller_.SwitchHistory("history");

  ASSERT_TRUE(Eventually([&] { return controller_.openings().size() >= 2; }));
  EXPECT_EQ(controller_.openings()[1].history_id(), "restored");
  controller_.SwitchHistory("restored");
}

TEST_F(BrokerTest, ATopicRecreatedWhileItWasAwayStartsEmpty) {
  controller_.Commit(FakeController::Topic({1, 1}, "t", 1));
  ASSERT_EQ(Only(client_->Ask(Writing(BatchOfSize(1)), /*version=*/12)).base_offset, 0);
  Must(broker_->Stop());
  controller_.Commit({metadata::DeletedTopicRecord({1, 1}, 0)});
  PutTopic();
  Start();
  EXPECT_EQ(Produce(BatchOfSize(1)), 0);
}

TEST_F(BrokerTest, APartitionThatARestoreHasElsewhereIsSetAsideAndNotErased) {
  PutTopic();
  Produce(BatchOfSize(1));
  const std::vector<int32_t> elsewhere = {2};
  controller_.SwitchHistory("restored",
                            {FakeController::Placement(kTopicId, {.leader = 2,
                                                                  .leader_epoch = 1'000'000,
                                                                  .partition_epoch = 1'000'000,
                                                                  .replicas = elsewhere,
                                                                  .isr = elsewhere})});
  controller_.Commit({});
  EXPECT_THAT(Must(ListDirectory(directory_.path())), Contains(EndsWith("-stray")));
}

TEST_F(BrokerTest, RefusesToOpenForAnotherCluster) {
  broker_.reset();
  options_.cluster_id = "another";
  EXPECT_THAT(ErrorOf(Broker::Open(options_)), HasSubstr("cluster id"));
}

class BrokerDeathTest : public BrokerTest {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(BrokerDeathTest, HaltsForTheWrongCluster) {
  controller_.RefuseRegistrations(kInconsistentClusterId);
  EXPECT_DEATH(Start(), "INCONSISTENT_CLUSTER_ID");
}

TEST_F(BrokerDeathTest, HaltsWhenSuperseded) {
  const auto be_superseded = [&] {
    Start();
    controller_.HangUp(kStaleBrokerEpoch);
    std::ignore = Eventually([] { return false; });
  };
  EXPECT_DEATH(be_superseded(), "STALE_BROKER_EPOCH");
}

}  // namespace

}  // namespace kelek::broker
