// A leader and a follower take random steps, with crashes in the middle of any, beside a model.

#include "broker/log/model.h"

#include <glog/logging.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "base/text.h"
#include "broker/log/crash_points.h"
#include "broker/log/testing.h"

namespace kelek::broker {
namespace {

using Consumed = std::map<int64_t, std::string>;

// Compaction may take only what a later record of its key replaces, and in the end a tombstone.
void ExpectCompactedFormOf(const Consumed& all, const Consumed& consumed) {
  const auto state_after = [](const Consumed& records) {
    std::map<std::string, std::string> state;
    for (const auto& [offset, text] : records) state[text.substr(0, text.find('='))] = text;
    std::erase_if(state, [](const auto& each) { return each.first == each.second; });
    return state;
  };
  ASSERT_TRUE(std::ranges::includes(all, consumed));
  ASSERT_EQ(state_after(all), state_after(consumed));
}

class Story {
 public:
  explicit Story(uint64_t seed) : random_(seed), crashes_(leader_.directory, seed) {
    leader_.config = {.segment_bytes = 200 + Below(1500),
                      .compacted = seed % 4 != 0,
                      .retention_ms = -1,
                      .retention_bytes = Below(6000),
                      .delete_retention_ms = Below(20),
                      .max_compaction_lag_ms = seed % 2 == 0 ? 30 : kUnlimited,
                      .min_cleanable_dirty_ratio = 0.1};
    follower_.config = leader_.config;
    follower_.config.segment_bytes = 200 + Below(1500);
    Write();
    Sync();
  }

  void Step() {
    ++now_ms_;
    const int64_t choice = Below(100);
    if (choice < 45) return Write();
    if (choice < 60) return Commit();
    if (choice < 70) return Copy();
    if (choice < 73) return CompactFollower();

    const bool crashes = Below(2) == 0;
    const bool loses_power = Below(2) == 0;
    if (crashes) crashes_.Arm(static_cast<int>(Below(Below(2) == 0 ? 12 : 60)), loses_power);
    const int64_t durable_before = durable_end_;
    std::optional<int64_t> truncated_to;
    if (choice < 85) {
      Compact();
    } else if (choice < 90) {
      truncated_to = Truncate();
    } else if (choice < 93) {
      Expire();
    } else if (choice < 95) {
      Sync();
    }
    if (crashes)
      Recover(loses_power ? std::min(durable_before, model_.end()) : model_.end(), truncated_to);
  }

  void Check() {
    const Log::Bounds bounds = leader_->bounds();
    ASSERT_EQ(bounds.start_offset, model_.start);
    ASSERT_EQ(bounds.end_offset, model_.end());
    ASSERT_EQ(bounds.high_watermark, model_.high_watermark);
    ASSERT_EQ(bounds.last_stable_offset, model_.LastStableOffset());
    CheckRecords(leader_);
    for (const auto& [header, records, commit] : model_.batches) {
      if (header.base_offset < model_.start) continue;
      ASSERT_EQ(leader_->EpochAt(header.base_offset), header.leader_epoch);
    }
    for (int64_t producer = 0; producer < kProducers; ++producer) {
      const LogModel::Batch* last = model_.LastOf(producer);
      if (last == nullptr || last->header.base_offset < model_.start) continue;
      const auto retried = leader_.Write(KeyedBatch(last->records, last->header));
      if (model_.MarkerOf(last->header) != nullptr) {
        ASSERT_EQ(CodeOf(retried), "OUT_OF_ORDER_SEQUENCE_NUMBER");
      } else {
        ASSERT_EQ(Must(retried).base_offset, last->header.base_offset);
      }
    }
  }

 private:
  static constexpr int64_t kProducers = 4;  // The first is merely idempotent.

  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  void CheckRecords(const TestLog& log) {
    const Consumed all = model_.Committed(log.start(), log->bounds().last_stable_offset);
    const Consumed consumed = log.Consume(Reach::kStable, Below(1000));
    if (!log.config.compacted) {
      ASSERT_EQ(consumed, all);
    }
    ExpectCompactedFormOf(all, consumed);
  }

  void Write() {
    if (Below(15) == 0) ++leader_.leader_epoch;
    const int64_t producer = Below(kProducers + 1) - 1;
    LogModel::Batch entry;
    ValidBatch batch;
    if (producer > 0 && Below(2) == 0) {
      entry.commit = Below(2) == 0;
      batch = MarkerBatch(producer, 0, *entry.commit, 0, now_ms_);
    } else {
      for (int64_t count = 1 + Below(3); count > 0; --count) {
        entry.records.push_back({std::to_string(Below(12)), std::to_string(now_ms_)});
        if (Below(4) == 0) entry.records.back().value.reset();
      }
      BatchHeader identity;
      if (producer >= 0) {
        const LogModel::Batch* last = model_.LastOf(producer);
        const int32_t sequence =
            last == nullptr ? 0 : last->header.base_sequence + last->header.record_count;
        identity = producer == 0 ? From(producer, sequence) : InTransaction(producer, sequence);
      }
      identity.attributes |= std::to_underlying(Below(4) == 0 ? Codec::kSnappy : Codec::kNone);
      batch = KeyedBatch(entry.records, identity, now_ms_);
    }
    entry.header = batch.header;
    entry.header.leader_epoch = leader_.leader_epoch;
    entry.header.base_offset = model_.end();
    const auto appended = leader_.Write(batch);
    ASSERT_TRUE(appended) << appended.error().message;
    ASSERT_EQ(appended->base_offset, model_.end());
    model_.batches.push_back(std::move(entry));
  }

  void Commit() {
    const int64_t behind = std::min(Below(4), std::ssize(model_.batches) - 1);
    const int64_t offset = model_.batches.rbegin()[behind].header.last_offset() + 1;
    model_.high_watermark = std::max(model_.high_watermark, offset);
    leader_->AdvanceHighWatermark(offset);
  }

  void Sync() {
    Must(leader_->Checkpoint());
    durable_end_ = model_.end();
  }

  // Once records have gone for good, what was committed at that time must stay.
  void RelyOnWatermark() { floor_ = std::max(floor_, model_.high_watermark); }

  void Compact() {
    leader_->SetCopiedByAll(follower_.end() < floor_ ? follower_.end() : floor_);
    const uint64_t rewrites = leader_->rewrites();
    Must(leader_->Compact(leader_.config, {.key_map_bytes = Below(2) == 0 ? 600U : 1U << 20},
                          now_ms_));
    if (leader_->rewrites() != rewrites) RelyOnWatermark();
  }

  void Expire() {
    Sync();
    RelyOnWatermark();
    if (Below(3) == 0) Must(leader_->AdvanceStart(model_.start + Below(10)));
    Must(leader_->ApplyRetention(leader_.config, now_ms_));
    model_.start = leader_.start();
    ASSERT_LE(model_.start, model_.high_watermark);
  }

  int64_t Truncate() {
    const int64_t offset =
        std::max({floor_, model_.end() - Below(30), model_.batches[0].header.last_offset() + 1});
    Must(leader_->TruncateTo(offset));
    CutAt(offset);
    return offset;
  }

  void CutAt(int64_t offset) {
    model_.TruncateTo(offset);
    durable_end_ = std::min(durable_end_, model_.end());
    floor_ = std::min(floor_, model_.end());
    Must(follower_->TruncateTo(model_.end()));
    ++leader_.leader_epoch;
  }

  void Recover(int64_t least_end, std::optional<int64_t> truncated_to) {
    crashes_.Restore();
    leader_.Restart();
    if (truncated_to) Must(leader_->TruncateTo(*truncated_to));
    ASSERT_GE(leader_.end(), least_end);
    ASSERT_LE(leader_.start(), model_.start);
    CutAt(leader_.end());
    durable_end_ = model_.end();
    model_.start = leader_.start();
    leader_->AdvanceHighWatermark(model_.high_watermark);
  }

  void Copy() {
    if (Below(8) == 0) follower_.Restart();
    if (follower_.end() < leader_.start()) Must(follower_->StartAnewAt(leader_.start()));
    if (follower_.end() > leader_.end()) Must(follower_->StartAnewAt(leader_.start()));
    while (follower_.CopyFrom(leader_, Below(600))) {
      if (Below(6) == 0) return;
    }
    ASSERT_EQ(follower_.end(), model_.end());
    follower_->AdvanceHighWatermark(model_.high_watermark);
    Must(follower_->AdvanceStart(leader_.start()));
    CheckRecords(follower_);
    for (int64_t offset = follower_.start(); offset < follower_.end(); ++offset) {
      if (offset < leader_.start() || follower_->EpochAt(offset) < 0) continue;
      ASSERT_EQ(follower_->EpochAt(offset), leader_->EpochAt(offset));
    }
  }

  void CompactFollower() {
    Sync();
    RelyOnWatermark();
    follower_->SetCopiedByAll(follower_.end());
    Must(follower_->Compact(follower_.config, {}, now_ms_));
  }

  std::mt19937_64 random_;
  TestLog leader_{TestLog::Background::kOff};
  TestLog follower_{TestLog::Background::kOff};
  CrashPoints crashes_;
  LogModel model_;
  int64_t now_ms_ = 1000;
  int64_t durable_end_ = 0;
  int64_t floor_ = 0;
};

uint64_t FromEnvironment(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : ParseNumber<uint64_t>(text).value_or(otherwise);
}

TEST(LogModelTest, AgreesThroughCopiesTruncationsCompactionsAndCrashes) {
  FLAGS_minloglevel = google::GLOG_FATAL;
  const uint64_t first = FromEnvironment("KELEK_FIRST_SEED", 0);
  for (uint64_t seed = first; seed < first + FromEnvironment("KELEK_SEEDS", 24); ++seed) {
    Story story(seed);
    for (int step = 0; step < 250; ++step) {
      story.Step();
      if (!HasFailure()) story.Check();
      ASSERT_FALSE(HasFailure()) << "KELEK_FIRST_SEED=" << seed << ", step " << step;
    }
  }
}

}  // namespace
}  // namespace kelek::broker
