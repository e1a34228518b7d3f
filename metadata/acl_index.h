#ifndef KELEK_METADATA_ACL_INDEX_H_
#define KELEK_METADATA_ACL_INDEX_H_

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "base/cow.h"
#include "metadata/acl.h"

namespace kelek::metadata {

// Finds the ACLs of one pattern and principal in constant time. Copies share what neither has
// changed, as the rest of an image does.
class AclIndex {
 public:
  struct Entry {
    uint64_t hash = 0;
    Cow<Acl> acl;
  };

  // How many ACLs have a pattern of one kind and length.
  struct Shape {
    v1::ResourceType resource_type{};
    v1::PatternType pattern_type{};
    size_t length = 0;

    auto operator<=>(const Shape&) const = default;
  };
  struct Census {
    int32_t acls = 0;
    int32_t for_every_user = 0;
  };
  using Shapes = std::map<Shape, Census>;

  static uint64_t HashOf(std::string_view text);
  static uint64_t Combine(uint64_t name_hash, uint64_t principal_hash) {
    return name_hash * 31 + principal_hash;
  }

  // The first takes an ACL that is absent, and the second one that is present.
  void Add(const Acl& acl);
  void Remove(const Acl& acl);

  // Holds every ACL whose name and principal have this combined hash, and a few others.
  std::span<const Entry> Bucket(uint64_t hash) const;
  const Shapes& shapes() const { return *shapes_; }

 private:
  static constexpr size_t kFanOut = 64;
  using Leaf = std::array<Cow<std::vector<Entry>>, kFanOut>;
  using Branch = std::array<Cow<Leaf>, kFanOut>;
  using Root = std::array<Cow<Branch>, kFanOut>;

  std::vector<Entry>& EditBucket(uint64_t hash);
  void Count(const Acl& acl, int32_t change);

  Cow<Root> root_;
  Cow<Shapes> shapes_{{}};
};

}  // namespace kelek::metadata

#endif  // KELEK_METADATA_ACL_INDEX_H_
