#include "tools/node/dev_readiness.h"

#include <fmt/format.h>

#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/socket.h"
#include "broker/auth/peer_login.h"
#include "broker/net/peer_connection.h"
#include "proto/kafka/metadata.h"
#include "security/fetch.h"

namespace kelek::node {
namespace {

constexpr Seconds kProbePatience{2};
constexpr int16_t kProbeMetadataVersion = 9;

Result<> CheckListsBrokers(const broker::Options& asked, std::set<int32_t> expected) {
  KELEK_ASSIGN(broker::PeerSecurity login, broker::PeerSecurityOf(asked.to_brokers));
  broker::PeerConnection connection(asked.listeners.front().advertised, "kelek-dev",
                                    std::move(login));
  const kafka::MetadataRequest request = {.topics = std::vector<kafka::MetadataRequest::Topic>(),
                                          .allow_auto_topic_creation = false};
  KELEK_ASSIGN(const auto response, connection.Ask(request, kProbeMetadataVersion, kProbePatience));
  for (const auto& listed : response.brokers) {
    if (expected.erase(listed.node_id) > 0) continue;
    // One that somebody started by hand may stay. One of an earlier run is about to be fenced.
    if (RefusesConnections({listed.host, static_cast<uint16_t>(listed.port)}, kProbePatience)) {
      return Fail("broker {} still lists broker {}", asked.node_id, listed.node_id);
    }
  }
  if (expected.empty()) return {};
  return Fail("broker {} does not list broker {}", asked.node_id, *expected.begin());
}

}  // namespace

Result<> CheckClusterIsReady(std::span<const Config> nodes) {
  std::set<int32_t> brokers;
  for (const Config& node : nodes) {
    const auto answer =
        security::Run({.url = fmt::format("http://{}/readyz", node.http->ToString())});
    if (!answer) return Fail("node {}: {}", node.node_id, answer.error().message);
    if (node.broker) brokers.insert(node.node_id);
  }
  for (const Config& node : nodes) {
    if (node.broker) KELEK_TRY(CheckListsBrokers(*node.broker, brokers));
  }
  return {};
}

}  // namespace kelek::node
