#include "tests/sim/story.h"

#include <gtest/gtest.h>

namespace kelek::sim {

Story::Story(const ClusterOptions& options, bool start) : Cluster(options, Ledger::Make) {
  if (start) StartAll();
}

Story::~Story() { EXPECT_EQ(world().violation(), ""); }

std::vector<SimNode*> Story::Others(const SimNode& node) {
  std::vector<SimNode*> others;
  for (SimNode& other : nodes()) {
    if (&other != &node) others.push_back(&other);
  }
  return others;
}

void Story::AwaitThat(const std::function<bool()>& holds) {
  EXPECT_TRUE(RunUntil(holds, Seconds(60))) << "a wait ran out";
}

SimNode& Story::AwaitLeader() {
  AwaitThat([&] { return FindLeader() != nullptr; });
  RunFor(Millis(10));
  return FindLeader() != nullptr ? *FindLeader() : nodes().front();
}

SimNode& Story::AwaitLeaderOtherThan(const SimNode& old_leader) {
  AwaitThat([&] { return FindLeader() != nullptr && FindLeader() != &old_leader; });
  return FindLeader() != nullptr ? *FindLeader() : nodes().front();
}

Fate Story::Await(const Ticket& ticket) {
  AwaitThat([&] { return *ticket != Fate::kPending; });
  return *ticket;
}

std::string Story::Await(const Answer& answer) {
  AwaitThat([&] { return answer->has_value(); });
  const raft::Outcome outcome = answer->value_or(std::unexpected(raft::Refusal{.message = "none"}));
  return outcome ? "ok" : outcome.error().message;
}

void Story::AwaitConvergence() {
  AwaitThat([&] { return HasConverged(); });
}

std::vector<std::string> Story::Commit(SimNode& leader, int count) {
  std::vector<std::string> commands;
  for (int i = 0; i < count; ++i) {
    EXPECT_EQ(Await(Write(leader, commands.emplace_back(std::to_string(i)))), Fate::kDone);
  }
  return commands;
}

}  // namespace kelek::sim
