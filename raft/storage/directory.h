#ifndef KELEK_RAFT_STORAGE_DIRECTORY_H_
#define KELEK_RAFT_STORAGE_DIRECTORY_H_

#include <functional>
#include <memory>
#include <string>

#include "base/file.h"
#include "base/result.h"
#include "raft/membership.h"
#include "raft/storage/rocks_table.h"
#include "raft/storage/store.h"

namespace kelek::raft {

// A node's directory, locked and open.
class Directory {
 public:
  // Gives a missing or empty directory a new id.
  static Result<std::unique_ptr<Directory>> OpenOrCreate(const std::string& path, NodeId node);
  static Result<std::unique_ptr<Directory>> OpenReadOnly(const std::string& path);
  // Creates a directory that no node can open unless `fill` has succeeded.
  static Result<> Seed(const std::string& path, NodeId node,
                       const std::function<Result<>(Directory&)>& fill);

  Directory(File lock, const ReplicaId& self, std::unique_ptr<Table> log,
            std::unique_ptr<Table> state);

  const ReplicaId& self() const { return self_; }
  Store& store() { return store_; }

 private:
  File lock_;
  ReplicaId self_;
  std::unique_ptr<Table> log_;
  std::unique_ptr<Table> state_;
  Store store_;
};

}  // namespace kelek::raft

#endif  // KELEK_RAFT_STORAGE_DIRECTORY_H_
