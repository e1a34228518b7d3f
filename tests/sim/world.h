#ifndef KELEK_TESTS_SIM_WORLD_H_
#define KELEK_TESTS_SIM_WORLD_H_

#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/uuid.h"

namespace kelek::sim {

using Micros = std::chrono::microseconds;

// Simulated time and chance, and the verdict of one run. The seed decides everything.
class World {
 public:
  using Task = std::move_only_function<void()>;

  World(uint64_t seed, bool tracing) : random_(seed), tracing_(tracing) {}

  Instant now() const { return now_; }
  void After(Duration delay, Task task);
  // Runs the next task. If none is due by `limit`, moves time there and returns false.
  bool Step(Instant limit);
  // Ends early at a violation.
  void RunFor(Duration span);
  uint64_t steps() const { return steps_; }

  uint64_t Bits() { return random_(); }
  uint64_t Below(uint64_t bound) { return Bits() % bound; }
  bool OneIn(uint64_t odds) { return odds != 0 && Below(odds) == 0; }
  Duration UpTo(Duration span) { return Duration(Below(span.count() + 1)); }
  Uuid NewUuid();
  template <typename T>
  T AnyOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

  // Only the first violation is kept.
  void Violate(std::string_view invariant, std::string_view detail);
  const std::string& violation() const { return violation_; }

  bool tracing() const { return tracing_; }
  void Trace(std::string_view line) const;

 private:
  struct Scheduled {
    Instant at;
    uint64_t order = 0;
    size_t slot = 0;

    auto operator<=>(const Scheduled&) const = default;
  };

  std::mt19937_64 random_;
  const bool tracing_;
  Instant now_ = Instant{} + std::chrono::hours(1);
  std::vector<Scheduled> heap_;
  std::vector<Task> tasks_;
  std::vector<size_t> free_slots_;
  uint64_t scheduled_ = 0;
  uint64_t steps_ = 0;
  std::string violation_;
};

}  // namespace kelek::sim

#endif  // KELEK_TESTS_SIM_WORLD_H_
