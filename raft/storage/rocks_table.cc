#include "raft/storage/rocks_table.h"

#include <glog/logging.h>
#include <rocksdb/db.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <cstdarg>
#include <utility>

#include "base/logging.h"
#include "raft/storage/wal_check.h"

namespace kelek::raft {
namespace {

constexpr size_t kMemtableBytes = size_t{4} << 20;
constexpr size_t kHugeBatchBytes = size_t{16} << 20;  // Only a checkpoint is this large.

Result<> Check(const rocksdb::Status& status, std::string_view action, std::string_view path) {
  if (status.ok()) return {};
  return Fail("cannot {} {}: {}{}", action, path, status.ToString(),
              status.IsCorruption() ? "; empty the node's directory and replace the voter" : "");
}

// RocksDB would retry, and the kernel may have dropped what failed to be written.
class HaltOnError : public rocksdb::EventListener {
 public:
  explicit HaltOnError(std::string path) : path_(std::move(path)) {}

  void OnBackgroundError(rocksdb::BackgroundErrorReason /*reason*/,
                         rocksdb::Status* status) override {
    if (const Result<> result = Check(*status, "write", path_); !result) {
      Halt(result.error().message);
    }
  }

 private:
  const std::string path_;
};

// Errors reach us as statuses. Without a logger, RocksDB would write a file of its own.
class NoLogger : public rocksdb::Logger {
 public:
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
  void Logv(const rocksdb::InfoLogLevel /*level*/, const char* /*format*/,
            va_list /*arguments*/) override {}
};

rocksdb::Options OptionsFor(const std::string& path, Access access) {
  rocksdb::Options options;
  options.create_if_missing = options.error_if_exists = access == Access::kCreate;
  // The default would open a log that is damaged in the middle, without all that follows.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.track_and_verify_wals_in_manifest = true;
  options.listeners.push_back(std::make_shared<HaltOnError>(path));
  options.info_log = std::make_shared<NoLogger>();

  options.write_buffer_size = kMemtableBytes;
  options.max_write_buffer_number = 4;
  options.arena_block_size = size_t{64} << 10;
  options.compression = rocksdb::kNoCompression;
  options.target_file_size_base = uint64_t{16} << 20;
  options.max_manifest_file_size = uint64_t{4} << 20;
  options.max_file_opening_threads = 1;
  options.stats_dump_period_sec = options.stats_persist_period_sec = 0;

  // Every read is a scan, which the page cache serves well enough.
  rocksdb::BlockBasedTableOptions table;
  table.no_block_cache = true;
  table.block_size = size_t{32} << 10;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

// A write batch fails only for a key or value of 4 GiB.
class RocksBatch : public Table::Batch {
 public:
  void Put(std::string_view key, std::string_view value) override {
    CHECK(batch_.Put(key, value).ok());
  }
  void Remove(std::string_view key) override { CHECK(batch_.Delete(key).ok()); }
  void RemoveRange(std::string_view from, std::string_view until) override {
    CHECK(batch_.DeleteRange(from, until).ok());
  }

  rocksdb::WriteBatch& contents() { return batch_; }

 private:
  rocksdb::WriteBatch batch_;
};

class RocksCursor : public Table::Cursor {
 public:
  RocksCursor(rocksdb::DB& db, const std::string& path)
      : iterator_(db.NewIterator(rocksdb::ReadOptions())), path_(path) {}

  void Seek(std::string_view key) override { iterator_->Seek(key); }
  void Next() override { iterator_->Next(); }
  bool valid() const override { return iterator_->Valid(); }
  Result<> status() const override { return Check(iterator_->status(), "read", path_); }
  std::string_view key() const override { return iterator_->key().ToStringView(); }
  std::string_view value() const override { return iterator_->value().ToStringView(); }

 private:
  std::unique_ptr<rocksdb::Iterator> iterator_;
  const std::string& path_;
};

class RocksTable : public Table {
 public:
  RocksTable(std::unique_ptr<rocksdb::DB> db, std::string path)
      : db_(std::move(db)), path_(std::move(path)) {}

  Result<> Write(const std::function<void(Batch&)>& fill) override {
    RocksBatch batch;
    fill(batch);
    rocksdb::WriteOptions synced;
    synced.sync = true;
    KELEK_TRY(Check(db_->Write(synced, &batch.contents()), "write", path_));
    if (std::exchange(batch, {}).contents().GetDataSize() < kHugeBatchBytes) return {};
    // Otherwise it would stay in memory until the next write, and slow down the next start.
    return Check(db_->Flush(rocksdb::FlushOptions()), "write", path_);
  }

  std::unique_ptr<Cursor> Read() const override {
    return std::make_unique<RocksCursor>(*db_, path_);
  }

  const std::string& name() const override { return path_; }

 private:
  std::unique_ptr<rocksdb::DB> db_;
  const std::string path_;
};

}  // namespace

Result<std::unique_ptr<Table>> OpenRocksTable(const std::string& path, Access access) {
  if (access != Access::kCreate) KELEK_TRY(CheckWriteAheadLogs(path));
  const rocksdb::Options options = OptionsFor(path, access);
  rocksdb::DB* db = nullptr;
  KELEK_TRY(Check(access == Access::kReadOnly ? rocksdb::DB::OpenForReadOnly(options, path, &db)
                                              : rocksdb::DB::Open(options, path, &db),
                  "open", path));
  return std::make_unique<RocksTable>(std::unique_ptr<rocksdb::DB>(db), path);
}

}  // namespace kelek::raft
