#include "controller/leases.h"

#include <algorithm>
#include <limits>

namespace kelek::controller {
namespace {

using metadata::BrokerId;

constexpr Millis kReviewInterval{100};

}  // namespace

std::string_view Leases::Lease::WhyLost(Instant now) const {
  if (last.leaving) return "it is shutting down";
  if (refused) return "it refuses connections";
  return now >= expiry ? "its lease has ended" : "";
}

Leases::Lease& Leases::LeaseOf(BrokerId id, int64_t epoch, Instant now) {
  const auto [found, is_new] = leases_.try_emplace(id);
  if (is_new || found->second.last.epoch < epoch) {
    found->second = {.last = {.id = id, .epoch = epoch}, .expiry = now + duration_};
  }
  return found->second;
}

void Leases::OnHeartbeat(const BrokerReport& report, Instant now) {
  Lease& lease = LeaseOf(report.id, report.epoch, now);
  if (report.epoch != lease.last.epoch || lease.last.leaving) return;
  if (report.leaving || report.ready != lease.last.ready || !lease.WhyLost(now).empty())
    ReviewSoon();
  lease.last = report;
  lease.expiry = now + duration_;
  lease.refused = false;
}

void Leases::OnRefusal(BrokerId id, int64_t epoch) {
  const auto found = leases_.find(id);
  if (found == leases_.end() || found->second.last.epoch != epoch) return;
  found->second.refused = true;
  ReviewSoon();
}

// Time that this process spent stopped says nothing about the brokers.
void Leases::ForgiveOwnPause(Instant now) {
  const Instant before = std::exchange(last_review_, now).value_or(now);
  if (now - before < 5 * kReviewInterval) return;
  for (auto& [id, lease] : leases_) {
    if (lease.expiry > before)
      lease.expiry = std::min(lease.expiry + (now - before), now + duration_);
  }
}

std::optional<Verdict> Leases::Review(const metadata::Image& image, Instant now,
                                      const std::function<bool(BrokerId)>& may_unfence) {
  if (now < next_review_) return std::nullopt;
  ForgiveOwnPause(now);
  std::erase_if(leases_,
                [&](const auto& lease) { return image.FindBroker(lease.first) == nullptr; });

  std::optional<Verdict> unfence;
  for (const auto& [id, broker] : image.brokers) {
    const Lease& lease = LeaseOf(id, broker->epoch, now);
    const std::string_view why_lost = lease.WhyLost(now);
    if (!broker->fenced && !why_lost.empty()) {
      return Verdict{.broker = id, .fence = true, .reason = why_lost};
    }
    if (broker->fenced && why_lost.empty() && lease.last.ready && may_unfence(id)) {
      unfence = {.broker = id, .fence = false, .reason = "it has caught up"};
    }
  }
  if (!unfence) next_review_ = now + kReviewInterval;
  return unfence;
}

bool Leases::Holds(BrokerId id, Instant now) const {
  const auto found = leases_.find(id);
  return found == leases_.end() || found->second.WhyLost(now).empty();
}

uint64_t Leases::AppliedEverywhere(const metadata::Image& image) const {
  uint64_t offset = std::numeric_limits<uint64_t>::max();
  for (const auto& [id, lease] : leases_) {
    if (image.IsLive(id) && lease.last.applied_offset >= lease.overdue_offset) {
      offset = std::min(offset, lease.last.applied_offset);
    }
  }
  return offset;
}

void Leases::GiveUpOn(uint64_t offset) {
  for (auto& [id, lease] : leases_) {
    if (lease.last.applied_offset < offset) lease.overdue_offset = offset;
  }
}

}  // namespace kelek::controller
