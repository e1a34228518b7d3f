#ifndef KELEK_CONTROLLER_TESTING_H_
#define KELEK_CONTROLLER_TESTING_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "controller/commands/testing.h"
#include "controller/commit_loop.h"
#include "metadata/snapshot.h"

namespace kelek::controller {

// An image as text, equal exactly when the images are.
inline std::map<std::string, std::string> Contents(const Image& image) {
  std::map<std::string, std::string> contents;
  for (const auto& [key, record] : metadata::SnapshotOf(image))
    contents[key] = record->ShortDebugString();
  return contents;
}

// A snapshot in memory.
class MemoryState : public raft::StateWriter {
 public:
  void Put(std::string_view key, std::string_view value) override {
    values[std::string(key)] = value;
  }
  void Remove(std::string_view key) override { CHECK_EQ(values.erase(std::string(key)), 1); }

  raft::StateScan Scan() const {
    return [this](const raft::StateVisitor& visit) -> Result<> {
      for (const auto& [key, value] : values) KELEK_TRY(visit(key, value));
      return {};
    };
  }

  std::map<std::string, std::string> values;
};

// Two commit loops on one log, with the test in the role of Raft: nothing commits, no read is
// confirmed and no time passes until it says so.
class ScriptedQuorum : public raft::Proposer, private Environment {
 public:
  using Ticket = std::shared_ptr<std::optional<Answer>>;

  explicit ScriptedQuorum(const Settings& settings = {})
      : leader(std::make_unique<CommitLoop>(settings, static_cast<Environment&>(*this))),
        standby(std::make_unique<CommitLoop>(settings, static_cast<Environment&>(*this))) {
    Elect();
    Settle();
  }

  template <typename Request, typename Response>
  Ticket Submit(Decision<Response> (*command)(const Context&, const Request&),
                const std::string& request, Task task = {}) {
    const auto ticket = std::make_shared<std::optional<Answer>>();
    task.command = Bind(command, Proto<Request>(request));
    task.done = [ticket](Answer answer) {
      CHECK(!ticket->has_value());
      *ticket = std::move(answer);
    };
    leader->Submit(std::move(task));
    return ticket;
  }

  // Lets the leader work until it waits.
  void Turn() {
    while (leader->Advance(now, *this) <= now) {
    }
  }

  void CommitOne() {
    ++committed;
    for (CommitLoop* loop : {leader.get(), standby.get()})
      Must(loop->Apply({committed}, log[committed - 1]));
  }

  void ConfirmReads() { leader->OnReadConfirmed(last_read_); }

  void Settle() {
    do {
      while (committed < log.size()) CommitOne();
      Turn();
      ConfirmReads();
      Turn();
    } while (committed < log.size());
  }

  // The standby takes over with what was committed. The old leader stands by.
  void FailOver() {
    log.resize(committed);
    leader->OnLeadership({.term = term_ + 1});
    std::swap(leader, standby);
    Elect();
  }

  void Heartbeat(BrokerId id, BrokerReport report = {.ready = true}) {
    report.id = id;
    if (report.epoch == 0) report.epoch = leader->image().FindBroker(id)->epoch;
    leader->OnHeartbeat(report, now);
  }

  void AddLiveBroker(BrokerId id) {
    Submit(RegisterBroker, Registration(id));
    Settle();
    Heartbeat(id);
    Settle();
  }

  // In steps, as a controller that is not itself paused sees it, with these brokers heartbeating.
  void Pass(Duration time, const std::vector<BrokerId>& alive = {}) {
    for (const Instant end = now + time; now < end;) {
      now += Millis(100);
      for (const BrokerId id : alive) Heartbeat(id);
      Settle();
    }
  }

  Instant now = Instant() + Seconds(1);
  int64_t time_ms = 0;
  std::vector<std::string> log;
  uint64_t committed = 0;
  std::unique_ptr<CommitLoop> leader;
  std::unique_ptr<CommitLoop> standby;

 private:
  void Elect() {
    log.emplace_back();
    CommitOne();
    term_ = term_ + 1;
    leader->OnLeadership({.term = term_, .active = true});
  }

  bool CanPropose() const override { return true; }
  raft::Index Propose(std::string command) override {
    CHECK_LE(command.size(), raft::kMaxCommandBytes);
    log.push_back(std::move(command));
    return {log.size()};
  }
  raft::ReadId RequestRead() override { return last_read_ = last_read_ + 1; }

  int64_t WallClockMs() override { return time_ms; }
  Uuid NewId() override { return Uuid::Random(); }
  void OnRestored(const Image& /*image*/) override {}
  void OnCommitted(const Image& /*image*/, Updates /*updates*/) override {}
  void OnLeadership(const raft::Leadership& /*leadership*/) override {}

  raft::Term term_;
  raft::ReadId last_read_;
};

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_TESTING_H_
