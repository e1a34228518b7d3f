#include "tools/node/server.h"

#include <glog/logging.h>
#include <sys/resource.h>

#include <memory>
#include <utility>

#include "base/file.h"
#include "base/http_server.h"
#include "base/logging.h"
#include "tools/node/config.h"
#include "tools/node/signals.h"

namespace kelek::node {
namespace {

struct Node {
  std::unique_ptr<controller::Controller> controller;
  std::unique_ptr<broker::Broker> broker;
  std::unique_ptr<HttpServer> http;

  HttpResponse Health() const {
    if (controller && !controller->knows_leader()) return {.status = 503, .body = "no leader\n"};
    if (broker && !broker->ready()) return {.status = 503, .body = "the broker is not ready\n"};
    return {.body = "ok\n"};
  }

  HttpResponse Metrics() const {
    return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
            .body = controller ? controller->RenderMetrics() : ""};
  }
};

void UseAllAllowedDescriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Result<> CheckNotKafkas(const std::string& raft_directory) {
  const std::string kafkas = raft_directory + "-0";
  if (!PathExists(kafkas)) return {};
  return Fail("{} is the metadata log of an Apache Kafka node; give Kelek a directory of its own",
              kafkas);
}

Result<> Open(const Config& config, Node& node) {
  if (config.controller) KELEK_TRY(CheckNotKafkas(config.controller->raft.directory));
  // The broker goes first: it refuses a foreign directory before anything is written there.
  if (config.broker) {
    KELEK_ASSIGN(node.broker, broker::Broker::Open(*config.broker));
  }
  if (config.controller) {
    KELEK_ASSIGN(node.controller, controller::Controller::Open(*config.controller));
  }
  if (config.http) {
    const HttpServer::Routes routes = {{"/health", [&node] { return node.Health(); }},
                                       {"/metrics", [&node] { return node.Metrics(); }}};
    KELEK_ASSIGN(node.http, HttpServer::Start(*config.http, routes));
  }
  return {};
}

}  // namespace

Result<> RunServer(const std::string& properties_path, std::function<void()> on_ready) {
  KELEK_ASSIGN(const Config config, ReadConfig(properties_path));
  const Signals stop_signals = Signals({SIGINT, SIGTERM});
  std::signal(SIGPIPE, SIG_IGN);
  UseAllAllowedDescriptors();
  InitLogging(std::to_string(config.node_id));
  if (!config.controller) SetLogRole("role=broker");
  for (const std::string& warning : config.unread.warnings) LOG(WARNING) << warning;

  Node node;
  KELEK_TRY(Open(config, node));
  if (config.unread.notice) LOG(INFO) << *config.unread.notice;
  if (node.controller) {
    LOG(INFO) << "the controller listens on " << config.controller->bind.ToString();
    node.controller->Start();
  }
  if (node.broker) {
    node.broker->Start([on_ready = std::move(on_ready)] {
      if (on_ready) on_ready();
    });
  }

  stop_signals.Wait();
  LOG(INFO) << "shutting down";
  // The broker says goodbye to the controller, which may be the one in this process.
  Result<> stopped = node.broker ? node.broker->Stop() : Result<>();
  node.http.reset();
  node.controller.reset();
  if (stopped) LOG(INFO) << "stopped cleanly";
  return stopped;
}

}  // namespace kelek::node
