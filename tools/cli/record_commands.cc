#include "tools/cli/record_commands.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include "base/file.h"
#include "base/text.h"
#include "tools/cli/flags.h"
#include "tools/cli/output.h"
#include "tools/cli/record_headers.h"
#include "tools/cli/record_report.pb.h"
#include "tools/cli/topic_reader.h"
#include "tools/cli/topic_writer.h"

namespace kelek::cli {

DEFINE_string(key_separator, "", "What stands between a key and its value. \\t is a tab.");
DEFINE_string(null_marker, "", "The text that stands for a null key or value.");
DEFINE_string(header, "", "KEY=VALUE, with commas, for every record.");
DEFINE_string(compression, "none", "none, gzip, snappy, lz4 or zstd.");
DEFINE_string(from, "beginning",
              "In each partition: beginning, end, an offset, -N for the last N, or an age such as "
              "15m.");
DEFINE_int64(max, -1, "Stop after this many records.");
DEFINE_bool(read_uncommitted, false, "Also show the records of open and aborted transactions.");

namespace {

using broker::NullableBytes;
using broker::Record;

constexpr size_t kMaxLineBytes = size_t{64} << 20;
constexpr std::string_view kReachFlags = "bootstrap-server,listener";

std::string_view KeySeparator() {
  return FLAGS_key_separator == "\\t" ? "\t" : std::string_view(FLAGS_key_separator);
}

Outcome<broker::Codec> ChosenCodec() {
  constexpr std::array<std::string_view, 5> kNames = {"none", "gzip", "snappy", "lz4", "zstd"};
  const auto found = std::ranges::find(kNames, ToLower(FLAGS_compression));
  if (found != kNames.end()) return static_cast<broker::Codec>(found - kNames.begin());
  return Misuse("--compression: {} is not one of {}", Quoted(FLAGS_compression),
                fmt::join(kNames, ", "));
}

Outcome<std::string> ChosenHeaders() {
  Headers headers;
  for (const std::string_view item : SplitList(FLAGS_header)) {
    const size_t equals = item.find('=');
    if (equals == std::string_view::npos || !IsUtf8(item.substr(0, equals))) {
      return Misuse("--header: {} is not KEY=VALUE", Quoted(item));
    }
    headers.emplace_back(item.substr(0, equals), item.substr(equals + 1));
  }
  return EncodeHeaders(headers);
}

// Makes a record of each line, and writes them a group at a time.
class LineWriter {
 public:
  LineWriter(TopicWriter& writer, std::string headers)
      : writer_(writer), headers_(std::move(headers)) {}

  // The lines before a bad one are written, so that the user knows where to go on.
  Outcome<> Write(const std::vector<std::string_view>& lines) {
    const auto nullable = [](std::string_view text) {
      return !FLAGS_null_marker.empty() && text == FLAGS_null_marker ? NullableBytes() : text;
    };
    const std::string_view separator = KeySeparator();
    std::vector<Record> records;
    for (std::string_view line : lines) {
      ++number_;
      NullableBytes key;
      if (!separator.empty()) {
        const size_t at = line.find(separator);
        if (at == std::string_view::npos) {
          KELEK_TRY(writer_.Write(records));
          return Misuse("line {} has no {}", number_, Quoted(separator));
        }
        key = nullable(line.substr(0, at));
        line.remove_prefix(at + separator.size());
      }
      records.push_back({.key = key, .value = nullable(line), .headers = headers_});
    }
    return writer_.Write(records);
  }

  // Writes what has come as soon as it has, so that typed lines are not held back.
  Outcome<> WriteStandardInput() {
    std::string pending;
    std::string chunk(size_t{256} << 10, '\0');
    for (bool ended = false; !ended;) {
      const ssize_t count = TEMP_FAILURE_RETRY(read(STDIN_FILENO, chunk.data(), chunk.size()));
      if (count < 0) return FailWithErrno("read", "standard input");
      ended = count == 0;
      const std::string_view fresh(chunk.data(), count);
      pending += fresh;
      if (ended && !pending.empty()) pending += '\n';
      if (ended || fresh.contains('\n')) {
        const size_t whole = pending.rfind('\n') + 1;
        KELEK_TRY(Write(Lines(std::string_view(pending).substr(0, whole))));
        pending.erase(0, whole);
      } else if (pending.size() > kMaxLineBytes) {
        return Misuse("line {} is longer than {} MiB", number_ + 1, kMaxLineBytes >> 20);
      }
    }
    return {};
  }

 private:
  // Of text whose every line has its end.
  std::vector<std::string_view> Lines(std::string_view text) const {
    constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
    if (number_ == 0 && text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    std::vector<std::string_view> lines;
    while (!text.empty()) {
      std::string_view& line = lines.emplace_back(text.substr(0, text.find('\n')));
      text.remove_prefix(line.size() + 1);
      if (line.ends_with('\r')) line.remove_suffix(1);
    }
    return lines;
  }

  TopicWriter& writer_;
  const std::string headers_;
  int64_t number_ = 0;
};

Outcome<> Produce(const Arguments& arguments) {
  KELEK_ASSIGN(const broker::Codec codec, ChosenCodec());
  KELEK_ASSIGN(std::string headers, ChosenHeaders());
  KELEK_ASSIGN(TopicClient client, TopicClient::Open(arguments[0]));
  KELEK_ASSIGN(std::vector<int32_t> partitions, client.ChosenPartitions());
  TopicWriter writer(client, std::move(partitions), codec);
  LineWriter lines(writer, std::move(headers));
  if (arguments.size() == 1 && isatty(STDIN_FILENO) != 0) {
    fmt::print(stderr, "Type a record on each line, and end with Ctrl-D.\n");
  }
  Outcome<> outcome = arguments.size() == 1 ? lines.WriteStandardInput()
                                            : lines.Write({arguments.begin() + 1, arguments.end()});
  if (!outcome) {
    outcome.error().message +=
        fmt::format("; {} record(s) were acknowledged", writer.acknowledged());
    return outcome;
  }
  ProduceReport report;
  report.set_records(writer.acknowledged());
  return ShowChange(report, fmt::format("Wrote {} record(s)", report.records()));
}

Outcome<ReadOptions> ChosenStart() {
  using From = ReadOptions::From;
  const std::string from = ToLower(FLAGS_from);
  if (from == "beginning" || from == "earliest") return ReadOptions{};
  if (from == "end" || from == "latest") return ReadOptions{.from = From::kBeforeEnd};
  if (const int64_t number = ParseNumber<int64_t>(from).value_or(INT64_MIN); number != INT64_MIN) {
    return ReadOptions{.from = number < 0 ? From::kBeforeEnd : From::kOffset,
                       .amount = number < 0 ? -number : number};
  }
  if (const Outcome<Millis> age = ParseDuration("--from", from)) {
    return ReadOptions{.from = From::kTime,
                       .amount = std::max<int64_t>(0, WallClockMs() - age->count())};
  }
  return Misuse("--from: {} is not beginning, end, an offset, -N or an age such as 15m",
                Quoted(FLAGS_from));
}

void SetValue(auto& report, NullableBytes value) {
  if (!value) return;
  (IsUtf8(*value) ? report.mutable_value() : report.mutable_value_base64())->assign(*value);
}

std::string JsonOf(int32_t partition, const Record& record) {
  RecordReport report;
  report.set_partition(partition);
  report.set_offset(record.offset);
  report.set_timestamp_ms(record.timestamp);
  if (record.key) {
    (IsUtf8(*record.key) ? report.mutable_key() : report.mutable_key_base64())->assign(*record.key);
  }
  SetValue(report, record.value);
  for (const auto& [key, value] : DecodeHeaders(record.headers)) {
    RecordReport::Header& header = *report.add_headers();
    header.set_key(IsUtf8(key) ? std::string(key) : Printable(key));
    SetValue(header, value);
  }
  return ToJson(report);
}

// A pipe gets the bytes themselves. A terminal must not be steered by them.
std::string TextOf(const Record& record, bool for_terminal) {
  const auto shown = [&](NullableBytes bytes) {
    if (!bytes) return FLAGS_null_marker.empty() ? std::string("null") : FLAGS_null_marker;
    return for_terminal ? Printable(*bytes) : std::string(*bytes);
  };
  if (FLAGS_key_separator.empty()) return shown(record.value);
  return shown(record.key).append(KeySeparator()) + shown(record.value);
}

Outcome<> Consume(const Arguments& arguments) {
  if (IsSet("max") && FLAGS_max < 1) return Misuse("--max must be at least 1");
  KELEK_ASSIGN(ReadOptions options, ChosenStart());
  options.follow = FLAGS_follow;
  options.read_uncommitted = FLAGS_read_uncommitted;
  int64_t count = 0;
  options.on_record = [&, for_terminal = isatty(STDOUT_FILENO) != 0](int32_t partition,
                                                                     const Record& record) {
    const std::string line =
        (FLAGS_json ? JsonOf(partition, record) : TextOf(record, for_terminal)) + "\n";
    return std::fwrite(line.data(), 1, line.size(), stdout) == line.size() && ++count != FLAGS_max;
  };
  options.on_pause = []() -> Result<> {
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return {};
    return FailWithErrno("write to", "standard output");
  };
  KELEK_ASSIGN(TopicClient client, TopicClient::Open(arguments[0]));
  KELEK_ASSIGN(const std::vector<int32_t> partitions, client.ChosenPartitions());
  return ReadTopic(client, partitions, options);
}

}  // namespace

Commands RecordCommands() {
  const auto flags = [](std::string_view own) {
    return QueryFlags(fmt::format("{},partition,key-separator,null-marker,{}", own, kReachFlags));
  };
  return {
      {"produce",
       "TOPIC [VALUE...]",
       "Writes a record for each value, or else for each line of standard input.",
       flags("header,compression"),
       {"produce greetings hello", "produce orders --key-separator=: < orders.txt"},
       Produce},
      {"consume",
       "TOPIC",
       "Prints a topic's records, one on each line.\nIt joins no group. With --json it adds "
       "offsets, times and headers.",
       flags("from,max,follow,read-uncommitted"),
       {"consume greetings", "consume orders --from=-10 --follow --json"},
       Consume},
  };
}

}  // namespace kelek::cli
