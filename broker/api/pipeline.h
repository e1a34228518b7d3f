#ifndef KELEK_BROKER_API_PIPELINE_H_
#define KELEK_BROKER_API_PIPELINE_H_

#include <absl/container/flat_hash_set.h>

#include <cstddef>

#include "proto/kafka/produce.h"

namespace kelek::broker {

// Where the batches end that idempotent producers have sent on one connection.
class Pipeline {
 public:
  // Past this many, all are forgotten.
  static constexpr size_t kMaxEnds = 25'000;

  // Returns whether the batch starts where another ended. That end is then used up, so a batch that
  // is sent again follows nothing, unless the one before it was sent again too.
  bool Add(const kafka::ProduceRequest::Topic& topic,
           const kafka::ProduceRequest::Partition& partition);

 private:
  // Hashes, since a client may make a name long. A collision costs a retry.
  absl::flat_hash_set<size_t> ends_;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_API_PIPELINE_H_
