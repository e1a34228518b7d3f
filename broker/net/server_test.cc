#include "broker/net/server.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "broker/testing/client.h"

namespace kelek::broker {
namespace {

using ::testing::HasSubstr;

std::string Framed(std::string_view body) {
  std::string frame;
  AppendBigEndian(frame, static_cast<int32_t>(body.size()));
  return frame.append(body);
}

class ServerTest : public ::testing::Test {
 protected:
  void Start(RequestHandler handler) {
    server_.emplace(options_, std::move(handler));
    port_ = Must(server_->Bind("L", {"127.0.0.1", 0}));
    Must(server_->Listen());
    server_->Accept();
  }

  void StartEcho() {
    Start([](std::string_view frame, Call call) { call.Reply({.bytes = Framed(frame)}); });
  }

  static bool Echoes(TestClient& client, const std::string& body = "ping") {
    return client.Write(Framed(body)) && client.ReadFrame() == body;
  }

  Server::Options options_ = {.threads = 1, .max_request_bytes = 4 << 20, .max_connections = 100};
  std::optional<Server> server_;
  uint16_t port_ = 0;
};

TEST_F(ServerTest, FramesSurviveAnySplitting) {
  StartEcho();
  std::mt19937 random(1);
  std::vector<std::string> bodies;
  std::string stream;
  for (int i = 0; i < 300; ++i) {
    bodies.emplace_back(random() % (i % 30 == 0 ? 2'000'000 : 3000), static_cast<char>(i));
    stream += Framed(bodies.back());
  }
  TestClient client(port_);
  const std::jthread writer([&] {
    for (size_t at = 0, size = 0; at < stream.size(); at += size) {
      size = 1 + random() % (random() % 2 == 0 ? 5 : 100'000);
      client.Write(std::string_view(stream).substr(at, size));
    }
  });
  for (const std::string& body : bodies) EXPECT_TRUE(client.ReadFrame() == body);
}

TEST_F(ServerTest, RepliesKeepTheirOrderHoweverTheyFinish) {
  std::vector<Call> waiting;
  Start([&](std::string_view frame, Call call) {
    call.LetNextStart();
    waiting.push_back(std::move(call));
    if (frame != "last") return;
    for (; !waiting.empty(); waiting.pop_back()) {
      if (waiting.size() == 3) {
        waiting.back().Disconnect("the third is bad");
      } else {
        waiting.back().Reply({.bytes = Framed(std::to_string(waiting.size()))});
      }
    }
  });
  TestClient client(port_);
  client.Write(Framed("") + Framed("") + Framed("") + Framed("last"));
  EXPECT_EQ(client.ReadFrame(), "1");
  EXPECT_EQ(client.ReadFrame(), "2");
  EXPECT_EQ(client.ReadFrame(), std::nullopt);
  server_->Stop();
}

TEST_F(ServerTest, StopsServingAClientThatDoesNotReadButNotOthers) {
  const TempDirectory directory;
  const std::string contents(1 << 20, 'x');
  Must(WriteFileDurably(directory.path() + "/file", contents));
  const auto file = std::make_shared<File>(Must(File::Open(directory.path() + "/file", O_RDONLY)));
  std::atomic<int> served = 0;
  Start([&](std::string_view frame, Call call) {
    if (!frame.empty()) return call.Reply({.bytes = Framed(frame)});
    ++served;
    call.Reply({Framed(contents).substr(0, 4), {{4, {file, 0, contents.size()}}}});
  });

  TestClient sluggard(port_);
  sluggard.Write(std::string(size_t{4} * 200, '\0'));
  ASSERT_TRUE(Eventually([&] { return served > 0; }));
  TestClient other(port_);
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(Echoes(other));
  EXPECT_LT(served, 100);
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(sluggard.ReadFrame() == contents);
  // Hanging up in the middle of a file must not raise SIGPIPE.
  sluggard = TestClient(port_);
  EXPECT_TRUE(Echoes(sluggard));
  server_->Stop();
}

TEST_F(ServerTest, RefusesARequestOverTheLimitAtOnce) {
  StartEcho();
  TestClient client(port_);
  EXPECT_TRUE(Echoes(client, std::string(4 << 20, 'x')));
  client.Write(std::string_view("\0\x40\0\1", 4));
  EXPECT_EQ(client.ReadFrame(), std::nullopt);
}

TEST_F(ServerTest, KeepsToMaxConnections) {
  options_.max_connections = 1;
  StartEcho();
  std::optional<TestClient> first(port_);
  ASSERT_TRUE(Echoes(*first));
  EXPECT_EQ(TestClient(port_).ReadFrame(), std::nullopt);
  first.reset();
  EXPECT_TRUE(Eventually([&] {
    TestClient next(port_);
    return Echoes(next);
  }));
}

TEST_F(ServerTest, ClosesAnIdleConnection) {
  options_.max_idle = Millis(10);
  StartEcho();
  TestClient client(port_);
  client.Write(Framed("half").substr(0, 6));
  EXPECT_EQ(client.ReadFrame(), std::nullopt);
}

TEST_F(ServerTest, StalledSendersLoseTheirMemoryToThoseWhoWait) {
  options_.max_request_time = Seconds(2);
  StartEcho();
  const std::string body(4 << 20, 'x');
  std::vector<TestClient> stalled;
  for (int i = 0; i < 2; ++i)
    stalled.emplace_back(port_).Write(Framed(body).substr(0, body.size()));
  TestClient healthy(port_);
  EXPECT_TRUE(Echoes(healthy, body.substr(0, 1 << 20)));
  for (TestClient& client : stalled) EXPECT_EQ(client.ReadFrame(), std::nullopt);
}

Result<> Feed(Inbox& inbox, std::string_view bytes) {
  while (!bytes.empty()) {
    const std::span<char> room = inbox.Room();
    if (room.empty()) return Fail("no room");
    const size_t count = bytes.copy(room.data(), room.size());
    inbox.Received(count);
    bytes.remove_prefix(count);
  }
  return {};
}

TEST(Inbox, TakesMemoryOnlyAsBytesArriveAndWithinTheSharedBound) {
  constexpr int64_t kShared = 20 << 20;
  RequestLimits limits = {100 << 20, kShared};
  const std::string megabyte(1 << 20, 'x');
  {
    Inbox inbox(limits);
    Must(Feed(inbox, std::string_view("\6\0\0\0some", 8)));
    EXPECT_EQ(limits.free_bytes, kShared);
    Must(Feed(inbox, megabyte));
    EXPECT_GE(limits.free_bytes, kShared - (4 << 20));
    EXPECT_THAT(ErrorOf(Feed(inbox, std::string(kShared, 'x'))), HasSubstr("no room"));
  }
  EXPECT_EQ(limits.free_bytes, kShared);
}

}  // namespace

}  // namespace kelek::broker
