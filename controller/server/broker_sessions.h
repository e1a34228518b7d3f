#ifndef KELEK_CONTROLLER_SERVER_BROKER_SESSIONS_H_
#define KELEK_CONTROLLER_SERVER_BROKER_SESSIONS_H_

#include <expected>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/worker_pool.h"
#include "controller/leases.h"
#include "controller/server/load_history.h"
#include "controller/server/wiring.h"
#include "proto/brokers.pb.h"

namespace kelek::controller {

// Serves BrokerSession. Heartbeats go to the commit loop ahead of its queue, so admin work cannot
// delay them or their leases. Thread-safe.
class BrokerSessions {
 public:
  struct Progress {
    metadata::BrokerId id = 0;
    uint64_t applied_offset = 0;
    Instant last_heard;
    std::optional<Instant> last_caught_up;
  };

  explicit BrokerSessions(const Wiring& wiring);

  // Dials each live broker that has no session, to learn whether it has crashed. Call it often.
  void ProbeAbsent();
  // Names the voters to every broker. One that waited for its next lease could be left knowing
  // only voters that have gone.
  void AnnounceVoters() const;
  // Of each broker that has a session.
  std::vector<Progress> AllProgress() const;
  // Call it every LoadHistory::kInterval.
  void SampleLoad();
  v1::DescribeLoadResponse DescribeLoad() const;
  // Before the endpoint and the node are destroyed.
  void Stop() { prober_.Stop(); }

 private:
  struct Session {
    std::shared_ptr<rpc::Stream> stream;
    rpc::Caller caller;
    std::optional<Progress> progress;  // From its first heartbeat on.
    std::optional<LoadHistory::Report> load{};
  };

  // The newest of a broker's heartbeats that are on their way to the loop.
  struct Unreported {
    BrokerReport report;
    std::shared_ptr<rpc::Stream> lease_for;  // Null if none of them asked for one.
    uint64_t sequence = 0;
  };

  void OnHeartbeat(const std::shared_ptr<Session>& session, const std::string& bytes);
  std::expected<void, rpc::Status> Begin(const std::shared_ptr<Session>& session,
                                         const v1::Heartbeat& heartbeat);
  void Report(Session& session, const BrokerReport& report, uint64_t sequence,
              uint64_t committed_offset);
  // On the Raft node's thread.
  void DeliverReports();
  void GrantLease(rpc::Stream& stream, uint64_t sequence) const;
  void OnClosed(const std::shared_ptr<Session>& session);
  void Probe();
  bool HasSession(BrokerId id) const;

  const Wiring wiring_;
  mutable std::mutex mutex_;
  std::map<BrokerId, std::shared_ptr<Session>> sessions_;
  std::map<BrokerId, Unreported> unreported_;
  LoadHistory load_history_;
  WorkerPool prober_{"probe", 1, 1};
};

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_SERVER_BROKER_SESSIONS_H_
