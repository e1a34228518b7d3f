#include "metadata/authorizer.h"

#include <arpa/inet.h>

#include <array>
#include <initializer_list>
#include <optional>
#include <string>

#include "proto/records.pb.h"

namespace kelek::metadata {
namespace {

using enum Ruling::Ground;

constexpr int32_t Bits(std::initializer_list<v1::Operation> operations) {
  int32_t bits = 0;
  for (const v1::Operation operation : operations) bits |= 1 << operation;
  return bits;
}

int32_t OperationsOf(v1::ResourceType type) {
  if (type == v1::RESOURCE_TYPE_TOPIC) return kTopicOperations;
  if (type == v1::RESOURCE_TYPE_GROUP) return kGroupOperations;
  return type == v1::RESOURCE_TYPE_CLUSTER ? kClusterOperations : 0;
}

// Only an allowance implies anything.
bool Covers(const AclView& acl, v1::Operation asked) {
  if (acl.operation == asked || acl.operation == v1::OPERATION_ALL) return true;
  if (acl.permission != v1::PERMISSION_ALLOW) return false;
  if (asked == v1::OPERATION_DESCRIBE_CONFIGS) return acl.operation == v1::OPERATION_ALTER_CONFIGS;
  constexpr int32_t kImplyDescribe =
      Bits({v1::OPERATION_READ, v1::OPERATION_WRITE, v1::OPERATION_DELETE, v1::OPERATION_ALTER});
  return asked == v1::OPERATION_DESCRIBE && (kImplyDescribe >> acl.operation & 1) != 0;
}

std::optional<std::array<char, sizeof(in6_addr)>> ParseIpv6(std::string_view text) {
  std::array<char, sizeof(in6_addr)> address{};
  if (inet_pton(AF_INET6, std::string(text).c_str(), address.data()) != 1) return std::nullopt;
  return address;
}

// Java writes ::1 as 0:0:0:0:0:0:0:1, and a denial must not be missed for its spelling.
bool IsHost(std::string_view pattern, std::string_view host) {
  if (pattern == kAnything || pattern == host) return true;
  if (!pattern.contains(':') || !host.contains(':')) return false;
  const auto address = ParseIpv6(pattern);
  return address && address == ParseIpv6(host);
}

}  // namespace

const int32_t kTopicOperations =
    Bits({v1::OPERATION_READ, v1::OPERATION_WRITE, v1::OPERATION_CREATE, v1::OPERATION_DELETE,
          v1::OPERATION_ALTER, v1::OPERATION_DESCRIBE, v1::OPERATION_DESCRIBE_CONFIGS,
          v1::OPERATION_ALTER_CONFIGS});
const int32_t kGroupOperations =
    Bits({v1::OPERATION_READ, v1::OPERATION_DELETE, v1::OPERATION_DESCRIBE,
          v1::OPERATION_DESCRIBE_CONFIGS, v1::OPERATION_ALTER_CONFIGS});
const int32_t kClusterOperations =
    Bits({v1::OPERATION_CREATE, v1::OPERATION_ALTER, v1::OPERATION_DESCRIBE,
          v1::OPERATION_CLUSTER_ACTION, v1::OPERATION_DESCRIBE_CONFIGS, v1::OPERATION_ALTER_CONFIGS,
          v1::OPERATION_IDEMPOTENT_WRITE});

Authorizer::Authorizer(const AccessPolicy& policy, const Image& image, std::string_view principal,
                       std::string_view host)
    : policy_(policy),
      image_(image),
      principal_(principal),
      host_(host),
      is_unrestricted_(!policy.enabled || policy.super_users.contains(principal)) {}

bool Authorizer::AppliesTo(const AclView& acl, v1::Operation operation) const {
  return (acl.principal == principal_ || acl.principal == kEveryUser) && Covers(acl, operation) &&
         IsHost(acl.host, host_);
}

Ruling Authorizer::Decide(v1::Operation operation, v1::ResourceType type,
                          std::string_view name) const {
  if (is_unrestricted_) return {true, policy_.enabled ? kSuperUser : kNoAuthorizer};

  std::optional<AclView> rule;
  image_.acl_index.Find(type, name, principal_, [&](const AclView& acl) {
    if (!AppliesTo(acl, operation)) return false;
    const bool denies = acl.permission == v1::PERMISSION_DENY;
    if (denies || !rule) rule = acl;
    return denies;
  });
  if (rule) return {rule->permission != v1::PERMISSION_DENY, kRule, rule};
  if (policy_.allow_if_no_acl && !HasAnyAcl(type, name)) return {true, kResourceHasNoAcl};
  return {false, kNoRuleMatches};
}

bool Authorizer::HasAnyAcl(v1::ResourceType type, std::string_view name) const {
  return image_.acl_index.AnyPattern(
      type, name, [&](v1::PatternType pattern_type, std::string_view pattern) {
        const auto first = image_.acls.LowerBound(Acl{.resource_type = type,
                                                      .pattern_type = pattern_type,
                                                      .resource_name = std::string(pattern)});
        return !first.done() && first.key().resource_type == type &&
               first.key().pattern_type == pattern_type && first.key().resource_name == pattern;
      });
}

bool Authorizer::AllowsOnCluster(v1::Operation operation) const {
  return Allows(operation, v1::RESOURCE_TYPE_CLUSTER, kClusterName);
}

bool Authorizer::AllowsOnSome(v1::Operation operation, v1::ResourceType type) const {
  // No ACL names this, or a prefix of it but the empty one, so it stands for all the rest.
  const std::string unnamed(1, '\xff');
  if (Allows(operation, type, unnamed)) return true;
  for (auto each = image_.acls.LowerBound(Acl{.resource_type = type});
       !each.done() && each.key().resource_type == type; ++each) {
    const Acl& acl = each.key();
    if (acl.permission != v1::PERMISSION_ALLOW || !AppliesTo(ViewOf(acl), operation)) continue;
    const bool is_prefix = acl.pattern_type == v1::PATTERN_TYPE_PREFIXED;
    if (Allows(operation, type, is_prefix ? acl.resource_name + unnamed : acl.resource_name))
      return true;
  }
  return false;
}

int32_t Authorizer::AllowedOperations(v1::ResourceType type, std::string_view name) const {
  int32_t allowed = OperationsOf(type);
  for (int operation = 0; operation <= v1::Operation_MAX; ++operation) {
    const int32_t bit = 1 << operation;
    if ((allowed & bit) != 0 && !Allows(static_cast<v1::Operation>(operation), type, name))
      allowed ^= bit;
  }
  return allowed;
}

}  // namespace kelek::metadata
