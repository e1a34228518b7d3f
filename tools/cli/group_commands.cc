#include "tools/cli/group_commands.h"

#include <fmt/core.h>

#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "tools/cli/client_config.h"
#include "tools/cli/flags.h"
#include "tools/cli/live_brokers.h"
#include "tools/cli/output.h"
#include "tools/cli/table.h"
#include "tools/groups/survey.h"

namespace kelek::cli {

namespace {

using groups::GroupList;
using groups::GroupReport;

Outcome<GroupList> AskAboutGroups(const std::optional<std::string>& group) {
  KELEK_ASSIGN(const Millis timeout, ChosenTimeout());
  const Instant deadline = Now() + timeout;
  KELEK_ASSIGN(const std::vector<HostPort> brokers, LiveBrokers());
  KELEK_ASSIGN(const broker::PeerSecurity security, BrokerSecurity());
  Result<GroupList> list = groups::SurveyGroups(brokers, security, {.only = group}, deadline);
  if (list) return *std::move(list);
  return std::unexpected(
      Failure(ExitCode::kUnavailable, "COORDINATOR_NOT_AVAILABLE", list.error().message));
}

std::string Cell(bool is_known, int64_t number) { return is_known ? std::to_string(number) : ""; }

Outcome<> ListGroups(const Arguments& /*arguments*/) {
  KELEK_ASSIGN(const GroupList list, AskAboutGroups(std::nullopt));
  return Show(list, [&] {
    Table table({"GROUP", "TYPE", "STATE", "MEMBERS", "PARTITIONS", "LAG", "LEAD", "COORDINATOR"});
    for (const GroupReport& group : list.groups()) {
      table.Add({group.name(), group.type(), group.state(), std::to_string(group.members_size()),
                 std::to_string(group.partitions_size()), Cell(group.has_lag(), group.lag()),
                 Cell(group.has_lead(), group.lead()), std::to_string(group.coordinator())});
    }
    table.Print();
  });
}

void PrintGroup(const GroupReport& group) {
  Table facts({"Group", group.name()});
  facts.Add({"Type", group.type()});
  facts.Add({"Protocol type", group.protocol_type()});
  facts.Add({"Assignor", group.assignor()});
  facts.Add({"State", group.state()});
  facts.Add({"Coordinator", std::to_string(group.coordinator())});
  facts.Print();

  if (!group.members().empty()) {
    fmt::print("\n");
    Table members({"MEMBER", "INSTANCE", "CLIENT", "HOST", "PARTITIONS"});
    for (const GroupReport::Member& member : group.members()) {
      members.Add({member.id(), member.instance_id(), member.client_id(), member.host(),
                   std::to_string(member.partitions())});
    }
    members.Print();
  }

  fmt::print("\n");
  Table partitions({"TOPIC", "PARTITION", "START", "OFFSET", "END", "LAG", "LEAD", "MEMBER"});
  for (const GroupReport::Partition& each : group.partitions()) {
    partitions.Add(
        {each.topic(), std::to_string(each.index()),
         Cell(each.has_start_offset(), each.start_offset()), Cell(each.has_offset(), each.offset()),
         Cell(each.has_end_offset(), each.end_offset()), Cell(each.has_lag(), each.lag()),
         Cell(each.has_lead(), each.lead()), each.member()});
  }
  partitions.Print();
}

Outcome<> DescribeGroup(const Arguments& arguments) {
  KELEK_ASSIGN(const GroupList list, AskAboutGroups(arguments[0]));
  if (list.groups().empty()) {
    return std::unexpected(Failure(ExitCode::kNotFound, "GROUP_ID_NOT_FOUND",
                                   fmt::format("there is no group {}", Quoted(arguments[0]))));
  }
  return Show(list.groups(0), [&] { PrintGroup(list.groups(0)); });
}

}  // namespace

Commands GroupCommands() {
  return {
      {"group list",
       "",
       "Lists groups, with their total lag and least lead.",
       QueryFlags("listener"),
       {"group list"},
       ListGroups},
      {"group describe",
       "NAME",
       "Shows a group's members, and its lag and lead in each partition.",
       QueryFlags("listener"),
       {"group describe billing"},
       DescribeGroup},
  };
}

}  // namespace kelek::cli
