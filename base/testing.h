#ifndef KELEK_BASE_TESTING_H_
#define KELEK_BASE_TESTING_H_

#include <glog/logging.h>

#include <cstdlib>
#include <expected>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>

#include "base/clock.h"
#include "base/file.h"

namespace kelek {

// The value of a result that the test expects to be good.
template <typename T, typename E>
T Must(std::expected<T, E> result) {
  CHECK(result.has_value()) << result.error().message;
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

// The message of a failed result, or "no error".
template <typename T, typename E>
std::string ErrorOf(const std::expected<T, E>& result) {
  return result ? "no error" : result.error().message;
}

// Polls until `holds` returns true. The limit is only there to end a failing test.
template <typename Condition>
[[nodiscard]] bool Eventually(Condition holds, Duration limit = Seconds(60)) {
  for (const Instant end = Now() + limit; !holds(); std::this_thread::sleep_for(Millis(2))) {
    if (Now() > end) return false;
  }
  return true;
}

// A fresh directory, removed with everything in it.
class TempDirectory {
 public:
  TempDirectory() {
    const char* root = std::getenv("TEST_TMPDIR");
    path_ = std::string(root != nullptr ? root : "/tmp") + "/kelek-XXXXXX";
    PCHECK(mkdtemp(path_.data()) != nullptr);
  }
  TempDirectory(const TempDirectory&) = delete;
  TempDirectory& operator=(const TempDirectory&) = delete;
  ~TempDirectory() { Must(RemoveTree(path_)); }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace kelek

#endif  // KELEK_BASE_TESTING_H_
