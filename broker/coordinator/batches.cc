#include "broker/coordinator/batches.h"

#include <optional>
#include <string>
#include <string_view>

#include "broker/log/log.h"
#include "broker/log/records.h"

namespace kelek::broker {
namespace {

constexpr Log::ReadLimit kReadLimit = {.max_bytes = 4 << 20, .at_least_one_batch = true};

Result<> ReplayBatch(const BatchView& batch, Machine& machine) {
  const BatchHeader& header = batch.header;
  if (header.Has(BatchHeader::kControl)) {
    if (const std::optional<Marker> marker = ParseMarker(batch)) {
      machine.OnMarker(header.producer_id, marker->commit);
    }
    return {};
  }
  const int64_t producer_id = header.Has(BatchHeader::kTransactional) ? header.producer_id : -1;
  Result<> replayed;
  KELEK_TRY(ForEachRecord(batch, [&](const Record& record) {
    if (replayed && record.key) replayed = machine.Replay({*record.key, record.value, producer_id});
  }));
  return replayed;
}

}  // namespace

ValidBatch MarkerFor(const TransactionEnd& end) {
  ValidBatch batch = MarkerBatch(end.producer.id, end.producer.epoch, end.commit,
                                 end.coordinator_epoch, WallClockMs());
  batch.epoch_per_transaction = end.bumps_epoch;
  batch.marker_attempt = end.attempt;
  return batch;
}

Result<> ReplayLog(Log& log, int64_t end_offset, Machine& machine,
                   const std::atomic<bool>& cancelled) {
  for (int64_t offset = log.bounds().start_offset; offset < end_offset;) {
    if (cancelled) return Fail("the partition has moved");
    const auto slice = log.Read(offset, Reach::kEnd, kReadLimit, Io::kMayWait);
    if (!slice) return Fail("{}", slice.error().message);
    if (!*slice || (*slice)->region.size == 0) return Fail("there is nothing at offset {}", offset);
    KELEK_ASSIGN(const std::optional<std::string> copy, CopyRegion((*slice)->region, Io::kMayWait));

    std::string_view bytes = copy ? *copy : std::string_view();
    const int64_t first = offset;
    while (offset < end_offset) {
      KELEK_ASSIGN(const std::optional<BatchView> batch, TakeBatch(bytes));
      if (!batch) break;
      if (const Result<> replayed = ReplayBatch(*batch, machine); !replayed) {
        return Fail("at offset {}: {}", batch->header.base_offset, replayed.error().message);
      }
      offset = batch->header.last_offset() + 1;
    }
    if (offset == first) return Fail("the batch at offset {} is cut short", offset);
  }
  return {};
}

}  // namespace kelek::broker
