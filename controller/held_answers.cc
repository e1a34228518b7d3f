#include "controller/held_answers.h"

#include <utility>

namespace kelek::controller {
namespace {

void Give(HeldAnswer& held) { held.done(std::move(held.answer)); }

}  // namespace

void HeldAnswers::Hold(std::vector<HeldAnswer> answers, raft::Index relied_on, raft::ReadId read) {
  if (answers.empty()) return;
  awaiting_quorum_.push_back({.answers = std::move(answers), .relied_on = relied_on, .read = read});
}

Instant HeldAnswers::Release(const metadata::Image& committed, Leases& leases, Instant now) {
  while (!awaiting_quorum_.empty() && awaiting_quorum_.front().read <= confirmed_ &&
         awaiting_quorum_.front().relied_on.value <= committed.offset) {
    Group group = std::move(awaiting_quorum_.front());
    awaiting_quorum_.pop_front();
    for (HeldAnswer& held : std::exchange(group.answers, {})) {
      held.await_brokers ? group.answers.push_back(std::move(held)) : Give(held);
    }
    group.deadline = now + kPatienceWithBrokers;
    if (!group.answers.empty()) awaiting_brokers_.push_back(std::move(group));
  }

  for (; !awaiting_brokers_.empty(); awaiting_brokers_.pop_front()) {
    Group& group = awaiting_brokers_.front();
    if (leases.AppliedEverywhere(committed) < group.relied_on.value) {
      if (now < group.deadline) return group.deadline;
      leases.GiveUpOn(group.relied_on.value);
    }
    for (HeldAnswer& held : group.answers) Give(held);
  }
  return kNever;
}

void HeldAnswers::Abandon(const Refusal& refusal) {
  for (Group& group : std::exchange(awaiting_brokers_, {})) {
    for (HeldAnswer& held : group.answers) Give(held);
  }
  for (Group& group : std::exchange(awaiting_quorum_, {})) {
    for (HeldAnswer& held : group.answers) held.done(std::unexpected(refusal));
  }
}

}  // namespace kelek::controller
