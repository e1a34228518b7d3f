#ifndef KELEK_TOOLS_CLI_TABLE_H_
#define KELEK_TOOLS_CLI_TABLE_H_

#include <cstdint>
#include <string>
#include <vector>

namespace kelek::cli {

// Rows of text, printed in aligned columns with anything that could steer a terminal escaped.
class Table {
 public:
  using Row = std::vector<std::string>;

  Table() = default;
  explicit Table(Row header) { Add(std::move(header)); }

  void Add(Row row);
  void Print() const;

 private:
  std::vector<Row> rows_;
  std::vector<size_t> widths_;
};

// Such as 2026-03-01T12:00:00Z.
std::string FormatTime(int64_t unix_ms);

}  // namespace kelek::cli

#endif  // KELEK_TOOLS_CLI_TABLE_H_
