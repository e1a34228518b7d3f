#ifndef KELEK_BROKER_TXN_MACHINE_H_
#define KELEK_BROKER_TXN_MACHINE_H_

#include <absl/container/node_hash_map.h>

#include <cstdint>
#include <expected>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "broker/coordinator/machine.h"
#include "broker/txn/transaction.h"

namespace kelek::broker {

// The markers of one decided transaction.
struct MarkerOrder {
  std::string transactional_id;
  int32_t state_partition = 0;
  TransactionEnd end;
  std::vector<TopicPartition> partitions;
  std::stop_token unloaded;  // Set once the machine that gave the order is gone.
};

// The transactions of one partition of __transaction_state. docs/transactions.md has the rules.
// Every reply comes in a later turn, once all that it rests on is committed.
class TransactionMachine final : public Machine {
 public:
  struct Expiry {
    Millis idle_time;
    Millis check_interval;
  };

  // What the machine needs of the broker.
  class Host {
   public:
    // Nothing while the controller has yet to grant more.
    virtual std::optional<int64_t> TakeProducerId() = 0;
    // Keeps trying until all are committed, and then calls OnMarkersWritten in a turn.
    virtual void SendMarkers(MarkerOrder order) = 0;
    virtual Expiry expiry() const = 0;
    // Whether the topic has been deleted since then, and undeleted under the same name.
    virtual bool WasUndeletedSince(std::string_view /*topic*/, int64_t /*time_ms*/) const {
      return false;
    }

   protected:
    ~Host() = default;
  };

  using Granted = std::expected<ProducerEpoch, kafka::ErrorCode>;
  using GrantCallback = std::move_only_function<void(Granted)>;
  using CodesCallback = std::move_only_function<void(std::vector<kafka::ErrorCode>)>;

  static constexpr size_t kMaxIds = 200'000;
  static constexpr size_t kMaxPartitionsPerTransaction = 100'000;
  // For this long after a decision, requests wait for its markers. Later ones, and those past the
  // limit, get CONCURRENT_TRANSACTIONS.
  static constexpr Millis kHoldTime{500};
  static constexpr size_t kMaxHeld = 256;

  TransactionMachine(Journal& journal, Host& host) : journal_(journal), host_(host) {}

  // Fences the id's last producer, and aborts what it left open. A producer that only wants its
  // next epoch passes who it is as `current`.
  void Init(const std::string& id, int32_t timeout_ms, std::optional<ProducerEpoch> current,
            GrantCallback reply);
  // Adds the partitions to the transaction, which begins if need be, or only checks that it has
  // them. Replies with a code for each.
  void Add(const std::string& id, ProducerEpoch producer, std::vector<TopicPartition> partitions,
           bool verify_only, CodesCallback reply);
  // Replies as soon as the decision is committed, with who the producer is from now on.
  void End(const std::string& id, ProducerEpoch producer, bool commit, bool bump_epoch,
           GrantCallback reply);
  // Ignores a predecessor's order, which may come even before that one is unloaded.
  void OnMarkersWritten(const MarkerOrder& order);

  const Transaction* Find(const std::string& id) const;
  void ForEach(const std::function<void(const std::string&, const Transaction&)>& visit) const;

  Result<> Replay(const Stored& record) override;
  void OnLoaded() override;
  void OnWake() override;
  void OnUnload(kafka::ErrorCode why) override;

 private:
  struct Slot;
  using Entry = std::pair<const std::string, Slot>;
  using Deadlines = std::multimap<Instant, Entry*>;
  using Retry = std::move_only_function<void()>;

  struct Slot {
    Transaction transaction;
    // When it times out or, if it is ending, when requests stop waiting for that.
    std::optional<Deadlines::iterator> deadline;
    std::vector<Retry> held;
  };

  Entry* FindEntry(const std::string& id);
  Granted DecideInit(const std::string& id, int32_t timeout_ms,
                     std::optional<ProducerEpoch> current);
  kafka::ErrorCode DecideAdd(Entry& entry, const std::vector<TopicPartition>& partitions);
  Granted DecideEnd(Entry& entry, ProducerEpoch producer, bool commit, bool bump_epoch);
  // An undeleted topic has aborted its share of the transaction, so the rest must not commit. False
  // if the transaction has to be aborted and cannot be yet.
  bool AbortIfUndeleted(Entry* entry, const auto& partitions);
  // False, with nothing changed, if it needs a new producer id and none is at hand.
  bool Prepare(Entry& entry, bool commit, bool bump_epoch);
  void SendMarkersOnceCommitted(Entry& entry);
  void Store(Entry& entry);
  void ReplyOnceCommitted(Granted granted, GrantCallback reply);

  static bool CanHold(const Entry* entry);
  // What may belong to the ending transaction goes `first`, lest it be taken for part of the next.
  static void Hold(Entry& entry, bool first, Retry retry);
  void Release(Entry& entry);
  void SetDeadline(Entry& entry, Instant due);
  void ClearDeadline(Entry& entry);
  void StartTimeout(Entry& entry);
  void OnDeadline(Entry& entry);
  void ExpireIdleIds();

  Journal& journal_;
  Host& host_;
  absl::node_hash_map<std::string, Slot> entries_;
  Deadlines deadlines_;
  Instant next_expiry_ = kNever;
  std::stop_source unloaded_;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_TXN_MACHINE_H_
