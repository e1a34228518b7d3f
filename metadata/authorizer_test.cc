#include "metadata/authorizer.h"

#include <gtest/gtest.h>

#include <random>
#include <set>
#include <string>
#include <vector>

#include "metadata/apply.h"
#include "metadata/records.h"

namespace kelek::metadata {
namespace {

using enum v1::ResourceType;
using enum v1::PatternType;
using enum v1::Operation;
using enum v1::Permission;
using v1::Operation;
using v1::PatternType;
using v1::Permission;
using v1::Record;
using v1::ResourceType;

void Put(Image& image, const Acl& acl) { ASSERT_TRUE(Apply(AclRecord(acl), image)); }

void Drop(Image& image, const Acl& acl) {
  Record record;
  *record.mutable_remove_acl() = ToProto(acl);
  ASSERT_TRUE(Apply(record, image));
}

Acl OnTopic(PatternType pattern, std::string name, Operation operation,
            Permission permission = PERMISSION_ALLOW, std::string host = "*") {
  return {RESOURCE_TYPE_TOPIC, pattern,   std::move(name), "User:a",
          std::move(host),     operation, permission};
}

// The rules, read straight from their statement.
bool ModelAllows(const std::set<Acl>& acls, bool allow_if_no_acl, const std::string& principal,
                 const std::string& host, Operation asked, ResourceType type,
                 const std::string& name) {
  std::set<Operation> enough = {asked, OPERATION_ALL};
  if (asked == OPERATION_DESCRIBE)
    enough.insert({OPERATION_READ, OPERATION_WRITE, OPERATION_DELETE, OPERATION_ALTER});
  if (asked == OPERATION_DESCRIBE_CONFIGS) enough.insert(OPERATION_ALTER_CONFIGS);
  bool has_acl = false;
  bool allowed = false;
  for (const Acl& acl : acls) {
    const bool covers = acl.pattern_type == PATTERN_TYPE_PREFIXED
                            ? name.starts_with(acl.resource_name)
                            : acl.resource_name == name || acl.resource_name == "*";
    if (acl.resource_type != type || !covers) continue;
    has_acl = true;
    if (acl.principal != principal && acl.principal != "User:*") continue;
    if (acl.host != host && acl.host != "*") continue;
    if (acl.permission == PERMISSION_ALLOW) {
      allowed |= enough.contains(acl.operation);
    } else if (acl.operation == asked || acl.operation == OPERATION_ALL) {
      return false;
    }
  }
  return allowed || (allow_if_no_acl && !has_acl);
}

TEST(Authorizer, AgreesWithABruteForceModelWhileAclsComeAndGo) {
  const std::vector<std::string> names = {"*", "a", "b", "aa", "ab", "a*", "aab", "aba", "abab"};
  const std::vector<std::string> principals = {"User:a", "User:b", "Group:a", "User:*"};
  const std::vector<std::string> hosts = {"10.0.0.1", "10.0.0.2", "*"};
  int allowances = 0;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    std::mt19937_64 random(seed);
    const auto pick = [&](const auto& items) { return items[random() % items.size()]; };
    const auto any_type = [&] {
      return random() % 4 > 0 ? RESOURCE_TYPE_TOPIC : RESOURCE_TYPE_GROUP;
    };
    const AccessPolicy policy = {.enabled = true, .allow_if_no_acl = seed % 2 == 0};
    Image image;
    std::set<Acl> model;
    for (int step = 0; step < 80; ++step) {
      const Image image_before = image;
      const std::set<Acl> model_before = model;
      const Acl acl = {any_type(),
                       random() % 2 > 0 ? PATTERN_TYPE_LITERAL : PATTERN_TYPE_PREFIXED,
                       pick(names),
                       pick(principals),
                       pick(hosts),
                       static_cast<Operation>(OPERATION_ALL + random() % 10),
                       random() % 3 > 0 ? PERMISSION_ALLOW : PERMISSION_DENY};
      const Acl known = model.empty() ? acl : *std::next(model.begin(), random() % model.size());
      const Acl& chosen = random() % 3 == 0 ? known : acl;
      if (random() % 3 == 0) {
        Drop(image, chosen);
        model.erase(chosen);
      } else {
        Put(image, chosen);
        model.insert(chosen);
      }
      for (int i = 0; i < 10; ++i) {
        const std::string principal = pick(principals), host = pick(hosts), name = pick(names);
        const auto operation = static_cast<Operation>(OPERATION_READ + random() % 9);
        const ResourceType type = any_type();
        const bool old = i == 0;  // A copy is untouched by later changes.
        const bool allowed = Authorizer(policy, old ? image_before : image, principal, host)
                                 .Allows(operation, type, name);
        ASSERT_EQ(allowed, ModelAllows(old ? model_before : model, policy.allow_if_no_acl,
                                       principal, host, operation, type, name))
            << "seed " << seed << ", step " << step;
        allowances += allowed ? 1 : 0;
      }
    }
  }
  EXPECT_GT(allowances, 5000);
}

TEST(Authorizer, OnlySuperUsersPassADenialAndTheRulingNamesIt) {
  Image image;
  Put(image, OnTopic(PATTERN_TYPE_LITERAL, "orders", OPERATION_ALL));
  const Acl denial =
      OnTopic(PATTERN_TYPE_PREFIXED, "o", OPERATION_WRITE, PERMISSION_DENY, "0:0:0:0:0:0:0:1");
  Put(image, denial);
  AccessPolicy policy = {.enabled = true};
  const auto decide = [&](std::string_view host) {
    return Authorizer(policy, image, "User:a", host)
        .Decide(OPERATION_WRITE, RESOURCE_TYPE_TOPIC, "orders");
  };
  EXPECT_TRUE(decide("::2").allowed);
  EXPECT_FALSE(decide("::1").allowed);
  EXPECT_EQ(*decide("::1").rule, ViewOf(denial));
  policy.super_users = {"User:a"};
  EXPECT_EQ(decide("::1").ground, Ruling::Ground::kSuperUser);
}

TEST(Authorizer, SomeResourceIsAllowedUnlessDenialsCoverEveryAllowance) {
  Image image;
  const AccessPolicy policy = {.enabled = true};
  const auto may_write = [&] {
    return Authorizer(policy, image, "User:a", "::1")
        .AllowsOnSome(OPERATION_WRITE, RESOURCE_TYPE_TOPIC);
  };
  EXPECT_FALSE(may_write());
  Put(image, OnTopic(PATTERN_TYPE_PREFIXED, "team", OPERATION_WRITE));
  Put(image, OnTopic(PATTERN_TYPE_LITERAL, "team", OPERATION_WRITE, PERMISSION_DENY));
  EXPECT_TRUE(may_write());
  Put(image, OnTopic(PATTERN_TYPE_PREFIXED, "t", OPERATION_ALL, PERMISSION_DENY));
  EXPECT_FALSE(may_write());
}

// So many that they share buckets, and some too long to fit in one.
TEST(Authorizer, FindsEachOfManyAclsAndNoneThatWasRemoved) {
  constexpr int kCount = 40'000;
  const auto name = [](int i) { return std::string(i % 100, 't') + std::to_string(i); };
  const AccessPolicy policy = {.enabled = true};
  Image image;
  for (int i = 0; i < kCount; ++i)
    Put(image, OnTopic(PATTERN_TYPE_LITERAL, name(i), OPERATION_READ));
  const Image full = image;
  for (int i = 0; i < kCount; i += 2)
    Drop(image, OnTopic(PATTERN_TYPE_LITERAL, name(i), OPERATION_READ));
  const auto allows = [&](const Image& in, int i) {
    return Authorizer(policy, in, "User:a", "10.0.0.1")
        .Allows(OPERATION_READ, RESOURCE_TYPE_TOPIC, name(i));
  };
  for (int i = 0; i < kCount; ++i) {
    ASSERT_TRUE(allows(full, i)) << i;
    ASSERT_EQ(allows(image, i), i % 2 == 1) << i;
  }
}

}  // namespace
}  // namespace kelek::metadata
