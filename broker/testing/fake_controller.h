#ifndef KELEK_BROKER_TESTING_FAKE_CONTROLLER_H_
#define KELEK_BROKER_TESTING_FAKE_CONTROLLER_H_

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/rpc/endpoint.h"
#include "metadata/image.h"
#include "proto/admin.pb.h"
#include "proto/kafka/error_code.h"

namespace kelek::broker {

// Speaks the controller's side of gRPC to one broker, and decides almost nothing. Thread-safe.
class FakeController {
 public:
  static constexpr char kClusterId[] = "test-cluster";

  FakeController();
  ~FakeController() { Stop(); }

  HostPort address() const { return {"127.0.0.1", port_}; }

  // Returns once the broker has applied them, if it has a session.
  void Commit(const std::vector<v1::Record>& records);
  // Ends the session with an error.
  void HangUp(kafka::ErrorCode code);
  // Sends a snapshot of all but the last `records`, as a controller that was replaced would have
  // it.
  void SendOldSnapshot(size_t records);
  // Sends a snapshot of another history, with these records besides, as after a restore.
  void SwitchHistory(std::string history_id, const std::vector<v1::Record>& records = {});
  void RefuseRegistrations(kafka::ErrorCode code);
  void Stop() { endpoint_.Stop(); }

  std::vector<v1::Broker> registrations();
  // The first of each session.
  std::vector<v1::Heartbeat> openings();
  std::vector<v1::IsrChange> isr_changes();
  std::vector<v1::ReplicaReport> reports();

  // A topic whose partitions all have these brokers, and the first as leader and only ISR member.
  static std::vector<v1::Record> Topic(Uuid id, std::string_view name, int32_t partitions,
                                       const metadata::Configs& configs = {},
                                       const std::vector<int32_t>& replicas = {1},
                                       int32_t leader_epoch = 0);
  // A partition of such a topic.
  static v1::Record Placement(Uuid topic, const metadata::Partition& partition);

 private:
  template <typename Request, typename Handle>
  void Serve(Handle handle);
  void ServeAdmin();
  void OnHeartbeat(const std::shared_ptr<rpc::Stream>& stream, const v1::Heartbeat& heartbeat);
  void Append(const std::vector<v1::Record>& records);
  void SendUpdate(size_t from, size_t to);
  void AnswerWhatIsApplied();

  std::mutex mutex_;
  std::string history_id_ = "history";
  std::vector<v1::Record> log_;
  std::vector<v1::Broker> registrations_;
  std::vector<v1::Heartbeat> openings_;
  std::vector<v1::IsrChange> isr_changes_;
  std::vector<v1::ReplicaReport> reports_;
  std::optional<kafka::ErrorCode> refusal_;
  std::vector<std::shared_ptr<rpc::Stream>> streams_seen_;
  std::shared_ptr<rpc::Stream> session_;
  uint64_t applied_ = 0;
  int64_t next_producer_id_ = 0;
  std::vector<std::move_only_function<void()>> held_replies_;
  rpc::Endpoint endpoint_;
  uint16_t port_ = 0;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_TESTING_FAKE_CONTROLLER_H_
