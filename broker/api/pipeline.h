#ifndef KELEK_BROKER_API_PIPELINE_H_
#define KELEK_BROKER_API_PIPELINE_H_

#include <absl/container/flat_hash_set.h>

#include <cstddef>
#include <mutex>
#include <optional>

#include "proto/kafka/produce.h"

namespace kelek::broker {

// The idempotent batches that one connection has brought, and that were not acknowledged: they are
// under way, or their producers may send them again. For any thread.
class Pipeline {
 public:
  // Past this many, all are forgotten.
  static constexpr size_t kMaxBatches = 25'000;

  struct Place {
    bool follows_unacknowledged = false;
    std::optional<size_t> end{};
  };

  // A batch takes the place of the one that it follows. So when it is sent again it follows
  // nothing, unless that one was sent again too.
  Place Add(const kafka::ProduceRequest::Topic& topic,
            const kafka::ProduceRequest::Partition& partition);
  void OnAcknowledged(const Place& place);

 private:
  std::mutex mutex_;
  // For each batch, a hash of its partition, producer and next sequence. A collision costs a retry.
  absl::flat_hash_set<size_t> ends_;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_API_PIPELINE_H_
