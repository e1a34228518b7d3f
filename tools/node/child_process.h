#ifndef KELEK_TOOLS_NODE_CHILD_PROCESS_H_
#define KELEK_TOOLS_NODE_CHILD_PROCESS_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace kelek::node {

// Another run of this program. It is outside the terminal's process group, so that its parent
// decides the order of a shutdown, and it gets SIGTERM if its parent dies.
class ChildProcess {
 public:
  // Call this before any thread is started. The child's output is appended to `log_path`.
  static Result<ChildProcess> Start(const std::vector<std::string>& arguments,
                                    const std::string& log_path);

  pid_t pid() const { return pid_; }
  // Reaps it if it has ended.
  bool HasEnded();
  void AskToStop();
  // True if it exited with 0.
  bool Wait();

 private:
  explicit ChildProcess(pid_t pid) : pid_(pid) {}

  void Reap(int options);

  pid_t pid_;
  std::optional<int> wait_status_;
};

}  // namespace kelek::node

#endif  // KELEK_TOOLS_NODE_CHILD_PROCESS_H_
