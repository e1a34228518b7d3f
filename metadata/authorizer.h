#ifndef KELEK_METADATA_AUTHORIZER_H_
#define KELEK_METADATA_AUTHORIZER_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "metadata/access_policy.h"
#include "metadata/image.h"

namespace kelek::metadata {

inline constexpr std::string_view kClusterName = "kafka-cluster";

// All that can be done to a resource, as the bits of the protocol's authorized_operations.
extern const int32_t kTopicOperations;
extern const int32_t kGroupOperations;
extern const int32_t kClusterOperations;

struct Ruling {
  enum class Ground : uint8_t {
    kNoAuthorizer,
    kSuperUser,
    kRule,
    kNoRuleMatches,
    kResourceHasNoAcl,  // allow.everyone.if.no.acl.found.
  };

  bool allowed = false;
  Ground ground = Ground::kNoRuleMatches;
  std::optional<AclView> rule{};  // For kRule. Its text lasts as long as the image.
};

// What one client may do, by Kafka's rules. A pure view: its arguments outlive it.
class Authorizer {
 public:
  // `host` is an IP address in its shortest form, as inet_ntop writes it.
  Authorizer(const AccessPolicy& policy, const Image& image, std::string_view principal,
             std::string_view host);

  Ruling Decide(v1::Operation operation, v1::ResourceType type, std::string_view name) const;
  bool Allows(v1::Operation operation, v1::ResourceType type, std::string_view name) const {
    return Decide(operation, type, name).allowed;
  }
  bool AllowsOnCluster(v1::Operation operation) const;
  // Whether some resource of the type has an allowance that no denial covers. It may read every ACL
  // of the type.
  bool AllowsOnSome(v1::Operation operation, v1::ResourceType type) const;
  // For the protocol's authorized_operations: bit N is set if operation N is allowed.
  int32_t AllowedOperations(v1::ResourceType type, std::string_view name) const;
  // Nothing is refused to it, whatever the ACLs say.
  bool is_unrestricted() const { return is_unrestricted_; }

 private:
  bool AppliesTo(const AclView& acl, v1::Operation operation) const;
  bool HasAnyAcl(v1::ResourceType type, std::string_view name) const;

  const AccessPolicy& policy_;
  const Image& image_;
  const std::string_view principal_;
  const std::string_view host_;
  const bool is_unrestricted_;
};

}  // namespace kelek::metadata

#endif  // KELEK_METADATA_AUTHORIZER_H_
