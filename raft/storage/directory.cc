#include "raft/storage/directory.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"

namespace kelek::raft {
namespace {

constexpr int kFormat = 1;
constexpr size_t kMaxIdentityBytes = 4096;

// The identity is written under one of the other two names first, and renamed when all is ready.
constexpr std::string_view kIdentity = "identity";
constexpr std::string_view kCreating = "identity.creating";
constexpr std::string_view kSeeding = "identity.seeding";

std::string Join(std::string_view path, std::string_view name) {
  return fmt::format("{}/{}", path, name);
}

std::string_view FindValue(std::string_view text, std::string_view key) {
  for (const std::string_view line : SplitList(text, '\n')) {
    if (line.starts_with(key) && line.substr(key.size()).starts_with('=')) {
      return line.substr(key.size() + 1);
    }
  }
  return {};
}

Result<ReplicaId> ReadIdentity(const std::string& path) {
  const std::string file = Join(path, kIdentity);
  KELEK_ASSIGN(const std::string text, ReadFile(file, kMaxIdentityBytes));
  const std::optional<int> format = ParseNumber<int>(FindValue(text, "format"));
  if (format && *format > kFormat) {
    return Fail("{} has format {}, and this version reads only format {}: run a newer Kelek", path,
                *format, kFormat);
  }
  const std::optional<NodeId> node = ParseNumber<NodeId>(FindValue(text, "node.id"));
  const std::optional<Uuid> directory = Uuid::Parse(FindValue(text, "directory.id"));
  if (format != kFormat || !node || !directory) {
    return Fail("{} is damaged: it needs a format, a node.id and a directory.id", file);
  }
  return ReplicaId{*node, *directory};
}

Result<> RequireEmpty(const std::string& path) {
  KELEK_ASSIGN(const std::vector<std::string> names, ListDirectory(path));
  for (const std::string& name : names) {
    if (name == kSeeding) return Fail("a restore into {} was interrupted: empty it", path);
    if (name == kIdentity) return Fail("{} already holds a node's data", path);
  }
  for (const std::string& name : names) {
    if (name == ".lock" || name == "lost+found") continue;
    if (name.starts_with(kIdentity) && name.ends_with(".tmp")) continue;
    return Fail("{} is not empty and is not a Kelek quorum directory: it holds {}", path,
                Quoted(name));
  }
  return {};
}

Result<std::unique_ptr<Directory>> OpenTables(const std::string& path, File lock,
                                              const ReplicaId& self, Access access) {
  KELEK_ASSIGN(std::unique_ptr<Table> log, OpenRocksTable(Join(path, "log"), access));
  KELEK_ASSIGN(std::unique_ptr<Table> state, OpenRocksTable(Join(path, "state"), access));
  return std::make_unique<Directory>(std::move(lock), self, std::move(log), std::move(state));
}

Result<std::unique_ptr<Directory>> Create(const std::string& path, File lock, NodeId node,
                                          std::string_view marker) {
  const ReplicaId self = {node, Uuid::Random()};
  KELEK_TRY(
      WriteFileDurably(Join(path, marker), fmt::format("format={}\nnode.id={}\ndirectory.id={}\n",
                                                       kFormat, node, self.directory.ToString())));
  KELEK_ASSIGN(std::unique_ptr<Directory> directory,
               OpenTables(path, std::move(lock), self, Access::kCreate));
  KELEK_TRY(directory->store().Format());
  return directory;
}

}  // namespace

Directory::Directory(File lock, const ReplicaId& self, std::unique_ptr<Table> log,
                     std::unique_ptr<Table> state)
    : lock_(std::move(lock)),
      self_(self),
      log_(std::move(log)),
      state_(std::move(state)),
      store_(self, *log_, *state_) {}

Result<std::unique_ptr<Directory>> Directory::OpenOrCreate(const std::string& path, NodeId node) {
  KELEK_TRY(CreateDirectories(path));
  // Not even a lock file is left in a directory that is somebody else's.
  if (!PathExists(Join(path, kCreating)) && !PathExists(Join(path, kIdentity))) {
    KELEK_TRY(RequireEmpty(path));
  }
  KELEK_ASSIGN(File lock, LockDirectory(path));
  if (PathExists(Join(path, kIdentity))) {
    KELEK_ASSIGN(const ReplicaId self, ReadIdentity(path));
    if (self.node != node) {
      return Fail("{} belongs to node {}, and this is node {}", path, self.node, node);
    }
    return OpenTables(path, std::move(lock), self, Access::kReadWrite);
  }
  if (PathExists(Join(path, kCreating))) {
    // The first start was cut short, before the node could promise anything.
    KELEK_TRY(RemoveTree(Join(path, "log")));
    KELEK_TRY(RemoveTree(Join(path, "state")));
  }
  KELEK_ASSIGN(std::unique_ptr<Directory> directory,
               Create(path, std::move(lock), node, kCreating));
  KELEK_TRY(RenameDurably(Join(path, kCreating), Join(path, kIdentity)));
  return directory;
}

Result<std::unique_ptr<Directory>> Directory::OpenReadOnly(const std::string& path) {
  if (!PathExists(Join(path, kIdentity))) {
    return Fail("{} is not a Kelek quorum directory: it has no file named {}", path, kIdentity);
  }
  KELEK_ASSIGN(File lock, LockDirectory(path));
  KELEK_ASSIGN(const ReplicaId self, ReadIdentity(path));
  return OpenTables(path, std::move(lock), self, Access::kReadOnly);
}

Result<> Directory::Seed(const std::string& path, NodeId node,
                         const std::function<Result<>(Directory&)>& fill) {
  KELEK_TRY(CreateDirectories(path));
  KELEK_TRY(RequireEmpty(path));
  KELEK_ASSIGN(File lock, LockDirectory(path));
  KELEK_ASSIGN(const std::unique_ptr<Directory> directory,
               Create(path, std::move(lock), node, kSeeding));
  KELEK_TRY(fill(*directory));
  return RenameDurably(Join(path, kSeeding), Join(path, kIdentity));
}

}  // namespace kelek::raft
