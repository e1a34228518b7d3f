#include <gtest/gtest.h>

#include "raft/codec.h"
#include "tests/sim/cluster.h"
#include "tests/sim/ledger.h"

namespace kelek::sim {
namespace {

// Raft cannot stay correct among liars, so the referee's verdict only ends a run. What is tested is
// that nothing a peer sends can end the process.
TEST(Garbling, NoMessageCrashesANode) {
  int delivered = 0;
  for (uint64_t seed = 1; seed <= 500; ++seed) {
    Cluster cluster({.seed = seed,
                     .node = {.checkpoint = {.entries = 4, .trailing_entries = 1},
                              .limits = {.message_bytes = 40, .cache_bytes = 0}}},
                    Ledger::Make);
    World& world = cluster.world();
    cluster.network().SetFilter([&](const raft::Message& message) {
      if (!world.OneIn(4)) return true;
      std::string bytes = raft::Encode(message);
      // The ids come first, and a wrong one is simply refused.
      const size_t at = bytes.size() - 1 - world.Below(std::max<size_t>(bytes.size(), 67) - 66);
      bytes[at] = static_cast<char>(bytes[at] + world.AnyOf({-2, -1, 1, 2, 8, 128}));
      auto garbled = raft::DecodeMessage(bytes);
      if (!garbled || !*garbled) return true;
      ++delivered;
      cluster[message.to.node].Deliver(**std::move(garbled));
      return false;
    });
    cluster.StartAll();
    for (int round = 0; round < 60 && world.violation().empty(); ++round) {
      if (round == 10) cluster[3].Kill();
      if (round == 30) cluster[3].Start();
      if (const SimNode* leader = cluster.FindLeader()) cluster.application().Stir(leader->id());
      cluster.RunFor(Millis(10));
    }
  }
  EXPECT_GT(delivered, 1000);
}

}  // namespace
}  // namespace kelek::sim
