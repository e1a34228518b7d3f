#ifndef KELEK_RAFT_NODE_H_
#define KELEK_RAFT_NODE_H_

#include <functional>
#include <memory>
#include <optional>

#include "base/result.h"
#include "base/rpc/endpoint.h"
#include "raft/admin.h"
#include "raft/options.h"
#include "raft/state_machine.h"
#include "raft/types.h"

namespace kelek::raft {

// One member of a Raft group, with its disk, its network and its threads. Thread-safe.
//
// Open it, let the endpoint listen, and Start it. Stop it before the endpoint stops. The state
// machine and the endpoint must outlive it. Every call of the state machine, but for the Restore
// within Open, is made on one thread: the node's.
class Node {
 public:
  // Creates or locks the directory, restores `machine` from the snapshot, and adds a method to
  // `endpoint`, which must not be listening yet.
  static Result<std::unique_ptr<Node>> Open(const NodeOptions& options, StateMachine& machine,
                                            rpc::Endpoint& endpoint);
  ~Node();  // Stops.

  void Start();
  // Hands leadership over, waiting at most `Timeouts::transfer`, takes a checkpoint and ends the
  // threads. Not from the node's thread.
  void Stop();

  // Runs `action` on the node's thread, in order, and StateMachine::Advance after it. The caller
  // bounds how many wait. Once the node has stopped, `action` is destroyed without being run.
  void Post(std::move_only_function<void()> action);

  NodeStatus Status() const;

  // For the leader. `done` is called once: on the node's thread, or at once if it has stopped.
  // Repeating a change that has finished succeeds.
  void ChangeMembership(MembershipChange change, OutcomeCallback done);
  // To `target`, or else to the voter that is best caught up. Succeeds once it is known to lead.
  void TransferLeadership(std::optional<NodeId> target, OutcomeCallback done);

 private:
  class Impl;
  explicit Node(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_NODE_H_
