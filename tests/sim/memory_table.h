#ifndef KELEK_TESTS_SIM_MEMORY_TABLE_H_
#define KELEK_TESTS_SIM_MEMORY_TABLE_H_

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "raft/storage/table.h"

namespace kelek::sim {

// Holds only what is synced. A write is made when the simulated disk finishes it, or never.
class MemoryTable : public raft::Table {
 public:
  using Rows = std::map<std::string, std::string, std::less<>>;

  explicit MemoryTable(std::string name) : name_(std::move(name)) {}

  Result<> Write(const std::function<void(Batch&)>& fill) override;
  std::unique_ptr<Cursor> Read() const override;
  const std::string& name() const override { return name_; }

 private:
  std::string name_;
  std::shared_ptr<Rows> rows_ = std::make_shared<Rows>();  // Shared with cursors until written.
};

}  // namespace kelek::sim

#endif  // KELEK_TESTS_SIM_MEMORY_TABLE_H_
