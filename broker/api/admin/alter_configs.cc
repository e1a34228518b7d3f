#include "proto/kafka/alter_configs.h"

#include <algorithm>
#include <map>
#include <set>

#include "broker/api/admin/configs.h"
#include "broker/api/admin/forwarding.h"
#include "broker/api/admin/handlers.h"
#include "broker/api/registry.h"
#include "proto/admin.pb.h"
#include "proto/kafka/incremental_alter_configs.h"
#include "proto/kafka/topic_name.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using kafka::OrRefusal;
using kafka::Refuse;
using ConfigChange = Forwarding<v1::AlterConfigsRequest, v1::AlterConfigsResponse>;

constexpr int kMaxEditsPerResource = 1000;

OrRefusal<v1::AlterConfigsRequest> CommandOn(int8_t type, const std::string& name,
                                             metadata::BrokerId self) {
  v1::AlterConfigsRequest command;
  if (type == resource_type::kTopic) {
    if (!kafka::IsLegalTopicName(name)) {
      return Refuse(name.empty() ? kInvalidRequest : kInvalidTopicException,
                    "{} is not a topic's name.", Quoted(name));
    }
    command.mutable_resource()->set_topic(name);
  } else if (type == resource_type::kBroker) {
    KELEK_ASSIGN(const metadata::BrokerId id, BrokerNamed(name, self));
    command.mutable_resource()->set_broker_id(id);
  } else {
    return std::unexpected(UnsupportedResource(type));
  }
  return command;
}

OrRefusal<> AddEdit(v1::AlterConfigsRequest& command, std::string_view name,
                    const std::optional<std::string>& value, v1::ConfigEdit::Kind kind) {
  if (command.edits_size() == kMaxEditsPerResource) {
    return Refuse(kInvalidRequest, "The limit is {} configs for a resource.", kMaxEditsPerResource);
  }
  KELEK_TRY(CheckText(name, kInvalidConfig));
  v1::ConfigEdit& edit = *command.add_edits();
  edit.set_name(std::string(name));
  edit.set_kind(kind);
  if (kind == v1::ConfigEdit::DELETE) return {};
  if (!value) return Refuse(kInvalidRequest, "The config {} has no value.", Quoted(name));
  KELEK_TRY(CheckText(*value, kInvalidConfig));
  edit.set_value(*value);
  return {};
}

// The older API replaces all that is set, so it deletes what it does not name.
OrRefusal<> AddEdits(v1::AlterConfigsRequest& command,
                     const std::vector<kafka::AlterConfigsRequest::Config>& configs) {
  std::set<std::string_view> named;
  for (const auto& [name, value] : configs) {
    KELEK_TRY(AddEdit(command, name, value, v1::ConfigEdit::SET));
    named.insert(name);
  }
  for (const metadata::ConfigDefinition& definition : command.resource().has_topic()
                                                          ? metadata::TopicConfigDefinitions()
                                                          : metadata::BrokerConfigDefinitions()) {
    if (definition.is_read_only || named.contains(definition.name)) continue;
    if (definition.name == metadata::kProtectionConfig) continue;
    KELEK_TRY(AddEdit(command, definition.name, std::nullopt, v1::ConfigEdit::DELETE));
  }
  return {};
}

OrRefusal<> AddEdits(v1::AlterConfigsRequest& command,
                     const std::vector<kafka::IncrementalAlterConfigsRequest::Config>& configs) {
  const auto find =
      command.resource().has_topic() ? metadata::FindTopicConfig : metadata::FindBrokerConfig;
  for (const auto& [name, operation, value] : configs) {
    if (!v1::ConfigEdit::Kind_IsValid(operation)) {
      return Refuse(kInvalidRequest, "{} is not an operation on a config.", operation);
    }
    // MirrorMaker deletes every config that its source leaves unset, known here or not.
    if (operation == v1::ConfigEdit::DELETE && find(name) == nullptr) continue;
    KELEK_TRY(AddEdit(command, name, value, static_cast<v1::ConfigEdit::Kind>(operation)));
  }
  return {};
}

template <typename Request>
ConfigChange::Commands CommandsFor(const Request& request, metadata::BrokerId self) {
  std::map<std::pair<int8_t, std::string_view>, int> mentions;
  for (const auto& [type, name, configs] : request.resources) ++mentions[{type, name}];

  const auto command_for = [&](const auto& resource) -> OrRefusal<v1::AlterConfigsRequest> {
    const auto& [type, name, configs] = resource;
    if (request.resources.size() > kMaxTopicsPerAdminRequest) {
      return Refuse(kPolicyViolation, "The limit is {} resources at once.",
                    kMaxTopicsPerAdminRequest);
    }
    if (mentions[{type, name}] > 1) {
      return Refuse(kInvalidRequest, "The request names the resource more than once.");
    }
    KELEK_ASSIGN(v1::AlterConfigsRequest command, CommandOn(type, name, self));
    command.set_validate_only(request.validate_only);
    KELEK_TRY(AddEdits(command, configs));
    return command;
  };
  ConfigChange::Commands commands;
  std::ranges::transform(request.resources, std::back_inserter(commands), command_for);
  return commands;
}

template <typename Request>
void RespondToConfigChanges(Exchange<Request>& exchange, const ConfigChange::Outcomes& outcomes) {
  typename Request::Response response;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    auto& answer = response.responses.emplace_back();
    answer.resource_type = exchange.request.resources[i].resource_type;
    answer.resource_name = exchange.request.resources[i].resource_name;
    if (!outcomes[i]) SetRefusal(answer, outcomes[i].error());
    // Kafka keeps INVALID_CONFIG for topics.
    if (answer.resource_type == resource_type::kBroker && answer.error_code == kInvalidConfig) {
      answer.error_code = kInvalidRequest;
    }
  }
  exchange.Respond(response);
}

template <typename Request>
void AddAlteration(Registry& registry, const AdminContext& context) {
  registry.Add<Request>([context](Exchange<Request> exchange) {
    if (DropIfFarTooLarge(exchange.call, exchange.request.resources.size())) return;
    ConfigChange::Commands commands = CommandsFor(exchange.request, context.view()->self());
    ConfigChange::Start(context.quorum, std::move(exchange), kUnstatedTimeout, std::move(commands),
                        RespondToConfigChanges<Request>);
  });
}

}  // namespace

void AddAlterConfigs(Registry& registry, const AdminContext& context) {
  AddAlteration<kafka::AlterConfigsRequest>(registry, context);
  AddAlteration<kafka::IncrementalAlterConfigsRequest>(registry, context);
}

}  // namespace kelek::broker
