#ifndef KELEK_METADATA_ACL_H_
#define KELEK_METADATA_ACL_H_

#include <compare>
#include <string>
#include <string_view>

// Declared here to keep protobuf's headers from everyone who reads an image.
namespace kelek::v1 {
enum ResourceType : int;
enum PatternType : int;
enum Operation : int;
enum Permission : int;
}  // namespace kelek::v1

namespace kelek::metadata {

inline constexpr std::string_view kEveryUser = "User:*";
inline constexpr std::string_view kAnything = "*";  // As a literal name, or as a host.

// The order of the fields is the index: all rules of one literal name or one prefix are adjacent.
template <typename Text>
struct BasicAcl {
  v1::ResourceType resource_type{};
  v1::PatternType pattern_type{};
  Text resource_name;
  Text principal;
  Text host;
  v1::Operation operation{};
  v1::Permission permission{};

  auto operator<=>(const BasicAcl&) const = default;
};

using Acl = BasicAcl<std::string>;
using AclView = BasicAcl<std::string_view>;

inline AclView ViewOf(const Acl& acl) {
  return {acl.resource_type, acl.pattern_type, acl.resource_name, acl.principal,
          acl.host,          acl.operation,    acl.permission};
}

}  // namespace kelek::metadata

#endif  // KELEK_METADATA_ACL_H_
