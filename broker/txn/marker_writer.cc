#include "broker/txn/marker_writer.h"

#include <utility>

#include "base/worker_pool.h"
#include "broker/coordinator/batches.h"
#include "broker/coordinator/runtime.h"
#include "broker/replication/replicas.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using kafka::ErrorCode;

void Append(Replica& replica, const TransactionEnd& end, Completion done) {
  if (const kafka::OrRefusal<> opened = replica.Open(); !opened) return done(opened.error().code);
  const auto written = replica.Append(MarkerFor(end), Acks::kAll, end.leader_epoch);
  if (!written) return done(written.error().code);
  replica.WhenCommitted(written->end_offset, written->leader_epoch,
                        Now() + MarkerWriter::kCommitTimeout,
                        [done = std::move(done)](const kafka::OrRefusal<>& committed) mutable {
                          done(committed ? kNone : committed.error().code);
                        });
}

ErrorCode AsLeaderError(ErrorCode code) {
  const bool is_unavailable = code == kNotCoordinator || code == kCoordinatorLoadInProgress ||
                              code == kCoordinatorNotAvailable;
  return is_unavailable ? kNotLeaderOrFollower : code;
}

}  // namespace

void MarkerWriter::Write(const ClusterView& view, const TopicPartition& partition,
                         const TransactionEnd& end, Completion done) {
  auto replica = replicas_.FindLed(Replicas::FindTopic(view, /*by_id=*/false, {}, partition.topic),
                                   partition.index, end.leader_epoch);
  if (!replica) return done(replica.error().code);
  if (groups_ != nullptr && partition.topic == kOffsetsTopic.name) {
    return groups_->WriteMarker(
        partition.index, end,
        [done = std::move(done)](ErrorCode code) mutable { done(AsLeaderError(code)); });
  }
  if ((*replica)->is_ready()) return Append(**replica, end, std::move(done));
  WorkerPool::Job job = [replica = *std::move(replica), end, done = std::move(done)]() mutable {
    Append(*replica, end, std::move(done));
  };
  if (!pool_.Submit(std::move(job))) job();  // NOLINT(bugprone-use-after-move): it is untouched.
}

}  // namespace kelek::broker
