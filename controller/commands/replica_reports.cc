#include "controller/commands/replica_reports.h"

#include <algorithm>

#include "controller/commands/brokers.h"
#include "controller/commands/features.h"
#include "controller/commands/partition_draft.h"
#include "controller/commands/topic_names.h"

namespace kelek::controller {
namespace {

using metadata::Contains;
using metadata::kNoLeader;
using metadata::Partition;

// Retention can leave a log with an end, and no batch to tell its epoch.
bool ReachesFurther(const ReportedLog& a, const ReportedLog& b) {
  if (a.last_epoch == b.last_epoch || std::min(a.last_epoch, b.last_epoch) < 0) {
    return a.end_offset > b.end_offset;
  }
  return a.last_epoch > b.last_epoch;
}

const ReportedLog* FurthestOf(std::span<const ReportedLog> logs, auto may_win) {
  const ReportedLog* best = nullptr;
  for (const ReportedLog& log : logs) {
    if (!log.lost && may_win(log) && (best == nullptr || ReachesFurther(log, *best))) best = &log;
  }
  return best;
}

// The leader that loses nothing which can still be had; null while that is not known.
//
// A replica without a seat may end in a later epoch and still lack committed records: it led for a
// moment, and then its successor committed what an earlier leader had left. So it wins only if its
// log continues the best of those with a seat. With no seats left, every replica has a say.
const ReportedLog* Recover(const Partition& partition, std::span<const ReportedLog> logs) {
  const auto seated = partition.last_known.empty() ? partition.replicas : partition.last_known;
  const auto has_seat = [&](const ReportedLog& log) { return Contains(seated, log.broker); };
  if (std::ranges::count_if(logs, has_seat) < std::ssize(seated)) return nullptr;
  const ReportedLog* best = FurthestOf(logs, has_seat);
  if (best == nullptr) return nullptr;
  const ReportedLog* longer = FurthestOf(logs, [best](const ReportedLog& log) {
    const bool same_epoch = log.last_epoch == best->last_epoch && log.last_epoch >= 0;
    return log.end_offset > best->end_offset && (same_epoch || best->end_offset == 0);
  });
  return longer != nullptr ? longer : best;
}

// The leader of a log that was never written would at once propose the others. To take them in here
// saves a second change of every idle partition.
BrokerList FirstIsr(const ReportedLog& leader, std::span<const ReportedLog> logs, bool was_tiered) {
  BrokerList isr = {leader.broker};
  if (leader.end_offset > 0 || was_tiered) return isr;
  for (const ReportedLog& log : logs) {
    if (log.broker != leader.broker && !log.lost) isr.push_back(log.broker);
  }
  return isr;
}

int64_t CountServing(const Image& image, const Partition& partition) {
  return std::ranges::count_if(partition.replicas,
                               [&](BrokerId id) { return CanServe(image, partition.offline, id); });
}

void ElectIfAllHaveReported(const Context& context, Uuid topic_id, PartitionDraft& draft) {
  const Partition partition = draft.view();
  if (!partition.awaits_reports()) return;
  const ReportedLogs logs = context.reports->Current(context.image, topic_id, partition);
  if (std::ssize(logs) < CountServing(context.image, partition)) return;
  if (const ReportedLog* best = Recover(partition, logs)) {
    const metadata::RemoteLogId id = {topic_id, partition.index};
    draft.ElectRecovered(FirstIsr(*best, logs, context.image.remote_logs.Find(id) != nullptr));
  } else if (draft.AllowsUncleanElection()) {
    const BrokerId furthest = Furthest(logs);
    draft.ElectUnclean(furthest != kNoLeader ? furthest : draft.BestGuess());
  }
  if (draft.view().leader != kNoLeader) context.reports->Forget(topic_id, partition.index);
}

void Consider(const Context& context, const metadata::Broker& sender,
              const v1::ReplicaReport& report, PartitionDrafts& drafts) {
  const Image& image = context.image;
  const metadata::Topic* topic = FindTopicById(image, report.topic_id());
  if (topic == nullptr || !topic->partitions.contains(report.index())) return;
  const Partition partition = topic->partitions[report.index()];
  if (!Contains(partition.replicas, sender.id)) return;
  const auto draft = [&]() -> PartitionDraft& { return **drafts.Of(*topic, partition.index); };
  if (report.state() == v1::ReplicaReport::OFFLINE) return draft().MarkOffline(sender.id);

  if (!partition.awaits_reports() || !CanServe(image, partition.offline, sender.id)) return;
  const int64_t reporters =
      context.reports->Put(topic->id, partition.index,
                           {.broker = sender.id,
                            .leader_epoch = report.leader_epoch(),
                            .broker_epoch = sender.epoch,
                            .lost = report.state() != v1::ReplicaReport::PRESENT,
                            .last_epoch = report.last_epoch(),
                            .end_offset = report.end_offset()});
  // Spares all reports but the last the cost of a draft.
  if (reporters < CountServing(image, partition)) return;
  ElectIfAllHaveReported(context, topic->id, draft());
}

}  // namespace

int64_t ReplicaReports::Put(Uuid topic_id, int32_t index, const ReportedLog& log) {
  std::vector<ReportedLog>& logs = logs_[{topic_id, index}];
  logs.reserve(kUsualReplicas);
  const auto old = std::ranges::find(logs, log.broker, &ReportedLog::broker);
  if (old == logs.end()) {
    logs.push_back(log);
  } else if (old->leader_epoch <= log.leader_epoch) {
    *old = log;
  }
  return std::ssize(logs);
}

void ReplicaReports::Forget(Uuid topic_id, int32_t index) {
  logs_.erase({topic_id, index});
  if (logs_.empty()) logs_.rehash(0);
}

ReportedLogs ReplicaReports::Current(const Image& image, Uuid topic_id,
                                     const Partition& partition) const {
  ReportedLogs current;
  const auto found = logs_.find({topic_id, partition.index});
  if (found == logs_.end()) return current;
  // In the order of the replicas, so that a tie goes to the preferred leader.
  for (const BrokerId id : partition.replicas) {
    const auto log = std::ranges::find(found->second, id, &ReportedLog::broker);
    if (log != found->second.end() && log->leader_epoch == partition.leader_epoch &&
        CanServe(image, partition.offline, id) &&
        log->broker_epoch == image.FindBroker(id)->epoch) {
      current.push_back(*log);
    }
  }
  return current;
}

BrokerId Furthest(std::span<const ReportedLog> logs) {
  const ReportedLog* best = FurthestOf(logs, [](const ReportedLog&) { return true; });
  return best != nullptr ? best->broker : kNoLeader;
}

Decision<v1::ReportReplicasResponse> ReportReplicas(const Context& context,
                                                    const v1::ReportReplicasRequest& request) {
  KELEK_TRY(CheckLevel(context.image, metadata::kReplicationVersion));
  KELEK_ASSIGN(const metadata::Broker* sender,
               CheckRegistration(context.image, request.broker_id(), request.broker_epoch()));
  PartitionDrafts drafts(context);
  for (const v1::ReplicaReport& report : request.replicas()) {
    Consider(context, *sender, report, drafts);
  }
  return Accepted{drafts.ToRecords(), v1::ReportReplicasResponse()};
}

}  // namespace kelek::controller
