#include "tools/cli/config_commands.h"

#include <fmt/format.h>

#include "proto/admin.pb.h"
#include "tools/cli/admin.h"
#include "tools/cli/output.h"
#include "tools/cli/table.h"

namespace kelek::cli {

DEFINE_string(broker, "", "A broker's id, or `default` for every broker.");

namespace {

Outcome<v1::ConfigResource> ChosenResource() {
  if (IsSet("topic") == IsSet("broker")) return Misuse("give either --topic or --broker");
  v1::ConfigResource resource;
  if (IsSet("topic")) {
    resource.set_topic(FLAGS_topic);
  } else if (FLAGS_broker == "default") {
    resource.set_broker_id(-1);
  } else {
    KELEK_ASSIGN(const int32_t id, ParseId("--broker", FLAGS_broker));
    resource.set_broker_id(id);
  }
  return resource;
}

Outcome<> Alter(v1::AlterConfigsRequest request, std::string_view verb) {
  KELEK_ASSIGN(*request.mutable_resource(), ChosenResource());
  KELEK_ASSIGN(const auto response, Call<v1::AlterConfigsResponse>(request));
  return ShowChange(
      response, fmt::format("{} {} config(s) of {}", verb, request.edits_size(),
                            IsSet("topic") ? "topic " + FLAGS_topic : "broker " + FLAGS_broker));
}

Outcome<> SetConfigs(const Arguments& arguments) {
  v1::AlterConfigsRequest request;
  for (const std::string& argument : arguments) {
    KELEK_ASSIGN(const auto setting, ParseSetting(argument));
    v1::ConfigEdit& edit = *request.add_edits();
    edit.set_name(setting.first);
    edit.set_value(setting.second);
  }
  return Alter(std::move(request), "Set");
}

Outcome<> UnsetConfigs(const Arguments& arguments) {
  v1::AlterConfigsRequest request;
  for (const std::string& key : arguments) {
    v1::ConfigEdit& edit = *request.add_edits();
    edit.set_name(key);
    edit.set_kind(v1::ConfigEdit::DELETE);
  }
  return Alter(std::move(request), "Unset");
}

Outcome<> DescribeConfigs(const Arguments& /*arguments*/) {
  v1::DescribeConfigsRequest request;
  KELEK_ASSIGN(*request.mutable_resource(), ChosenResource());
  request.set_include_inherited(FLAGS_all);
  KELEK_ASSIGN(const auto response, Call<v1::DescribeConfigsResponse>(request));
  return Show(response, [&] {
    Table table({"NAME", "VALUE", "SOURCE"});
    for (const v1::ConfigEntry& entry : response.configs()) {
      table.Add(
          {entry.name(), entry.value(), Spelled(v1::ConfigEntry::Source_Name(entry.source()))});
    }
    table.Print();
  });
}

}  // namespace

Commands ConfigCommands() {
  return {
      {"config set",
       "KEY=VALUE...",
       "Sets configs of a topic or of brokers.",
       ChangeFlags("topic,broker"),
       {"config set --topic=orders flush.messages=1",
        "config set --broker=default message.max.bytes=2000000"},
       SetConfigs},
      {"config unset",
       "KEY...",
       "Lets configs go back to what they inherit.",
       ChangeFlags("topic,broker"),
       {"config unset --topic=orders flush.messages"},
       UnsetConfigs},
      {"config describe",
       "",
       "Shows the configs that are set.\nWith --all, the inherited ones too.",
       QueryFlags("topic,broker,all"),
       {"config describe --topic=orders --all"},
       DescribeConfigs},
  };
}

}  // namespace kelek::cli
