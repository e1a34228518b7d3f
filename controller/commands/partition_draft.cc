#include "controller/commands/partition_draft.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include "base/text.h"
#include "controller/commands/partition_records.h"
#include "controller/commands/topic_names.h"
#include "metadata/configs.h"

namespace kelek::controller {
namespace {

using metadata::Contains;
using metadata::kNoLeader;
using metadata::Partition;
using metadata::Restart;

BrokerList ListOf(std::span<const BrokerId> brokers) { return {brokers.begin(), brokers.end()}; }

auto In(std::span<const BrokerId> brokers) {
  return [brokers](BrokerId id) { return Contains(brokers, id); };
}

void RemoveIf(BrokerList& list, auto goes) {
  list.erase(std::ranges::remove_if(list, goes).begin(), list.end());
}

void MoveIf(BrokerList& from, BrokerList& to, auto goes) {
  std::ranges::copy_if(from, std::back_inserter(to), goes);
  RemoveIf(from, goes);
}

BrokerId FirstOf(std::span<const BrokerId> brokers, auto fits) {
  const auto found = std::ranges::find_if(brokers, fits);
  return found != brokers.end() ? *found : kNoLeader;
}

bool SameLists(const Partition& a, const Partition& b) {
  const auto same = [&](auto list) { return std::ranges::equal(a.*list, b.*list); };
  return same(&Partition::isr) && same(&Partition::replicas) &&
         std::ranges::all_of(metadata::kRareLists, same);
}

}  // namespace

bool CanServe(const Image& image, std::span<const BrokerId> offline, BrokerId id) {
  return image.IsLive(id) && !Contains(offline, id);
}

PartitionDraft::PartitionDraft(const Context& context, const metadata::Topic& topic, int32_t index,
                               int64_t first_doubtful_epoch)
    : context_(context),
      topic_(topic),
      before_(topic.partitions[index]),
      first_doubtful_epoch_(first_doubtful_epoch),
      leader_(before_.leader),
      replicas_(ListOf(before_.replicas)),
      isr_(ListOf(before_.isr)),
      eligible_(ListOf(before_.eligible)),
      last_known_(ListOf(before_.last_known)),
      offline_(ListOf(before_.offline)),
      adding_(ListOf(before_.adding)),
      removing_(ListOf(before_.removing)) {
  Reconcile();
}

Partition PartitionDraft::view() const {
  Partition after = {.index = before_.index,
                     .leader = leader_,
                     .leader_epoch = before_.leader_epoch,
                     .partition_epoch = before_.partition_epoch,
                     .replicas = replicas_,
                     .isr = isr_,
                     .eligible = eligible_,
                     .last_known = last_known_,
                     .offline = offline_,
                     .adding = adding_,
                     .removing = removing_};
  const bool new_epoch = leader_ != before_.leader || lost_replica_;
  if (new_epoch) ++after.leader_epoch;
  if (new_epoch || touched_ || !SameLists(before_, after)) ++after.partition_epoch;
  return after;
}

bool PartitionDraft::CanServe(BrokerId id) const {
  return controller::CanServe(context_.image, offline_, id);
}

bool PartitionDraft::IsDoubtful(BrokerId id) const {
  if (first_doubtful_epoch_ == INT64_MAX) return false;
  const metadata::Broker* broker = context_.image.FindBroker(id);
  return broker != nullptr && broker->epoch >= first_doubtful_epoch_;
}

Restart PartitionDraft::RestartOf(BrokerId id) const {
  const metadata::Broker* broker = context_.image.FindBroker(id);
  if (IsDoubtful(id)) return std::max(broker->restart, Restart::kUnclean);
  if (broker != nullptr) return broker->restart;
  // A broker of a migration's source may yet come with its logs.
  return context_.image.is_passive() ? Restart::kUnclean : Restart::kEmpty;
}

bool PartitionDraft::AllowsUncleanElection() const {
  // A migration's brokers may still be starting, and no client waits for them.
  if (context_.image.is_passive()) return false;
  static const auto* const key = metadata::FindTopicConfig("unclean.leader.election.enable");
  const metadata::ConfigLayers layers = metadata::LayersOf(
      context_.image, &topic_, metadata::kEveryBroker, context_.settings.file_configs);
  return metadata::Resolve(*key, layers).value == "true";
}

// As the leader has it, which goes by its own file and not by the controller's.
int32_t PartitionDraft::MinIsr() const {
  static const auto* const key = metadata::FindTopicConfig("min.insync.replicas");
  const metadata::Configs no_file;
  const metadata::ConfigValue found =
      metadata::Resolve(*key, metadata::LayersOf(context_.image, &topic_, leader_, no_file));
  const int32_t value = ParseNumber<int32_t>(found.value).value();
  const metadata::Broker* leader = context_.image.FindBroker(leader_);
  if (found.source != metadata::ConfigSource::kDefault || leader == nullptr) return value;
  return std::max(value, leader->min_insync_replicas);
}

void PartitionDraft::Reconcile() {
  const BrokerList old_isr = isr_;
  if (IsReplicated()) {
    DemoteAbsent();
    if (isr_.empty()) FillEmptyIsr();
  } else {
    KeepLastCopyInSync();
  }
  RemoveIf(offline_, [this](BrokerId id) { return RestartOf(id) != Restart::kSettled; });
  ChooseLeader();
  if (leader_ == kNoLeader) return;
  if (isr_ != old_isr) ReleaseSeatsIfIsrHas(MinIsr());
  FinishMoveIfCopied();
}

bool PartitionDraft::IsReplicated() const {
  return context_.image.replicates() && replicas_.size() > 1 &&
         std::ranges::any_of(replicas_, [this](BrokerId id) {
           const metadata::Broker* broker = context_.image.FindBroker(id);
           return broker == nullptr || broker->follows_leaders;
         });
}

// With one copy there is nothing to choose from: the ISR says whom the partition waits for.
void PartitionDraft::KeepLastCopyInSync() {
  if (replicas_.size() == 1) {
    isr_ = replicas_;
    ReleaseSeatsIfIsrHas(1);
  }
  const auto absent = [this](BrokerId id) { return !CanServe(id); };
  if (!std::ranges::all_of(isr_, absent)) RemoveIf(isr_, absent);
}

void PartitionDraft::DemoteAbsent() {
  MoveIf(isr_, eligible_, [this](BrokerId id) { return !CanServe(id) || IsDoubtful(id); });
  MoveIf(eligible_, last_known_, [this](BrokerId id) {
    return RestartOf(id) >= Restart::kUnclean || Contains(offline_, id);
  });
  RemoveIf(last_known_, [this](BrokerId id) { return RestartOf(id) == Restart::kEmpty; });
}

// With no eligible replica at all, the live ones are about to report their logs.
void PartitionDraft::FillEmptyIsr() {
  BrokerId heir =
      FirstOf(replicas_, [this](BrokerId id) { return Contains(eligible_, id) && CanServe(id); });
  if (heir == kNoLeader && !eligible_.empty() && AllowsUncleanElection()) {
    heir = BestGuess();
    if (heir != kNoLeader) ElectUnclean(heir);
  }
  if (heir == kNoLeader) return;
  isr_ = {heir};
  RemoveIf(eligible_, In(isr_));
}

void PartitionDraft::ChooseLeader() {
  const auto can_lead = [this](BrokerId id) { return Contains(isr_, id) && CanServe(id); };
  if (!can_lead(leader_)) leader_ = FirstOf(replicas_, can_lead);
}

void PartitionDraft::ReleaseSeatsIfIsrHas(int32_t min_isr) {
  if (isr_.size() < std::clamp<size_t>(min_isr, 1, replicas_.size())) return;
  eligible_.clear();
  last_known_.clear();
}

void PartitionDraft::SetIsr(std::span<const BrokerId> isr, int32_t min_isr) {
  MoveIf(isr_, eligible_, std::not_fn(In(isr)));
  isr_ = ListOf(isr);
  RemoveIf(eligible_, In(isr));
  RemoveIf(last_known_, In(isr));
  ReleaseSeatsIfIsrHas(min_isr);
  FinishMoveIfCopied();
}

void PartitionDraft::MarkOffline(BrokerId id) {
  if (Contains(offline_, id)) return;
  offline_.push_back(id);
  Reconcile();
}

bool PartitionDraft::ElectPreferred() {
  const BrokerId first = replicas_.front();
  if (!Contains(isr_, first) || !CanServe(first)) return false;
  leader_ = first;
  return true;
}

void PartitionDraft::ElectRecovered(std::span<const BrokerId> isr) {
  leader_ = isr.front();
  SetIsr(isr, MinIsr());
}

void PartitionDraft::ElectUnclean(BrokerId id) {
  leader_ = id;
  SetIsr(BrokerList{id}, /*min_isr=*/1);
}

BrokerId PartitionDraft::BestGuess() const {
  const auto can_serve = [this](BrokerId id) { return CanServe(id); };
  const BrokerId known = FirstOf(last_known_, can_serve);
  return known != kNoLeader ? known : FirstOf(replicas_, can_serve);
}

// A replica that an earlier target added stays among `adding`, so that a cancellation goes back to
// where the partition was before the first.
void PartitionDraft::StartMove(std::span<const BrokerId> target) {
  std::ranges::remove_copy_if(target, std::back_inserter(adding_), In(replicas_));
  removing_ = replicas_;
  RemoveIf(removing_, In(target));
  replicas_ = ListOf(target);
  replicas_.insert(replicas_.end(), removing_.begin(), removing_.end());
  Reconcile();
}

void PartitionDraft::FinishMoveIfCopied() {
  if (adding_.empty() && removing_.empty()) return;
  const auto done = [this](BrokerId id) { return Contains(isr_, id) || Contains(removing_, id); };
  if (std::ranges::all_of(replicas_, done)) EndMove(BrokerList(removing_));
}

bool PartitionDraft::DependsOnAdded() const {
  // Which of the last known has the most is not known yet.
  if (isr_.empty() && eligible_.empty()) return std::ranges::any_of(last_known_, In(adding_));
  if (std::ranges::all_of(isr_.empty() ? eligible_ : isr_, In(adding_))) return true;
  BrokerList seats;
  for (const BrokerList* list : {&isr_, &eligible_, &last_known_}) {
    seats.insert(seats.end(), list->begin(), list->end());
  }
  const int64_t added = std::ranges::count_if(seats, In(adding_));
  const int64_t needed = std::min<int64_t>(MinIsr(), std::ssize(replicas_) - std::ssize(adding_));
  return added > 0 && std::ssize(seats) - added < needed;
}

void PartitionDraft::CancelMove() {
  EndMove(BrokerList(adding_));
  Reconcile();
}

void PartitionDraft::EndMove(const BrokerList& dropped) {
  adding_.clear();
  removing_.clear();
  for (BrokerList* list : {&replicas_, &isr_, &eligible_, &last_known_, &offline_}) {
    RemoveIf(*list, In(dropped));
  }
  lost_replica_ |= !dropped.empty();
  ChooseLeader();
}

OrRefusal<PartitionDraft*> PartitionDrafts::ByName(std::string_view topic, int32_t index) {
  KELEK_ASSIGN(const metadata::Topic* found, LookUpTopic(context_.image, topic));
  return Of(*found, index);
}

OrRefusal<PartitionDraft*> PartitionDrafts::ById(std::string_view topic_id, int32_t index) {
  const metadata::Topic* found = FindTopicById(context_.image, topic_id);
  if (found == nullptr) return Refuse(ErrorCode::kUnknownTopicId, "there is no such topic");
  return Of(*found, index);
}

OrRefusal<PartitionDraft*> PartitionDrafts::Of(const metadata::Topic& topic, int32_t index) {
  if (!topic.partitions.contains(index)) {
    return Refuse(ErrorCode::kUnknownTopicOrPartition, "topic {} has no partition {}",
                  Quoted(topic.name), index);
  }
  return &drafts_.try_emplace(drafts_.end(), {topic.id, index}, context_, topic, index)->second;
}

Records PartitionDrafts::ToRecords() const {
  Records records;
  PartitionRecords packed(records);
  for (const auto& [key, draft] : drafts_) {
    if (draft.changed()) packed.Add(key.first, draft.view());
  }
  return records;
}

}  // namespace kelek::controller
