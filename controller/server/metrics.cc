#include "controller/server/metrics.h"

#include <prometheus/histogram.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

namespace kelek::controller {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

double InSeconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

prometheus::Histogram::BucketBoundaries Buckets() {
  return {0.00001, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5};
}

// The metrics of one scrape.
class Sheet {
 public:
  void Begin(std::string name, MetricType type, std::string help) {
    families_.push_back({.name = std::move(name), .help = std::move(help), .type = type});
  }

  void Add(auto value, Labels labels = {}) {
    prometheus::ClientMetric& metric = families_.back().metric.emplace_back();
    metric.label = std::move(labels);
    metric.gauge.value = metric.counter.value = static_cast<double>(value);
  }

  void Gauge(std::string name, auto value, std::string help) {
    Begin(std::move(name), MetricType::Gauge, std::move(help));
    Add(value);
  }

  void Counter(std::string name, uint64_t value, std::string help) {
    Begin(std::move(name), MetricType::Counter, std::move(help));
    Add(value);
  }

  void Histogram(std::string name, const prometheus::Histogram& histogram, std::string help) {
    Begin(std::move(name), MetricType::Histogram, std::move(help));
    families_.back().metric.push_back(histogram.Collect());
  }

  std::string Text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
};

void AddRaft(const raft::NodeStatus& raft, Sheet& sheet) {
  sheet.Gauge("kelek_raft_term", raft.term.value, "The current term.");
  sheet.Counter("kelek_raft_elections_total", raft.elections, "Terms with a known leader.");
  sheet.Gauge("kelek_raft_committed_offset", raft.commit_index.value, "The last committed entry.");
  sheet.Gauge("kelek_raft_log_start_offset", raft.first_index.value, "The log's first entry.");
  sheet.Gauge("kelek_raft_snapshot_offset", raft.snapshot_index.value,
              "The snapshot's last entry.");
  sheet.Gauge("kelek_raft_snapshot_age_seconds", InSeconds(raft.snapshot_age),
              "Since the snapshot was last brought up to date.");
  sheet.Counter("kelek_raft_snapshots_installed_total", raft.snapshots_installed,
                "Snapshots received from a leader.");
}

void AddLags(const Readings& readings, Sheet& sheet) {
  const auto lag = [](uint64_t end, uint64_t offset) { return end - std::min(end, offset); };
  sheet.Begin("kelek_voter_lag", MetricType::Gauge, "Log entries that a controller lacks.");
  for (const raft::MemberStatus& member : readings.raft.members) {
    sheet.Add(lag(readings.raft.last_index.value, member.match_index.value),
              {{"node", std::to_string(member.id)}, {"directory", member.directory_id.ToString()}});
  }
  sheet.Begin("kelek_broker_lag", MetricType::Gauge, "Committed entries that a broker lacks.");
  for (const auto& [id, offset] : readings.broker_offsets) {
    sheet.Add(lag(readings.image.offset, offset), {{"node", std::to_string(id)}});
  }
}

void AddCluster(const metadata::Image& image, Sheet& sheet) {
  int fenced = 0;
  for (const auto& [id, broker] : image.brokers) fenced += broker->fenced ? 1 : 0;
  int offline = 0;
  int under_replicated = 0;
  for (const auto& [id, topic] : image.topics) {
    for (int32_t index = 0; index < topic->partitions.size(); ++index) {
      const metadata::Partition partition = topic->partitions[index];
      offline += partition.leader == metadata::kNoLeader ? 1 : 0;
      under_replicated += partition.isr.size() < partition.replicas.size() ? 1 : 0;
    }
  }
  sheet.Gauge("kelek_brokers", image.brokers.size(), "Registered brokers.");
  sheet.Gauge("kelek_fenced_brokers", fenced, "Registered brokers that are fenced.");
  sheet.Gauge("kelek_topics", image.topics.size(), "Topics.");
  sheet.Gauge("kelek_partitions", image.partition_count, "Partitions.");
  sheet.Gauge("kelek_offline_partitions", offline, "Partitions without a leader.");
  sheet.Gauge("kelek_under_replicated_partitions", under_replicated,
              "Partitions with a replica that is not in sync.");
}

}  // namespace

struct Metrics::Recorded {
  prometheus::Histogram queued{Buckets()};
  prometheus::Histogram processing{Buckets()};
  prometheus::Histogram commit{Buckets()};
  std::atomic<uint64_t> fencings = 0;
};

Metrics::Metrics() : recorded_(std::make_unique<Recorded>()) {}

Metrics::~Metrics() = default;

void Metrics::OnCommandRun(Duration queued, Duration processing) {
  recorded_->queued.Observe(InSeconds(queued));
  recorded_->processing.Observe(InSeconds(processing));
}

void Metrics::OnCommit(Duration latency) { recorded_->commit.Observe(InSeconds(latency)); }

void Metrics::OnFence() { ++recorded_->fencings; }

std::string Metrics::Render(const Readings& readings) const {
  Sheet sheet;
  sheet.Gauge("kelek_controller_active", readings.active, "1 on the active controller.");
  sheet.Gauge("kelek_controller_queue_length", readings.calls_in_progress, "Calls in progress.");
  sheet.Counter("kelek_controller_refused_total", readings.calls_refused,
                "Calls refused because too many were in progress.");
  sheet.Histogram("kelek_controller_queue_seconds", recorded_->queued, "A command's wait to run.");
  sheet.Histogram("kelek_controller_processing_seconds", recorded_->processing, "A command's run.");
  sheet.Histogram("kelek_controller_commit_seconds", recorded_->commit,
                  "From proposing a log entry to applying it.");
  sheet.Counter("kelek_broker_fencings_total", recorded_->fencings, "Brokers fenced by this node.");
  AddRaft(readings.raft, sheet);
  if (readings.active) AddLags(readings, sheet);
  AddCluster(readings.image, sheet);
  return sheet.Text();
}

}  // namespace kelek::controller
