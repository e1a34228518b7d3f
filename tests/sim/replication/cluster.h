#ifndef KELEK_TESTS_SIM_REPLICATION_CLUSTER_H_
#define KELEK_TESTS_SIM_REPLICATION_CLUSTER_H_

#include <fmt/core.h>

#include <deque>
#include <functional>
#include <utility>

#include "tests/sim/replication/machine.h"
#include "tests/sim/replication/network.h"
#include "tests/sim/replication/referee.h"
#include "tests/sim/replication/setup.h"
#include "tests/sim/replication/sim_controller.h"
#include "tests/sim/world.h"

namespace kelek::sim::replication {

// A controller and brokers 0 to N-1, none of them started.
class Cluster {
 public:
  Cluster(World& world, const Setup& setup, Tally& tally);

  World& world() { return world_; }
  const Setup& setup() const { return setup_; }
  Network& network() { return network_; }
  Referee& referee() { return referee_; }
  SimController& controller() { return controller_; }
  std::deque<Machine>& machines() { return machines_; }
  Machine& operator[](BrokerId id) { return machines_.at(id); }
  // The committed metadata.
  const Image& image() const { return controller_.images().back(); }

  // How far a replica's own copy counts.
  int64_t SettledOffset(const MemoryLog& log) const {
    return setup_.flush_every_write ? log.synced() : log.end();
  }

  // A broker's call to the controller. `done` gets any number of answers.
  template <typename Command, typename Request>
  void Call(BrokerId from, Command* command, Request request, SimController::Done done = {}) {
    const SimController::Done reply = [=, this](const controller::Answer& answer) {
      if (done) network_.Send(kController, from, [done, answer] { done(answer); });
    };
    network_.Send(from, kController, [=, this, request = std::move(request)] {
      controller_.Submit(command, request, reply);
    });
  }

  // The controller has turned a broker away for coming back without the only copy.
  void OnOnlyCopyLost(BrokerId id);
  void CheckSeats();
  // Runs a moment after each change to the partition, when a fault does most harm.
  void OnChange(std::function<void()> then) { on_change_ = std::move(then); }

  // These end early at a violation.
  void RunFor(Duration span) { world_.RunFor(span); }
  [[nodiscard]] bool RunUntil(const std::function<bool()>& holds, Duration budget);

  template <typename... Args>
  void Trace(fmt::format_string<Args...> format, Args&&... args) const {
    if (world_.tracing()) world_.Trace(fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  void OnImage();
  void TraceImage() const;
  void NoteRecoveries();

  World& world_;
  const Setup setup_;
  Tally& tally_;
  Network network_{world_};
  Referee referee_{world_, setup_, tally_};
  std::function<void()> on_change_;
  std::deque<Machine> machines_;
  SimController controller_;  // When it goes, it answers its tasks.
};

}  // namespace kelek::sim::replication

#endif  // KELEK_TESTS_SIM_REPLICATION_CLUSTER_H_
