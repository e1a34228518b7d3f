#include <arpa/inet.h>
#include <fmt/core.h>
#include <glog/logging.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <random>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/crc32c.h"
#include "base/endian.h"
#include "base/file.h"
#include "proto/kafka/create_topics.h"
#include "proto/kafka/fetch.h"
#include "proto/kafka/frame.h"
#include "proto/kafka/init_producer_id.h"
#include "proto/kafka/produce.h"
#include "tools/benchmarks/load/jobs.h"

namespace kelek::bench {
namespace {

// The newest versions that name topics rather than give their ids.
constexpr int16_t kProduceVersion = 12;
constexpr int16_t kFetchVersion = 12;
constexpr int16_t kCreateTopicsVersion = 7;
constexpr int16_t kInitProducerIdVersion = 4;

// The defaults of the Java client.
constexpr int kProducesInFlight = 5;
constexpr int kFetchBytes = 1 << 20;

constexpr int kValueBytes = 100;

void CheckNoError(kafka::ErrorCode code) {
  CHECK(code == kafka::ErrorCode::kNone) << "Kafka error " << std::to_underlying(code);
}

class Connection {
 public:
  explicit Connection(const HostPort& address) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in peer = {.sin_family = AF_INET, .sin_port = htons(address.port)};
    CHECK_EQ(inet_pton(AF_INET, address.host.c_str(), &peer.sin_addr), 1);
    PCHECK(connect(socket_.get(), reinterpret_cast<sockaddr*>(&peer), sizeof(peer)) == 0);
    const int on = 1;
    PCHECK(setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0);
  }

  template <typename Request>
  void Send(const Request& request, int16_t version) {
    const std::string bytes = kafka::EncodeRequest(request, version, sent_++, "benchmark").bytes;
    PCHECK(send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes));
  }

  // Records in the response live until the next call.
  template <typename Response>
  Response Receive(int16_t version) {
    const std::string_view frame = Read(LoadBigEndian<int32_t>(Read(sizeof(int32_t)).data()));
    Result<Response> response = kafka::DecodeResponse<Response>(frame, version, received_++);
    CHECK(response) << response.error().message;
    return *std::move(response);
  }

 private:
  std::string_view Read(size_t size) {
    if (buffer_.size() < size) buffer_.resize(size);
    PCHECK(recv(socket_.get(), buffer_.data(), size, MSG_WAITALL) == static_cast<ssize_t>(size));
    return {buffer_.data(), size};
  }

  Descriptor socket_;
  std::string buffer_;
  int32_t sent_ = 0;
  int32_t received_ = 0;
};

// One uncompressed record batch, restamped for each send so that the client costs next to nothing.
class Batch {
 public:
  static constexpr size_t kLength = 8;
  static constexpr size_t kMagic = 16;
  static constexpr size_t kCrc = 17;
  static constexpr size_t kAttributes = 21;
  static constexpr size_t kLastOffsetDelta = 23;
  static constexpr size_t kBaseTimestamp = 27;
  static constexpr size_t kMaxTimestamp = 35;
  static constexpr size_t kProducerId = 43;
  static constexpr size_t kBaseSequence = 53;
  static constexpr size_t kCount = 57;
  static constexpr size_t kRecords = 61;

  // The records depend only on the arguments.
  Batch(size_t max_bytes, int partition) : bytes_(kRecords, '\0') {
    std::minstd_rand random(partition + 1);
    for (std::string next; bytes_.size() + (next = Record(random)).size() <= max_bytes; ++count_) {
      bytes_ += next;
    }
    Store<int32_t>(kLength, bytes_.size() - kLength - sizeof(int32_t));
    Store<int8_t>(kMagic, 2);
    Store<int32_t>(kLastOffsetDelta, count_ - 1);
    Store<int64_t>(kBaseTimestamp, WallClockMs());
    Store<int64_t>(kMaxTimestamp, LoadBigEndian<int64_t>(&bytes_[kBaseTimestamp]));
    Store<int32_t>(kCount, count_);
  }

  int count() const { return count_; }
  size_t size() const { return bytes_.size(); }

  std::string_view Stamped(int64_t producer_id, int64_t number) {
    Store<int64_t>(kProducerId, producer_id);
    Store<int32_t>(kBaseSequence, number * count_);
    Store<uint32_t>(kCrc, Crc32c(std::string_view(bytes_).substr(kAttributes)));
    return bytes_;
  }

  void CheckIsCopy(std::string_view fetched, int64_t number) const {
    CHECK_EQ(LoadBigEndian<int64_t>(fetched.data()), number * count_);
    CHECK_EQ(LoadBigEndian<int32_t>(&fetched[kBaseSequence]), number * count_);
    CHECK(fetched.substr(kCount) == std::string_view(bytes_).substr(kCount));
  }

 private:
  template <typename T>
  void Store(size_t position, std::type_identity_t<T> value) {
    StoreBigEndian(&bytes_[position], value);
  }

  // Varints are zigzag: 2n stands for n, and 1 for null.
  std::string Record(std::minstd_rand& random) const {
    std::string body(2, '\0');  // No attributes, and the batch's timestamp.
    kafka::AppendVarint(body, uint64_t{2} * count_);
    kafka::AppendVarint(body, 1);
    kafka::AppendVarint(body, uint64_t{2} * kValueBytes);
    std::generate_n(std::back_inserter(body), kValueBytes, [&] { return 'a' + random() % 26; });
    body.push_back(0);  // No headers.
    std::string record;
    kafka::AppendVarint(record, 2 * body.size());
    return record + body;
  }

  std::string bytes_;
  int count_ = 0;
};

// Times `work` on so many threads, each with a connection that is opened beforehand.
Duration OnConnections(const Job& job, int count,
                       const std::function<void(Connection&, int)>& work) {
  std::vector<Connection> connections;
  for (int i = 0; i < count; ++i) connections.emplace_back(job.address);
  const Instant began = Now();
  std::vector<std::jthread> threads;
  for (int i = 0; i < count; ++i) threads.emplace_back(work, std::ref(connections[i]), i);
  threads.clear();
  return Now() - began;
}

using PartitionWork = std::function<void(Connection&, int partition, Batch&, int64_t batches)>;

Outcome OnPartitions(const Job& job, const PartitionWork& work) {
  std::vector<Batch> samples;
  for (int i = 0; i < job.partitions; ++i) samples.emplace_back(job.batch_bytes, i);
  const int64_t round_bytes = job.partitions * std::ssize(samples.front());
  const int64_t batches = (job.bytes + round_bytes - 1) / round_bytes;
  const Duration elapsed = OnConnections(job, job.partitions, [&](Connection& connection, int i) {
    work(connection, i, samples[i], batches);
  });
  return {.amount = static_cast<double>(batches * round_bytes) / (1 << 20), .elapsed = elapsed};
}

int64_t NewProducerId(const Job& job) {
  Connection connection(job.address);
  // Kafka refuses until it has fetched its first block of ids.
  for (int attempt = 1;; ++attempt) {
    kafka::InitProducerIdRequest request;
    request.transactional_id = std::nullopt;
    connection.Send(request, kInitProducerIdVersion);
    const auto response = connection.Receive<kafka::InitProducerIdResponse>(kInitProducerIdVersion);
    if (response.error_code == kafka::ErrorCode::kNone) return response.producer_id;
    CHECK_LT(attempt, 200) << "Kafka error " << std::to_underlying(response.error_code);
    std::this_thread::sleep_for(Millis(50));
  }
}

}  // namespace

Outcome Produce(const Job& job) {
  const int64_t producer_id = NewProducerId(job);
  return OnPartitions(job, [&](Connection& connection, int partition, Batch& batch, int64_t count) {
    kafka::ProduceRequest request = {.transactional_id = std::nullopt, .acks = -1};
    request.timeout_ms = 30'000;
    request.topic_data.push_back({.name = job.name, .partition_data = {{.index = partition}}});
    for (int64_t sent = 0, answered = 0; answered < count; ++answered) {
      for (; sent < std::min(count, answered + kProducesInFlight); ++sent) {
        request.topic_data[0].partition_data[0].records = batch.Stamped(producer_id, sent);
        connection.Send(request, kProduceVersion);
      }
      const auto response = connection.Receive<kafka::ProduceResponse>(kProduceVersion);
      const auto& answer = response.responses.at(0).partition_responses.at(0);
      CheckNoError(answer.error_code);
      CHECK_EQ(answer.base_offset, answered * batch.count());
    }
  });
}

Outcome Fetch(const Job& job) {
  return OnPartitions(job, [&](Connection& connection, int partition, Batch& batch, int64_t count) {
    kafka::FetchRequest request = {.max_wait_ms = 500, .min_bytes = 1};
    request.topics.push_back(
        {.topic = job.name,
         .partitions = {{.partition = partition, .partition_max_bytes = kFetchBytes}}});
    for (int64_t read = 0; read < count;) {
      request.topics[0].partitions[0].fetch_offset = read * batch.count();
      connection.Send(request, kFetchVersion);
      const auto response = connection.Receive<kafka::FetchResponse>(kFetchVersion);
      const auto& answer = response.responses.at(0).partitions.at(0);
      CheckNoError(answer.error_code);
      CHECK_EQ(answer.high_watermark, count * batch.count());
      auto records = std::get<std::string_view>(answer.records.value());
      for (; records.size() >= batch.size(); records.remove_prefix(batch.size())) {
        batch.CheckIsCopy(records.substr(0, batch.size()), read++);
      }
    }
  });
}

// A broker serves one request of a connection at a time, so each call in flight has its own.
Outcome CreateKafkaTopics(const Job& job) {
  std::atomic<int> next = 0;
  const Duration elapsed = OnConnections(job, job.in_flight, [&](Connection& connection, int) {
    for (int i = next++; i < job.count; i = next++) {
      kafka::CreateTopicsRequest request;
      request.topics.push_back({.name = fmt::format("{}-{}", job.name, i),
                                .num_partitions = job.partitions,
                                .replication_factor = static_cast<int16_t>(job.replicas)});
      connection.Send(request, kCreateTopicsVersion);
      const auto response = connection.Receive<kafka::CreateTopicsResponse>(kCreateTopicsVersion);
      CheckNoError(response.topics.at(0).error_code);
    }
  });
  return {.amount = static_cast<double>(job.count), .elapsed = elapsed};
}

}  // namespace kelek::bench
