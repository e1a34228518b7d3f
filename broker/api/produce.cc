#include "proto/kafka/produce.h"

#include <algorithm>
#include <memory>
#include <mutex>

#include "broker/api/apis.h"
#include "broker/api/leader_hints.h"
#include "broker/api/registry.h"
#include "proto/kafka/topic_name.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using kafka::OrRefusal;
using kafka::ProduceRequest;
using kafka::ProduceResponse;
using kafka::Refuse;

constexpr int16_t kAllReplicas = -1;
constexpr int16_t kFirstWithStorageError = 4;
constexpr int16_t kFirstWithZstd = 7;
constexpr int16_t kFirstWithTopicIds = 13;
// How much one request may decompress on an event loop: about a millisecond's work.
constexpr size_t kWorkOnLoop = size_t{2} << 20;
constexpr size_t kMaxBytesOnLoop = size_t{16} << 20;

constexpr Millis kTurnOnPool(10);
constexpr Seconds kMaxTimeOnPool(30);

std::string_view RecordsOf(const ProduceRequest::Partition& partition) {
  return partition.records ? std::get<std::string_view>(*partition.records) : "";
}

// One request. It starts on the event loop, and moves to the pool at the first partition that would
// keep the loop waiting.
class Production {
 public:
  Production(const Replicas& replicas, Exchange<ProduceRequest> exchange)
      : replicas_(replicas), exchange_(std::move(exchange)) {}

  static void Start(Production production, WorkerPool& pool) {
    if (production.IsSmall() && production.Continue(Io::kCachedOnly)) {
      return Finish(std::move(production));
    }
    production.exchange_.call.KeepFrame();
    production.deadline_ = Now() + kMaxTimeOnPool;
    TakeTurn(std::move(production), pool);
  }

 private:
  struct Unsynced {
    size_t topic;
    size_t partition;
    std::shared_ptr<Log> log;
  };

  // A long request goes to the back of the queue after each turn, and ends when the pool stops.
  static void TakeTurn(Production production, WorkerPool& pool) {
    std::ignore = pool.Submit([production = std::move(production), &pool]() mutable {
      production.turn_end_ = Now() + kTurnOnPool;
      if (production.Continue(Io::kMayWait)) return Finish(std::move(production));
      TakeTurn(std::move(production), pool);
    });
  }

  bool IsSmall() const {
    size_t partitions = 0;
    size_t bytes = 0;
    for (const auto& topic : exchange_.request.topic_data) {
      partitions += topic.partition_data.size();
      for (const auto& partition : topic.partition_data) bytes += RecordsOf(partition).size();
    }
    return partitions <= kMaxPartitionsOnLoop && bytes <= kMaxBytesOnLoop;
  }

  // Answers the partitions that have no answer yet, in order. False if it had to stop.
  bool Continue(Io io) {
    const std::shared_ptr<const ClusterView> view = replicas_.view();
    for (; next_topic_ < exchange_.request.topic_data.size(); ++next_topic_) {
      const ProduceRequest::Topic& topic = exchange_.request.topic_data[next_topic_];
      if (response_.responses.size() == next_topic_) {
        response_.responses.push_back({.name = topic.name, .topic_id = topic.topic_id});
      }
      auto& answers = response_.responses.back().partition_responses;
      answers.reserve(topic.partition_data.size());
      const auto named = Replicas::FindTopic(*view, exchange_.version >= kFirstWithTopicIds,
                                             topic.topic_id, topic.name);
      while (answers.size() < topic.partition_data.size()) {
        const ProduceRequest::Partition& partition = topic.partition_data[answers.size()];
        ProduceResponse::Partition answer = {.index = partition.index};
        const OrRefusal<bool> done = Append(named, partition, io, answer);
        if (done && !*done) return false;
        if (!done) {
          SetError(answer, done.error());
          AddLeaderHint(named, partition.index, exchange_.call.peer().listener, answer,
                        response_.node_endpoints);
        }
        answers.push_back(std::move(answer));
        if (io == Io::kMayWait && Now() > turn_end_) return false;
      }
    }
    return true;
  }

  OrRefusal<Replicas::Led> FindWritable(const Replicas::NamedTopic& named, int32_t index) const {
    const int16_t acks = exchange_.request.acks;
    if (acks < kAllReplicas || acks > 1) return Refuse(kInvalidRequiredAcks, "acks is 0, 1 or -1.");
    KELEK_ASSIGN(Replicas::Led led, replicas_.FindLed(named, index, Replicas::kAnyEpoch));
    if (kafka::IsInternalTopic(named.topic->name)) {
      return Refuse(kInvalidTopicException, "Only brokers write to an internal topic.");
    }
    const size_t needed =
        std::min<size_t>(named.settings.min_insync_replicas, led.partition.replicas.size());
    if (acks == kAllReplicas && led.partition.isr.size() < needed) {
      return Refuse(kNotEnoughReplicas, "min.insync.replicas needs {} replicas in sync, not {}.",
                    needed, led.partition.isr.size());
    }
    return led;
  }

  // False, with nothing done, if it would have to wait and may not.
  OrRefusal<bool> Append(const Replicas::NamedTopic& named,
                         const ProduceRequest::Partition& partition, Io io,
                         ProduceResponse::Partition& answer) {
    KELEK_ASSIGN(Replicas::Led led, FindWritable(named, partition.index));
    const bool on_loop = io == Io::kCachedOnly;
    if (on_loop && !(led.log->is_open() && led.log->has_files())) return false;

    if (!on_loop && Now() > deadline_)
      return Refuse(kRequestTimedOut, "The request took too long.");

    const LogConfig& config = named.settings.log;
    const int64_t now_ms = WallClockMs();
    const auto batch =
        ValidateBatch(RecordsOf(partition), config, now_ms, on_loop ? &work_budget_ : nullptr);
    if (!batch) {
      if (batch.error().over_budget) return false;
      for (const int32_t record : batch.error().records)
        answer.record_errors.push_back({.batch_index = record});
      return Refuse(batch.error().code, "{}", batch.error().message);
    }
    if (exchange_.version < kFirstWithZstd &&
        BatchHeader::Load(RecordsOf(partition).data()).codec() == Codec::kZstd) {
      return Refuse(kUnsupportedCompressionType, "zstd needs Produce v{}.", kFirstWithZstd);
    }

    KELEK_TRY(led.log->Open(config));

    answer.log_start_offset = led.log->bounds().start_offset;
    KELEK_ASSIGN(const Log::Appended appended,
                 led.log->Append(*batch, led.partition.leader_epoch, config, now_ms));
    answer.base_offset = appended.base_offset;

    if (config.log_append_time) answer.log_append_time_ms = appended.max_timestamp;
    if (appended.needs_sync) {
      unsynced_.push_back(
          {next_topic_, response_.responses.back().partition_responses.size(), std::move(led.log)});
    }
    return true;
  }

  void SetError(ProduceResponse::Partition& answer, kafka::Refusal refusal) {
    if (refusal.code == kKafkaStorageError && exchange_.version < kFirstWithStorageError) {
      refusal.code = kNotLeaderOrFollower;
    }
    if (!first_refusal_) first_refusal_ = refusal;
    answer.base_offset = -1;
    SetRefusal(answer, std::move(refusal));
  }

  static void Finish(Production production) {
    if (production.exchange_.request.acks != 0) return RespondOnceSynced(std::move(production));
    Call& call = production.exchange_.call;
    if (!production.first_refusal_) return call.Finish();
    // This is the only way to tell such a producer to refresh its metadata.
    call.Disconnect("a write with acks=0 failed: " + production.first_refusal_->message);
  }

  static void RespondOnceSynced(Production production) {
    if (production.unsynced_.empty()) return production.exchange_.Respond(production.response_);
    struct Waiting {
      Production production;
      size_t syncs_left;
      std::mutex mutex{};
    };
    const std::vector<Unsynced> unsynced = std::move(production.unsynced_);
    const auto waiting = std::make_shared<Waiting>(std::move(production), unsynced.size());
    // Requests that follow can then share the sync.
    waiting->production.exchange_.call.LetNextStart();
    for (const auto& [topic, partition, log] : unsynced) {
      log->WhenSynced([waiting, topic, partition](const OrRefusal<>& synced) {
        const std::lock_guard lock(waiting->mutex);
        Production& self = waiting->production;
        if (!synced) {
          self.SetError(self.response_.responses[topic].partition_responses[partition],
                        synced.error());
        }
        if (--waiting->syncs_left == 0) self.exchange_.Respond(self.response_);
      });
    }
  }

  const Replicas& replicas_;
  Exchange<ProduceRequest> exchange_;
  ProduceResponse response_;
  size_t next_topic_ = 0;
  size_t work_budget_ = kWorkOnLoop;
  Instant turn_end_;
  Instant deadline_;
  std::vector<Unsynced> unsynced_;
  std::optional<kafka::Refusal> first_refusal_;
};

}  // namespace

void AddProduce(Registry& registry, const Replicas& replicas, WorkerPool& pool) {
  registry.Add<ProduceRequest>([&](Exchange<ProduceRequest> exchange) {
    Production::Start(Production(replicas, std::move(exchange)), pool);
  });
}

}  // namespace kelek::broker
