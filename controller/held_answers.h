#ifndef KELEK_CONTROLLER_HELD_ANSWERS_H_
#define KELEK_CONTROLLER_HELD_ANSWERS_H_

#include <deque>
#include <vector>

#include "base/clock.h"
#include "controller/leases.h"
#include "controller/task.h"
#include "raft/types.h"

namespace kelek::controller {

struct HeldAnswer {
  Answer answer;
  bool await_brokers = false;
  AnswerCallback done;
};

// Answers that are decided, and wait until it is safe to give them: until all that they relied on
// is committed, and this node is known to have led after they were asked for.
class HeldAnswers {
 public:
  static constexpr Millis kPatienceWithBrokers{500};

  HeldAnswers() = default;
  HeldAnswers(const HeldAnswers&) = delete;
  HeldAnswers& operator=(const HeldAnswers&) = delete;

  // `read` is needed unless `relied_on` was proposed after the questions arrived.
  void Hold(std::vector<HeldAnswer> answers, raft::Index relied_on, raft::ReadId read = {});
  void OnReadConfirmed(raft::ReadId id) { confirmed_ = id; }

  // Gives what can be given. Returns when to try again if nothing else happens.
  Instant Release(const metadata::Image& committed, Leases& leases, Instant now);
  // Leadership is lost. What was committed is answered; the rest gets `refusal`.
  void Abandon(const Refusal& refusal);

 private:
  struct Group {
    std::vector<HeldAnswer> answers;
    raft::Index relied_on;
    raft::ReadId read;
    Instant deadline;
  };

  raft::ReadId confirmed_;
  std::deque<Group> awaiting_quorum_;
  std::deque<Group> awaiting_brokers_;
};

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_HELD_ANSWERS_H_
