#ifndef KELEK_CONTROLLER_LEASES_H_
#define KELEK_CONTROLLER_LEASES_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string_view>

#include "base/clock.h"
#include "metadata/image.h"

namespace kelek::controller {

// What a broker's heartbeat says.
struct BrokerReport {
  metadata::BrokerId id = 0;
  int64_t epoch = 0;
  uint64_t applied_offset = 0;
  bool ready = false;
  bool leaving = false;
};

struct Verdict {
  metadata::BrokerId broker = 0;
  bool fence = false;  // Or else unfence.
  std::string_view reason;
};

// Which brokers should be live, and how far each has followed. Only the active controller knows
// this, and it starts by giving every broker a full lease.
class Leases {
 public:
  explicit Leases(Duration duration) : duration_(duration) {}

  void OnHeartbeat(const BrokerReport& report, Instant now);
  // The broker has no session, and its host says that nothing listens on its port.
  void OnRefusal(metadata::BrokerId id, int64_t epoch);
  void ReviewSoon() { next_review_ = {}; }

  // A broker whose state in `image` is wrong, fences first. Call it until there is none, applying
  // each, and then again by `next_review()`.
  std::optional<Verdict> Review(const metadata::Image& image, Instant now,
                                const std::function<bool(metadata::BrokerId)>& may_unfence);
  Instant next_review() const { return next_review_; }

  bool Holds(metadata::BrokerId id, Instant now) const;

  // The offset that every live broker has applied, leaving out those that were given up on.
  uint64_t AppliedEverywhere(const metadata::Image& image) const;
  // Stops waiting for each broker that lacks `offset`, until it has it.
  void GiveUpOn(uint64_t offset);

 private:
  struct Lease {
    BrokerReport last;
    Instant expiry;
    bool refused = false;
    uint64_t overdue_offset = 0;

    // Empty while it holds.
    std::string_view WhyLost(Instant now) const;
  };

  void ForgiveOwnPause(Instant now);
  Lease& LeaseOf(metadata::BrokerId id, int64_t epoch, Instant now);

  Duration duration_;
  std::map<metadata::BrokerId, Lease> leases_;
  Instant next_review_;
  std::optional<Instant> last_review_;
};

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_LEASES_H_
