#include "raft/storage/store.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/endian.h"
#include "base/logging.h"

namespace kelek::raft {
namespace {

// It sorts after the other keys, so new files of the log overlap few old ones.
constexpr std::string_view kHeadKey = "z";
constexpr Index kEndOfLog = {std::numeric_limits<uint64_t>::max()};

std::string RunKey(Index first) {
  std::string key = "r";
  AppendBigEndian(key, first.value);
  return key;
}

// The snapshot's keys are in one of two areas. One being received goes into the other.
struct Area {
  explicit Area(bool second) : from(second ? "b" : "a"), until(second ? "c" : "b") {}

  bool Holds(const Table::Cursor& cursor) const {
    return cursor.valid() && cursor.key().starts_with(from);
  }

  std::string_view from;
  std::string_view until;
};

class AreaWriter : public StateWriter {
 public:
  AreaWriter(Table::Batch& batch, const Area& area) : batch_(batch), key_(area.from) {}

  void Put(std::string_view key, std::string_view value) override {
    batch_.Put(InArea(key), value);
  }
  void Remove(std::string_view key) override { batch_.Remove(InArea(key)); }

 private:
  std::string_view InArea(std::string_view key) {
    key_.resize(1);
    return key_ += key;
  }

  Table::Batch& batch_;
  std::string key_;
};

template <typename T>
T OrHalt(Result<T> result) {
  if (!result) Halt(result.error().message);
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

class AreaCursor : public SnapshotCursor {
 public:
  AreaCursor(std::unique_ptr<Table::Cursor> cursor, StoredStateHead head)
      : cursor_(std::move(cursor)), area_(head.second_area), label_(std::move(head.label)) {
    cursor_->Seek(area_.from);
  }

  const SnapshotLabel& label() const override { return label_; }
  bool done() const override { return !area_.Holds(*cursor_); }

  std::string Next(size_t bytes) override {
    std::string pairs;
    for (; !done() && pairs.size() < bytes; cursor_->Next()) {
      Pack(pairs, cursor_->key().substr(1));
      Pack(pairs, cursor_->value());
    }
    OrHalt(cursor_->status());
    return pairs;
  }

 private:
  std::unique_ptr<Table::Cursor> cursor_;
  Area area_;
  SnapshotLabel label_;
};

std::unexpected<Error> Damaged(const Table& table, std::string_view how) {
  return Fail("{} is damaged ({}): empty the node's directory and replace the voter", table.name(),
              how);
}

template <typename Head>
Result<Head> ReadHead(const Table& table, Table::Cursor& cursor, const Uuid& directory,
                      Result<Head> (*decode)(std::string_view)) {
  cursor.Seek(kHeadKey);
  KELEK_TRY(cursor.status());
  if (!cursor.valid() || cursor.key() != kHeadKey) return Damaged(table, "it has no head");
  Result<Head> head = decode(cursor.value());
  if (!head) return Damaged(table, head.error().message);
  if (head->directory != directory) {
    return Fail("{} comes from another node's directory: its id is {}, not {}", table.name(),
                head->directory.ToString(), directory.ToString());
  }
  return head;
}

}  // namespace

Result<> Store::Format() {
  KELEK_TRY(Write(LogWrite{}));
  return state_.Write([&](Table::Batch& batch) {
    batch.Put(kHeadKey, Encode(StoredStateHead{.directory = self_.directory}));
  });
}

Result<LogHead> Store::ReadLogHead() const {
  KELEK_ASSIGN(const StoredLogHead stored,
               ReadHead(log_, *log_.Read(), self_.directory, DecodeLogHead));
  return stored.head;
}

Result<StoredStateHead> Store::ReadStateHead(Table::Cursor& cursor) const {
  return ReadHead(state_, cursor, self_.directory, DecodeStateHead);
}

Result<SnapshotLabel> Store::ReadLabel() const {
  KELEK_ASSIGN(StoredStateHead head, ReadStateHead(*state_.Read()));
  return std::move(head.label);
}

Result<Recovered> Store::Recover(size_t cache_bytes) const {
  KELEK_ASSIGN(const LogHead head, ReadLogHead());
  KELEK_ASSIGN(const SnapshotLabel label, ReadLabel());
  const LogPosition snapshot = label.last_included;
  if (snapshot.index > Index{} && label.group != head.hard_state.group) {
    return Fail("{} belongs to group {}, but {} to group {}", state_.name(), label.group.ToString(),
                log_.name(), head.hard_state.group.ToString());
  }
  if (snapshot.term > head.hard_state.term) return Damaged(log_, "it is older than the snapshot");
  if (snapshot.index < head.base.index) return Damaged(state_, "it is older than the log");

  Log log(*this, head.base, cache_bytes);
  KELEK_TRY(ScanRuns(head.base.index + 1, kEndOfLog, [&](const Run& run) -> Result<> {
    if (run.first != log.last().index + 1 || run.term < log.last().term) {
      return Damaged(log_, fmt::format("entry {} is missing", log.last().index.value + 1));
    }
    log.Recover(run);
    return {};
  }));
  if (log.last().index != head.last) return Damaged(log_, "its last entries are missing");

  // After a crash in the middle of an install, the log may not lead up to the snapshot.
  log.AdoptSnapshot(label);
  const Index commit = std::max(head.commit, snapshot.index);
  if (!log.TermAt(commit)) return Damaged(log_, "committed entries are missing");
  return Recovered{
      .self = self_, .hard_state = head.hard_state, .commit = commit, .log = std::move(log)};
}

Result<> Store::Write(const LogWrite& write) {
  return log_.Write([&](Table::Batch& batch) {
    if (write.drop_from) batch.RemoveRange(RunKey(*write.drop_from), RunKey(kEndOfLog));
    if (write.trim) batch.RemoveRange(RunKey(Index{}), RunKey(write.head.base.index + 1));
    for (const Run& run : write.runs) batch.Put(RunKey(run.first), Encode(run));
    batch.Put(kHeadKey, Encode(StoredLogHead{self_.directory, write.head}));
  });
}

Result<> Store::Write(StateWrite& write) {
  KELEK_ASSIGN(StoredStateHead head, ReadStateHead(*state_.Read()));
  if (const auto* chunk = std::get_if<SnapshotChunk>(&write)) return Stage(*chunk, std::move(head));
  return WriteCheckpoint(std::get<LabelledCheckpoint>(write), std::move(head));
}

Result<> Store::WriteCheckpoint(LabelledCheckpoint& checkpoint, StoredStateHead head) {
  head.label = checkpoint.label;
  return state_.Write([&](Table::Batch& batch) {
    AreaWriter writer(batch, Area(head.second_area));
    checkpoint.changes(writer);
    batch.Put(kHeadKey, Encode(head));
  });
}

Result<> Store::Stage(const SnapshotChunk& chunk, StoredStateHead head) {
  const Area current(head.second_area);
  const Area staging(!head.second_area);
  return state_.Write([&](Table::Batch& batch) {
    if (chunk.sequence == 0) batch.RemoveRange(staging.from, staging.until);
    AreaWriter writer(batch, staging);
    std::string_view pairs = *chunk.pairs;
    while (const std::optional<std::string_view> key = Unpack(pairs)) {
      writer.Put(*key, Unpack(pairs).value_or(""));
    }
    if (!chunk.last) return;
    batch.RemoveRange(current.from, current.until);
    batch.Put(kHeadKey, Encode(StoredStateHead{head.directory, !head.second_area, chunk.label}));
  });
}

Result<> Store::DiscardStaged() {
  const std::unique_ptr<Table::Cursor> cursor = state_.Read();
  KELEK_ASSIGN(const StoredStateHead head, ReadStateHead(*cursor));
  const Area staging(!head.second_area);
  cursor->Seek(staging.from);
  if (!staging.Holds(*cursor)) return cursor->status();
  return state_.Write([&](Table::Batch& batch) { batch.RemoveRange(staging.from, staging.until); });
}

Result<> Store::ScanState(const StateVisitor& visit) const {
  const std::unique_ptr<Table::Cursor> cursor = state_.Read();
  KELEK_ASSIGN(const StoredStateHead head, ReadStateHead(*cursor));
  const Area area(head.second_area);
  for (cursor->Seek(area.from); area.Holds(*cursor); cursor->Next()) {
    KELEK_TRY(visit(cursor->key().substr(1), cursor->value()));
  }
  return cursor->status();
}

Result<> Store::ScanRuns(Index first, Index last, const std::function<Result<>(Run)>& visit) const {
  const std::unique_ptr<Table::Cursor> cursor = log_.Read();
  const std::string last_key = RunKey(last);
  for (cursor->Seek(RunKey(first)); cursor->valid() && cursor->key() <= last_key; cursor->Next()) {
    Result<Run> run = DecodeRun(cursor->value());
    if (!run) return Damaged(log_, run.error().message);
    KELEK_TRY(visit(*std::move(run)));
  }
  return cursor->status();
}

std::vector<Run> Store::ReadRuns(Index first, Index last) const {
  std::vector<Run> runs;
  Index next = first;
  OrHalt(ScanRuns(first, last, [&](Run run) -> Result<> {
    if (run.first != next) return {};
    next = run.last() + 1;
    runs.push_back(std::move(run));
    return {};
  }));
  if (next != last + 1) {
    Halt(Damaged(log_, fmt::format("entry {} is missing", next.value)).error().message);
  }
  return runs;
}

std::unique_ptr<SnapshotCursor> Store::OpenSnapshot() const {
  std::unique_ptr<Table::Cursor> cursor = state_.Read();
  StoredStateHead head = OrHalt(ReadStateHead(*cursor));
  return std::make_unique<AreaCursor>(std::move(cursor), std::move(head));
}

}  // namespace kelek::raft
