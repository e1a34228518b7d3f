#include "controller/commands/acls.h"

#include <algorithm>
#include <set>

#include "base/generator.h"
#include "base/text.h"
#include "controller/commands/paging.h"
#include "metadata/acl_filter.h"
#include "metadata/records.h"

namespace kelek::controller {
namespace {

using metadata::Acl;
using metadata::IsAny;

OrRefusal<Acl> FilterOf(const v1::Acl& asked) {
  Acl filter = metadata::FromProto(asked);
  if (HasKnownEnums(filter)) return filter;
  return Refuse(ErrorCode::kInvalidRequest, "the filter has an unknown enumeration value");
}

// From `first` on. A filter that names one pattern visits only that pattern's rules.
Generator<const Acl*> Matching(const Image& image, const Acl& filter, Acl first) {
  const bool one_pattern = !IsAny(filter.resource_type) && !filter.resource_name.empty() &&
                           filter.pattern_type > v1::PATTERN_TYPE_MATCH;
  if (one_pattern) {
    first = std::max(first, {.resource_type = filter.resource_type,
                             .pattern_type = filter.pattern_type,
                             .resource_name = filter.resource_name});
  }
  for (auto next = image.acls.LowerBound(first); !next.done(); ++next) {
    if (one_pattern && next.key().resource_name != filter.resource_name) break;
    if (Matches(filter, next.key())) co_yield &next.key();
  }
}

}  // namespace

Result<> CheckAcl(const Acl& acl) {
  if (!HasKnownEnums(acl)) return Fail("has an unknown enumeration value");
  if (IsAny(acl.resource_type)) return Fail("needs a resource type");
  if (IsAny(acl.operation)) return Fail("needs an operation");
  if (IsAny(acl.permission)) return Fail("must allow or deny");
  if (IsAny(acl.pattern_type) || acl.pattern_type == v1::PATTERN_TYPE_MATCH) {
    return Fail("must be literal or prefixed");
  }
  if (acl.resource_name.empty()) return Fail("needs a resource name");
  if (acl.host.empty()) return Fail("needs a host, or * for every host");
  if (std::max({acl.resource_name.size(), acl.principal.size(), acl.host.size()}) >
      kMaxAclTextBytes) {
    return Fail("has a name, principal or host of over {} bytes", kMaxAclTextBytes);
  }
  if (acl.resource_type == v1::RESOURCE_TYPE_CLUSTER && acl.resource_name != "kafka-cluster") {
    return Fail("must name the cluster kafka-cluster");
  }
  const size_t colon = acl.principal.find(':');
  if (colon == std::string::npos || colon == 0 || colon + 1 == acl.principal.size()) {
    return Fail("has the principal {}, which is not TYPE:NAME, such as User:orders",
                Quoted(acl.principal));
  }
  return {};
}

Decision<v1::CreateAclsResponse> CreateAcls(const Context& context,
                                            const v1::CreateAclsRequest& request) {
  if (request.acls_size() > kMaxAclsPerRequest) {
    return Refuse(ErrorCode::kInvalidRequest, "one request has at most {} ACLs",
                  kMaxAclsPerRequest);
  }
  std::set<Acl> added;
  for (int i = 0; i < request.acls_size(); ++i) {
    Acl acl = metadata::FromProto(request.acls(i));
    if (const Result<> valid = CheckAcl(acl); !valid) {
      return Refuse(ErrorCode::kInvalidRequest, "ACL {} {}", i + 1, valid.error().message);
    }
    if (context.image.acls.Find(acl) == nullptr) added.insert(std::move(acl));
  }
  if (context.image.acls.size() + added.size() > kMaxAclsPerCluster) {
    return Refuse(ErrorCode::kPolicyViolation, "a cluster has at most {} ACLs", kMaxAclsPerCluster);
  }
  Accepted<v1::CreateAclsResponse> accepted;
  for (const Acl& acl : added) accepted.records.push_back(metadata::AclRecord(acl));
  accepted.response.set_created(static_cast<int32_t>(added.size()));
  return accepted;
}

Decision<v1::DeleteAclsResponse> DeleteAcls(const Context& context,
                                            const v1::DeleteAclsRequest& request) {
  if (!request.has_filter()) {
    return Refuse(ErrorCode::kInvalidRequest, "a filter is needed; an empty one deletes every ACL");
  }
  KELEK_ASSIGN(const Acl filter, FilterOf(request.filter()));
  Accepted<v1::DeleteAclsResponse> accepted;
  size_t bytes = 0;
  for (const Acl* acl : Matching(context.image, filter, {})) {
    v1::Acl& deleted = *accepted.response.add_deleted() = metadata::ToProto(*acl);
    *accepted.records.emplace_back().mutable_remove_acl() = deleted;
    if ((bytes += deleted.ByteSizeLong()) > kMaxItemBytes) {
      return Refuse(ErrorCode::kPolicyViolation,
                    "the filter matches more than {} ACLs; delete them with narrower ones",
                    accepted.records.size() - 1);
    }
  }
  return accepted;
}

OrRefusal<v1::ListAclsResponse> ListAcls(const Context& context,
                                         const v1::ListAclsRequest& request) {
  KELEK_ASSIGN(const Acl filter, FilterOf(request.filter()));
  KELEK_ASSIGN(Page page, Page::OfSize(request.page_size()));
  KELEK_ASSIGN(const v1::Acl first, FirstMessageOfPage<v1::Acl>(request.page_token()));
  v1::ListAclsResponse response;
  for (const Acl* acl : Matching(context.image, filter, metadata::FromProto(first))) {
    v1::Acl listed = metadata::ToProto(*acl);
    if (page.full()) {
      response.set_next_page_token(PageTokenOf(listed));
      break;
    }
    page.Add(std::move(listed), response.mutable_acls());
  }
  return response;
}

OrRefusal<v1::ExplainAclResponse> ExplainAcl(const Context& context,
                                             const v1::ExplainAclRequest& request) {
  const Acl asked = {.resource_type = request.resource_type(),
                     .pattern_type = v1::PATTERN_TYPE_LITERAL,
                     .resource_name = request.resource_name(),
                     .principal = request.principal(),
                     .host = request.host().empty() ? "*" : request.host(),
                     .operation = request.operation(),
                     .permission = v1::PERMISSION_ALLOW};
  if (const Result<> valid = CheckAcl(asked); !valid) {
    return Refuse(ErrorCode::kInvalidRequest, "the question {}", valid.error().message);
  }
  const metadata::Ruling ruling =
      metadata::Authorizer(context.settings.access_policy, context.image, asked.principal,
                           asked.host)
          .Decide(asked.operation, asked.resource_type, asked.resource_name);
  v1::ExplainAclResponse response;
  response.set_allowed(ruling.allowed);
  response.set_ground(static_cast<v1::ExplainAclResponse::Ground>(ruling.ground));
  if (ruling.rule) *response.mutable_rule() = metadata::ToProto(*ruling.rule);
  return response;
}

}  // namespace kelek::controller
