#ifndef KELEK_BASE_PERSISTENT_MAP_H_
#define KELEK_BASE_PERSISTENT_MAP_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <utility>
#include <vector>

#include "base/cow.h"
#include "base/generator.h"

namespace kelek {

// An ordered map that is copied in constant time. It is a B+ tree whose nodes are shared between
// copies: an edit copies the shared nodes on its path, and changes the others in place.
// An edit invalidates this copy's iterators and pointers, and no other's.
template <typename Key, typename Value, size_t kMaxWidth = 32>
class PersistentMap {
  struct Node;

 public:
  class Iterator;

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  // `key` may be anything that compares with Key, such as a string_view.
  template <typename Like>
  const Value* Find(const Like& key) const {
    if (!root_) return nullptr;
    const Node* node = root_.get();
    while (!node->is_leaf()) node = node->children[node->ChildFor(key)].get();
    const size_t slot = node->SlotFor(key);
    return slot < node->width() && node->keys[slot] == key ? &node->values[slot] : nullptr;
  }

  // The value at `key`, default-constructed if there was none.
  Value& Edit(const Key& key) {
    if (root_ && root_->width() == kMaxWidth) {
      root_ = Cow<Node>(Node{.keys = {root_->keys.front()}, .children = {root_}});
    }
    Node* node = &root_.Edit();
    while (!node->is_leaf()) {
      if (key < node->keys.front()) node->keys.front() = key;
      size_t child = node->ChildFor(key);
      if (node->children[child]->width() == kMaxWidth) {
        node->Split(child);
        child = node->ChildFor(key);
      }
      node = &node->children[child].Edit();
    }
    const size_t slot = node->SlotFor(key);
    if (slot == node->width() || node->keys[slot] != key) {
      node->keys.insert(node->keys.begin() + slot, key);
      node->values.insert(node->values.begin() + slot, Value());
      ++size_;
    }
    return node->values[slot];
  }

  void Put(const Key& key, Value value) { Edit(key) = std::move(value); }

  // False if there was no such key.
  bool Remove(const Key& key) {
    if (Find(key) == nullptr) return false;
    root_.Edit().Remove(key);
    while (root_->children.size() == 1) root_ = root_->children.front();
    if (--size_ == 0) root_ = {};
    return true;
  }

  // Iterators yield {key, value} pairs of references, in key order.
  Iterator begin() const { return Iterator(root_.get()); }
  std::default_sentinel_t end() const { return {}; }

  // At the first key that is not less than `key`.
  template <typename Like>
  Iterator LowerBound(const Like& key) const {
    return Iterator(root_.get(), key);
  }

  struct Difference {
    const Key& key;
    const Value* before;  // Null if absent.
    const Value* after;
  };

  // In key order. It skips shared nodes, so between related copies it costs about what changed.
  static Generator<Difference> Diff(PersistentMap before, PersistentMap after) {
    Iterator old = before.begin();
    Iterator now = after.begin();
    while (!old.done() || !now.done()) {
      if (Iterator::SkipShared(old, now)) continue;
      if (now.done() || (!old.done() && old.key() < now.key())) {
        co_yield {old.key(), &old.value(), nullptr};
        ++old;
      } else if (old.done() || now.key() < old.key()) {
        co_yield {now.key(), nullptr, &now.value()};
        ++now;
      } else {
        if (old.value() != now.value()) co_yield {now.key(), &old.value(), &now.value()};
        ++old;
        ++now;
      }
    }
  }

  class Iterator {
   public:
    bool done() const { return depth_ == 0; }
    const Key& key() const { return top().node->keys[top().slot]; }
    const Value& value() const { return top().node->values[top().slot]; }

    std::pair<const Key&, const Value&> operator*() const { return {key(), value()}; }
    bool operator==(std::default_sentinel_t /*end*/) const { return done(); }
    Iterator& operator++() {
      ++top().slot;
      Settle();
      return *this;
    }

   private:
    friend PersistentMap;

    struct Step {
      const Node* node = nullptr;
      size_t slot = 0;
    };

    explicit Iterator(const Node* root) {
      if (root != nullptr) path_[depth_++] = {.node = root};
      Settle();
    }

    template <typename Like>
    Iterator(const Node* node, const Like& key) {
      if (node == nullptr) return;
      for (; !node->is_leaf(); node = node->children[top().slot].get()) {
        path_.at(depth_++) = {.node = node, .slot = node->ChildFor(key)};
      }
      path_.at(depth_++) = {.node = node, .slot = node->SlotFor(key)};
      Settle();
    }

    // If both stand in the same node, at the same place, moves them past the highest such node.
    static bool SkipShared(Iterator& a, Iterator& b) {
      size_t shared = 0;
      for (; shared < std::min(a.depth_, b.depth_); ++shared) {
        const Step& in_a = a.path_[a.depth_ - 1 - shared];
        const Step& in_b = b.path_[b.depth_ - 1 - shared];
        if (in_a.node != in_b.node || in_a.slot != in_b.slot) break;
      }
      if (shared == 0) return false;
      for (Iterator* it : {&a, &b}) {
        it->depth_ -= shared - 1;
        it->top().slot = it->top().node->width();
        it->Settle();
      }
      return true;
    }

    // Moves on to the nearest slot of a leaf, or to the end.
    void Settle() {
      while (!done()) {
        if (top().slot == top().node->width()) {
          if (--depth_ > 0) ++top().slot;
        } else if (top().node->is_leaf()) {
          return;
        } else {
          const Node* child = top().node->children[top().slot].get();
          path_.at(depth_++) = {.node = child};
        }
      }
    }

    Step& top() { return path_[depth_ - 1]; }
    const Step& top() const { return path_[depth_ - 1]; }

    std::array<Step, 16> path_;
    size_t depth_ = 0;
  };

 private:
  // A leaf has a value for each key. An inner node has a child for each key, and every key
  // under children[i] is in [keys[i], keys[i + 1]).
  struct Node {
    std::vector<Key> keys;
    std::vector<Value> values;
    std::vector<Cow<Node>> children;

    bool is_leaf() const { return children.empty(); }
    size_t width() const { return keys.size(); }

    template <typename Like>
    size_t SlotFor(const Like& key) const {
      return std::lower_bound(keys.begin(), keys.end(), key) - keys.begin();
    }

    template <typename Like>
    size_t ChildFor(const Like& key) const {
      return std::upper_bound(keys.begin() + 1, keys.end(), key) - keys.begin() - 1;
    }

    void MoveTailTo(Node& other, size_t from) {
      const auto move_tail = [from](auto& source, auto& target) {
        if (source.empty()) return;
        target.insert(target.end(), std::make_move_iterator(source.begin() + from),
                      std::make_move_iterator(source.end()));
        source.resize(from);
        source.shrink_to_fit();
      };
      move_tail(keys, other.keys);
      move_tail(values, other.values);
      move_tail(children, other.children);
    }

    void Split(size_t child) {
      Node right;
      children[child].Edit().MoveTailTo(right, children[child]->width() / 2);
      keys.insert(keys.begin() + child + 1, right.keys.front());
      children.insert(children.begin() + child + 1, Cow<Node>(std::move(right)));
    }

    // Joins two neighbours, and parts them evenly again if that is too wide.
    void Rebalance(size_t left) {
      children[left + 1].Edit().MoveTailTo(children[left].Edit(), 0);
      keys.erase(keys.begin() + left + 1);
      children.erase(children.begin() + left + 1);
      if (children[left]->width() > kMaxWidth) Split(left);
    }

    void Remove(const Key& key) {
      if (is_leaf()) {
        const size_t slot = SlotFor(key);
        keys.erase(keys.begin() + slot);
        values.erase(values.begin() + slot);
        return;
      }
      const size_t child = ChildFor(key);
      children[child].Edit().Remove(key);
      if (children[child]->width() < kMinWidth) Rebalance(child == 0 ? 0 : child - 1);
    }
  };

  static constexpr size_t kMinWidth = kMaxWidth / 4;
  static_assert(kMinWidth >= 2);

  Cow<Node> root_;
  size_t size_ = 0;
};

template <typename Key, typename Value, size_t kMaxWidth>
auto Diff(const PersistentMap<Key, Value, kMaxWidth>& before,
          const PersistentMap<Key, Value, kMaxWidth>& after) {
  return PersistentMap<Key, Value, kMaxWidth>::Diff(before, after);
}

}  // namespace kelek

#endif  // KELEK_BASE_PERSISTENT_MAP_H_
