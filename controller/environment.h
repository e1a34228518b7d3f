#ifndef KELEK_CONTROLLER_ENVIRONMENT_H_
#define KELEK_CONTROLLER_ENVIRONMENT_H_

#include <cstdint>

#include "base/clock.h"
#include "base/uuid.h"
#include "controller/leases.h"
#include "controller/replica.h"
#include "metadata/image.h"
#include "raft/types.h"

namespace kelek::controller {

// The commit loop's only view of the world outside Raft, so that a simulator can stand in for it.
class Environment {
 public:
  virtual ~Environment() = default;

  virtual int64_t WallClockMs() = 0;
  virtual Uuid NewId() = 0;

  // The committed image was replaced by a snapshot's.
  virtual void OnRestored(const metadata::Image& image) = 0;
  // The committed image moved on by one log entry.
  virtual void OnCommitted(const metadata::Image& image, Updates updates) = 0;
  virtual void OnLeadership(const raft::Leadership& leadership) = 0;

  // For logs and metrics.
  virtual void OnVerdict(const Verdict& /*verdict*/) {}
  virtual void OnCommitLatency(Duration /*latency*/) {}
};

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_ENVIRONMENT_H_
