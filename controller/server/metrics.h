#ifndef KELEK_CONTROLLER_SERVER_METRICS_H_
#define KELEK_CONTROLLER_SERVER_METRICS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "base/clock.h"
#include "metadata/image.h"
#include "raft/admin.h"

namespace kelek::controller {

// What is read at the moment of a scrape.
struct Readings {
  bool active = false;
  raft::NodeStatus raft;
  metadata::Image image;
  std::map<metadata::BrokerId, uint64_t> broker_offsets;
  size_t calls_in_progress = 0;
  uint64_t calls_refused = 0;
};

// The controller's health. Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void OnCommandRun(Duration queued, Duration processing);
  void OnCommit(Duration latency);
  void OnFence();

  // In Prometheus's text format.
  std::string Render(const Readings& readings) const;

 private:
  struct Recorded;
  std::unique_ptr<Recorded> recorded_;
};

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_SERVER_METRICS_H_
