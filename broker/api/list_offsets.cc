#include "proto/kafka/list_offsets.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>

#include "broker/api/apis.h"
#include "broker/api/registry.h"
#include "broker/cluster/replicas.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using kafka::ListOffsetsRequest;
using kafka::ListOffsetsResponse;

// Negative timestamps ask for places in the log. -5 and -6 are about tiered storage, so we have
// none.
constexpr int64_t kLatest = -1;
constexpr int64_t kEarliest = -2;
constexpr int64_t kMaxTimestamp = -3;
constexpr int64_t kEarliestLocal = -4;
// The first version that has -1, -2 and so on.
constexpr auto kFirstVersions = std::to_array<int16_t>({1, 1, 7, 8, 9, 11});

// Nothing if it would have to wait for the disk and may not.
kafka::OrRefusal<std::optional<TimedOffset>> Find(const Replicas& replicas,
                                                  const Replicas::NamedTopic& named,
                                                  const ListOffsetsRequest::Partition& asked,
                                                  int16_t version, Io io) {
  const int64_t time = asked.timestamp;
  if (time < -std::ssize(kFirstVersions) || (time < 0 && version < kFirstVersions[-time - 1])) {
    return kafka::Refuse(kUnsupportedVersion, "This version has no timestamp {}.", time);
  }
  KELEK_ASSIGN(const Replicas::Led led,
               replicas.FindLed(named, asked.partition_index, asked.current_leader_epoch));
  const bool searches = time >= 0 || time == kMaxTimestamp;
  if (io == Io::kCachedOnly && (searches || !led.log->is_open())) return std::nullopt;
  KELEK_TRY(led.log->Open(named.settings.log));

  if (time >= 0) return led.log->FindTimestamp(time);
  switch (time) {
    case kLatest:
      return TimedOffset{.offset = led.log->bounds().high_watermark,
                         .leader_epoch = led.partition.leader_epoch};
    case kEarliest:
    case kEarliestLocal:
      return TimedOffset{.offset = led.log->bounds().start_offset};
    case kMaxTimestamp:
      return led.log->FindMaxTimestamp();
    default:
      return TimedOffset{};
  }
}

// False, with no reply, if it would have to wait and may not.
bool TryToAnswer(const Replicas& replicas, Exchange<ListOffsetsRequest>& exchange, Io io) {
  size_t partitions = 0;
  absl::flat_hash_map<std::string, absl::flat_hash_map<int32_t, int>> mentions;
  for (const auto& topic : exchange.request.topics) {
    partitions += topic.partitions.size();
    if (io == Io::kCachedOnly && partitions > kMaxPartitionsOnLoop) return false;
    auto& of_topic = mentions[topic.name];
    for (const auto& asked : topic.partitions) ++of_topic[asked.partition_index];
  }

  const std::shared_ptr<const ClusterView> view = replicas.view();
  ListOffsetsResponse response;
  for (const auto& topic : exchange.request.topics) {
    const auto named = Replicas::FindTopic(*view, /*by_id=*/false, {}, topic.name);
    auto& of_topic = mentions[topic.name];
    auto& answers = response.topics.emplace_back(topic.name).partitions;
    for (const auto& asked : topic.partitions) {
      auto& answer = answers.emplace_back(asked.partition_index);
      if (of_topic[asked.partition_index] > 1) {
        answer.error_code = kInvalidRequest;
      } else if (const auto found = Find(replicas, named, asked, exchange.version, io); !found) {
        answer.error_code = found.error().code;
      } else if (const std::optional<TimedOffset>& place = *found) {
        answer.timestamp = place->timestamp;
        answer.offset = place->offset;
        answer.leader_epoch = place->leader_epoch;
      } else {
        return false;
      }
    }
  }
  exchange.Respond(response);
  return true;
}

}  // namespace

void AddListOffsets(Registry& registry, const Replicas& replicas, WorkerPool& pool) {
  registry.Add<ListOffsetsRequest>([&](Exchange<ListOffsetsRequest> exchange) {
    if (TryToAnswer(replicas, exchange, Io::kCachedOnly)) return;
    std::ignore = pool.Submit([&replicas, exchange = std::move(exchange)]() mutable {
      TryToAnswer(replicas, exchange, Io::kMayWait);
    });
  });
}

}  // namespace kelek::broker
