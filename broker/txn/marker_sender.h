#ifndef KELEK_BROKER_TXN_MARKER_SENDER_H_
#define KELEK_BROKER_TXN_MARKER_SENDER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "base/alarms.h"
#include "broker/txn/courier.h"
#include "broker/txn/machine.h"
#include "broker/txn/marker_writer.h"

namespace kelek::broker {

// Gets a transaction's markers to the leaders of its partitions, however long that takes.
// Thread-safe.
class MarkerSender {
 public:
  // Runs on any thread once all are committed, unless the order's machine has gone.
  using Written = std::function<void(MarkerOrder)>;

  MarkerSender(Replicas& replicas, MarkerWriter& writer, Written on_written);

  void Send(MarkerOrder order) { Try(std::move(order), 0); }
  void Stop();

 private:
  // One try at all the partitions that still lack their marker.
  struct Attempt {
    MarkerOrder order;
    std::shared_ptr<const ClusterView> view;
    std::vector<kafka::ErrorCode> outcomes;
  };

  // Indexes into an order's partitions, by their leader epoch.
  using Places = std::map<int32_t, std::vector<size_t>>;

  // The share of an attempt that one other broker leads.
  struct Parcel {
    std::shared_ptr<Attempt> attempt;
    Places places;
  };

  void Try(MarkerOrder order, int failures);
  void Conclude(Attempt& attempt, int failures);
  static void Deliver(PeerConnection& connection, std::vector<Parcel>& parcels);

  Replicas& replicas_;
  MarkerWriter& writer_;
  const Written on_written_;
  std::atomic<int64_t> attempts_ = 0;
  Alarms alarms_;
  Courier<Parcel> courier_{"txn-markers", replicas_, Deliver};
};

}  // namespace kelek::broker

#endif  // KELEK_BROKER_TXN_MARKER_SENDER_H_
