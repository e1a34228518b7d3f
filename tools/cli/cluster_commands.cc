#include "tools/cli/cluster_commands.h"

#include <fmt/format.h>

#include "metadata/features.h"
#include "proto/admin.pb.h"
#include "tools/cli/admin.h"
#include "tools/cli/output.h"
#include "tools/cli/table.h"

namespace kelek::cli {
namespace {

Outcome<> ListBrokers(const Arguments& /*arguments*/) {
  KELEK_ASSIGN(const auto response, Call<v1::ListBrokersResponse>(v1::ListBrokersRequest()));
  return Show(response, [&] {
    Table table({"ID", "STATE", "RACK", "EPOCH", "LISTENERS"});
    for (const v1::Broker& broker : response.brokers()) {
      std::vector<std::string> listeners;
      for (const v1::Listener& listener : broker.listeners()) {
        const HostPort address = {listener.host(), static_cast<uint16_t>(listener.port())};
        listeners.push_back(listener.name() + "://" + address.ToString());
      }
      table.Add({std::to_string(broker.id()), broker.fenced() ? "fenced" : "live", broker.rack(),
                 std::to_string(broker.epoch()), fmt::to_string(fmt::join(listeners, ","))});
    }
    table.Print();
  });
}

Outcome<> UnregisterBroker(const Arguments& arguments) {
  v1::UnregisterBrokerRequest request;
  KELEK_ASSIGN(const int32_t id, ParseId("ID", arguments[0]));
  request.set_broker_id(id);
  KELEK_ASSIGN(const auto response, Call<v1::UnregisterBrokerResponse>(request));
  return ShowChange(response, fmt::format("Unregistered broker {}", id));
}

void PrintQuorum(const v1::DescribeQuorumResponse& quorum) {
  Table facts({"Cluster", quorum.cluster_id()});
  facts.Add({"History", quorum.history_id()});
  facts.Add({"Leader", fmt::format("{}, in term {}", quorum.leader_id(), quorum.term())});
  facts.Add(
      {"Log", fmt::format("from {}, committed to {}, snapshot at {}", quorum.log_start_offset(),
                          quorum.committed_offset(), quorum.snapshot_offset())});
  facts.Print();
  fmt::print("\n");

  Table table({"ID", "ROLE", "ADDRESS", "OFFSET", "LAG", "HEARD", "DIRECTORY"});
  for (const v1::QuorumMember& member : quorum.members()) {
    table.Add(
        {std::to_string(member.id()), Spelled(v1::QuorumMember::Role_Name(member.role())),
         member.address(), std::to_string(member.offset()), std::to_string(member.lag()),
         member.last_contact_ms() < 0 ? "never" : fmt::format("{}ms", member.last_contact_ms()),
         member.directory_id()});
  }
  table.Print();
}

Outcome<> QuorumStatus(const Arguments& /*arguments*/) {
  KELEK_ASSIGN(const auto response, Call<v1::DescribeQuorumResponse>(v1::DescribeQuorumRequest()));
  return Show(response, [&] { PrintQuorum(response); });
}

// `arguments` are an id and an address, as far as the request takes and was given them.
template <typename Request, typename Response>
Outcome<> ChangeQuorum(const Arguments& arguments, std::string_view done) {
  Request request;
  if (!arguments.empty()) {
    KELEK_ASSIGN(const int32_t id, ParseId("ID", arguments[0]));
    request.set_node_id(id);
  }
  if constexpr (requires { request.address(); }) {
    if (arguments.size() > 1) request.set_address(arguments[1]);
  }
  KELEK_ASSIGN(const auto response, Call<Response>(request, /*slow=*/true));
  return ShowChange(response, done);
}

Outcome<> AddVoter(const Arguments& arguments) {
  return ChangeQuorum<v1::AddVoterRequest, v1::AddVoterResponse>(
      arguments, fmt::format("Node {} is a voter", arguments[0]));
}

Outcome<> RemoveVoter(const Arguments& arguments) {
  return ChangeQuorum<v1::RemoveVoterRequest, v1::RemoveVoterResponse>(
      arguments, fmt::format("Node {} is not in the quorum", arguments[0]));
}

Outcome<> ReplaceVoter(const Arguments& arguments) {
  return ChangeQuorum<v1::ReplaceVoterRequest, v1::ReplaceVoterResponse>(
      arguments, fmt::format("Node {} votes again", arguments[0]));
}

Outcome<> Transfer(const Arguments& arguments) {
  return ChangeQuorum<v1::TransferLeadershipRequest, v1::TransferLeadershipResponse>(
      arguments, arguments.empty() ? "Another voter leads" : "Node " + arguments[0] + " leads");
}

Outcome<> DescribeFeatures(const Arguments& /*arguments*/) {
  KELEK_ASSIGN(const auto response,
               Call<v1::DescribeFeaturesResponse>(v1::DescribeFeaturesRequest()));
  const auto spell = [](const v1::VersionRange& range) {
    return range.max() == 0 ? "unknown" : fmt::format("{}-{}", range.min(), range.max());
  };
  return Show(response, [&] {
    Table table({"FEATURE", "LEVEL", "NODE", "SUPPORTS"});
    for (const v1::Feature& feature : response.features()) {
      const std::string level = std::to_string(feature.finalized_level());
      table.Add({feature.name(), level, "all", spell(feature.supported())});
      for (const v1::Feature::Node& node : feature.nodes()) {
        table.Add({feature.name(), level, fmt::format("{} {}", node.role(), node.id()),
                   spell(node.supported())});
      }
    }
    table.Print();
  });
}

Outcome<> UpgradeFeature(const Arguments& arguments) {
  v1::UpdateFeatureRequest request;
  request.set_name(std::string(metadata::kMetadataVersionFeature));
  if (!arguments.empty()) {
    KELEK_ASSIGN(const int32_t level, ParseId("LEVEL", arguments[0]));
    request.set_level(level);
  }
  KELEK_ASSIGN(const auto response, Call<v1::UpdateFeatureResponse>(request));
  return ShowChange(response, fmt::format("{} is {}", request.name(), response.finalized_level()));
}

}  // namespace

Commands ClusterCommands() {
  return {
      {"broker list",
       "",
       "Lists the registered brokers.",
       QueryFlags(),
       {"broker list"},
       ListBrokers},
      {"broker unregister",
       "ID",
       "Forgets a broker that is fenced.",
       ChangeFlags(),
       {"broker unregister 4"},
       UnregisterBroker},
      {"feature describe",
       "",
       "Shows metadata.version, and the levels that each node supports.",
       QueryFlags(),
       {"feature describe"},
       DescribeFeatures},
      {"feature upgrade",
       "[LEVEL]",
       "Raises metadata.version, by default to the latest.\nIt cannot be lowered again.",
       ChangeFlags(),
       {"feature upgrade", "feature upgrade 2 --validate-only"},
       UpgradeFeature},
      {"quorum status",
       "",
       "Shows the leader, and how far each node has followed.",
       QueryFlags(),
       {"quorum status --controller=c1:9093,c2:9093"},
       QuorumStatus},
      {"quorum add",
       "ID HOST:PORT",
       "Makes a running controller a voter, once it has caught up.",
       QueryFlags(),
       {"quorum add 4 c4:9093"},
       AddVoter},
      {"quorum remove",
       "ID",
       "Takes a controller out of the quorum.",
       QueryFlags(),
       {"quorum remove 4"},
       RemoveVoter},
      {"quorum replace",
       "ID [HOST:PORT]",
       "Gives a voter's seat to its new disk or address.",
       QueryFlags(),
       {"quorum replace 2", "quorum replace 2 c5:9093"},
       ReplaceVoter},
      {"quorum transfer",
       "[ID]",
       "Moves the leadership to another voter.",
       QueryFlags(),
       {"quorum transfer 3"},
       Transfer},
  };
}

}  // namespace kelek::cli
