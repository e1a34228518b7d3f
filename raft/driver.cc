#include "raft/driver.h"

#include <fmt/core.h>
#include <glog/logging.h>

#include <algorithm>
#include <utility>

namespace kelek::raft {
namespace {

// In messages' worth of bytes. More is left for the next turn, so that heartbeats go on.
constexpr size_t kApplyBudget = 4;

template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};

}  // namespace

Result<std::unique_ptr<Driver>> Driver::Open(const NodeOptions& options, const Entropy& entropy,
                                             Store& store, StateMachine& machine,
                                             Environment& environment) {
  KELEK_ASSIGN(Recovered recovered, store.Recover(options.limits.cache_bytes));
  KELEK_TRY(store.DiscardStaged());
  std::unique_ptr<Driver> driver(
      new Driver(options, entropy, std::move(recovered), store, machine, environment));
  KELEK_TRY(driver->Restore());
  driver->Publish();
  return driver;
}

Driver::Driver(const NodeOptions& options, const Entropy& entropy, Recovered recovered,
               Store& store, StateMachine& machine, Environment& environment)
    : options_(options),
      store_(store),
      machine_(machine),
      environment_(environment),
      core_(options, std::move(recovered), store, entropy) {}

Result<Instant> Driver::Turn(Instant now, std::span<Event> events) {
  AdvanceClock(now);
  for (Event& event : events) KELEK_TRY(Dispatch(event));
  core_.Tick();
  closing_ |= core_.has_retired();
  StageChunk();
  // The disk can work while entries are applied. A leader waits for this turn's proposals.
  if (!core_.is_leader()) Flush();

  AnnounceLeadership();
  if (CanApply()) {
    KELEK_TRY(Apply());
    if (!leadership_.active) AnnounceLeadership();
  }
  core_.OnApplied(applied_.index);
  CheckpointIfDue();
  ConfirmReads();
  unapplied_bytes_ = core_.log().Weigh(applied_.index, core_.log().last().index);
  const Instant machine_deadline = machine_.Advance(now, *this);
  Flush();
  Publish();

  stopped_ = closing_ && core_.has_retired() && !CanApply() &&
             std::holds_alternative<std::monostate>(state_write_);
  if (HasWork()) return now;
  const Duration wait = std::min(core_.NextDeadline() - core_now_, options_.timeouts.heartbeat);
  return std::min(machine_deadline, now + wait);
}

// A turn is asked for at least every heartbeat. If one comes much later, this node was paused, and
// the silence of others in that time says nothing about them: the core is not told of it.
void Driver::AdvanceClock(Instant now) {
  const Duration passed = now - last_turn_.value_or(now);
  core_now_ += std::clamp(passed, Duration::zero(), 2 * options_.timeouts.heartbeat);
  core_.SetTime(core_now_);
  last_turn_ = now;
  if (!snapshot_time_) snapshot_time_ = now;
}

Result<> Driver::Dispatch(Event& event) {
  Result<> result;
  std::visit(Overloaded{
                 [&](Message& message) {
                   if (!closing_) core_.Receive(message);
                 },
                 [&](StreamBroke& broke) { core_.OnDisconnected(broke.from); },
                 [&](DialBroke& broke) { core_.OnUnreachable(broke.to); },
                 [&](LogWritten&) { core_.OnSynced(); },
                 [&](StateWritten&) { result = OnStateWritten(); },
                 [&](ChangeRequest& request) {
                   core_.ChangeMembership(std::move(request.change), std::move(request.done));
                 },
                 [&](TransferRequest& request) {
                   core_.TransferLeadership(request.target, std::move(request.done));
                 },
                 [&](StopRequest&) { core_.Retire(); },
                 [&](Action& action) { action.run(); },
             },
             event);
  return result;
}

void Driver::Flush() {
  Effects effects = core_.TakeEffects();
  for (Outgoing& outgoing : effects.send) environment_.Send(std::move(outgoing));
  if (effects.write) environment_.BeginLogWrite(*std::move(effects.write));
  // So that a notice carries the new role, and a caller sees the result in the status.
  if (!effects.notices.empty() || !effects.outcomes.empty()) Publish();
  for (const Notice& notice : effects.notices) environment_.Report(notice);
  for (auto& [done, outcome] : effects.outcomes) done(std::move(outcome));
}

void Driver::AnnounceLeadership() {
  const HardState& hard_state = core_.hard_state();
  Leadership current = {.term = hard_state.term,
                        .leader = core_.FindLeader(),
                        .active = core_.is_leader() && applied_.term == hard_state.term,
                        .group_id = hard_state.group};
  const std::vector<Member>& members = core_.log().membership().members;
  current.voters.reserve(members.size());
  for (const Member& member : members) {
    if (member.voter) current.voters.push_back({member.id.node, member.address});
  }
  if (members.empty()) current.voters = options_.initial_voters;
  if (current == leadership_) return;

  if (!current.active) confirmed_reads_.clear();
  const bool elected = current.leader && last_led_term_ < current.term;
  if (elected) {
    last_led_term_ = current.term;
    ++status_.elections;
  }
  leadership_ = std::move(current);
  Publish();
  if (elected && leadership_.leader) {
    environment_.Report({.text = fmt::format("node {} leads term {}", leadership_.leader->id,
                                             leadership_.term.value)});
  }
  machine_.OnLeadership(leadership_);
}

// Only what is on this disk is applied, so a checkpoint never gets ahead of the log.
bool Driver::CanApply() const {
  return applied_.index < std::min(core_.commit(), core_.log().synced()) &&
         !std::holds_alternative<Installing>(state_write_);
}

Result<> Driver::Apply() {
  const Log& log = core_.log();
  for (const Run& run : log.Read(applied_.index + 1, std::min(core_.commit(), log.synced()),
                                 kApplyBudget * options_.limits.message_bytes)) {
    std::string_view commands = *run.commands;
    for (Index index = run.first; const auto command = Unpack(commands); index = index + 1) {
      if (const Result<> applied = machine_.Apply(index, *command); !applied) {
        return Fail("cannot apply entry {}: {}", index.value, applied.error().message);
      }
    }
    applied_ = run.end();
    if (run.membership && run.first == log.membership_index()) {
      environment_.Report({.text = "the members are " + run.membership->ToString()});
    }
  }
  return {};
}

bool Driver::CanPropose() const {
  return leadership_.active && core_.accepts_proposals() &&
         unapplied_bytes_ < options_.limits.uncommitted_bytes;
}

Index Driver::Propose(std::string command) {
  CHECK(leadership_.active && core_.accepts_proposals());
  CHECK(!command.empty() && command.size() <= kMaxCommandBytes);
  unapplied_bytes_ += command.size();
  return core_.Propose(command);
}

ReadId Driver::RequestRead() { return last_read_ = core_.RequestRead(); }

void Driver::ConfirmReads() {
  if (!leadership_.active) return;
  // The core numbers its own rounds from the same counter.
  const ReadBarrier& barrier = core_.confirmed_reads();
  if (const ReadId id = std::min(barrier.id, last_read_); id > last_confirmed_read_) {
    last_confirmed_read_ = id;
    confirmed_reads_.push_back({id, barrier.index});
  }
  const auto waiting =
      std::ranges::upper_bound(confirmed_reads_, applied_.index, {}, &ReadBarrier::index);
  if (waiting == confirmed_reads_.begin()) return;
  const ReadId ready = std::prev(waiting)->id;
  confirmed_reads_.erase(confirmed_reads_.begin(), waiting);
  machine_.OnReadConfirmed(ready);
}

bool Driver::HasWork() const {
  const bool reads_confirmed =
      leadership_.active && std::min(core_.confirmed_reads().id, last_read_) > last_confirmed_read_;
  return CanApply() || reads_confirmed;
}

void Driver::CheckpointIfDue() {
  const Log& log = core_.log();
  const CheckpointPolicy& policy = options_.checkpoint;
  if (!std::holds_alternative<std::monostate>(state_write_) ||
      applied_.index == log.snapshot_index() || applied_.index == declined_) {
    return;
  }
  const bool due = closing_ || applied_.index - log.snapshot_index() >= policy.entries ||
                   log.Weigh(log.snapshot_index(), applied_.index) >= policy.bytes ||
                   status_.snapshot_age >= policy.interval;
  if (!due) return;
  std::optional<Checkpoint> changes = machine_.TakeCheckpoint();
  if (!changes) {
    declined_ = applied_.index;
    return;
  }
  SnapshotLabel label = {core_.hard_state().group, applied_, log.MembershipAt(applied_.index)};
  state_write_ = Checkpointing{label};
  environment_.BeginStateWrite(LabelledCheckpoint{std::move(label), *std::move(changes)});
}

void Driver::StageChunk() {
  if (!std::holds_alternative<std::monostate>(state_write_)) return;
  std::optional<SnapshotChunk> chunk = core_.TakeChunk();
  if (!chunk) return;
  state_write_ = Staging{};
  if (chunk->last) state_write_ = Installing{};
  environment_.BeginStateWrite(*std::move(chunk));
}

Result<> Driver::OnStateWritten() {
  const auto finished = std::exchange(state_write_, {});
  if (const auto* checkpoint = std::get_if<Checkpointing>(&finished)) {
    core_.OnCheckpoint(checkpoint->label);
    snapshot_time_ = last_turn_;
    status_.snapshot_age = {};
    return {};
  }
  core_.OnChunkStaged();
  if (!std::holds_alternative<Installing>(finished)) return {};
  ++status_.snapshots_installed;
  snapshot_time_ = last_turn_;
  AnnounceLeadership();
  return Restore();
}

Result<> Driver::Restore() {
  KELEK_ASSIGN(const SnapshotLabel label, store_.ReadLabel());
  applied_ = label.last_included;
  const Result<> restored = machine_.Restore(
      applied_.index, [&](const StateVisitor& visit) { return store_.ScanState(visit); });
  if (restored) return {};
  return Fail("cannot load the snapshot at index {}: {}", applied_.index.value,
              restored.error().message);
}

void Driver::Publish() {
  core_.Describe(status_);
  status_.applied_index = applied_.index;
  if (last_turn_ && snapshot_time_) status_.snapshot_age = *last_turn_ - *snapshot_time_;
  environment_.Publish(status_);
}

}  // namespace kelek::raft
