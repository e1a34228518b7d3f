// Producers, partitions and a coordinator exchange messages that are lost, delayed and repeated,
// while coordinators crash and producers are replaced. No transaction may tear or hang.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <map>
#include <random>
#include <set>

#include "broker/txn/testing.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using kafka::ErrorCode;
using GrantedProducer = TransactionMachine::Granted;

constexpr int kPartitions = 3;
constexpr int32_t kTimeoutMs = 20'000;

// A partition's rules for transactions. Each transaction writes its serial number once.
struct Partition {
  struct Producer {
    int16_t epoch = -1;
    int32_t coordinator_epoch = -1;
    int markers = 0;
    std::vector<int> open;
  };

  bool Append(ProducerEpoch writer, int serial, std::optional<int> markers_when_asked) {
    Producer& producer = producers[writer.id];
    if (writer.epoch < producer.epoch) return false;
    if (markers_when_asked && producer.markers != markers_when_asked) return false;
    producer.epoch = writer.epoch;
    if (written.insert(serial).second) producer.open.push_back(serial);
    return true;
  }

  // False if it must be sent again.
  bool Mark(const TransactionEnd& end) {
    Producer& producer = producers[end.producer.id];
    if (end.coordinator_epoch < producer.coordinator_epoch) return false;
    const bool is_late_copy =
        end.bumps_epoch && !producer.open.empty() && end.producer.epoch == producer.epoch;
    if (end.producer.epoch < producer.epoch || is_late_copy) return true;
    if (end.commit) committed.insert(producer.open.begin(), producer.open.end());
    producer = {end.producer.epoch, end.coordinator_epoch, producer.markers + 1, {}};
    return true;
  }

  std::map<int64_t, Producer> producers;
  std::set<int> written;
  std::set<int> committed;
};

// What a producer knows of one transaction, which writes to every partition in turn.
struct Attempt {
  int written = 0;
  std::optional<bool> asked_to_commit;
  bool acknowledged = false;
};

struct Client {
  std::string id;
  std::optional<ProducerEpoch> producer;
  int serial = -1;
  bool added = false;  // The partition that is next. Only in the older protocol.
  int step = 0;        // Replies to an earlier one are ignored.
  bool gone = false;
};

class World {
 public:
  World(uint64_t seed, bool bumps_epoch) : random_(seed), bumps_epoch_(bumps_epoch) {
    coordinator_.Inherit("worn", {.producer = {1, kLastProducerEpoch - 3},
                                  .update_ms = coordinator_.journal.wall_clock_ms()});
    for (const char* id : {"a", "worn"}) Start(id);
  }

  void Step(bool faults) {
    if (OneIn(3)) coordinator_.journal.CommitOnce();
    if (OneIn(10)) coordinator_.Pass(Millis(faults && OneIn(100) ? kTimeoutMs : 50));
    if (OneIn(4)) SendMarkers();
    if (OneIn(2) && !stopping_) Act(*active_[Below(active_.size())]);
    for (size_t i = 0; i < 2 && !network_.empty(); ++i) Deliver(faults);
    if (!faults) return;
    if (OneIn(150)) coordinator_.Crash(Below(3));
    if (OneIn(400)) Start(active_[Below(active_.size())]->id);
    if (OneIn(10) && !stragglers_.empty())
      network_.push_back(stragglers_[Below(stragglers_.size())]);
  }

  // The producers vanish, and the coordinator is left to clear up.
  void Quiesce() {
    stopping_ = true;
    for (int round = 0; round < 3; ++round) {
      for (int i = 0; i < 200 || !network_.empty() || !sending_.empty(); ++i) Step(false);
      coordinator_.Pass(Millis(kTimeoutMs));
    }
  }

  int acknowledged_commits() const {
    return static_cast<int>(std::ranges::count_if(attempts_, [](const Attempt& attempt) {
      return attempt.acknowledged && attempt.asked_to_commit == true;
    }));
  }

  void Check() const {
    for (const Partition& partition : partitions_) {
      for (const auto& [id, producer] : partition.producers) {
        EXPECT_TRUE(producer.open.empty()) << "a transaction of " << id << " hangs";
      }
    }
    for (int serial = 0; serial < std::ssize(attempts_); ++serial) {
      const auto copies = std::ranges::count_if(
          partitions_, [&](const Partition& each) { return each.committed.contains(serial); });
      const Attempt& attempt = attempts_[serial];
      EXPECT_TRUE(copies == 0 || copies == kPartitions) << serial << " is torn";
      if (attempt.asked_to_commit != true) {
        EXPECT_EQ(copies, 0) << serial << " was never to commit";
      } else if (attempt.acknowledged) {
        EXPECT_EQ(copies, kPartitions) << serial << " is lost";
      }
    }
  }

 private:
  using Message = std::function<void()>;

  struct Sending {
    MarkerOrder order;
    std::set<int32_t> marked;
  };

  size_t Below(size_t bound) { return random_() % bound; }
  bool OneIn(size_t odds) { return Below(odds) == 0; }

  void Deliver(bool faults) {
    std::swap(network_[Below(network_.size())], network_.back());
    const Message message = std::move(network_.back());
    network_.pop_back();
    if (faults && OneIn(10)) {
      if (stragglers_.size() == 20) stragglers_.pop_front();
      stragglers_.push_back(message);
    }
    if (!faults || !OneIn(20)) message();
  }

  // Without an epoch for each transaction, a message that arrives in its producer's next one passes
  // for part of that. So the older protocol is spared the messages that are `too_late`.
  void Send(std::function<bool()> too_late, Message message) {
    network_.emplace_back([this, too_late = std::move(too_late), message = std::move(message)] {
      if (bumps_epoch_ || !too_late()) message();
    });
  }

  static std::function<bool()> OnceNextBegins(const Client& client) {
    return [&client, was = client.serial] { return client.serial >= 0 && client.serial != was; };
  }

  void Start(const std::string& id) { active_.push_back(&clients_.emplace_back(id)); }

  // Runs `proceed` when a good reply reaches the client. After a fatal one, it is replaced.
  void Reply(Client& client, int step, ErrorCode code, Message proceed) {
    network_.emplace_back([this, &client, step, code, proceed = std::move(proceed)] {
      if (client.gone || client.step != step) return;
      if (code == kNotCoordinator || code == kConcurrentTransactions) return;
      ++client.step;
      if (code == kNone) return proceed();
      client.gone = true;
      std::erase(active_, &client);
      if (std::ranges::count(active_, client.id, &Client::id) == 0) Start(client.id);
    });
  }

  // Sends the client's next request, or the last one again.
  void Act(Client& client) {
    if (!client.producer) return Init(client);
    if (client.serial < 0) {
      client.serial = static_cast<int>(attempts_.size());
      client.added = false;
      attempts_.emplace_back();
    }
    Attempt& attempt = attempts_[client.serial];
    if (!attempt.asked_to_commit && (attempt.written == kPartitions || OneIn(40))) {
      attempt.asked_to_commit = attempt.written == kPartitions && !OneIn(5);
      ++client.step;
    }
    if (attempt.asked_to_commit) return End(client, *attempt.asked_to_commit);
    if (!bumps_epoch_ && !client.added) return Add(client, attempt.written);
    Write(client, attempt.written);
  }

  void Init(Client& client) {
    if (!OneIn(5)) return;  // Each copy that arrives fences the reply to the last.
    network_.emplace_back([this, &client, step = client.step] {
      coordinator_.machine().Init(client.id, kTimeoutMs, {},
                                  [this, &client, step](GrantedProducer granted) {
                                    Reply(client, step, granted ? kNone : granted.error(),
                                          [&client, granted] { client.producer = *granted; });
                                  });
    });
  }

  void Add(Client& client, int32_t index) {
    const auto moved_on = [&client, step = client.step] { return client.step != step; };
    Send(moved_on, [this, &client, index, was = client] {
      coordinator_.machine().Add(
          was.id, was.producer.value(), {{"t", index}}, /*verify_only=*/false,
          [this, &client, step = was.step](const std::vector<ErrorCode>& codes) {
            Reply(client, step, codes[0], [&client] { client.added = true; });
          });
    });
  }

  void Write(Client& client, int32_t index) {
    Send(OnceNextBegins(client), [this, &client, index, was = client] {
      const ProducerEpoch producer = was.producer.value();
      std::optional<int> markers;
      if (!bumps_epoch_) markers = partitions_[index].producers[producer.id].markers;
      const auto append = [=, this, &client] {
        const bool taken = partitions_[index].Append(producer, was.serial, markers);
        Reply(client, was.step, taken ? kNone : kInvalidProducerEpoch, [this, &client] {
          ++attempts_[client.serial].written;
          client.added = false;
        });
      };
      coordinator_.machine().Add(was.id, producer, {{"t", index}}, /*verify_only=*/!bumps_epoch_,
                                 [=, this, &client](const std::vector<ErrorCode>& codes) {
                                   if (codes[0] == kNone) return network_.push_back(append);
                                   Reply(client, was.step, codes[0], nullptr);
                                 });
    });
  }

  void End(Client& client, bool commit) {
    Send(OnceNextBegins(client), [this, &client, commit, was = client] {
      coordinator_.machine().End(
          was.id, was.producer.value(), commit, bumps_epoch_,
          [this, &client, step = was.step](GrantedProducer granted) {
            Reply(client, step, granted ? kNone : granted.error(), [this, &client, granted] {
              attempts_[std::exchange(client.serial, -1)].acknowledged = true;
              client.producer = *granted;
            });
          });
    });
  }

  void SendMarkers() {
    for (MarkerOrder& order : std::exchange(coordinator_.orders, {})) {
      sending_.push_back(std::make_shared<Sending>(std::move(order)));
    }
    std::erase_if(sending_, [&](const std::shared_ptr<Sending>& sending) {
      const MarkerOrder& order = sending->order;
      if (order.unloaded.stop_requested()) return true;
      if (sending->marked.size() == order.partitions.size()) {
        coordinator_.machine().OnMarkersWritten(order);
        return true;
      }
      for (const TopicPartition& partition : order.partitions) {
        const auto marked = [sending, index = partition.index] {
          return sending->marked.contains(index);
        };
        if (marked()) continue;
        Send(marked, [this, sending, index = partition.index] {
          if (partitions_[index].Mark(sending->order.end)) sending->marked.insert(index);
        });
      }
      return false;
    });
  }

  std::mt19937_64 random_;
  const bool bumps_epoch_;
  FakeCoordinator coordinator_;
  std::array<Partition, kPartitions> partitions_;
  std::deque<Client> clients_;
  std::vector<Client*> active_;
  std::vector<Attempt> attempts_;
  std::vector<Message> network_;
  std::deque<Message> stragglers_;  // Copies that may turn up much later.
  std::vector<std::shared_ptr<Sending>> sending_;
  bool stopping_ = false;
};

class TransactionProperty : public ::testing::TestWithParam<bool> {};

TEST_P(TransactionProperty, NoneTearsOrHangs) {
  FLAGS_minloglevel = google::GLOG_WARNING;
  for (uint64_t seed = 0; seed < 50 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    World world(seed, GetParam());
    for (int i = 0; i < 3000; ++i) world.Step(/*faults=*/true);
    const int commits = world.acknowledged_commits();
    for (int i = 0; i < 5000 && world.acknowledged_commits() < commits + 3; ++i) world.Step(false);
    EXPECT_GE(world.acknowledged_commits(), commits + 3) << "no progress once the faults end";
    for (int i = 0; i < 200; ++i) world.Step(/*faults=*/true);
    world.Quiesce();
    world.Check();
  }
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutAnEpochEach, TransactionProperty, ::testing::Bool());

}  // namespace
}  // namespace kelek::broker
