#include "tests/sim/scenario.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "tests/sim/cluster.h"

namespace kelek::sim {
namespace {

using Kind = raft::MembershipChange::Kind;

// Short, so that a cheap run holds many elections.
constexpr raft::Timeouts kTimeouts = {.heartbeat = Millis(15),
                                      .election = Millis(45),
                                      .failover = Millis(3),
                                      .transfer = Millis(90),
                                      .membership = Millis(200)};
constexpr Duration kFaultySpan = Millis(900);
constexpr Duration kHealingBudget = Seconds(10);
constexpr uint64_t kMaxWipes = 2;

ClusterOptions DrawOptions(uint64_t seed, bool tracing) {
  World dice(~seed, false);
  return {.voters = dice.AnyOf({1, 3, 3, 3, 5, 5}),
          .spares = dice.AnyOf({0, 1, 2}),
          .seed = seed,
          .tracing = tracing,
          .node = {.timeouts = kTimeouts,
                   .checkpoint = {.entries = dice.AnyOf<uint64_t>({3, 10, 30, 1000}),
                                  .bytes = dice.AnyOf<uint64_t>({1000, 100'000}),
                                  .interval = Millis(dice.AnyOf({100, 10'000})),
                                  .trailing_entries = dice.AnyOf<uint64_t>({0, 2, 10, 1000}),
                                  .trailing_bytes = dice.AnyOf<uint64_t>({500, 100'000})},
                   .limits = {.message_bytes = dice.AnyOf<size_t>({60, 200, 4000}),
                              .in_flight_bytes = dice.AnyOf<size_t>({100, 1000, 100'000}),
                              .uncommitted_bytes = dice.AnyOf<size_t>({300, 100'000}),
                              .cache_bytes = dice.AnyOf<size_t>({0, 500, 100'000})}}};
}

Conditions DrawConditions(World& world) {
  return {.latency = Micros(world.AnyOf({100, 100, 1500})),
          .jitter = Micros(world.AnyOf({0, 300, 4000})),
          .loss_odds = world.AnyOf<uint64_t>({0, 0, 50, 10, 4}),
          .duplicate_odds = world.AnyOf<uint64_t>({0, 30, 5}),
          .straggler_odds = world.AnyOf<uint64_t>({0, 100, 10}),
          .straggler_delay = Millis(world.AnyOf({30, 300})),
          .sync = Micros(world.AnyOf({200, 1000, 5000})),
          .slow_sync_odds = world.AnyOf<uint64_t>({0, 50, 8}),
          .slow_sync = Millis(world.AnyOf({20, 100})),
          .scheduling = Micros(world.AnyOf({10, 500}))};
}

class Scenario {
 public:
  Scenario(uint64_t seed, const ApplicationFactory& application, bool tracing, Tally& tally)
      : cluster_(DrawOptions(seed, tracing), application),
        world_(cluster_.world()),
        tally_(tally) {}

  std::string Run() {
    cluster_.conditions() = DrawConditions(world_);
    // Each run has only some kinds of fault, so that each kind is sometimes frequent.
    for (const Fault fault : kFaults) {
      if (world_.OneIn(2)) faults_.insert(faults_.end(), 1 + world_.Below(3), fault);
    }
    for (SimNode& node : cluster_.nodes()) StartLater(node, Millis(20));
    Repeat(&Scenario::Stir, Millis(world_.AnyOf({10, 20, 60})));
    if (!faults_.empty()) Repeat(&Scenario::Strike, Millis(world_.AnyOf({25, 60, 150})));
    cluster_.RunFor(kFaultySpan);
    Heal();

    tally_.steps += world_.steps();
    tally_.committed += cluster_.referee().committed().value;
    tally_.terms += cluster_.referee().terms_led();
    tally_.installs += cluster_.installs();
    tally_.wipes += wipes_;
    tally_.changes += CountSuccesses(changes_);
    tally_.transfers += CountSuccesses(transfers_);
    return world_.violation();
  }

 private:
  using Fault = void (Scenario::*)();

  static uint64_t CountSuccesses(const std::vector<Cluster::Answer>& answers) {
    return std::ranges::count_if(answers, [](const auto& answer) { return *answer && **answer; });
  }

  // A node holds on to an answer until it gives it or dies.
  static bool AllAnswered(const std::vector<Cluster::Answer>& answers) {
    return std::ranges::all_of(answers, [](const auto& answer) { return answer.use_count() == 1; });
  }

  void Repeat(Fault step, Duration max_gap) {
    world_.After(world_.UpTo(max_gap), [this, step, max_gap] {
      if (healing_) return;
      (this->*step)();
      Repeat(step, max_gap);
    });
  }

  SimNode& AnyNode() { return cluster_.nodes()[world_.Below(cluster_.nodes().size())]; }

  // Perhaps a deposed or a brand-new one.
  SimNode& AnyLeader() {
    std::vector<SimNode*> leaders;
    for (SimNode& node : cluster_.nodes()) {
      if (node.running() && node.core().is_leader()) leaders.push_back(&node);
    }
    return leaders.empty() ? AnyNode() : *leaders[world_.Below(leaders.size())];
  }

  SimNode& Victim() { return world_.OneIn(2) ? AnyLeader() : AnyNode(); }
  Duration Outage() { return world_.UpTo(Millis(world_.AnyOf({3, 40, 250}))); }

  void StartLater(SimNode& node, Duration within) {
    world_.After(world_.UpTo(within), [&node] { node.Start(); });
  }

  void Stir() {
    const SimNode& node = world_.OneIn(10) ? AnyNode() : AnyLeader();
    if (node.running()) cluster_.application().Stir(node.id());
  }

  void Strike() {
    (this->*faults_[world_.Below(faults_.size())])();
    // Some nodes go down later than the fault that dooms them.
    SimNode& node = AnyNode();
    if (!node.running() && world_.OneIn(2)) node.Start();
  }

  void Crash() {
    SimNode& node = Victim();
    world_.OneIn(2) ? node.Crash() : node.Kill();
    StartLater(node, Outage());
  }

  // Strikes while a write is under way.
  void CrashWhileBusy() {
    Stir();
    world_.After(world_.UpTo(3 * cluster_.conditions().sync), [this] {
      if (!healing_) world_.OneIn(4) ? CutPower() : Crash();
    });
  }

  void CrashAfterAWrite() {
    SimNode& node = AnyNode();
    if (node.running()) node.CrashAfterWrites(1 + static_cast<int>(world_.Below(4)));
    StartLater(node, Outage());
  }

  void CutPower() {
    for (SimNode& node : cluster_.nodes()) {
      node.Crash();
      StartLater(node, Millis(20));
    }
  }

  void StopCleanly() {
    SimNode& node = Victim();
    node.Stop();
    StartLater(node, Outage());
  }

  void Wipe() {
    SimNode& node = Victim();
    // Without a majority of disks no progress is owed. A change under way may yet come to need this
    // one.
    if (wipes_ == kMaxWipes || !AllAnswered(changes_) ||
        !cluster_.referee().CanLose(node.replica())) {
      return;
    }
    ++wipes_;
    node.Wipe();
    // Its operator has kept the configured voters up to date.
    std::vector<raft::Peer>& voters = node.options().initial_voters;
    voters.clear();
    for (const raft::Member& member : cluster_.referee().membership().members) {
      if (member.voter) voters.push_back({member.id.node, member.address});
    }
    StartLater(node, Outage());
  }

  void Pause() {
    SimNode& node = Victim();
    if (node.running()) node.Pause(Outage());
  }

  void JumpClock() { Victim().JumpClock(world_.UpTo(Seconds(world_.AnyOf({1, 1000})))); }

  void HealNetworkLater() {
    world_.After(Outage(), [this] { cluster_.network().Heal(); });
  }

  void Isolate() {
    cluster_.network().Isolate(Victim().id());
    HealNetworkLater();
  }

  // Any set of one-way links.
  void Partition() {
    cluster_.network().Heal();
    const uint64_t odds = world_.AnyOf<uint64_t>({2, 3, 6});
    for (const SimNode& from : cluster_.nodes()) {
      for (const SimNode& to : cluster_.nodes()) {
        if (world_.OneIn(odds)) cluster_.network().Block(from.id(), to.id());
      }
    }
    HealNetworkLater();
  }

  // The leader is left with a minority, and the others are told to replace it at once.
  void Usurp() {
    cluster_.network().Heal();
    const SimNode& leader = AnyLeader();
    cluster_.network().BreakStreamsFrom(leader.replica());
    const raft::NodeId loyal = AnyNode().id();
    for (const SimNode& node : cluster_.nodes()) {
      if (node.id() == loyal && cluster_.nodes().size() > 4) continue;
      cluster_.network().Block(leader.id(), node.id());
      cluster_.network().Block(node.id(), leader.id());
    }
    HealNetworkLater();
  }

  void BreakStreams() { cluster_.network().BreakStreamsFrom(AnyLeader().replica()); }

  void Transfer() {
    std::optional<raft::NodeId> target;
    if (world_.OneIn(2)) target = AnyNode().id();
    transfers_.push_back(cluster_.Transfer(AnyLeader(), target));
  }

  void ChangeMembership() {
    const raft::NodeId id = Victim().id();
    const Kind kind = world_.AnyOf({Kind::kAdd, Kind::kAdd, Kind::kRemove, Kind::kReplace});
    changes_.push_back(cluster_.Change(AnyLeader(), {kind, id, AddressOf(id)}));
  }

  void AddOutsider() {
    const raft::NodeId id = AnyNode().id();
    const raft::Member* member = cluster_.referee().membership().Find(id);
    const Kind kind = member == nullptr ? Kind::kAdd : Kind::kReplace;
    changes_.push_back(cluster_.Change(AnyLeader(), {kind, id, AddressOf(id)}));
  }

  void Heal() {
    healing_ = true;
    world_.Trace("the faults end");
    cluster_.network().Heal();
    cluster_.conditions() = {};
    for (SimNode& node : cluster_.nodes()) node.CrashAfterWrites(0);
    for (const Instant end = world_.now() + kHealingBudget; world_.violation().empty();) {
      cluster_.StartAll();
      const char* lacking = FindWhatIsLacking();
      if (lacking == nullptr) return;
      if (world_.now() > end) {
        for (const SimNode& node : cluster_.nodes()) node.Trace("is stuck");
        world_.Violate("ProgressAfterHealing", lacking);
      }
      cluster_.RunFor(Millis(5));
    }
  }

  const char* FindWhatIsLacking() {
    SimNode* leader = cluster_.FindLeader();
    if (leader == nullptr) return "there is no leader";
    if (!AllAnswered(changes_) || !AllAnswered(transfers_)) return "an operator is not answered";
    for (const raft::Member& member : leader->core().log().membership().members) {
      if (member.id == cluster_[member.id.node].replica()) continue;
      changes_.push_back(cluster_.Change(*leader, {.kind = Kind::kReplace, .id = member.id.node}));
      return "a wiped node cannot be replaced";
    }
    if (!cluster_.application().Settle(leader->id())) return "clients are not served";
    return cluster_.HasConverged() ? nullptr : "a member does not catch up";
  }

  static constexpr std::array<Fault, 14> kFaults = {&Scenario::Crash,
                                                    &Scenario::CrashWhileBusy,
                                                    &Scenario::CrashAfterAWrite,
                                                    &Scenario::StopCleanly,
                                                    &Scenario::Wipe,
                                                    &Scenario::Pause,
                                                    &Scenario::JumpClock,
                                                    &Scenario::Isolate,
                                                    &Scenario::Partition,
                                                    &Scenario::Usurp,
                                                    &Scenario::BreakStreams,
                                                    &Scenario::Transfer,
                                                    &Scenario::ChangeMembership,
                                                    &Scenario::AddOutsider};

  Cluster cluster_;
  World& world_;
  Tally& tally_;
  std::vector<Fault> faults_;
  std::vector<Cluster::Answer> changes_;
  std::vector<Cluster::Answer> transfers_;
  uint64_t wipes_ = 0;
  bool healing_ = false;
};

}  // namespace

std::string Tally::ToString() const {
  return fmt::format(
      "{} steps, {} entries committed, {} leaders, {} snapshots installed, {} disks wiped, "
      "{} membership changes, {} transfers",
      steps, committed, terms, installs, wipes, changes, transfers);
}

std::string RunScenario(uint64_t seed, const ApplicationFactory& application, bool tracing,
                        Tally& tally) {
  return Scenario(seed, application, tracing, tally).Run();
}

Simulation ScenariosOf(const ApplicationFactory& application) {
  const auto tally = std::make_shared<Tally>();
  return {.run = [=](uint64_t seed,
                     bool tracing) { return RunScenario(seed, application, tracing, *tally); },
          .summary = [=] { return tally->ToString(); }};
}

}  // namespace kelek::sim
