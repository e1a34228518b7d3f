#ifndef KELEK_METADATA_ACL_INDEX_H_
#define KELEK_METADATA_ACL_INDEX_H_

#include <absl/functional/function_ref.h>

#include <string_view>

#include "base/cow.h"
#include "metadata/acl.h"

namespace kelek::metadata {

// Finds the ACLs that concern a resource and a principal, in a time that does not grow with the
// number of others. Copies share what neither has changed, as the rest of an image does.
class AclIndex {
 public:
  AclIndex();
  AclIndex(const AclIndex&);
  AclIndex& operator=(const AclIndex&);
  ~AclIndex();

  // The first takes an ACL that is absent, and the second one that is present.
  void Add(const Acl& acl);
  void Remove(const Acl& acl);

  // Visits each ACL that covers the resource and is for the principal or for every user, until
  // `visit` returns true. Their text lasts as long as this copy is unchanged.
  void Find(v1::ResourceType type, std::string_view name, std::string_view principal,
            absl::FunctionRef<bool(const AclView&)> visit) const;
  // Whether `holds` is true of a pattern that covers the resource. It is asked about all that have
  // an ACL, and about a few others.
  bool AnyPattern(v1::ResourceType type, std::string_view name,
                  absl::FunctionRef<bool(v1::PatternType, std::string_view)> holds) const;

 private:
  struct Trie;
  struct Shapes;

  Cow<Trie> trie_;
  Cow<Shapes> shapes_;
};

}  // namespace kelek::metadata

#endif  // KELEK_METADATA_ACL_INDEX_H_
