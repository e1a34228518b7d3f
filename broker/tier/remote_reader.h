#ifndef KELEK_BROKER_TIER_REMOTE_READER_H_
#define KELEK_BROKER_TIER_REMOTE_READER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "base/worker_pool.h"
#include "broker/log/log.h"
#include "broker/log/scanner.h"
#include "broker/tier/load_cache.h"
#include "broker/tier/object_store.h"
#include "broker/tier/segment_object.h"

namespace kelek::broker {

// Reads tiered segments. It never waits for the store: it answers from its cache, or starts loading
// on threads of its own and gives nothing, and the caller asks again. A damaged object is refused
// with CORRUPT_MESSAGE, and every other failure with KAFKA_STORAGE_ERROR. Thread-safe.
class RemoteReader {
 public:
  // A caller that got nothing may have been turned away, so it asks again this soon at the latest.
  static constexpr Millis kPollInterval{25};

  struct Counters {
    uint64_t requests = 0;  // To the store.
    uint64_t bytes = 0;
    uint64_t errors = 0;
    uint64_t cached_bytes = 0;
  };

  // Up to `count` segments of a partition, from the first that ends after `offset`.
  using Catalog = std::function<std::vector<StoredSegment>(int64_t offset, size_t count)>;
  // Runs on one of the reader's threads when a load has ended.
  using Wake = std::function<void()>;

  // A null store refuses every read.
  RemoteReader(ObjectStore* store, RemoteReadOptions options);
  ~RemoteReader() { Stop(); }

  // As Log::Read, for an offset below the local start of `bounds`. The region is in memory.
  kafka::OrRefusal<std::optional<Log::Slice>> Read(const Catalog& catalog,
                                                   const Log::Bounds& bounds, int64_t offset,
                                                   Reach reach, Log::ReadLimit limit,
                                                   const Wake& wake);
  // Takes the search as far as it can, and says whether it is done. It may decompress.
  kafka::OrRefusal<bool> Search(const Catalog& catalog, TimeSearch& search);

  // Cancels the loads, and joins the threads.
  void Stop();
  Counters counters() const;

 private:
  struct LoadedBlock;
  using Indexes = LoadCache<ObjectIndex>;
  using Blocks = LoadCache<LoadedBlock>;

  // These give null until it has arrived. `lead` is the read-ahead's window in blocks, or 0.
  Result<Indexes::Value> IndexOf(const StoredSegment& segment, bool is_ahead, const Wake& wake);
  Result<Blocks::Value> BlockOf(const StoredSegment& segment, const ObjectIndex::Block& block,
                                int lead, const Wake& wake);
  void ReadAhead(std::span<const StoredSegment> segments, int64_t from, int64_t to, int count);
  Result<bool> SearchSegment(const StoredSegment& segment, TimeSearch& search);

  template <typename T, typename Load>
  void Start(LoadCache<T>& cache, LoadCache<T>::Key key, size_t bytes, Load load);
  void NoteFailure(const Error& error);

  ObjectStore* const store_;
  Indexes indexes_;
  Blocks blocks_;
  std::atomic<uint64_t> requests_ = 0;
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<uint64_t> errors_ = 0;
  std::atomic<Instant> quiet_until_ = Instant::min();
  std::stop_source stop_;
  WorkerPool pool_;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_TIER_REMOTE_READER_H_
