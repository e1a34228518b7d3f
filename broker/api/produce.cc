#include "proto/kafka/produce.h"

#include <algorithm>
#include <any>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "broker/api/apis.h"
#include "broker/api/leader_hints.h"
#include "broker/api/pipeline.h"
#include "broker/api/produce_batch.h"
#include "broker/api/registry.h"
#include "broker/txn/verifier.h"
#include "proto/kafka/topic_name.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using kafka::OrRefusal;
using kafka::ProduceRequest;
using kafka::ProduceResponse;
using kafka::Refuse;

constexpr int16_t kAllReplicas = -1;
// How much one request may decompress on an event loop: about a millisecond's work.
constexpr size_t kWorkOnLoop = size_t{2} << 20;
constexpr size_t kMaxBytesOnLoop = size_t{16} << 20;

constexpr Millis kTurnOnPool(10);
constexpr Seconds kMaxTimeOnPool(30);

struct ProduceServices {
  Replicas& replicas;
  Verifier& verifier;
  WorkerPool& pool;
  Traffic& traffic;
};

Pipeline& PipelineOf(Call& call) {
  std::any& state = call.produce_state();
  if (!state.has_value()) state = std::make_shared<Pipeline>();
  return *std::any_cast<std::shared_ptr<Pipeline>&>(state);
}

// One request. It starts on the event loop, and moves to the pool at the first partition that would
// keep the loop waiting. Batches that open a transaction are written last, once its coordinator has
// agreed. Then it waits for what was written to be safe.
class Production : public std::enable_shared_from_this<Production> {
 public:
  Production(ProduceServices services, Exchange<ProduceRequest> exchange)
      : services_(services),
        exchange_(std::move(exchange)),
        pipeline_(PipelineOf(exchange_.call)) {}

  void Start() {
    size_t bytes = 0;
    response_.responses.reserve(request().topic_data.size());
    for (const ProduceRequest::Topic& topic : request().topic_data) {
      auto& answers =
          response_.responses.emplace_back(topic.name, topic.topic_id).partition_responses;
      answers.reserve(topic.partition_data.size());
      for (const ProduceRequest::Partition& partition : topic.partition_data) {
        writes_.push_back({&topic, RecordsOf(partition), &answers.emplace_back(partition.index),
                           pipeline_.Add(topic, partition)});
        bytes += writes_.back().records.size();
      }
    }
    is_small_ = writes_.size() <= kMaxPartitionsOnLoop && bytes <= kMaxBytesOnLoop;
    if (request().transactional_id) exchange_.call.KeepFrame();
    if (is_small_ && Continue(Io::kCachedOnly)) return OnWritten();
    exchange_.call.KeepFrame();
    MoveToPool();
  }

 private:
  struct Write {
    const ProduceRequest::Topic* topic;
    std::string_view records;
    ProduceResponse::Partition* answer;
    Pipeline::Place place;
    int32_t leader_epoch = kAnyEpoch;
    std::optional<int64_t> verified_at{};
    // Once it is in the log, if it is not yet safe.
    std::shared_ptr<Replica> replica{};
    int64_t end_offset = 0;
    bool needs_commit = false;
  };

  const ProduceRequest& request() const { return exchange_.request; }
  int16_t version() const { return exchange_.version; }

  Replicas::NamedTopic FindTopic(const ClusterView& view, const Write& write) const {
    return Replicas::FindTopic(view, version() >= produce_version::kTopicIds, write.topic->topic_id,
                               write.topic->name);
  }

  void MoveToPool() {
    pool_deadline_ = Now() + kMaxTimeOnPool;
    TakeTurn();
  }

  // A long request goes to the back of the queue after each turn, and ends when the pool stops.
  void TakeTurn() {
    std::ignore = services_.pool.Submit([self = shared_from_this()] {
      self->turn_end_ = Now() + kTurnOnPool;
      self->Continue(Io::kMayWait) ? self->OnWritten() : self->TakeTurn();
    });
  }

  // Carries out the remaining writes, in order. False if it had to stop.
  bool Continue(Io io) {
    const std::shared_ptr<const ClusterView> view = services_.replicas.view();
    while (next_ < writes_.size()) {
      const ProduceRequest::Topic* topic = writes_[next_].topic;
      const Replicas::NamedTopic named = FindTopic(*view, writes_[next_]);
      const OrRefusal<> allowed = Authorize(named, *topic);
      while (next_ < writes_.size() && writes_[next_].topic == topic) {
        const OrRefusal<bool> done =
            allowed ? Append(named, writes_[next_], io) : std::unexpected(allowed.error());
        if (done && !*done) return false;
        if (!done) SetError(writes_[next_], done.error());
        ++next_;
        if (io == Io::kMayWait && Now() > turn_end_) return false;
      }
    }
    return true;
  }

  OrRefusal<> Authorize(const Replicas::NamedTopic& named,
                        const ProduceRequest::Topic& asked) const {
    const Access& access = exchange_.access;
    if (const auto& id = request().transactional_id; id && !MayTransact(access, *id)) {
      return Refuse(kTransactionalIdAuthorizationFailed,
                    "Not allowed to use the transactional id.");
    }
    if (named.by_id && named.topic == nullptr) return {};
    if (MayWrite(access, named.by_id ? named.topic->name : asked.name)) return {};
    return Refuse(kTopicAuthorizationFailed, "Not allowed to write to the topic.");
  }

  // False, with nothing done, if it would have to wait and may not.
  OrRefusal<bool> Append(const Replicas::NamedTopic& named, Write write, Io io) {
    const int16_t acks = request().acks;
    if (acks < kAllReplicas || acks > 1) return Refuse(kInvalidRequiredAcks, "acks is 0, 1 or -1.");
    KELEK_ASSIGN(write.replica, services_.replicas.FindLed(named, write.answer->index));
    if (kafka::IsInternalTopic(named.topic->name)) {
      return Refuse(kInvalidTopicException, "Only brokers write to an internal topic.");
    }
    const bool on_loop = io == Io::kCachedOnly;
    if (on_loop && !write.replica->is_ready()) return false;
    if (!on_loop && Now() > pool_deadline_)
      return Refuse(kRequestTimedOut, "The request took too long.");

    const LogConfig& config = named.settings.log;
    KELEK_TRY(write.replica->Open());
    const int64_t start_offset = write.replica->log().bounds().start_offset;
    auto admitted = AdmitBatch(write.records, version(), config, on_loop ? &work_budget_ : nullptr,
                               *write.answer);
    if (!write.answer->record_errors.empty()) write.answer->log_start_offset = start_offset;
    KELEK_ASSIGN(std::optional<ValidBatch> batch, std::move(admitted));
    if (!batch) return false;
    const BatchHeader& header = batch->header;
    const bool is_transactional = header.Has(BatchHeader::kTransactional);
    // The id is what was authorized, so a batch cannot do without it.
    if (is_transactional && !request().transactional_id) {
      return Refuse(kTransactionalIdAuthorizationFailed, "The request names no transactional id.");
    }
    if (is_transactional && !write.verified_at &&
        !write.replica->log().HasOpenTransaction(header.producer_id, header.producer_epoch)) {
      KELEK_TRY(PutOff(*named.topic, header, std::move(write)));
      return true;
    }

    batch->verified_at = write.verified_at;
    batch->follows_unacknowledged = write.place.follows_unacknowledged;
    write.answer->log_start_offset = start_offset;
    KELEK_ASSIGN(const Replica::Written written,
                 write.replica->Append(*batch, acks == kAllReplicas ? Acks::kAll : Acks::kLeader,
                                       write.leader_epoch));
    services_.traffic.OnProduced(named.topic->id, write.records.size(), header.record_count);
    write.answer->base_offset = written.base_offset;
    if (config.log_append_time) write.answer->log_append_time_ms = written.max_timestamp;
    if (written.is_committed || acks == 0) return true;
    // A leader without a lease may have been replaced, and only its followers can show otherwise.
    write.needs_commit = acks == kAllReplicas || !services_.replicas.has_lease();
    write.leader_epoch = written.leader_epoch;
    write.end_offset = written.end_offset;
    if (write.needs_commit || written.needs_sync) unsafe_.push_back(std::move(write));
    return true;
  }

  OrRefusal<> PutOff(const metadata::Topic& topic, const BatchHeader& header, Write write) {
    if (unverified_.empty()) {
      question_ = {.transactional_id = *request().transactional_id,
                   .producer_id = header.producer_id,
                   .producer_epoch = header.producer_epoch,
                   .add = version() >= produce_version::kEpochPerTransaction,
                   .knows_abortable = version() >= produce_version::kAbortableError};
    } else if (header.producer_id != question_.producer_id ||
               header.producer_epoch != question_.producer_epoch) {
      return Refuse(kInvalidProducerIdMapping, "The request has batches of several producers.");
    }
    KELEK_ASSIGN(write.leader_epoch, write.replica->CheckLeads(kAnyEpoch));
    const int64_t log_end = write.replica->log().BeginVerification(header, WallClockMs());
    // With an epoch for each transaction, the marker that may yet come is the previous one's.
    write.verified_at = question_.add ? INT64_MAX : log_end;
    question_.partitions.push_back({topic.name, write.answer->index});
    unverified_.push_back(std::move(write));
    return {};
  }

  void OnWritten() {
    if (unverified_.empty()) return Finish();
    services_.verifier.Verify(std::move(question_), [self = shared_from_this()](auto codes) {
      self->exchange_.call.loop().Post(
          [self, codes = std::move(codes)] { self->OnVerified(codes); });
    });
  }

  void OnVerified(const std::vector<kafka::ErrorCode>& codes) {
    std::vector<Write> verified = std::exchange(unverified_, {});
    for (size_t i = 0; i < verified.size(); ++i) {
      if (codes[i] == kNone) {
        writes_.push_back(std::move(verified[i]));
      } else {
        SetError(verified[i], {codes[i], fmt::format("The transaction's coordinator answers {}.",
                                                     Name(codes[i]))});
      }
    }
    if (is_small_ && Continue(Io::kCachedOnly)) return Finish();
    MoveToPool();
  }

  void SetError(const Write& write, const kafka::Refusal& refusal) {
    if (!first_refusal_) first_refusal_ = refusal;
    write.answer->base_offset = -1;
    SetRefusal(*write.answer, ForProducer(refusal, version()));
    if (!CallsForLeaderHint(write.answer->error_code)) return;
    const std::shared_ptr<const ClusterView> view = services_.replicas.view();
    AddLeaderHint(FindTopic(*view, write), write.answer->index, exchange_.call.peer().listener,
                  *write.answer, response_.node_endpoints);
  }

  void Finish() {
    if (request().acks != 0) return RespondOnceSafe();
    if (!first_refusal_) return exchange_.call.Finish();
    // This is the only way to tell such a producer to refresh its metadata.
    exchange_.call.Disconnect("a write with acks=0 failed: " + first_refusal_->message);
  }

  void RespondOnceSafe() {
    if (unsafe_.empty()) return Respond();
    // Requests that follow can then share the sync and the followers' fetch.
    exchange_.call.LetNextStart();
    const Instant deadline = Now() + Millis(request().timeout_ms);
    waits_left_ = unsafe_.size();
    for (const Write& write : unsafe_) {
      Replica::Done done = [self = shared_from_this(), &write](const OrRefusal<>& safe) {
        std::unique_lock lock(self->mutex_);
        if (!safe) self->SetError(write, safe.error());
        if (--self->waits_left_ > 0) return;
        lock.unlock();
        self->Respond();
      };
      if (write.needs_commit) {
        write.replica->WhenCommitted(write.end_offset, write.leader_epoch, deadline,
                                     std::move(done));
      } else {
        write.replica->log().WhenSynced(std::move(done));
      }
    }
  }

  void Respond() {
    for (const Write& write : writes_) {
      if (write.answer->error_code == kNone) pipeline_.OnAcknowledged(write.place);
    }
    exchange_.Respond(response_);
  }

  const ProduceServices services_;
  Exchange<ProduceRequest> exchange_;
  Pipeline& pipeline_;  // Lasts until the call is answered.
  ProduceResponse response_;
  std::optional<kafka::Refusal> first_refusal_;

  std::vector<Write> writes_;
  size_t next_ = 0;
  bool is_small_ = false;
  size_t work_budget_ = kWorkOnLoop;
  Instant turn_end_;
  Instant pool_deadline_;

  Verifier::Question question_;
  std::vector<Write> unverified_;

  std::vector<Write> unsafe_;
  std::mutex mutex_;  // For the response, while those are waited for.
  size_t waits_left_ = 0;
};

}  // namespace

void AddProduce(Registry& registry, Replicas& replicas, Verifier& verifier, WorkerPool& pool) {
  registry.Add<ProduceRequest>(
      [services = ProduceServices{replicas, verifier, pool, registry.traffic()}](
          Exchange<ProduceRequest> exchange) {
        std::make_shared<Production>(services, std::move(exchange))->Start();
      });
}

}  // namespace kelek::broker
