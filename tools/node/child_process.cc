#include "tools/node/child_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/file.h"

namespace kelek::node {

Result<ChildProcess> ChildProcess::Start(const std::vector<std::string>& arguments,
                                         const std::string& log_path) {
  KELEK_ASSIGN(const File log, File::Open(log_path, O_WRONLY | O_CREAT | O_APPEND));
  std::error_code error;
  std::string program = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) return Fail("cannot find this program's file: {}", error.message());
  std::vector<char*> argv = {program.data()};
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);

  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0) return FailWithErrno("start", program);
  if (pid > 0) return ChildProcess(pid);

  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(log.fd(), STDOUT_FILENO);
  dup2(log.fd(), STDERR_FILENO);
  if (getppid() == parent) execv(program.c_str(), argv.data());
  _exit(EXIT_FAILURE);
}

bool ChildProcess::HasEnded() {
  Reap(WNOHANG);
  return wait_status_.has_value();
}

void ChildProcess::AskToStop() {
  if (HasEnded()) return;
  kill(pid_, SIGTERM);
  kill(pid_, SIGCONT);
}

bool ChildProcess::Wait() {
  Reap(0);
  return wait_status_ == 0;
}

void ChildProcess::Reap(int options) {
  int status = 0;
  if (!wait_status_ && TEMP_FAILURE_RETRY(waitpid(pid_, &status, options)) == pid_) {
    wait_status_ = status;
  }
}

}  // namespace kelek::node
