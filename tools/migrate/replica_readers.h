#ifndef KELEK_TOOLS_MIGRATE_REPLICA_READERS_H_
#define KELEK_TOOLS_MIGRATE_REPLICA_READERS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "base/host_port.h"
#include "base/result.h"
#include "broker/net/peer_connection.h"
#include "tools/migrate/kafka_directories.h"
#include "tools/migrate/record_comparison.h"

// The two ways in which `migrate verify` reads a replica: from its broker, or from Kafka's files.
namespace kelek::migrate {

// A broker of either cluster, on the first of its listeners that answers. For one thread at a time.
class BrokerClient {
 public:
  BrokerClient(const std::vector<HostPort>& listeners, const broker::PeerSecurity& security,
               Duration timeout);

  // Only for requests that change nothing, as one may be sent more than once.
  template <typename Request>
  Result<typename Request::Response> Ask(const Request& request, int16_t version) {
    Result<typename Request::Response> response = Fail("the broker is not running");
    for (size_t tried = 0; tried < connections_.size(); ++tried) {
      response = connections_[current_]->Ask(request, version, timeout_);
      if (response) break;
      current_ = (current_ + 1) % connections_.size();
    }
    return response;
  }

 private:
  std::vector<std::unique_ptr<broker::PeerConnection>> connections_;
  size_t current_ = 0;
  Duration timeout_;
};

struct ReplicaBounds {
  int64_t start = 0;
  int64_t end = 0;  // From a broker, the high watermark.
  std::optional<int64_t> last_stable;

  bool operator==(const ReplicaBounds&) const = default;
};

// The replica need not be the leader. The client must outlive the stream.
Result<ReplicaBounds> AskBounds(BrokerClient& client, const PartitionName& partition);
BatchStream FetchFrom(BrokerClient& client, PartitionName partition, int64_t offset);

Result<ReplicaBounds> BoundsOfFiles(const KafkaLog& log, const std::vector<KafkaSegment>& segments);
BatchStream ReadFiles(std::vector<KafkaSegment> segments);

}  // namespace kelek::migrate

#endif  // KELEK_TOOLS_MIGRATE_REPLICA_READERS_H_
