#include "tests/sim/memory_table.h"

#include <string_view>
#include <utility>

namespace kelek::sim {
namespace {

using Rows = MemoryTable::Rows;

class RowWriter : public raft::Table::Batch {
 public:
  explicit RowWriter(Rows& rows) : rows_(rows) {}

  void Put(std::string_view key, std::string_view value) override {
    rows_[std::string(key)] = value;
  }
  void Remove(std::string_view key) override { rows_.erase(std::string(key)); }
  void RemoveRange(std::string_view from, std::string_view until) override {
    rows_.erase(rows_.lower_bound(from), rows_.lower_bound(until));
  }

 private:
  Rows& rows_;
};

class RowCursor : public raft::Table::Cursor {
 public:
  explicit RowCursor(std::shared_ptr<const Rows> rows)
      : rows_(std::move(rows)), at_(rows_->end()) {}

  void Seek(std::string_view key) override { at_ = rows_->lower_bound(key); }
  void Next() override { ++at_; }
  bool valid() const override { return at_ != rows_->end(); }
  Result<> status() const override { return {}; }
  std::string_view key() const override { return at_->first; }
  std::string_view value() const override { return at_->second; }

 private:
  std::shared_ptr<const Rows> rows_;
  Rows::const_iterator at_;
};

}  // namespace

Result<> MemoryTable::Write(const std::function<void(Batch&)>& fill) {
  if (rows_.use_count() > 1) rows_ = std::make_shared<Rows>(*rows_);
  RowWriter writer(*rows_);
  fill(writer);
  return {};
}

std::unique_ptr<raft::Table::Cursor> MemoryTable::Read() const {
  return std::make_unique<RowCursor>(rows_);
}

}  // namespace kelek::sim
