#ifndef KELEK_CONTROLLER_COMMANDS_PARTITION_DRAFT_H_
#define KELEK_CONTROLLER_COMMANDS_PARTITION_DRAFT_H_

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <map>
#include <span>
#include <utility>

#include "controller/commands/command.h"

namespace kelek::controller {

using BrokerList = absl::InlinedVector<BrokerId, 6>;

// Whether the broker is live, and its replica is not among those on a failed disk.
bool CanServe(const Image& image, std::span<const BrokerId> offline, BrokerId id);

// The next state of one partition, and the rules that every change to it keeps.
//
// A replica has a seat if it is in the ISR, eligible or last known. A seat means that the replica
// has been given every committed record. The first two kinds also vouch that it still has them, so
// only they lead without question. Seats outside the ISR are given up once the ISR has
// min.insync.replicas members, and until then the leader commits nothing.
//
// A draft starts by catching up with the brokers' registrations, so no command can build on a seat
// that the sweep has yet to take away.
class PartitionDraft {
 public:
  // No sweep visits the trash. For a topic from there, a broker with `first_doubtful_epoch` or a
  // later one counts as having restarted uncleanly.
  PartitionDraft(const Context& context, const metadata::Topic& topic, int32_t index,
                 int64_t first_doubtful_epoch = INT64_MAX);

  // With the epochs that it will have. Valid until the next change.
  metadata::Partition view() const;
  bool changed() const { return view().partition_epoch != before_.partition_epoch; }
  bool CanServe(BrokerId id) const;
  bool AllowsUncleanElection() const;

  // Raises the partition epoch even if nothing else changes.
  void Touch() { touched_ = true; }
  void SetIsr(std::span<const BrokerId> isr, int32_t min_isr);
  void MarkOffline(BrokerId id);
  // False unless the first replica is in sync.
  bool ElectPreferred();
  // For a partition without a leader: these are known to hold all that is committed. The first
  // leads.
  void ElectRecovered(std::span<const BrokerId> isr);
  // For a partition without a leader: whatever `id` lacks is lost.
  void ElectUnclean(BrokerId id);
  // The live replica that is likeliest to hold the most, or kNoLeader.
  BrokerId BestGuess() const;

  void StartMove(std::span<const BrokerId> target);
  // Whether a cancellation would empty the ISR, or leave committed records on fewer replicas
  // than min.insync.replicas.
  bool DependsOnAdded() const;
  void CancelMove();

 private:
  void Reconcile();
  bool IsReplicated() const;
  void KeepLastCopyInSync();
  void DemoteAbsent();
  void FillEmptyIsr();
  void ChooseLeader();
  void ReleaseSeatsIfIsrHas(int32_t min_isr);
  void FinishMoveIfCopied();
  void EndMove(const BrokerList& dropped);
  int32_t MinIsr() const;
  bool IsDoubtful(BrokerId id) const;
  metadata::Restart RestartOf(BrokerId id) const;

  const Context& context_;
  const metadata::Topic& topic_;
  const metadata::Partition before_;
  const int64_t first_doubtful_epoch_;
  bool touched_ = false;
  bool lost_replica_ = false;
  BrokerId leader_;
  BrokerList replicas_;
  BrokerList isr_;
  BrokerList eligible_;
  BrokerList last_known_;
  BrokerList offline_;
  BrokerList adding_;
  BrokerList removing_;
};

// The drafts of one request, which may name its partitions in any order, and more than once.
class PartitionDrafts {
 public:
  explicit PartitionDrafts(const Context& context) : context_(context) {}

  OrRefusal<PartitionDraft*> ByName(std::string_view topic, int32_t index);
  // `topic_id` is 16 bytes.
  OrRefusal<PartitionDraft*> ById(std::string_view topic_id, int32_t index);
  OrRefusal<PartitionDraft*> Of(const metadata::Topic& topic, int32_t index);
  // Of those that changed.
  Records ToRecords() const;

 private:
  const Context& context_;
  std::map<std::pair<Uuid, int32_t>, PartitionDraft> drafts_;
};

}  // namespace kelek::controller

#endif  // KELEK_CONTROLLER_COMMANDS_PARTITION_DRAFT_H_
