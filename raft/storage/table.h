#ifndef KELEK_RAFT_STORAGE_TABLE_H_
#define KELEK_RAFT_STORAGE_TABLE_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

namespace kelek::raft {

// Ordered keys with values, on a disk or a simulated one. One thread may write while others read.
class Table {
 public:
  class Batch {
   public:
    virtual ~Batch() = default;
    virtual void Put(std::string_view key, std::string_view value) = 0;
    virtual void Remove(std::string_view key) = 0;
    virtual void RemoveRange(std::string_view from, std::string_view until) = 0;
  };

  // Sees the table as it was when the cursor was made.
  class Cursor {
   public:
    virtual ~Cursor() = default;
    virtual void Seek(std::string_view key) = 0;
    virtual void Next() = 0;
    // False at the end, and after an error.
    virtual bool valid() const = 0;
    virtual Result<> status() const = 0;
    virtual std::string_view key() const = 0;
    virtual std::string_view value() const = 0;
  };

  virtual ~Table() = default;

  // Atomic, and synced before it returns. After an error, nothing more may be acknowledged.
  virtual Result<> Write(const std::function<void(Batch&)>& fill) = 0;
  virtual std::unique_ptr<Cursor> Read() const = 0;
  // For error messages.
  virtual const std::string& name() const = 0;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_STORAGE_TABLE_H_
