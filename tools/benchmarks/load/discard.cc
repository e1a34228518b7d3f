#include <glog/logging.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <thread>

#include "base/endian.h"
#include "base/file.h"
#include "proto/kafka/api_versions.h"
#include "proto/kafka/fetch.h"
#include "proto/kafka/find_coordinator.h"
#include "proto/kafka/frame.h"
#include "proto/kafka/init_producer_id.h"
#include "proto/kafka/metadata.h"
#include "proto/kafka/produce.h"
#include "tools/benchmarks/load/connection.h"
#include "tools/benchmarks/load/jobs.h"

namespace kelek::bench {
namespace {

kafka::ApiVersionsResponse Versions() {
  kafka::ApiVersionsResponse response;
  response.api_keys.push_back({kafka::kProduceApi.key, 0, kProduceVersion});
  // Without the last two, librdkafka would use an old format and no LZ4.
  for (const kafka::Api& api :
       {kafka::kApiVersionsApi, kafka::kMetadataApi, kafka::kInitProducerIdApi, kafka::kFetchApi,
        kafka::kFindCoordinatorApi}) {
    response.api_keys.push_back({api.key, api.min_version, api.max_version});
  }
  return response;
}

kafka::MetadataResponse OnlyTopic(const Job& job) {
  kafka::MetadataResponse response = {
      .brokers = {{.node_id = 0, .host = job.address().host, .port = job.address().port}},
      .topics = {{.name = job.name}}};
  for (int i = 0; i < job.partitions; ++i) {
    response.topics[0].partitions.push_back(
        {.partition_index = i, .leader_id = 0, .replica_nodes = {0}, .isr_nodes = {0}});
  }
  return response;
}

kafka::ProduceResponse Acknowledge(const kafka::ProduceRequest& request) {
  kafka::ProduceResponse response;
  for (const auto& topic : request.topic_data) {
    response.responses.push_back({.name = topic.name});
    for (const auto& partition : topic.partition_data) {
      response.responses.back().partition_responses.push_back({.index = partition.index});
    }
  }
  return response;
}

std::string Answer(const Job& job, std::string_view frame) {
  const kafka::RequestHeader header = kafka::TakeRequestHeader(frame).value();
  const auto encode = [&](const auto& response) {
    return kafka::EncodeResponse(response, header.version, header.correlation_id).bytes;
  };
  if (header.api_key == kafka::kApiVersionsApi.key) return encode(Versions());
  if (header.api_key == kafka::kMetadataApi.key) return encode(OnlyTopic(job));
  if (header.api_key == kafka::kInitProducerIdApi.key) {
    return encode(kafka::InitProducerIdResponse{.producer_id = 0});
  }
  CHECK_EQ(header.api_key, kafka::kProduceApi.key);
  return encode(
      Acknowledge(kafka::DecodeRequest<kafka::ProduceRequest>(frame, header.version).value()));
}

void Serve(const Job& job, const Descriptor& client) {
  std::string buffer;
  const auto read = [&](size_t size) {
    if (buffer.size() < size) buffer.resize(size);
    return recv(client.get(), buffer.data(), size, MSG_WAITALL) == static_cast<ssize_t>(size);
  };
  while (read(sizeof(uint32_t))) {
    const size_t size = LoadBigEndian<uint32_t>(buffer.data());
    if (!read(size)) return;
    const std::string answer = Answer(job, {buffer.data(), size});
    if (send(client.get(), answer.data(), answer.size(), MSG_NOSIGNAL) < 0) return;
  }
}

}  // namespace

Outcome Discard(const Job& job) {
  const Descriptor listener(socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in address = SocketAddressOf(job.address());
  const int on = 1;
  PCHECK(setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0);
  PCHECK(setsockopt(listener.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0);
  PCHECK(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0);
  PCHECK(listen(listener.get(), SOMAXCONN) == 0);
  while (true) {
    const int client = accept(listener.get(), nullptr, nullptr);
    PCHECK(client >= 0);
    std::thread([&job, client] { Serve(job, Descriptor(client)); }).detach();
  }
}

}  // namespace kelek::bench
