#ifndef KELEK_TOOLS_CLI_BACKUP_FILE_H_
#define KELEK_TOOLS_CLI_BACKUP_FILE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "base/file.h"
#include "base/result.h"
#include "metadata/image.h"

namespace kelek::cli {

struct Backup {
  metadata::Image image;
  std::string history_id;
};

// Writes the updates of one snapshot in the format that docs/operations.md describes.
class BackupWriter {
 public:
  // `path` is untouched until Finish.
  static Result<BackupWriter> Create(const std::string& path);

  // Forgets what was added, for a snapshot that starts over.
  Result<> Restart();
  Result<> Add(std::string_view update);
  // Reads the file back, and only then gives it its name.
  Result<Backup> Finish();
  void Discard();

 private:
  BackupWriter(File file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  Result<> Append(std::string_view bytes);

  File file_;
  std::string path_;
  uint64_t size_ = 0;
  uint32_t checksum_ = 0;
};

// Refuses a file that is damaged, cut short or of a newer format.
Result<Backup> ReadBackup(const std::string& path);

}  // namespace kelek::cli

#endif  // KELEK_TOOLS_CLI_BACKUP_FILE_H_
