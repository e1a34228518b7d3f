#include "metadata/acl_index.h"

#include <absl/container/inlined_vector.h>
#include <absl/hash/hash.h>
#include <absl/strings/string_view.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "proto/records.pb.h"

// Among many ACLs, waiting for memory is nearly all that a search costs. So an ACL's text is in its
// entry and the entry in its bucket, and the buckets of all patterns are asked for before any is
// read.

namespace kelek::metadata {
namespace {

constexpr size_t kUsualProbes = 16;
constexpr size_t kUsualTextBytes = 64;
constexpr size_t kCacheLine = 64;

uint64_t HashOf(std::string_view text, uint64_t seed = 0) {
  // Debian's Abseil leaves a std::string_view to std::hash, which is slower and has no seed.
  return absl::HashOf(seed, absl::string_view(text.data(), text.size()));
}

uint64_t HashOf(const Acl& acl) { return HashOf(acl.resource_name, HashOf(acl.principal)); }

class PackedAcl {
 public:
  PackedAcl(uint64_t hash, const Acl& acl)
      : hash_(hash),
        resource_type_(acl.resource_type),
        pattern_type_(acl.pattern_type),
        operation_(acl.operation),
        permission_(acl.permission),
        name_size_(acl.resource_name.size()),
        principal_size_(acl.principal.size()) {
    text_.reserve(name_size_ + principal_size_ + acl.host.size());
    for (const std::string* part : {&acl.resource_name, &acl.principal, &acl.host}) {
      text_.insert(text_.end(), part->begin(), part->end());
    }
  }

  uint64_t hash() const { return hash_; }

  AclView view() const {
    const std::string_view text(text_.data(), text_.size());
    return {.resource_type = resource_type_,
            .pattern_type = pattern_type_,
            .resource_name = text.substr(0, name_size_),
            .principal = text.substr(name_size_, principal_size_),
            .host = text.substr(name_size_ + principal_size_),
            .operation = operation_,
            .permission = permission_};
  }

 private:
  uint64_t hash_;
  v1::ResourceType resource_type_;
  v1::PatternType pattern_type_;
  v1::Operation operation_;
  v1::Permission permission_;
  uint32_t name_size_;
  uint32_t principal_size_;
  absl::InlinedVector<char, kUsualTextBytes> text_;
};

using AclBucket = absl::InlinedVector<PackedAcl, 1>;

// A change copies a node of each level, so the upper ones, which are full, are narrow.
constexpr size_t kTrieFanOut = 16;
constexpr size_t kBucketsInLeaf = 64;

// Where a hash leads.
struct TriePath {
  explicit TriePath(uint64_t hash)
      : branch(hash % kTrieFanOut),
        twig((hash >> 8) % kTrieFanOut),
        leaf((hash >> 16) % kTrieFanOut),
        bucket((hash >> 24) % kBucketsInLeaf),
        mark(1 << (hash >> 32) % 8) {}

  uint8_t branch;
  uint8_t twig;
  uint8_t leaf;
  uint8_t bucket;
  uint8_t mark;
};

struct TrieLeaf {
  // For each bucket, the marks of its ACLs. These stay in the processor's cache, and turn away most
  // searches that would find no ACL.
  std::array<uint8_t, kBucketsInLeaf> marks{};
  Cow<std::array<Cow<AclBucket>, kBucketsInLeaf>> buckets;
};
using TrieTwig = std::array<TrieLeaf, kTrieFanOut>;
using TrieBranch = std::array<Cow<TrieTwig>, kTrieFanOut>;

}  // namespace

struct AclIndex::Trie {
  // Null if no ACL has this path.
  const Cow<AclBucket>* Find(TriePath path) const {
    const Cow<TrieBranch>& branch = branches[path.branch];
    if (!branch || !(*branch)[path.twig]) return nullptr;
    const TrieLeaf& leaf = (*(*branch)[path.twig])[path.leaf];
    return (leaf.marks[path.bucket] & path.mark) != 0 ? &(*leaf.buckets)[path.bucket] : nullptr;
  }

  TrieLeaf& EditLeaf(TriePath path) {
    return branches[path.branch].Edit()[path.twig].Edit()[path.leaf];
  }

  std::array<Cow<TrieBranch>, kTrieFanOut> branches;
};

// The kinds and lengths of the patterns in use. Only those prefixes of a name need be looked up.
struct AclIndex::Shapes {
  struct Shape {
    auto key() const { return std::tuple(resource_type, pattern_type, length); }

    v1::ResourceType resource_type;
    v1::PatternType pattern_type;
    size_t length;
    int32_t acls = 0;
    int32_t for_every_user = 0;
  };

  void Count(const Acl& acl, int32_t change) {
    const Shape wanted = {acl.resource_type, acl.pattern_type, acl.resource_name.size()};
    auto shape = std::ranges::lower_bound(sorted, wanted.key(), {}, &Shape::key);
    if (shape == sorted.end() || shape->key() != wanted.key()) shape = sorted.insert(shape, wanted);
    if (acl.principal == kEveryUser) shape->for_every_user += change;
    if ((shape->acls += change) == 0) sorted.erase(shape);
  }

  // Calls `visit(shape, pattern)` for those that cover `name`, until it returns true.
  bool Any(v1::ResourceType type, std::string_view name, auto visit) const {
    const auto first = [&](v1::PatternType pattern_type, size_t length) {
      return std::ranges::lower_bound(sorted, std::tuple(type, pattern_type, length), {},
                                      &Shape::key);
    };
    for (const std::string_view literal : {name, kAnything}) {
      const auto shape = first(v1::PATTERN_TYPE_LITERAL, literal.size());
      if (shape != sorted.end() &&
          shape->key() == std::tuple(type, v1::PATTERN_TYPE_LITERAL, literal.size()) &&
          visit(*shape, literal)) {
        return true;
      }
    }
    const auto longest = std::tuple(type, v1::PATTERN_TYPE_PREFIXED, name.size());
    for (auto shape = first(v1::PATTERN_TYPE_PREFIXED, 0);
         shape != sorted.end() && shape->key() <= longest; ++shape) {
      if (visit(*shape, name.substr(0, shape->length))) return true;
    }
    return false;
  }

  std::vector<Shape> sorted;
};

AclIndex::AclIndex() : trie_(Trie()), shapes_(Shapes()) {}
AclIndex::AclIndex(const AclIndex&) = default;
AclIndex& AclIndex::operator=(const AclIndex&) = default;
AclIndex::~AclIndex() = default;

void AclIndex::Add(const Acl& acl) {
  const uint64_t hash = HashOf(acl);
  const TriePath path(hash);
  TrieLeaf& leaf = trie_.Edit().EditLeaf(path);
  leaf.buckets.Edit()[path.bucket].Edit().emplace_back(hash, acl);
  leaf.marks[path.bucket] |= path.mark;
  shapes_.Edit().Count(acl, 1);
}

void AclIndex::Remove(const Acl& acl) {
  const TriePath path(HashOf(acl));
  TrieLeaf& leaf = trie_.Edit().EditLeaf(path);
  Cow<AclBucket>& shared = leaf.buckets.Edit()[path.bucket];
  AclBucket& bucket = shared.Edit();
  std::swap(*std::ranges::find(bucket, ViewOf(acl), &PackedAcl::view), bucket.back());
  bucket.pop_back();
  const auto has_mark = [&](const PackedAcl& left) {
    return TriePath(left.hash()).mark == path.mark;
  };
  if (std::ranges::none_of(bucket, has_mark)) leaf.marks[path.bucket] ^= path.mark;
  if (bucket.empty()) shared = {};
  shapes_.Edit().Count(acl, -1);
}

void AclIndex::Find(v1::ResourceType type, std::string_view name, std::string_view principal,
                    absl::FunctionRef<bool(const AclView&)> visit) const {
  struct Probe {
    v1::PatternType pattern_type;
    std::string_view pattern;
    std::string_view principal;
    uint64_t hash;
    const Cow<AclBucket>* bucket;
  };
  absl::InlinedVector<Probe, kUsualProbes> probes;
  const uint64_t principal_hash = HashOf(principal);
  shapes_->Any(type, name, [&](const Shapes::Shape& shape, std::string_view pattern) {
    const auto probe = [&](std::string_view whose, uint64_t whose_hash) {
      const uint64_t hash = HashOf(pattern, whose_hash);
      const Cow<AclBucket>* bucket = trie_->Find(TriePath(hash));
      if (bucket == nullptr) return;
      __builtin_prefetch(bucket);
      probes.push_back({shape.pattern_type, pattern, whose, hash, bucket});
    };
    probe(principal, principal_hash);
    if (shape.for_every_user > 0) probe(kEveryUser, HashOf(kEveryUser));
    return false;
  });
  for (const Probe& probe : probes) {
    const auto* bytes = reinterpret_cast<const char*>(probe.bucket->get());
    __builtin_prefetch(bytes);
    __builtin_prefetch(bytes + kCacheLine);
  }
  for (const Probe& probe : probes) {
    for (const PackedAcl& entry : **probe.bucket) {
      if (entry.hash() != probe.hash) continue;
      const AclView acl = entry.view();
      if (acl.resource_type == type && acl.pattern_type == probe.pattern_type &&
          acl.resource_name == probe.pattern && acl.principal == probe.principal && visit(acl)) {
        return;
      }
    }
  }
}

bool AclIndex::AnyPattern(v1::ResourceType type, std::string_view name,
                          absl::FunctionRef<bool(v1::PatternType, std::string_view)> holds) const {
  return shapes_->Any(type, name, [&](const Shapes::Shape& shape, std::string_view pattern) {
    return holds(shape.pattern_type, pattern);
  });
}

}  // namespace kelek::metadata
