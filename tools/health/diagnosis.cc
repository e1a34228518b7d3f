#include "tools/health/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "metadata/features.h"
#include "metadata/tally.h"
#include "tools/balance/stop_risk.h"

namespace kelek::health {
namespace {

using metadata::BrokerId;
using Severity = StatusReport::Severity;

constexpr int64_t kMaxSilenceMs = 2000;
constexpr int32_t kFillingPercent = 85;
constexpr int32_t kFullPercent = 97;
using metadata::Tally;

struct PartitionTallies {
  Tally offline;
  Tally refusing;
  Tally behind;
  Tally moving;
  Tally single;
  std::set<BrokerId> awaited;  // Those that an offline partition could get its leader from.
};

void TallyTopic(const metadata::Image& image, const metadata::Topic& topic,
                PartitionTallies& tallies) {
  for (int32_t index = 0; index < topic.partitions.size(); ++index) {
    const metadata::Partition partition = topic.partitions[index];
    const size_t wanted = partition.replicas.size() - partition.adding.size();
    if (!image.IsLive(partition.leader)) {
      tallies.offline.Add(topic, index);
      for (const auto seats : {partition.isr, partition.eligible, partition.last_known}) {
        for (const BrokerId id : seats) {
          if (!image.IsLive(id)) tallies.awaited.insert(id);
        }
      }
    } else if (partition.isr.size() < wanted) {
      const size_t needed = balance::MinInSync(image, topic, partition.leader);
      (partition.isr.size() < needed ? tallies.refusing : tallies.behind).Add(topic, index);
    }
    if (partition.is_moving()) tallies.moving.Add(topic, index);
    if (partition.replicas.size() == 1) tallies.single.Add(topic, index);
  }
}

class Doctor {
 public:
  explicit Doctor(const Observations& seen) : seen_(seen), image_(seen.image) {}

  StatusReport Examine() && {
    report_.set_cluster_id(image_.cluster_id);
    report_.set_metadata_version(image_.metadata_version);
    ExamineQuorum();
    ExamineBrokers();
    ExamineLoad();
    ExaminePartitions();
    ExamineProgress();
    for (const Severity severity :
         {StatusReport::CRITICAL, StatusReport::DEGRADED, StatusReport::NOTICE}) {
      for (const StatusReport::Finding& finding : findings_) {
        if (finding.severity() == severity) *report_.add_findings() = finding;
      }
    }
    return std::move(report_);
  }

 private:
  void Find(Severity severity, std::string kind, std::string problem, std::string remedy) {
    StatusReport::Finding& finding = findings_.emplace_back();
    finding.set_severity(severity);
    finding.set_kind(std::move(kind));
    finding.set_problem(std::move(problem));
    finding.set_remedy(std::move(remedy));
    if (severity != StatusReport::NOTICE) report_.set_health(std::max(report_.health(), severity));
  }

  void ExamineQuorum() {
    report_.set_active_controller(seen_.quorum.leader_id());
    std::set<int32_t> learners;
    for (const v1::QuorumMember& member : seen_.quorum.members()) {
      if (member.role() == v1::QuorumMember::LEARNER) learners.insert(member.id());
    }
    Tally silent;
    for (const v1::QuorumMember& member : seen_.quorum.members()) {
      if (!IsVoter(member)) continue;
      report_.set_voters(report_.voters() + 1);
      if (IsResponsive(member)) {
        report_.set_responsive_voters(report_.responsive_voters() + 1);
      } else if (learners.contains(member.id())) {
        Find(StatusReport::DEGRADED, "wiped-controller",
             fmt::format("Controller {} is back with an empty disk, and does not vote.",
                         member.id()),
             fmt::format("Run: kelek quorum replace {}", member.id()));
      } else {
        silent.Add(member.id());
      }
    }
    if (silent.empty()) return;
    const int32_t spare = report_.responsive_voters() - (report_.voters() / 2 + 1);
    Find(StatusReport::DEGRADED, "silent-controllers",
         fmt::format("No answer from {}. The quorum can lose {} more.", silent.Of("controller"),
                     spare > 0 ? std::to_string(spare) : "no"),
         fmt::format(
             "Start it, or check its network. If it is gone for good: kelek quorum remove {}",
             silent.first()));
  }

  void ExamineBrokers() {
    Tally fenced;
    for (const auto& [id, broker] : image_.brokers) {
      report_.set_brokers(report_.brokers() + 1);
      report_.set_live_brokers(report_.live_brokers() + (broker->fenced ? 0 : 1));
      if (broker->fenced) fenced.Add(id);
    }
    if (report_.brokers() == 0) {
      Find(StatusReport::CRITICAL, "no-brokers", "No broker has registered.",
           "Start a node with broker among its process.roles.");
    } else if (!fenced.empty()) {
      Find(
          report_.live_brokers() == 0 ? StatusReport::CRITICAL : StatusReport::DEGRADED,
          "fenced-brokers", fmt::format("Down: {}.", fenced.Of("broker")),
          fmt::format("Start it. If it is gone for good: kelek broker drain {0}, then kelek broker "
                      "unregister {0}",
                      fenced.first()));
    }
  }

  void ExamineLoad() {
    Tally failed;
    Tally filling;
    for (const v1::DescribeLoadResponse::Broker& broker : seen_.load.brokers()) {
      report_.set_produced_bytes_per_second(report_.produced_bytes_per_second() +
                                            broker.throughput().produced_bytes());
      report_.set_consumed_bytes_per_second(report_.consumed_bytes_per_second() +
                                            broker.throughput().consumed_bytes());
      const v1::BrokerLoad& load = broker.load();
      if (load.failed_disks() > 0) failed.Add(broker.id());
      if (load.disk_size_bytes() == 0) continue;
      const auto percent =
          static_cast<int32_t>(100 - 100 * load.disk_free_bytes() / load.disk_size_bytes());
      report_.set_fullest_disk_percent(std::max(report_.fullest_disk_percent(), percent));
      if (percent >= kFillingPercent) filling.Add(broker.id());
    }
    if (!failed.empty()) {
      Find(StatusReport::DEGRADED, "failed-disks",
           fmt::format("A log directory is offline on {}.", failed.Of("broker")),
           "Its log names the directory and the cause. Make room or replace the disk.");
    }
    if (!filling.empty()) {
      const int32_t percent = report_.fullest_disk_percent();
      Find(percent >= kFullPercent ? StatusReport::DEGRADED : StatusReport::NOTICE, "filling-disks",
           fmt::format("A disk is up to {}% full on {}.", percent, filling.Of("broker")),
           "Lower retention.ms or retention.bytes, or add a broker and run: kelek rebalance");
    }
  }

  void ExaminePartitions() {
    PartitionTallies tallies;
    for (const auto& [name, id] : image_.topic_ids) {
      TallyTopic(image_, *image_.FindTopic(id), tallies);
      report_.set_topics(report_.topics() + 1);
    }
    report_.set_partitions(image_.partition_count);
    if (!tallies.offline.empty()) {
      Tally awaited;
      for (const BrokerId id : tallies.awaited) awaited.Add(id);
      Find(StatusReport::CRITICAL, "offline-partitions",
           fmt::format("No leader, so no reads or writes: {}.", tallies.offline.Of("partition")),
           fmt::format("Bring back {}. To give up on the records that only they have: kelek leader "
                       "elect --all --unclean",
                       awaited.empty() ? "the disks of their replicas" : awaited.Of("broker")));
    }
    if (!tallies.refusing.empty()) {
      Find(StatusReport::CRITICAL, "below-min-insync",
           fmt::format("Below min.insync.replicas, so acks=all is refused: {}.",
                       tallies.refusing.Of("partition")),
           "Bring their other replicas back. kelek topic describe NAME shows which those are.");
    }
    if (!tallies.behind.empty() && image_.replicates()) {
      Find(StatusReport::DEGRADED, "under-replicated",
           fmt::format("A replica is out of sync: {}.", tallies.behind.Of("partition")),
           "It catches up by itself once its broker runs. Stop no other broker until then.");
    }
    if (!tallies.moving.empty()) {
      Find(StatusReport::NOTICE, "moving",
           fmt::format("Moving between brokers: {}.", tallies.moving.Of("partition")),
           "To follow it: kelek rebalance --status");
    }
    if (!tallies.single.empty() && report_.brokers() > 1) {
      Find(StatusReport::NOTICE, "single-copy",
           fmt::format("Only one copy is kept of {}.", tallies.single.Of("partition")),
           "If their records matter: kelek topic set-replicas NAME COUNT");
    }
  }

  // Work that somebody began and has yet to finish.
  void ExamineProgress() {
    if (image_.is_passive()) {
      Find(StatusReport::NOTICE, "migrating",
           "The cluster is the target of a migration, and takes no writes yet.",
           "To see what is left: kelek migrate status");
    }
    if (image_.metadata_version < metadata::kLatestVersion) {
      Find(StatusReport::NOTICE, "old-metadata-version",
           fmt::format("metadata.version is {}, and this release has {}.", image_.metadata_version,
                       metadata::kLatestVersion),
           "Once every node runs it: kelek feature upgrade");
    }
  }

  const Observations& seen_;
  const metadata::Image& image_;
  StatusReport report_;
  std::vector<StatusReport::Finding> findings_;
};

}  // namespace

StatusReport Diagnose(const Observations& seen) { return Doctor(seen).Examine(); }

bool IsVoter(const v1::QuorumMember& member) {
  return member.role() == v1::QuorumMember::LEADER || member.role() == v1::QuorumMember::FOLLOWER;
}

bool IsResponsive(const v1::QuorumMember& voter) {
  return voter.role() == v1::QuorumMember::LEADER ||
         (voter.last_contact_ms() >= 0 && voter.last_contact_ms() < kMaxSilenceMs);
}

}  // namespace kelek::health
