// For LD_PRELOAD: fsync and fdatasync fail with EIO while the file named by KELEK_FAIL_SYNC_WHILE
// exists.

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace {

int Sync(int system_call, int descriptor) {
  const char* trigger = std::getenv("KELEK_FAIL_SYNC_WHILE");
  if (trigger != nullptr && access(trigger, F_OK) == 0) {
    errno = EIO;
    return -1;
  }
  return static_cast<int>(syscall(system_call, descriptor));
}

}  // namespace

extern "C" int fsync(int descriptor) { return Sync(SYS_fsync, descriptor); }
extern "C" int fdatasync(int descriptor) { return Sync(SYS_fdatasync, descriptor); }
