#ifndef KELEK_BROKER_CLUSTER_CONTROLLER_LINK_H_
#define KELEK_BROKER_CLUSTER_CONTROLLER_LINK_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "base/worker_pool.h"
#include "metadata/follower.h"
#include "proto/quorum_client.h"

namespace kelek::v1 {
class BrokerLoad;
class Lease;
}  // namespace kelek::v1

namespace kelek::broker {

// Registers a broker, keeps its lease and follows the metadata, through elections and restores.
// Heartbeats go out on the endpoint's thread, and images are applied on a thread of the link's own.
// It halts the process if the controller refuses the broker for good. Thread-safe.
class ControllerLink {
 public:
  struct Options {
    metadata::Broker broker;
    std::string cluster_id;  // Empty if any will do.
    Millis heartbeat_interval{};
    int64_t clean_epoch = 0;  // The broker epoch of the last run, if it stopped cleanly.
    std::function<void(v1::BrokerLoad&)> report_load{};  // It must not wait.
  };

  // Gets each image from the first that holds this process's registration. When it first returns,
  // the link asks for the broker to be unfenced. An error halts the process.
  using ImageCallback =
      std::function<Result<>(const metadata::Image&, const std::string& history_id, bool fenced)>;

  ControllerLink(rpc::Endpoint& endpoint, QuorumClient& quorum, Options options,
                 ImageCallback on_image);

  void Start();
  // Asks to be fenced, so that its leaders move, and waits for that. False if it did not happen.
  bool Leave(Duration patience);
  // Call before the endpoint stops. No callback runs after it.
  void Stop();

  // -1 until the broker is registered.
  int64_t broker_epoch() const;
  // While this holds, no controller fences the broker for its silence.
  bool has_lease() const { return Now() < lease_end_.load(); }

 private:
  struct Position {
    std::string history_id;
    uint64_t offset = 0;
  };

  // On the endpoint's thread.
  void Register();
  void OnRegistrationRefused(const kafka::Refusal& refusal);
  void OpenSession();
  void OnMessage(const std::string& bytes);
  bool GoesBack(const v1::Update& update) const;
  void OnLease(const v1::Lease& lease);
  void OnClosed(const rpc::Status& status);
  void Tick();

  void Apply(const v1::Update& update, size_t bytes);
  // These need `mutex_`.
  void AskForLease(const Position& position);
  void SendHeartbeat(const Position& position, uint64_t sequence);

  rpc::Endpoint& endpoint_;
  QuorumClient& quorum_;
  const ImageCallback on_image_;
  const Millis heartbeat_interval_;
  const std::function<void(v1::BrokerLoad&)> report_load_;

  // For the endpoint's thread alone.
  int failures_ = 0;
  Instant duplicate_since_ = kNever;
  Instant unanswered_since_ = kNever;
  bool dropping_updates_ = false;
  Duration lease_duration_;
  uint64_t sequence_ = 0;
  std::map<uint64_t, Instant> sent_at_;  // Of the heartbeats that await a lease.
  Position received_;  // Of the last complete update, which may still wait to be applied.
  std::set<std::string> ended_histories_;

  std::atomic<Instant> lease_end_{};

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  metadata::Broker broker_;
  std::string cluster_id_;
  int64_t clean_epoch_;
  std::shared_ptr<rpc::Stream> session_;
  Position applied_;
  size_t queued_bytes_ = 0;
  bool ready_ = false;
  bool fenced_ = true;
  bool leaving_ = false;
  bool stopped_ = false;

  // For the applier alone.
  metadata::Follower follower_;
  bool following_ = false;

  WorkerPool applier_;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_CLUSTER_CONTROLLER_LINK_H_
