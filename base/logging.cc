#include "base/logging.h"

#include <fmt/core.h>
#include <glog/logging.h>
#include <pthread.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <utility>

#include "base/clock.h"
#include "base/text.h"

namespace kelek {
namespace {

std::string Timestamp() {
  const int64_t now_ms = WallClockMs();
  const time_t seconds = now_ms / 1000;
  tm utc{};
  gmtime_r(&seconds, &utc);
  std::array<char, 32> text{};
  strftime(text.data(), text.size(), "%FT%T", &utc);
  return fmt::format("{}.{:03}Z", text.data(), now_ms % 1000);
}

class StderrSink : public google::LogSink {
 public:
  void SetNode(std::string node) {
    const std::lock_guard lock(mutex_);
    node_ = std::move(node);
  }

  void SetRole(std::string role) {
    const std::lock_guard lock(mutex_);
    role_ = std::move(role);
  }

  void send(google::LogSeverity severity, const char* /*path*/, const char* file, int line,
            const google::LogMessageTime& /*time*/, const char* message, size_t size) override {
    const std::lock_guard lock(mutex_);
    const std::string text = fmt::format("{} {} [node={} {}] {}:{} {}\n", Timestamp(),
                                         google::GetLogSeverityName(severity), node_, role_, file,
                                         line, Printable({message, size}));
    std::fputs(text.c_str(), stderr);
  }

 private:
  std::mutex mutex_;
  std::string node_;
  std::string role_ = "role=starting term=0";
};

StderrSink& Sink() {
  static auto* const sink = new StderrSink;
  return *sink;
}

}  // namespace

void InitLogging(std::string node) {
  Sink().SetNode(std::move(node));
  google::InitGoogleLogging("kelek");
  google::InstallFailureSignalHandler();
  FLAGS_stderrthreshold = google::NUM_SEVERITIES;
  for (int severity = 0; severity < google::NUM_SEVERITIES; ++severity) {
    google::SetLogDestination(severity, "");
  }
  google::AddLogSink(&Sink());
}

void SetLogRole(std::string role) { Sink().SetRole(std::move(role)); }

void Halt(std::string_view reason) {
  LOG(ERROR) << "stopping: " << reason;
  std::_Exit(EXIT_FAILURE);
}

void NameThisThread(const char* name) { pthread_setname_np(pthread_self(), name); }

}  // namespace kelek
