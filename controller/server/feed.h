#ifndef KELEK_CONTROLLER_SERVER_FEED_H_
#define KELEK_CONTROLLER_SERVER_FEED_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/generator.h"
#include "base/rpc/types.h"
#include "controller/replica.h"
#include "metadata/image.h"
#include "metadata/snapshot.h"

namespace kelek::controller {

struct FeedPosition {
  std::string history_id;
  uint64_t offset = 0;
};

struct FeedOptions {
  bool stop_when_current = false;
  bool include_secrets = false;
};

// Sends committed changes to brokers and watchers, each at its own pace. It keeps a bounded tail of
// them; a subscriber that is behind the tail gets a snapshot instead, so none costs more than an
// image and a message or two. Standbys keep the tail too, so that a failover needs no snapshots.
// Thread-safe.
class Feed {
 public:
  static constexpr size_t kDefaultTailBytes = size_t{32} << 20;

  explicit Feed(size_t max_tail_bytes = kDefaultTailBytes) : max_tail_bytes_(max_tail_bytes) {}

  void Restart(const metadata::Image& image);
  void Publish(const metadata::Image& image, Updates updates);

  // Only an open feed has subscribers.
  void Open(std::string history_id);
  void Close(const rpc::Status& farewell);

  // Whether a reader there has had changes that this feed lacks. Subscribing would take it back.
  bool IsBehind(const FeedPosition& position);

  // Whether the stream has been sent all that there was when it subscribed.
  bool HasCaughtUp(const rpc::Stream* stream);

  // False if the feed is closed. Call Pump whenever the stream has drained, and Unsubscribe when
  // it has ended.
  [[nodiscard]] bool Subscribe(std::shared_ptr<rpc::Stream> stream, const FeedPosition& from,
                               FeedOptions options);
  void Pump(const rpc::Stream* stream);
  void Unsubscribe(const rpc::Stream* stream);

 private:
  struct Delta {
    uint64_t offset = 0;
    bool more = false;
    bool has_secrets = false;
    std::string changes;
  };

  struct Snapshot {
    Generator<metadata::KeyedRecord> records;
    uint64_t offset = 0;
    bool begun = false;
  };

  struct Subscriber {
    std::shared_ptr<rpc::Stream> stream;
    bool include_secrets = false;
    bool stop_when_current = false;
    uint64_t current_at = 0;  // The feed's offset when it subscribed.
    bool has_caught_up = false;
    uint64_t next_delta = 0;  // Deltas are numbered from the first ever published.
    std::optional<Snapshot> snapshot;
    std::optional<uint64_t> sent;  // The offset that it has whole, unless a message is to follow.
  };

  uint64_t end_delta() const { return first_delta_ + tail_.size(); }
  void StartSnapshot(Subscriber& subscriber) const;
  void Pump(Subscriber& subscriber) const;
  std::string NextOfSnapshot(Subscriber& subscriber) const;
  std::string NextDeltas(Subscriber& subscriber) const;

  const size_t max_tail_bytes_;
  std::mutex mutex_;
  metadata::Image image_;
  std::optional<std::string> history_id_;  // While open.
  std::deque<Delta> tail_;
  size_t tail_bytes_ = 0;
  uint64_t first_delta_ = 0;
  uint64_t resumable_from_ = 0;  // The tail has everything after this offset.
  std::map<const rpc::Stream*, Subscriber> subscribers_;
};

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_SERVER_FEED_H_
