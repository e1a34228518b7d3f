#include "base/persistent_map.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace kelek {
namespace {

using Map = PersistentMap<int, int, 8>;  // Narrow, so that small maps are deep.
using Model = std::map<int, int>;

Model Contents(const Map& map) {
  Model contents;
  for (const auto& [key, value] : map) {
    EXPECT_TRUE(contents.empty() || contents.rbegin()->first < key);
    contents[key] = value;
  }
  EXPECT_EQ(contents.size(), map.size());
  return contents;
}

void ExpectSameLookups(const Map& map, const Model& model, int key) {
  EXPECT_EQ(map.Find(key) != nullptr, model.contains(key));
  const auto expected = model.lower_bound(key);
  const auto found = map.LowerBound(key);
  ASSERT_EQ(found.done(), expected == model.end());
  EXPECT_TRUE(found.done() || found.key() == expected->first);
}

TEST(PersistentMap, EveryCopyKeepsItsContentsAndDiffsLeadBetweenThem) {
  std::mt19937 random(1);
  Map map;
  Model model;
  std::vector<std::pair<Map, Model>> copies;
  for (int step = 0; step < 40000; ++step) {
    const int key = static_cast<int>(random() % 600);
    const bool growing = step / 5000 % 2 == 0;
    if (random() % 100 < (growing ? 80U : 0U)) {
      map.Put(key, model[key] = step);
    } else {
      ASSERT_EQ(map.Remove(key), model.erase(key) == 1);
    }
    ExpectSameLookups(map, model, static_cast<int>(random() % 610) - 5);
    if (random() % 150 == 0) copies.emplace_back(map, model);
  }

  for (size_t i = 1; i < copies.size(); ++i) {
    ASSERT_EQ(Contents(copies[i].first), copies[i].second);
    auto [from, patched] = copies[i % 2 == 0 ? i - 1 : random() % i];
    for (const auto& [key, old, now] : Diff(from, copies[i].first)) {
      EXPECT_EQ(old != nullptr, patched.erase(key) == 1);
      if (now != nullptr) patched[key] = *now;
    }
    ASSERT_EQ(patched, copies[i].second);
  }
}

struct Counted {
  static inline int comparisons = 0;
  int value = 0;
  bool operator==(const Counted& other) const {
    ++comparisons;
    return value == other.value;
  }
};

TEST(PersistentMap, DiffLooksOnlyNearTheChange) {
  PersistentMap<int, Counted> before;
  for (int key = 0; key < 50000; ++key) before.Put(key, {});
  auto after = before;
  after.Put(31337, {1});
  std::vector<int> changed;
  for (const auto& difference : Diff(before, after)) changed.push_back(difference.key);
  EXPECT_EQ(changed, std::vector{31337});
  EXPECT_LE(Counted::comparisons, 32);
}

}  // namespace
}  // namespace kelek
