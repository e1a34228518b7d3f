#include "tools/cli/acl_commands.h"

#include <fmt/format.h>

#include <array>

#include "base/text.h"
#include "metadata/authorizer.h"
#include "proto/admin.pb.h"
#include "tools/cli/admin.h"
#include "tools/cli/output.h"
#include "tools/cli/table.h"

namespace kelek::cli {

DEFINE_string(group, "", "The consumer group's name.");
DEFINE_string(transactional_id, "", "The transactional id.");
DEFINE_string(token, "", "The delegation token's id.");
DEFINE_bool(cluster, false, "The cluster itself.");
DEFINE_bool(prefixed, false, "The name is a prefix.");
DEFINE_bool(match, false, "Every literal, wildcard and prefixed pattern that covers the name.");
DEFINE_string(operation, "", "Such as read, write, describe or all. `acl add` takes several.");
DEFINE_string(host, "", "The client's IP address. An ACL without one is for every host.");
DEFINE_bool(allow, false, "Only rules that allow.");
DEFINE_bool(deny, false, "Rules that deny.");

namespace {

constexpr std::string_view kAclFlags =
    "principal,operation,topic,group,transactional-id,token,user,cluster,prefixed,host,allow,deny";

Outcome<v1::Operation> ParseOperation(std::string_view text) {
  std::vector<std::string> names;
  for (int number = v1::OPERATION_ALL; number <= v1::Operation_MAX; ++number) {
    const auto operation = static_cast<v1::Operation>(number);
    if (Squeezed(names.emplace_back(Spelled(operation))) == Squeezed(text)) return operation;
  }
  return Misuse("the operation {} is not one of {}", Quoted(text), fmt::join(names, ", "));
}

// All that the flags say, but for the operation.
Outcome<v1::Acl> AclFromFlags() {
  const std::pair<v1::ResourceType, std::string> resources[] = {
      {v1::RESOURCE_TYPE_TOPIC, FLAGS_topic},
      {v1::RESOURCE_TYPE_GROUP, FLAGS_group},
      {v1::RESOURCE_TYPE_TRANSACTIONAL_ID, FLAGS_transactional_id},
      {v1::RESOURCE_TYPE_DELEGATION_TOKEN, FLAGS_token},
      {v1::RESOURCE_TYPE_USER, FLAGS_user},
      {v1::RESOURCE_TYPE_CLUSTER, std::string(FLAGS_cluster ? metadata::kClusterName : "")}};
  if (FLAGS_allow && FLAGS_deny) return Misuse("give --allow or --deny, not both");
  if (FLAGS_prefixed && FLAGS_match) return Misuse("give --prefixed or --match, not both");
  v1::Acl acl;
  for (const auto& [type, name] : resources) {
    if (name.empty()) continue;
    if (!acl.resource_name().empty()) return Misuse("name one resource at a time");
    acl.set_resource_type(type);
    acl.set_resource_name(name);
    acl.set_pattern_type(FLAGS_match ? v1::PATTERN_TYPE_MATCH : v1::PATTERN_TYPE_LITERAL);
  }
  if (FLAGS_prefixed) acl.set_pattern_type(v1::PATTERN_TYPE_PREFIXED);
  if (FLAGS_allow) acl.set_permission(v1::PERMISSION_ALLOW);
  if (FLAGS_deny) acl.set_permission(v1::PERMISSION_DENY);
  acl.set_principal(FLAGS_principal);
  acl.set_host(FLAGS_host);
  return acl;
}

Outcome<v1::Acl> FilterFromFlags() {
  KELEK_ASSIGN(v1::Acl filter, AclFromFlags());
  if (IsSet("operation")) {
    KELEK_ASSIGN(const v1::Operation operation, ParseOperation(FLAGS_operation));
    filter.set_operation(operation);
  }
  return filter;
}

void PrintAcls(const auto& acls) {
  Table table({"RESOURCE", "PATTERN", "NAME", "PRINCIPAL", "HOST", "OPERATION", "PERMISSION"});
  for (const v1::Acl& acl : acls) {
    table.Add({Spelled(acl.resource_type()), Spelled(acl.pattern_type()), acl.resource_name(),
               acl.principal(), acl.host(), Spelled(acl.operation()), Spelled(acl.permission())});
  }
  table.Print();
}

Outcome<> Add(const Arguments& /*arguments*/) {
  KELEK_ASSIGN(v1::Acl acl, AclFromFlags());
  if (acl.resource_name().empty() || !IsSet("principal") || !IsSet("operation")) {
    return Misuse("acl add needs --principal, --operation and a resource such as --topic");
  }
  if (acl.host().empty()) acl.set_host("*");
  if (!FLAGS_deny) acl.set_permission(v1::PERMISSION_ALLOW);
  v1::CreateAclsRequest request;
  for (const std::string_view name : SplitList(FLAGS_operation)) {
    KELEK_ASSIGN(const v1::Operation operation, ParseOperation(name));
    acl.set_operation(operation);
    *request.add_acls() = acl;
  }
  KELEK_ASSIGN(const auto response, Call<v1::CreateAclsResponse>(request));
  return ShowChange(response, fmt::format("Added {} ACL(s)", response.created()));
}

Outcome<> Remove(const Arguments& /*arguments*/) {
  v1::DeleteAclsRequest request;
  KELEK_ASSIGN(*request.mutable_filter(), FilterFromFlags());
  if (request.filter().ByteSizeLong() == 0 && !FLAGS_all) {
    return Misuse("give a filter, or --all to remove every ACL");
  }
  KELEK_ASSIGN(const auto response, Call<v1::DeleteAclsResponse>(request));
  if (!FLAGS_json && !response.deleted().empty()) PrintAcls(response.deleted());
  return ShowChange(response, fmt::format("Removed {} ACL(s)", response.deleted_size()));
}

Outcome<> ListAcls(const Arguments& /*arguments*/) {
  v1::ListAclsRequest request;
  KELEK_ASSIGN(*request.mutable_filter(), FilterFromFlags());
  KELEK_ASSIGN(const auto response, Call<v1::ListAclsResponse>(request));
  return Show(response, [&] { PrintAcls(response.acls()); });
}

Outcome<> SetResource(v1::ExplainAclRequest& request, std::string_view text) {
  const size_t colon = text.find(':');
  std::vector<std::string> names;
  for (int number = v1::RESOURCE_TYPE_TOPIC; number <= v1::ResourceType_MAX; ++number) {
    const auto type = static_cast<v1::ResourceType>(number);
    names.push_back(Spelled(type));
    if (Squeezed(names.back()) != Squeezed(text.substr(0, colon))) continue;
    if (colon == std::string_view::npos && type != v1::RESOURCE_TYPE_CLUSTER) continue;
    request.set_resource_type(type);
    request.set_resource_name(std::string(
        colon == std::string_view::npos ? metadata::kClusterName : text.substr(colon + 1)));
    return {};
  }
  return Misuse("{} is not TYPE:NAME, with a type of {}", Quoted(text), fmt::join(names, ", "));
}

void PrintExplanation(const v1::ExplainAclResponse& response) {
  constexpr std::string_view kGrounds[] = {
      "the controller has no authorizer", "the principal is a super user",
      "of this rule:", "no rule allows it",
      "the resource has no ACL, and allow.everyone.if.no.acl.found is on"};
  const auto ground = static_cast<size_t>(response.ground());
  fmt::print("{}, because {}\n", response.allowed() ? "Allowed" : "Denied",
             ground < std::size(kGrounds) ? kGrounds[ground] : "of a newer kind of rule");
  if (response.has_rule()) PrintAcls(std::array{response.rule()});
}

Outcome<> ExplainAcl(const Arguments& arguments) {
  v1::ExplainAclRequest request;
  request.set_principal(arguments[0]);
  request.set_host(FLAGS_host);
  KELEK_ASSIGN(const v1::Operation operation, ParseOperation(arguments[1]));
  request.set_operation(operation);
  KELEK_TRY(SetResource(request, arguments[2]));
  KELEK_ASSIGN(const auto response, Call<v1::ExplainAclResponse>(request));
  return Show(response, [&] { PrintExplanation(response); });
}

}  // namespace

Commands AclCommands() {
  const std::string filter_flags = std::string(kAclFlags) + ",match";
  return {
      {"acl add",
       "",
       "Adds access rules.\nThe name * stands for every name.",
       ChangeFlags(kAclFlags),
       {"acl add --principal=User:orders --operation=read,write --topic=orders- --prefixed",
        "acl add --principal=User:intern --operation=all --topic='*' --deny"},
       Add},
      {"acl remove",
       "",
       "Removes the access rules that the flags match.",
       ChangeFlags(filter_flags + ",all"),
       {"acl remove --principal=User:intern"},
       Remove},
      {"acl list",
       "",
       "Lists the access rules that the flags match.",
       QueryFlags(filter_flags),
       {"acl list --topic=orders-eu --match"},
       ListAcls},
      {"acl explain",
       "PRINCIPAL OPERATION RESOURCE",
       "Says whether something is allowed or denied, and by which rule.",
       QueryFlags("host"),
       {"acl explain User:orders write topic:orders-eu --host=10.0.0.7",
        "acl explain User:orders alter cluster"},
       ExplainAcl},
  };
}

}  // namespace kelek::cli
