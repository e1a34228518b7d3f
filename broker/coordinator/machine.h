#ifndef KELEK_BROKER_COORDINATOR_MACHINE_H_
#define KELEK_BROKER_COORDINATOR_MACHINE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/result.h"
#include "proto/kafka/error_code.h"

namespace kelek::broker {

// Gets kNone, or why not.
using Completion = std::move_only_function<void(kafka::ErrorCode)>;

struct ProducerEpoch {
  int64_t id = -1;
  int16_t epoch = -1;

  bool operator==(const ProducerEpoch&) const = default;
};

// Ends a transaction in one partition.
struct TransactionEnd {
  ProducerEpoch producer;
  bool commit = false;
  int32_t coordinator_epoch = -1;
  bool bumps_epoch = false;  // `producer` has the epoch after the transaction's (KIP-890).

  // A request that was given up may yet arrive, and must not end the producer's next transaction.
  // So a coordinator numbers its attempts from 1, and a leader refuses those before the last that
  // it took. Only its memory holds that number, so it also refuses those meant for another epoch.
  // An operator's abort has neither.
  int64_t attempt = 0;
  int32_t leader_epoch = -1;
};

// A record of an internal topic. One without a value is a tombstone.
struct KeyValue {
  std::string key;
  std::optional<std::string> value;
};

// All that a Machine knows of the world: its partition of an internal topic, and the time.
//
// A machine works in turns, one at a time. In a turn it changes its state and writes the records
// that say so. It never has to undo: if a write fails, the machine is dropped and another is loaded
// from the log. Only a turn may call these methods.
class Journal {
 public:
  virtual int32_t partition() const = 0;
  // The leader epoch of the partition, which is the coordinator's epoch.
  virtual int32_t epoch() const = 0;
  virtual Instant now() const = 0;
  virtual int64_t wall_clock_ms() const = 0;

  // The records of one turn reach the log together or not at all, up to 1 MiB of them.
  virtual void Write(std::string_view key, std::optional<std::string_view> value) = 0;
  // Runs `done` once, in a later turn, in the order of these calls. kNone says that all written up
  // to the end of this turn is committed, and that no other broker had taken over. Every reply goes
  // through here, also one that only read. NOT_COORDINATOR or COORDINATOR_NOT_AVAILABLE says that
  // the fate of the writes is unknown, and that the machine is about to be dropped.
  virtual void WhenCommitted(Completion done) = 0;
  // Asks for OnWake by then. Only the earliest wish is kept, and OnWake clears it.
  virtual void WakeAt(Instant due) = 0;

  // Writes as part of a producer's transaction. Unlike Write it can be refused, with nothing
  // written, so change state only after kNone. Unless the transaction is open here, first note
  // end_offset(), then ask the Verifier, and pass that offset as `verified_at`.
  virtual kafka::ErrorCode WriteInTransaction(ProducerEpoch producer,
                                              std::optional<int64_t> verified_at,
                                              std::span<const KeyValue> records) = 0;
  virtual bool HasOpenTransaction(ProducerEpoch producer) const = 0;
  virtual int64_t end_offset() const = 0;

 protected:
  ~Journal() = default;
};

// The state that one partition of an internal topic holds. It has no thread, clock or disk.
class Machine {
 public:
  struct Stored {
    std::string_view key;
    std::optional<std::string_view> value;
    int64_t producer_id = -1;  // Set if it was written in a transaction.
  };

  virtual ~Machine() = default;

  // Gets the log's records in order, before any turn. A failure keeps the partition unloaded.
  virtual Result<> Replay(const Stored& record) = 0;
  // A transaction ended, among the replayed records or in a turn.
  virtual void OnMarker(int64_t /*producer_id*/, bool /*commit*/) {}

  // The first turn.
  virtual void OnLoaded() = 0;
  virtual void OnWake() = 0;
  // The last turn, in which parked requests are to be answered with `why`. Writes are ignored, and
  // WhenCommitted gets `why`.
  virtual void OnUnload(kafka::ErrorCode why) = 0;
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_COORDINATOR_MACHINE_H_
