#include "proto/kafka/fetch.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>

#include "broker/api/apis.h"
#include "broker/api/leader_hints.h"
#include "broker/api/registry.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using kafka::FetchRequest;
using kafka::FetchResponse;
using kafka::OrRefusal;

constexpr int16_t kFirstWithStorageError = 6;
constexpr int16_t kFirstWithZstd = 10;
constexpr int16_t kFirstWithTopicIds = 13;
constexpr int8_t kReadCommitted = 1;

// Less than this is cheaper to copy into the reply than to send by a system call of its own.
constexpr size_t kWorthSendfile = size_t{16} << 10;
// What one reply may hold in descriptors and in memory. Partitions past both get their records in a
// later fetch: clients rotate their order.
constexpr size_t kMaxOpenRegions = 128;
constexpr size_t kMaxCopiedBytes = size_t{8} << 20;

struct Watched {
  std::shared_ptr<Log> log;
  int64_t high_watermark = 0;

  auto operator<=>(const Watched&) const = default;
};

// One look at every partition of a request.
class Reading {
 public:
  Reading(const Replicas& replicas, const Exchange<FetchRequest>& exchange, int32_t max_bytes,
          Io io)
      : replicas_(replicas),
        exchange_(exchange),
        io_(io),
        bytes_left_(std::clamp(exchange.request.max_bytes, 0, max_bytes)) {}

  // False if it would have to wait for the disk and may not.
  bool Run(const ClusterView& view) {
    response.responses.reserve(exchange_.request.topics.size());
    for (const FetchRequest::Topic& topic : exchange_.request.topics) {
      const auto named = Replicas::FindTopic(view, exchange_.version >= kFirstWithTopicIds,
                                             topic.topic_id, topic.topic);
      response.responses.push_back({.topic = topic.topic, .topic_id = topic.topic_id});
      auto& answers = response.responses.back().partitions;
      answers.reserve(topic.partitions.size());
      for (const FetchRequest::Partition& asked : topic.partitions) {
        FetchResponse::Partition& answer = answers.emplace_back();
        answer.partition_index = asked.partition;
        answer.records.emplace();
        const OrRefusal<bool> done = Read(named, asked, answer);
        if (done && !*done) return false;
        if (done) continue;
        SetError(answer, done.error().code);
        AddLeaderHint(named, asked.partition, exchange_.call.peer().listener, answer,
                      response.node_endpoints);
      }
    }
    return true;
  }

  FetchResponse response;
  std::vector<Watched> logs;
  // Towards the request's min_bytes. A partition with more than it may return counts in full.
  int64_t bytes_ready = 0;
  bool has_error = false;

 private:
  void SetError(FetchResponse::Partition& answer, kafka::ErrorCode code) {
    has_error = true;
    const bool too_new = code == kKafkaStorageError && exchange_.version < kFirstWithStorageError;
    answer.error_code = too_new ? kNotLeaderOrFollower : code;
    answer.high_watermark = -1;
  }

  OrRefusal<bool> Read(const Replicas::NamedTopic& named, const FetchRequest::Partition& asked,
                       FetchResponse::Partition& answer) {
    KELEK_ASSIGN(Replicas::Led led,
                 replicas_.FindLed(named, asked.partition, asked.current_leader_epoch));
    if (named.settings.log.codec == Codec::kZstd && exchange_.version < kFirstWithZstd) {
      return kafka::Refuse(kUnsupportedCompressionType, "zstd needs Fetch v{}.", kFirstWithZstd);
    }
    if (io_ == Io::kCachedOnly && !led.log->is_open()) return false;
    KELEK_TRY(led.log->Open(named.settings.log));

    const int64_t wanted = std::max(asked.partition_max_bytes, 0);
    const size_t room =
        open_regions_ < kMaxOpenRegions ? bytes_left_ : std::min(bytes_left_, copy_bytes_left_);
    // The first batch of a reply is sent however large it is, or its consumer would be stuck.
    const Log::ReadLimit limit = {std::min<size_t>(wanted, room), /*at_least_one_batch=*/is_empty_};
    KELEK_ASSIGN(std::optional<Log::Slice> slice, led.log->Read(asked.fetch_offset, limit, io_));
    if (!slice) return false;
    const size_t size = slice->region.size;
    if (size > 0) {
      const Result<bool> attached = Attach(std::move(slice->region), answer);
      if (!attached) return RefuseForStorage(attached.error());
      if (!*attached) return false;
      is_empty_ = false;
      bytes_left_ -= std::min(size, bytes_left_);
    }

    bytes_ready += std::max(static_cast<int64_t>(size), slice->has_more ? wanted : 0);
    answer.last_stable_offset = answer.high_watermark = slice->bounds.high_watermark;
    answer.log_start_offset = slice->bounds.start_offset;
    if (exchange_.request.isolation_level == kReadCommitted) answer.aborted_transactions.emplace();
    logs.push_back({std::move(led.log), answer.high_watermark});
    return true;
  }

  Result<bool> Attach(kafka::FileRegion region, FetchResponse::Partition& answer) {
    const bool copy = open_regions_ == kMaxOpenRegions ||
                      (region.size < kWorthSendfile && region.size <= copy_bytes_left_);
    if (copy) {
      KELEK_ASSIGN(std::optional<std::string> bytes, CopyRegion(region, io_));
      if (!bytes) return false;
      copy_bytes_left_ -= region.size;
      answer.records = *std::move(bytes);
      return true;
    }
    KELEK_ASSIGN(const bool cached, BringIntoCache(region, io_));
    ++open_regions_;
    answer.records = std::move(region);
    return cached;
  }

  const Replicas& replicas_;
  const Exchange<FetchRequest>& exchange_;
  const Io io_;
  size_t bytes_left_;
  size_t copy_bytes_left_ = kMaxCopiedBytes;
  size_t open_regions_ = 0;
  bool is_empty_ = true;
};

struct FetchServices {
  const Replicas& replicas;
  WorkerPool& pool;
  int32_t max_bytes;
};

// A fetch, which reads and, while there is too little, parks on its event loop and reads again.
class LongPoll final : public LogWatcher, public std::enable_shared_from_this<LongPoll> {
 public:
  LongPoll(FetchServices services, Exchange<FetchRequest> exchange)
      : services_(services),
        exchange_(std::move(exchange)),
        loop_(exchange_.call.loop()),
        deadline_(Now() + Millis(exchange_.request.max_wait_ms)) {}
  ~LongPoll() { Unpark(); }

  void Start() {
    size_t partitions = 0;
    for (const auto& topic : exchange_.request.topics) partitions += topic.partitions.size();
    if (partitions <= kMaxPartitionsOnLoop && Try(Io::kCachedOnly)) return;
    std::ignore = services_.pool.Submit([self = shared_from_this()] { self->Try(Io::kMayWait); });
  }

  void OnGrowth(uint64_t bytes) override {
    const auto growth = static_cast<int64_t>(bytes);
    const int64_t missing = missing_bytes_.fetch_sub(growth);
    if (missing > 0 && missing <= growth) loop_.Post(Waker());
  }

 private:
  bool Try(Io io) {
    std::shared_ptr<const ClusterView> view = services_.replicas.view();
    Reading reading(services_.replicas, exchange_, services_.max_bytes, io);
    if (!reading.Run(*view)) return false;
    const int64_t missing =
        std::min(exchange_.request.min_bytes, services_.max_bytes) - reading.bytes_ready;
    if (missing <= 0 || reading.has_error || reading.logs.empty() || Now() >= deadline_) {
      exchange_.Respond(reading.response);
      return true;
    }

    // A request may name a partition many times.
    std::ranges::sort(reading.logs);
    const auto repeats = std::ranges::unique(reading.logs, {}, &Watched::log);
    reading.logs.erase(repeats.begin(), repeats.end());
    Task park = [self = shared_from_this(), logs = std::move(reading.logs), missing,
                 view = std::move(view)]() mutable { self->Park(std::move(logs), missing, *view); };
    io == Io::kCachedOnly ? park() : loop_.Post(std::move(park));
    return true;
  }

  void Park(std::vector<Watched> logs, int64_t missing_bytes, const ClusterView& seen) {
    watched_ = std::move(logs);
    missing_bytes_ = missing_bytes;
    for (const auto& [log, high_watermark] : watched_) log->Watch(*this, high_watermark);
    // The timer's task is what keeps a parked fetch alive.
    timer_.emplace(loop_).Start(deadline_, [self = shared_from_this()] { self->Wake(); });
    exchange_.call.OnHangUp([weak = weak_from_this()] {
      const std::shared_ptr<LongPoll> self = weak.lock();
      if (self == nullptr || !self->timer_) return;
      self->deadline_ = Now();
      self->Wake();
    });
    if (services_.replicas.view().get() != &seen) OnGrowth(kLookAgain);
  }

  Task Waker() {
    return [weak = weak_from_this()] {
      if (const std::shared_ptr<LongPoll> self = weak.lock()) self->Wake();
    };
  }

  void Wake() {
    if (!timer_) return;
    Unpark();
    Start();
  }

  void Unpark() {
    for (const Watched& each : std::exchange(watched_, {})) each.log->Unwatch(*this);
    timer_.reset();
  }

  const FetchServices services_;
  Exchange<FetchRequest> exchange_;
  EventLoop& loop_;
  Instant deadline_;
  std::optional<Timer> timer_;  // Present while parked.
  std::vector<Watched> watched_;
  std::atomic<int64_t> missing_bytes_ = 0;
};

}  // namespace

void AddFetch(Registry& registry, const Replicas& replicas, WorkerPool& pool, int32_t max_bytes) {
  const FetchServices services = {replicas, pool, max_bytes};
  registry.Add<FetchRequest>([services](Exchange<FetchRequest> exchange) {
    // Every reply has session id 0, which tells the client that no session was made. Epochs 0 and
    // -1 are full requests.
    if (const int32_t epoch = exchange.request.session_epoch; epoch != 0 && epoch != -1) {
      return exchange.Respond({.error_code = kFetchSessionIdNotFound});
    }
    std::make_shared<LongPoll>(services, std::move(exchange))->Start();
  });
}

}  // namespace kelek::broker
