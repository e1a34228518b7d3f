#include "broker/txn/machine.h"

#include <glog/logging.h>

#include <algorithm>

#include "base/text.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using enum TransactionState;
using kafka::ErrorCode;
using std::unexpected;

constexpr Seconds kRetryWithoutProducerId(1);

ErrorCode CheckProducer(const Transaction& transaction, ProducerEpoch producer) {
  if (producer == transaction.next_producer()) return kNone;
  const bool is_known_id =
      producer.id == transaction.producer.id || producer.id == transaction.next_producer_id;
  return is_known_id ? kProducerFenced : kInvalidProducerIdMapping;
}

}  // namespace

bool TransactionMachine::AbortIfUndeleted(Entry* entry, const auto& partitions) {
  if (entry == nullptr || entry->second.transaction.state != kOngoing) return true;
  std::string_view checked;
  for (const TopicPartition& partition : partitions) {
    if (std::exchange(checked, partition.topic) == partition.topic ||
        !host_.WasUndeletedSince(partition.topic, entry->second.transaction.start_ms)) {
      continue;
    }
    LOG(INFO) << "Aborting the transaction of " << Quoted(entry->first) << ", since topic "
              << partition.topic << " was deleted and undeleted during it";
    return Prepare(*entry, /*commit=*/false, /*bump_epoch=*/true);
  }
  return true;
}

void TransactionMachine::Init(const std::string& id, int32_t timeout_ms,
                              std::optional<ProducerEpoch> current, GrantCallback reply) {
  const Granted granted = DecideInit(id, timeout_ms, current);
  Entry* entry = FindEntry(id);
  if (granted != unexpected(kConcurrentTransactions) || !CanHold(entry)) {
    return ReplyOnceCommitted(granted, std::move(reply));
  }
  Hold(*entry, /*first=*/false,
       [this, entry, timeout_ms, current, reply = std::move(reply)]() mutable {
         Init(entry->first, timeout_ms, current, std::move(reply));
       });
}

TransactionMachine::Granted TransactionMachine::DecideInit(const std::string& id,
                                                           int32_t timeout_ms,
                                                           std::optional<ProducerEpoch> current) {
  Entry* entry = FindEntry(id);
  Transaction next = {.timeout_ms = timeout_ms};
  if (entry != nullptr) {
    const Transaction& last = entry->second.transaction;
    const bool is_retry = current && current == last.previous;
    if (current && !is_retry && current != last.next_producer()) return unexpected(kProducerFenced);
    if (last.state == kOngoing) Prepare(*entry, /*commit=*/false, /*bump_epoch=*/true);
    if (last.state == kOngoing || last.is_ending()) return unexpected(kConcurrentTransactions);

    next.previous = current;
    if (is_retry) {
      next.producer = last.producer;
    } else if (last.producer.epoch < kLastProducerEpoch) {
      next.producer = {last.producer.id, static_cast<int16_t>(last.producer.epoch + 1)};
    }
  } else if (entries_.size() >= kMaxIds) {
    return unexpected(kPolicyViolation);
  }
  if (next.producer.id < 0) {
    const std::optional<int64_t> fresh_id = host_.TakeProducerId();
    if (!fresh_id) return unexpected(kCoordinatorLoadInProgress);
    next.producer = {*fresh_id, 0};
    next.previous = current;
  }
  if (entry == nullptr) entry = &*entries_.try_emplace(id).first;
  entry->second.transaction = std::move(next);
  Store(*entry);
  return entry->second.transaction.producer;
}

void TransactionMachine::Add(const std::string& id, ProducerEpoch producer,
                             std::vector<TopicPartition> partitions, bool verify_only,
                             CodesCallback reply) {
  Entry* entry = FindEntry(id);
  ErrorCode code = kCoordinatorLoadInProgress;
  if (AbortIfUndeleted(entry, partitions)) {
    code = entry != nullptr ? CheckProducer(entry->second.transaction, producer)
                            : kInvalidProducerIdMapping;
  }
  if (code == kNone && entry->second.transaction.is_ending()) {
    if (CanHold(entry)) {
      Hold(*entry, /*first=*/verify_only,
           [this, entry, producer, partitions = std::move(partitions), verify_only,
            reply = std::move(reply)]() mutable {
             Add(entry->first, producer, std::move(partitions), verify_only, std::move(reply));
           });
      return;
    }
    code = kConcurrentTransactions;
  }
  if (code == kNone && !verify_only) code = DecideAdd(*entry, partitions);

  std::vector<ErrorCode> codes(partitions.size(), code);
  for (size_t i = 0; code == kNone && verify_only && i < partitions.size(); ++i) {
    if (!entry->second.transaction.partitions.contains(partitions[i])) {
      codes[i] = kTransactionAbortable;
    }
  }
  journal_.WhenCommitted(
      [codes = std::move(codes), reply = std::move(reply)](ErrorCode error) mutable {
        if (error != kNone) std::ranges::fill(codes, error);
        reply(std::move(codes));
      });
}

ErrorCode TransactionMachine::DecideAdd(Entry& entry,
                                        const std::vector<TopicPartition>& partitions) {
  Transaction& transaction = entry.second.transaction;
  const size_t added = std::ranges::count_if(partitions, [&](const TopicPartition& partition) {
    return !transaction.partitions.contains(partition);
  });
  if (transaction.state == kOngoing && added == 0) return kNone;
  if (transaction.partitions.size() + added > kMaxPartitionsPerTransaction) return kPolicyViolation;

  transaction.partitions.insert(partitions.begin(), partitions.end());
  if (std::exchange(transaction.state, kOngoing) != kOngoing) {
    transaction.previous.reset();
    transaction.start_ms = journal_.wall_clock_ms();
    StartTimeout(entry);
  }
  Store(entry);
  return kNone;
}

void TransactionMachine::End(const std::string& id, ProducerEpoch producer, bool commit,
                             bool bump_epoch, GrantCallback reply) {
  Entry* entry = FindEntry(id);
  const Granted granted = entry != nullptr ? DecideEnd(*entry, producer, commit, bump_epoch)
                                           : unexpected(kInvalidProducerIdMapping);
  if (granted != unexpected(kConcurrentTransactions) || !CanHold(entry)) {
    return ReplyOnceCommitted(granted, std::move(reply));
  }
  Hold(*entry, /*first=*/true,
       [this, entry, producer, commit, bump_epoch, reply = std::move(reply)]() mutable {
         End(entry->first, producer, commit, bump_epoch, std::move(reply));
       });
}

TransactionMachine::Granted TransactionMachine::DecideEnd(Entry& entry, ProducerEpoch producer,
                                                          bool commit, bool bump_epoch) {
  const Transaction& transaction = entry.second.transaction;
  if (commit && !AbortIfUndeleted(&entry, transaction.partitions)) {
    return unexpected(kCoordinatorLoadInProgress);
  }
  const bool is_decided = transaction.is_ending() || transaction.is_complete();
  const bool is_retry =
      is_decided && producer == (bump_epoch ? transaction.previous : transaction.next_producer());
  if (is_retry) {
    if (commit != transaction.commits()) return unexpected(kInvalidTxnState);
    if (transaction.is_ending()) return unexpected(kConcurrentTransactions);
    return transaction.producer;
  }
  if (const ErrorCode code = CheckProducer(transaction, producer); code != kNone) {
    return unexpected(code);
  }
  if (transaction.is_ending()) return unexpected(kConcurrentTransactions);
  // A producer that lets brokers add its partitions cannot know whether any did, so it may abort a
  // transaction that never began. The bump then fences its writes that are still under way.
  if (transaction.state != kOngoing && (commit || !bump_epoch)) return unexpected(kInvalidTxnState);
  if (!Prepare(entry, commit, bump_epoch)) return unexpected(kCoordinatorLoadInProgress);
  return transaction.next_producer();
}

bool TransactionMachine::Prepare(Entry& entry, bool commit, bool bump_epoch) {
  Transaction& transaction = entry.second.transaction;
  if (bump_epoch) {
    ProducerEpoch& producer = transaction.producer;
    if (producer.epoch >= kLastProducerEpoch) {
      const std::optional<int64_t> fresh_id = host_.TakeProducerId();
      if (!fresh_id) return false;
      transaction.next_producer_id = *fresh_id;
    }
    transaction.previous = producer;
    producer.epoch = static_cast<int16_t>(std::min(producer.epoch, kLastProducerEpoch) + 1);
  }
  if (transaction.state != kOngoing) transaction.start_ms = journal_.wall_clock_ms();
  transaction.state = commit ? kPrepareCommit : kPrepareAbort;
  transaction.bumps_epoch = bump_epoch;
  Store(entry);
  SendMarkersOnceCommitted(entry);
  return true;
}

void TransactionMachine::SendMarkersOnceCommitted(Entry& entry) {
  SetDeadline(entry, journal_.now() + kHoldTime);
  // The entry is not erased while it is ending, and it ends only after this has run.
  journal_.WhenCommitted([this, &entry](ErrorCode error) {
    if (error != kNone) return;
    const Transaction& transaction = entry.second.transaction;
    host_.SendMarkers({.transactional_id = entry.first,
                       .state_partition = journal_.partition(),
                       .end = {transaction.producer, transaction.commits(), journal_.epoch(),
                               transaction.bumps_epoch},
                       .partitions = {transaction.partitions.begin(), transaction.partitions.end()},
                       .unloaded = unloaded_.get_token()});
  });
}

void TransactionMachine::OnMarkersWritten(const MarkerOrder& order) {
  if (order.unloaded != unloaded_.get_token()) return;
  Entry* entry = FindEntry(order.transactional_id);
  CHECK(entry != nullptr && entry->second.transaction.is_ending());
  Transaction& transaction = entry->second.transaction;
  transaction.state = transaction.commits() ? kCompleteCommit : kCompleteAbort;
  transaction.producer = transaction.next_producer();
  transaction.next_producer_id = -1;
  transaction.partitions.clear();
  Store(*entry);
  Release(*entry);
}

void TransactionMachine::Store(Entry& entry) {
  entry.second.transaction.update_ms = journal_.wall_clock_ms();
  journal_.Write(EncodeTransactionKey(entry.first), EncodeTransaction(entry.second.transaction));
}

void TransactionMachine::ReplyOnceCommitted(Granted granted, GrantCallback reply) {
  journal_.WhenCommitted([granted, reply = std::move(reply)](ErrorCode error) mutable {
    reply(error == kNone ? granted : unexpected(error));
  });
}

TransactionMachine::Entry* TransactionMachine::FindEntry(const std::string& id) {
  const auto found = entries_.find(id);
  return found != entries_.end() ? &*found : nullptr;
}

const Transaction* TransactionMachine::Find(const std::string& id) const {
  const auto found = entries_.find(id);
  return found != entries_.end() ? &found->second.transaction : nullptr;
}

void TransactionMachine::ForEach(
    const std::function<void(const std::string&, const Transaction&)>& visit) const {
  for (const auto& [id, slot] : entries_) visit(id, slot.transaction);
}

Result<> TransactionMachine::Replay(const Stored& record) {
  KELEK_ASSIGN(const std::optional<std::string> id, DecodeTransactionKey(record.key));
  if (!id) return {};
  if (!record.value) {
    entries_.erase(*id);
    return {};
  }
  KELEK_ASSIGN(entries_[*id].transaction, DecodeTransaction(*record.value));
  return {};
}

void TransactionMachine::OnLoaded() {
  for (Entry& entry : entries_) {
    if (entry.second.transaction.state == kOngoing) StartTimeout(entry);
    if (entry.second.transaction.is_ending()) SendMarkersOnceCommitted(entry);
  }
  ExpireIdleIds();
  journal_.WakeAt(next_expiry_);
}

void TransactionMachine::OnUnload(ErrorCode /*why*/) {
  unloaded_.request_stop();
  // Only an entry with a deadline holds requests. Their replies wait on the journal, which fails.
  std::vector<Entry*> holding;
  for (const auto& [due, entry] : deadlines_) holding.push_back(entry);
  for (Entry* entry : holding) Release(*entry);
}

bool TransactionMachine::CanHold(const Entry* entry) {
  const Slot& slot = entry->second;
  return slot.transaction.is_ending() && slot.deadline && slot.held.size() < kMaxHeld;
}

void TransactionMachine::Hold(Entry& entry, bool first, Retry retry) {
  std::vector<Retry>& held = entry.second.held;
  held.insert(first ? held.begin() : held.end(), std::move(retry));
}

void TransactionMachine::Release(Entry& entry) {
  ClearDeadline(entry);
  for (auto& retry : std::exchange(entry.second.held, {})) retry();
}

void TransactionMachine::SetDeadline(Entry& entry, Instant due) {
  ClearDeadline(entry);
  entry.second.deadline = deadlines_.emplace(due, &entry);
  journal_.WakeAt(due);
}

void TransactionMachine::ClearDeadline(Entry& entry) {
  if (const auto deadline = std::exchange(entry.second.deadline, {})) deadlines_.erase(*deadline);
}

void TransactionMachine::StartTimeout(Entry& entry) {
  const Transaction& transaction = entry.second.transaction;
  // Another broker's clock may have given the start.
  const int64_t age_ms = std::max<int64_t>(0, journal_.wall_clock_ms() - transaction.start_ms);
  SetDeadline(entry,
              journal_.now() + Millis(std::max<int64_t>(0, transaction.timeout_ms - age_ms)));
}

void TransactionMachine::OnWake() {
  const Instant now = journal_.now();
  while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
    OnDeadline(*deadlines_.begin()->second);
  }
  if (next_expiry_ <= now) ExpireIdleIds();
  journal_.WakeAt(next_expiry_);
  if (!deadlines_.empty()) journal_.WakeAt(deadlines_.begin()->first);
}

void TransactionMachine::OnDeadline(Entry& entry) {
  const Transaction& transaction = entry.second.transaction;
  if (transaction.is_ending()) return Release(entry);
  if (!Prepare(entry, /*commit=*/false, /*bump_epoch=*/true)) {
    return SetDeadline(entry, journal_.now() + kRetryWithoutProducerId);
  }
  LOG(INFO) << "Aborting the transaction of " << Quoted(entry.first) << " after its timeout of "
            << transaction.timeout_ms << " ms";
}

void TransactionMachine::ExpireIdleIds() {
  const Expiry expiry = host_.expiry();
  const int64_t idle_since_ms = journal_.wall_clock_ms() - expiry.idle_time.count();
  absl::erase_if(entries_, [&](const Entry& entry) {
    const Transaction& transaction = entry.second.transaction;
    if (transaction.state == kOngoing || transaction.is_ending()) return false;
    if (transaction.update_ms > idle_since_ms) return false;
    journal_.Write(EncodeTransactionKey(entry.first), std::nullopt);
    return true;
  });
  next_expiry_ = journal_.now() + expiry.check_interval;
}

}  // namespace kelek::broker
