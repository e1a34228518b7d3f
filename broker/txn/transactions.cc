#include "broker/txn/transactions.h"

#include <numeric>
#include <utility>

#include "broker/cluster/producer_ids.h"
#include "broker/coordinator/gather.h"
#include "broker/replication/replicas.h"
#include "proto/kafka/add_partitions_to_txn.h"

namespace kelek::broker {
namespace {

using enum kafka::ErrorCode;
using kafka::AddPartitionsToTxnRequest;
using kafka::ErrorCode;

constexpr int16_t kAddPartitionsVersion = 5;
constexpr Seconds kVerificationPatience(10);

// What the coordinator's answer means to one who writes to a partition.
ErrorCode ForWriter(ErrorCode code, bool knows_abortable) {
  switch (code) {
    case kNotCoordinator:
    case kCoordinatorLoadInProgress:
    // The writer has found its partition, so the coordinator's metadata is behind.
    case kUnknownTopicOrPartition:
    case kOperationNotAttempted:
      return kCoordinatorNotAvailable;
    case kProducerFenced:
      return kInvalidProducerEpoch;
    case kTransactionAbortable:
      return knows_abortable ? code : kInvalidTxnState;
    default:
      return code;
  }
}

}  // namespace

Transactions::Transactions(Replicas& replicas, ProducerIds& producer_ids, WorkerPool& pool)
    : replicas_(replicas),
      producer_ids_(producer_ids),
      marker_writer_(replicas, pool),
      marker_sender_(replicas, marker_writer_,
                     [this](MarkerOrder order) { OnMarkersWritten(std::move(order)); }),
      coordinator_(kTransactionsTopic, replicas, [this](Journal& journal) {
        return std::make_unique<TransactionMachine>(journal, static_cast<Host&>(*this));
      }) {}

void Transactions::Stop() {
  coordinator_.Stop();
  marker_sender_.Stop();
  courier_.Stop();
}

std::optional<int64_t> Transactions::TakeProducerId() { return producer_ids_.TryTake(); }

TransactionMachine::Expiry Transactions::expiry() const {
  const std::shared_ptr<const ClusterView> view = replicas_.view();
  return {Millis(view->Number("transactional.id.expiration.ms")),
          Millis(view->Number("transaction.remove.expired.transaction.cleanup.interval.ms"))};
}

bool Transactions::WasUndeletedSince(std::string_view topic, int64_t time_ms) const {
  const std::shared_ptr<const ClusterView> view = replicas_.view();
  const metadata::Image& image = view->image();
  const Uuid* id = image.undeletions.empty() ? nullptr : image.topic_ids.Find(topic);
  const metadata::Undeletion* undeletion = id != nullptr ? image.undeletions.Find(*id) : nullptr;
  // Those times are the controller's. The middle leaves the most room for clocks that differ.
  return undeletion != nullptr && undeletion->former_name == topic &&
         time_ms < std::midpoint(undeletion->delete_time_ms, undeletion->time_ms);
}

void Transactions::OnMarkersWritten(MarkerOrder order) {
  const int32_t partition = order.state_partition;
  coordinator_.With(partition,
                    [order = std::move(order)](OrUnavailable<TransactionMachine*> found) {
                      // A later machine sends the markers again for itself.
                      if (found) (*found)->OnMarkersWritten(order);
                    });
}

void Transactions::Answer(Question question, Callback done) {
  if (question.transactional_id.empty()) {
    return done(std::vector(question.partitions.size(), kInvalidRequest));
  }
  const int32_t partition = coordinator_.PartitionOf(question.transactional_id);
  coordinator_.With(partition, [question = std::move(question), done = std::move(done)](
                                   OrUnavailable<TransactionMachine*> machine) mutable {
    if (!machine) return done(std::vector(question.partitions.size(), machine.error()));
    (*machine)->Add(question.transactional_id, {question.producer_id, question.producer_epoch},
                    std::move(question.partitions), !question.add, std::move(done));
  });
}

void Transactions::Verify(Question question, Callback done) {
  Callback reply = [knows_abortable = question.knows_abortable,
                    done = std::move(done)](std::vector<ErrorCode> codes) mutable {
    for (ErrorCode& code : codes) code = ForWriter(code, knows_abortable);
    done(std::move(codes));
  };
  const std::shared_ptr<const ClusterView> view = replicas_.view();
  if (!question.add && !view->Flag("transaction.partition.verification.enable")) {
    return reply(std::vector(question.partitions.size(), kNone));
  }
  metadata::BrokerId leader = metadata::kNoLeader;
  if (const metadata::Topic* topic = view->image().FindTopic(kTransactionsTopic.name)) {
    const metadata::Partitions& partitions = topic->partitions;
    leader = partitions[PartitionOfKey(question.transactional_id, partitions.size())].leader;
  }
  if (leader == view->self()) return Answer(std::move(question), std::move(reply));
  auto codes = Gather(std::vector(question.partitions.size(), kCoordinatorNotAvailable),
                      [reply = std::move(reply)](std::vector<ErrorCode>& answered) mutable {
                        reply(std::move(answered));
                      });
  courier_.Send(*view, leader, {std::move(question), std::move(codes)});
}

void Transactions::Deliver(PeerConnection& connection, std::vector<Inquiry>& inquiries) {
  AddPartitionsToTxnRequest request;
  for (auto& [question, codes] : inquiries) {
    request.transactions.push_back(
        {.transactional_id = std::move(question.transactional_id),
         .producer_id = question.producer_id,
         .producer_epoch = question.producer_epoch,
         .verify_only = !question.add,
         .topics = NestByTopic<AddPartitionsToTxnRequest::Topic>(question.partitions)});
  }
  const auto response = connection.Ask(request, kAddPartitionsVersion, kVerificationPatience);
  if (!response || response->results_by_transaction.size() != inquiries.size()) return;

  // The answers come in the order of the questions.
  for (size_t i = 0; i < inquiries.size(); ++i) {
    std::vector<ErrorCode> codes;
    for (const auto& topic : response->results_by_transaction[i].topic_results) {
      for (const auto& result : topic.results_by_partition) {
        codes.push_back(result.partition_error_code);
      }
    }
    if (codes.size() == inquiries[i].codes->size()) *inquiries[i].codes = std::move(codes);
  }
}

}  // namespace kelek::broker
