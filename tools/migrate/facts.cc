#include "tools/migrate/facts.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "metadata/configs.h"
#include "metadata/records.h"
#include "proto/kafka/describe_acls.h"
#include "proto/kafka/describe_client_quotas.h"
#include "proto/kafka/describe_configs.h"
#include "proto/kafka/describe_delegation_token.h"
#include "proto/kafka/describe_user_scram_credentials.h"
#include "proto/records.pb.h"
#include "tools/cli/output.h"
#include "tools/cli/table.h"
#include "tools/migrate/source_configs.h"

namespace kelek::migrate {
namespace {

using cli::Spelled;
using kafka::ErrorCode;

constexpr std::string_view kCluster = "clusters";
constexpr std::string_view kTopics = "topics";
constexpr std::string_view kAssignments = "assignments";
constexpr std::string_view kTopicConfigs = "topic configs";
constexpr std::string_view kBrokerConfigs = "broker configs";
constexpr std::string_view kAcls = "ACLs";
constexpr std::string_view kCredentials = "SCRAM credentials";
constexpr std::string_view kQuotas = "quotas";
constexpr std::string_view kTokens = "tokens";

constexpr int8_t kTopicResource = 2;
constexpr size_t kTopicsPerRequest = 1000;

// Unlike Quoted, it cuts nothing short, so that no two names look the same.
std::string Named(std::string_view name) { return fmt::format("{:?}", name); }

void AddAssignment(Facts& facts, std::string_view topic, int32_t index,
                   std::span<const int32_t> replicas) {
  facts[kAssignments][fmt::format("{}-{}", topic, index)] = "on " + cli::FormatIds(replicas);
}

void AddConfigs(Facts& facts, std::string_view kind, std::string_view owner,
                const metadata::Configs& configs) {
  for (const auto& [key, value] : configs) {
    facts[kind][fmt::format("{} of {}", key, owner)] = Named(value);
  }
}

void AddAcl(Facts& facts, const metadata::Acl& acl) {
  facts[kAcls][fmt::format("ACL {} {} from {} to {} {} {} {}", Spelled(acl.permission),
                           Named(acl.principal), Named(acl.host), Spelled(acl.operation),
                           Spelled(acl.pattern_type), Spelled(acl.resource_type),
                           Named(acl.resource_name))];
}

void AddCredential(Facts& facts, const metadata::ScramUser& user, int32_t iterations) {
  const int bits = user.mechanism == metadata::ScramMechanism::kSha256 ? 256 : 512;
  facts[kCredentials][fmt::format("SCRAM-SHA-{} of {}", bits, Named(user.name))] =
      fmt::format("{} iterations", iterations);
}

void AddQuota(Facts& facts, const metadata::QuotaEntity& entity, std::string_view key,
              double value) {
  std::string subject = fmt::format("{} of", key);
  const auto add = [&](std::string_view type, const std::optional<std::string>& name) {
    if (name) subject += fmt::format(" {} {}", type, name->empty() ? "default" : Named(*name));
  };
  add("user", entity.user);
  add("client", entity.client_id);
  add("address", entity.ip);
  facts[kQuotas][subject] = fmt::to_string(value);
}

// Who asked for it is left out, as Kafka tells that only from 3.3 on.
void AddToken(Facts& facts, metadata::Token token, int64_t now_ms) {
  if (std::min(token.expiry_time_ms, token.max_time_ms) <= now_ms) return;
  std::ranges::sort(token.renewers);
  facts[kTokens]["token " + Named(token.id)] = fmt::format(
      "owned by {}, renewed by [{}], with the times {}, {} and {}", Named(token.owner),
      fmt::join(token.renewers, ","), token.issue_time_ms, token.expiry_time_ms, token.max_time_ms);
}

Result<> CheckAnswered(std::string_view what, ErrorCode code) {
  if (code == ErrorCode::kNone) return {};
  return Fail("asked for {}, the source answered {}", what, kafka::Name(code));
}

Result<> AskTopicConfigs(BrokerClient& client, const kafka::DescribeConfigsRequest& request,
                         Testimony& said) {
  KELEK_ASSIGN(const auto response, client.Ask(request, 1));
  for (const auto& result : response.results) {
    KELEK_TRY(CheckAnswered("the configs of " + result.resource_name, result.error_code));
    metadata::Configs own;
    for (const auto& config : result.configs) {
      if (config.name == "cleanup.policy" && config.value.value_or("").contains("compact")) {
        said.compacted_topics.insert(result.resource_name);
      }
      if (config.config_source != std::to_underlying(metadata::ConfigSource::kTopic)) continue;
      own[config.name] = config.value.value_or("");
    }
    // What `migrate check` reports as changed is no difference.
    std::vector<Finding> reported;
    AddConfigs(said.facts, kTopicConfigs, result.resource_name,
               CarryTopicConfigs("", own, reported));
  }
  return {};
}

Result<> AskTopics(BrokerClient& client, const kafka::MetadataResponse& cluster, Testimony& said) {
  Facts& facts = said.facts;
  facts = {{kTopics, {}}, {kAssignments, {}}, {kTopicConfigs, {}}};
  kafka::DescribeConfigsRequest request;
  for (const auto& topic : cluster.topics) {
    const std::string name = topic.name.value_or("");
    facts[kTopics]["topic " + name] = topic.topic_id.is_nil() ? "" : topic.topic_id.ToString();
    for (const auto& partition : topic.partitions) {
      AddAssignment(facts, name, partition.partition_index, partition.replica_nodes);
    }
    request.resources.push_back({.resource_type = kTopicResource, .resource_name = name});
    if (request.resources.size() == kTopicsPerRequest || &topic == &cluster.topics.back()) {
      KELEK_TRY(AskTopicConfigs(client, std::exchange(request, {}), said));
    }
  }
  return {};
}

Result<> AskAcls(BrokerClient& client, Facts& facts) {
  const kafka::DescribeAclsRequest every = {.resource_type_filter = v1::RESOURCE_TYPE_ANY,
                                            .pattern_type_filter = v1::PATTERN_TYPE_ANY,
                                            .operation = v1::OPERATION_ANY,
                                            .permission_type = v1::PERMISSION_ANY};
  KELEK_ASSIGN(const auto response, client.Ask(every, 2));
  if (response.error_code == ErrorCode::kSecurityDisabled) return {};
  KELEK_TRY(CheckAnswered(kAcls, response.error_code));
  facts.try_emplace(kAcls);
  for (const auto& resource : response.resources) {
    for (const auto& acl : resource.acls) {
      AddAcl(facts, {static_cast<v1::ResourceType>(resource.resource_type),
                     static_cast<v1::PatternType>(resource.pattern_type), resource.resource_name,
                     acl.principal, acl.host, static_cast<v1::Operation>(acl.operation),
                     static_cast<v1::Permission>(acl.permission_type)});
    }
  }
  return {};
}

Result<> AskCredentials(BrokerClient& client, Facts& facts) {
  KELEK_ASSIGN(const auto response, client.Ask(kafka::DescribeUserScramCredentialsRequest{}, 0));
  KELEK_TRY(CheckAnswered(kCredentials, response.error_code));
  facts.try_emplace(kCredentials);
  for (const auto& user : response.results) {
    for (const auto& [mechanism, iterations] : user.credential_infos) {
      AddCredential(facts, {user.user, static_cast<metadata::ScramMechanism>(mechanism)},
                    iterations);
    }
  }
  return {};
}

Result<> AskQuotas(BrokerClient& client, Facts& facts) {
  KELEK_ASSIGN(const auto response, client.Ask(kafka::DescribeClientQuotasRequest{}, 1));
  KELEK_TRY(CheckAnswered(kQuotas, response.error_code));
  facts.try_emplace(kQuotas);
  if (!response.entries) return {};
  for (const auto& entry : *response.entries) {
    metadata::QuotaEntity entity;
    for (const auto& [type, name] : entry.entity) {
      if (type == "user") entity.user = name.value_or("");
      if (type == "client-id") entity.client_id = name.value_or("");
      if (type == "ip") entity.ip = name.value_or("");
    }
    for (const auto& [key, value] : entry.values) AddQuota(facts, entity, key, value);
  }
  return {};
}

Result<> AskTokens(BrokerClient& client, int64_t now_ms, Facts& facts) {
  KELEK_ASSIGN(const auto response, client.Ask(kafka::DescribeDelegationTokenRequest{}, 2));
  if (response.error_code == ErrorCode::kDelegationTokenAuthDisabled ||
      response.error_code == ErrorCode::kDelegationTokenRequestNotAllowed) {
    return {};
  }
  KELEK_TRY(CheckAnswered(kTokens, response.error_code));
  facts.try_emplace(kTokens);
  const auto principal_of = [](const auto& who) {
    return fmt::format("{}:{}", who.principal_type, who.principal_name);
  };
  for (const auto& described : response.tokens) {
    metadata::Token token = {.id = described.token_id,
                             .owner = principal_of(described),
                             .issue_time_ms = described.issue_timestamp,
                             .expiry_time_ms = described.expiry_timestamp,
                             .max_time_ms = described.max_timestamp};
    for (const auto& renewer : described.renewers) token.renewers.push_back(principal_of(renewer));
    AddToken(facts, std::move(token), now_ms);
  }
  return {};
}

}  // namespace

Facts FactsOf(const metadata::Image& image, int64_t now_ms) {
  Facts facts;
  for (const std::string_view kind : {kTopics, kAssignments, kTopicConfigs, kBrokerConfigs, kAcls,
                                      kCredentials, kQuotas, kTokens}) {
    facts.try_emplace(kind);
  }
  facts[kCluster]["the cluster's id"] = Named(image.cluster_id);
  for (const auto& [id, topic] : image.topics) {
    facts[kTopics]["topic " + topic->name] = id.ToString();
    AddConfigs(facts, kTopicConfigs, topic->name, metadata::ConfigsOf(*topic));
    for (int32_t index = 0; index < topic->partitions.size(); ++index) {
      AddAssignment(facts, topic->name, index, topic->partitions[index].replicas);
    }
  }
  for (const auto& [id, configs] : *image.broker_configs) {
    AddConfigs(facts, kBrokerConfigs,
               id == metadata::kEveryBroker ? "every broker" : fmt::format("broker {}", id),
               configs);
  }
  for (const auto& [acl, nothing] : image.acls) AddAcl(facts, acl);
  for (const auto& [user, credential] : *image.scram_credentials) {
    AddCredential(facts, user, credential->iterations);
  }
  for (const auto& [entity, values] : *image.quotas) {
    for (const auto& [key, value] : *values) AddQuota(facts, entity, key, value);
  }
  for (const auto& [id, token] : image.tokens) AddToken(facts, *token, now_ms);
  return facts;
}

Result<Testimony> AskFacts(BrokerClient& client, const kafka::MetadataResponse& cluster,
                           int64_t now_ms) {
  Testimony said;
  Facts& facts = said.facts;
  KELEK_TRY(AskTopics(client, cluster, said));
  facts[kCluster]["the cluster's id"] = Named(cluster.cluster_id.value_or(""));
  KELEK_TRY(AskAcls(client, facts));
  KELEK_TRY(AskCredentials(client, facts));
  KELEK_TRY(AskQuotas(client, facts));
  KELEK_TRY(AskTokens(client, now_ms, facts));
  return said;
}

std::vector<Difference> CompareFacts(const Facts& source, const Facts& target) {
  std::vector<Difference> differences;
  for (const auto& [kind, ours] : source) {
    const std::map<std::string, std::string>& theirs = target.at(kind);
    for (const auto& [subject, value] : ours) {
      const auto found = theirs.find(subject);
      if (found == theirs.end()) {
        differences.push_back({subject, "only the source has it"});
      } else if (!value.empty() && value != found->second) {  // A topic may have had no id.
        differences.push_back({subject, fmt::format("it is {} in the source, and {} in the target",
                                                    value, found->second)});
      }
    }
    for (const auto& [subject, value] : theirs) {
      if (!ours.contains(subject)) differences.push_back({subject, "only the target has it"});
    }
  }
  return differences;
}

}  // namespace kelek::migrate
