#include "tools/cli/dump_commands.h"

#include <filesystem>

#include "base/file.h"
#include "controller/replica.h"
#include "metadata/records.h"
#include "proto/json.h"
#include "raft/offline.h"
#include "tools/cli/flags.h"
#include "tools/cli/reports.pb.h"
#include "tools/node/config.h"

namespace kelek::cli {
namespace {

using Strings = google::protobuf::RepeatedPtrField<std::string>;

Result<std::string> RaftDirectoryOf(const std::string& path) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    const std::string inside = node::RaftDirectoryIn(path);
    return PathExists(inside) ? inside : path;
  }
  KELEK_ASSIGN(const controller::Options options, node::ReadControllerConfig(path));
  return options.raft.directory;
}

void Describe(const raft::Membership& membership, Strings& members) {
  for (const raft::Member& member : membership.members) {
    members.Add(fmt::format("{}@{} {} directory={}", member.id.node, member.address.ToString(),
                            member.voter ? "voter" : "learner", member.id.directory.ToString()));
  }
}

Result<DumpedNode> Describe(const raft::StoppedNode& stopped) {
  const raft::DirectorySummary& summary = stopped.summary();
  DumpedNode node;
  node.set_node_id(summary.self.node);
  node.set_directory_id(summary.self.directory.ToString());
  if (!summary.group_id.is_nil()) node.set_history_id(summary.group_id.ToString());
  node.set_term(summary.term.value);
  if (summary.vote) node.set_voted_for(std::to_string(summary.vote->node));
  Describe(summary.membership, *node.mutable_members());
  node.set_snapshot_offset(summary.snapshot_index.value);
  node.set_log_start_offset(summary.first_index.value);
  node.set_committed_offset(summary.commit_index.value);
  node.set_last_offset(summary.last_index.value);
  node.set_last_term(summary.snapshot_term.value);
  KELEK_TRY(stopped.ScanLog(summary.last_index, [&](const raft::LogEntry& entry) {
    node.set_last_term(entry.term.value);
    return Result<>();
  }));
  return node;
}

Result<DumpedEntry> Describe(const raft::LogEntry& entry) {
  stored::LogEntry stored;
  v1::Update update;
  if (!stored.ParseFromString(std::string(entry.command)) ||
      !update.ParseFromString(stored.update())) {
    return Fail("log entry {} is unreadable", entry.index.value);
  }
  metadata::RemoveSecrets(update);
  DumpedEntry dumped;
  dumped.set_offset(entry.index.value);
  dumped.set_term(entry.term.value);
  if (entry.membership != nullptr) Describe(*entry.membership, *dumped.mutable_members());
  dumped.mutable_changes()->Swap(update.mutable_changes());
  dumped.set_part(stored.part());
  dumped.set_more(stored.more());
  return dumped;
}

// Prints as it goes, since a dump can be far larger than is worth holding.
class DumpPrinter {
 public:
  explicit DumpPrinter(const DumpedNode& node) {
    fmt::print("{}", FLAGS_json ? "{\"node\":" + ToJson(node) : node.DebugString());
  }

  void BeginList(std::string_view name) {
    first_ = true;
    FLAGS_json ? fmt::print(",\n\"{}\":[", name) : fmt::print("\n{}:", name);
  }

  void Add(const google::protobuf::Message& item) {
    const bool comma = FLAGS_json && !std::exchange(first_, false);
    fmt::print("{}\n  {}", comma ? "," : "", FLAGS_json ? ToJson(item) : item.ShortDebugString());
  }

  static void EndList() { fmt::print("{}", FLAGS_json ? "]" : "\n"); }
  static void End() { fmt::print("{}", FLAGS_json ? "}\n" : ""); }

 private:
  bool first_ = true;
};

Outcome<> Dump(const Arguments& arguments) {
  KELEK_ASSIGN(const std::string directory, RaftDirectoryOf(arguments[0]));
  KELEK_ASSIGN(const auto stopped, raft::StoppedNode::Open(directory));
  KELEK_ASSIGN(const DumpedNode node, Describe(*stopped));
  DumpPrinter printer(node);

  printer.BeginList("snapshot");
  KELEK_TRY(stopped->ScanState([&](std::string_view key, std::string_view value) -> Result<> {
    if (key.starts_with(controller::kReceiptKey) || key.starts_with(controller::kHistoryKey)) {
      return {};
    }
    v1::Record record;
    if (!record.ParseFromString(std::string(value))) return Fail("a snapshot record is unreadable");
    metadata::RemoveSecrets(record);
    printer.Add(record);
    return {};
  }));
  DumpPrinter::EndList();

  printer.BeginList("log");
  KELEK_TRY(stopped->ScanLog(raft::Index(), [&](const raft::LogEntry& entry) -> Result<> {
    KELEK_ASSIGN(const DumpedEntry dumped, Describe(entry));
    printer.Add(dumped);
    return {};
  }));
  DumpPrinter::EndList();
  DumpPrinter::End();
  return {};
}

}  // namespace

Commands DumpCommands() {
  return {{"dump",
           "FILE.properties",
           "Prints a stopped controller's snapshot and log.\nIt also takes the directory itself.",
           "json",
           {"dump controller-1.properties", "dump data/__cluster_metadata --json"},
           Dump}};
}

}  // namespace kelek::cli
