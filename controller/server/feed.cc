#include "controller/server/feed.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

#include "metadata/records.h"
#include "proto/records.pb.h"

namespace kelek::controller {
namespace {

// Small enough that building one holds up neither heartbeats nor commits.
constexpr size_t kMessageBytes = size_t{256} << 10;

std::string WithoutSecrets(const std::string& changes) {
  v1::Update update;
  CHECK(update.ParseFromString(changes));
  metadata::RemoveSecrets(update);
  return update.SerializeAsString();
}

}  // namespace

void Feed::Restart(const metadata::Image& image) {
  const std::lock_guard lock(mutex_);
  CHECK(subscribers_.empty());
  image_ = image;
  tail_.clear();
  tail_bytes_ = 0;
  resumable_from_ = image.offset;
}

void Feed::Publish(const metadata::Image& image, Updates updates) {
  metadata::Image previous = image;  // Freed after the lock is released.
  const std::lock_guard lock(mutex_);
  std::swap(image_, previous);
  const bool has_secrets = image.scram_credentials != previous.scram_credentials;
  if (updates.empty()) updates.emplace_back();
  for (std::string& changes : updates) {
    tail_bytes_ += sizeof(Delta) + changes.size();
    tail_.push_back({image.offset, &changes != &updates.back(), has_secrets, std::move(changes)});
  }
  for (; tail_bytes_ > max_tail_bytes_; tail_.pop_front()) {
    tail_bytes_ -= sizeof(Delta) + tail_.front().changes.size();
    resumable_from_ = tail_.front().offset;
    ++first_delta_;
  }
  for (auto& [stream, subscriber] : subscribers_) Pump(subscriber);
}

void Feed::Open(std::string history_id) {
  const std::lock_guard lock(mutex_);
  history_id_ = std::move(history_id);
}

void Feed::Close(const rpc::Status& farewell) {
  const std::lock_guard lock(mutex_);
  history_id_.reset();
  for (auto& [stream, subscriber] : subscribers_) subscriber.stream->Close(farewell);
  subscribers_.clear();
}

bool Feed::IsBehind(const FeedPosition& position) {
  const std::lock_guard lock(mutex_);
  return position.history_id == history_id_ && position.offset > image_.offset;
}

bool Feed::HasCaughtUp(const rpc::Stream* stream) {
  const std::lock_guard lock(mutex_);
  const auto found = subscribers_.find(stream);
  return found != subscribers_.end() && found->second.has_caught_up;
}

bool Feed::Subscribe(std::shared_ptr<rpc::Stream> stream, const FeedPosition& from,
                     FeedOptions options) {
  const std::lock_guard lock(mutex_);
  if (!history_id_) return false;
  Subscriber& subscriber = subscribers_[stream.get()];
  subscriber.stream = std::move(stream);
  subscriber.include_secrets = options.include_secrets;
  subscriber.stop_when_current = options.stop_when_current;
  subscriber.current_at = image_.offset;
  if (from.history_id == *history_id_ && from.offset >= resumable_from_ &&
      from.offset <= image_.offset) {
    const auto next = std::ranges::upper_bound(tail_, from.offset, {}, &Delta::offset);
    subscriber.next_delta = first_delta_ + (next - tail_.begin());
    subscriber.sent = from.offset;
  } else {
    StartSnapshot(subscriber);
  }
  Pump(subscriber);
  return true;
}

void Feed::Pump(const rpc::Stream* stream) {
  const std::lock_guard lock(mutex_);
  if (const auto found = subscribers_.find(stream); found != subscribers_.end())
    Pump(found->second);
}

void Feed::Unsubscribe(const rpc::Stream* stream) {
  const std::lock_guard lock(mutex_);
  subscribers_.erase(stream);
}

void Feed::StartSnapshot(Subscriber& subscriber) const {
  subscriber.snapshot = {.records = metadata::SnapshotOf(image_), .offset = image_.offset};
  subscriber.next_delta = end_delta();
  subscriber.sent.reset();
}

// One message at a time: whatever is committed while it is on its way goes into the next.
void Feed::Pump(Subscriber& subscriber) const {
  const auto is_done = [&] {
    subscriber.has_caught_up |= subscriber.sent >= subscriber.current_at;
    return subscriber.has_caught_up && subscriber.stop_when_current;
  };
  if (!is_done() && subscriber.stream->queued_bytes() == 0) {
    if (!subscriber.snapshot && subscriber.next_delta < first_delta_) StartSnapshot(subscriber);
    if (subscriber.snapshot) {
      subscriber.stream->Send(NextOfSnapshot(subscriber));
    } else if (subscriber.next_delta < end_delta()) {
      subscriber.stream->Send(NextDeltas(subscriber));
    }
  }
  if (is_done()) subscriber.stream->Close({});
}

std::string Feed::NextOfSnapshot(Subscriber& subscriber) const {
  Snapshot& snapshot = *subscriber.snapshot;
  v1::Update update;
  update.set_history_id(*history_id_);
  update.set_offset(snapshot.offset);
  update.set_reset(!std::exchange(snapshot.begun, true));
  v1::Change& change = *update.add_changes();
  change.set_action("Snapshot");
  size_t bytes = 0;
  for (metadata::KeyedRecord& next : snapshot.records) {
    if (!subscriber.include_secrets) metadata::RemoveSecrets(*next.record);
    bytes += next.record->ByteSizeLong();
    *change.add_records() = *std::move(next.record);
    update.set_more(bytes >= kMessageBytes);
    if (update.more()) return update.SerializeAsString();
  }
  subscriber.sent = snapshot.offset;
  subscriber.snapshot.reset();
  return update.SerializeAsString();
}

// Protobuf merges messages that are joined end to end, so the changes are not parsed here.
std::string Feed::NextDeltas(Subscriber& subscriber) const {
  std::string message;
  v1::Update header;
  header.set_history_id(*history_id_);
  do {
    const Delta& delta = tail_[subscriber.next_delta++ - first_delta_];
    if (delta.has_secrets && !subscriber.include_secrets) {
      message += WithoutSecrets(delta.changes);
    } else {
      message += delta.changes;
    }
    header.set_offset(delta.offset);
    header.set_more(delta.more);
  } while (message.size() < kMessageBytes && subscriber.next_delta < end_delta());
  subscriber.sent = header.more() ? std::nullopt : std::optional(header.offset());
  header.AppendToString(&message);
  return message;
}

}  // namespace kelek::controller
