#include "base/rpc/endpoint.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <vector>

#include "base/testing.h"

namespace kelek::rpc {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class EndpointTest : public testing::Test {
 protected:
  void Listen() { address_.port = Must(server_.Listen(address_)); }

  std::future<Reply> Call(const std::string& path, std::string request, Headers headers = {}) {
    std::promise<Reply> promise;
    std::future<Reply> reply = promise.get_future();
    client_.Call(address_, path, std::move(request), headers, kNever,
                 [promise = std::move(promise)](Reply got) mutable { promise.set_value(got); });
    return reply;
  }

  static void Echo(const Caller& caller, const std::string& request, ReplyCallback done) {
    std::string reply = request + " from " + caller.host;
    for (const auto& [name, value] : caller.headers) reply += fmt::format(" {}={}", name, value);
    done(reply);
  }

  HostPort address_ = {.host = "127.0.0.1"};
  Endpoint server_;
  Endpoint client_;
};

TEST_F(EndpointTest, CarriesRequestsHeadersAndErrors) {
  server_.AddUnary("/t.S/Echo", Echo);
  server_.AddUnary("/t.S/Fail", [](const Caller&, const std::string&, ReplyCallback done) {
    done(std::unexpected(Status{Code::kNotFound, "no such thing", std::string("\0\xff", 2)}));
  });
  Listen();

  EXPECT_EQ(Must(Call("/t.S/Echo", "hi", {{"kelek-a", "b"}, {"other", "c"}}).get()),
            "hi from 127.0.0.1 kelek-a=b");
  const Status failure = Call("/t.S/Fail", "").get().error();
  EXPECT_EQ(failure.code, Code::kNotFound);
  EXPECT_EQ(failure.message, "no such thing");
  EXPECT_EQ(failure.details, std::string("\0\xff", 2));
  EXPECT_EQ(Call("/t.S/Absent", "").get().error().code, Code::kUnimplemented);
  EXPECT_EQ(Call("/t.S/Echo", std::string(kMaxMessageBytes + 1, 'x')).get().error().code,
            Code::kResourceExhausted);
}

TEST_F(EndpointTest, NamesABusyPort) {
  server_.AddUnary("/t.S/Echo", Echo);
  Listen();
  EXPECT_THAT(ErrorOf(client_.Listen(address_)), HasSubstr("Address already in use"));
}

TEST_F(EndpointTest, StopEndsUnansweredCallsAndTheNextCallDialsAgain) {
  std::promise<ReplyCallback> held;
  server_.AddUnary("/t.S/Hold", [&](const Caller&, const std::string&, ReplyCallback done) {
    held.set_value(std::move(done));
  });
  Listen();
  std::future<Reply> unanswered = Call("/t.S/Hold", "");
  ReplyCallback late = held.get_future().get();
  server_.Stop();
  late("too late");
  EXPECT_EQ(unanswered.get().error().code, Code::kUnavailable);
  EXPECT_EQ(Call("/t.S/Echo", "").get().error().code, Code::kUnavailable);

  Endpoint successor;
  successor.AddUnary("/t.S/Echo", Echo);
  Must(successor.Listen(address_));
  EXPECT_EQ(Must(Call("/t.S/Echo", "back").get()), "back from 127.0.0.1");
}

TEST_F(EndpointTest, StreamDeliversInOrderAndThenItsStatus) {
  server_.AddStream("/t.S/Talk", [](const Caller&, const std::shared_ptr<Stream>& stream) {
    return StreamEvents{.on_message = [stream](const std::string& message) {
      stream->Send(message + "!");
      if (message == "bye") stream->Close({.code = Code::kAborted, .message = "enough"});
    }};
  });
  Listen();

  std::vector<std::string> heard;
  std::promise<Status> closed;
  const auto stream =
      client_.Open(address_, "/t.S/Talk", {},
                   {.on_message = [&](const auto& text) { heard.push_back(text); },
                    .on_closed = [&](const Status& end) { closed.set_value(end); }});
  for (const char* word : {"a", "b", "bye"}) stream->Send(word);
  EXPECT_EQ(closed.get_future().get().message, "enough");
  EXPECT_THAT(heard, ElementsAre("a!", "b!", "bye!"));
}

TEST_F(EndpointTest, EveryStreamIsClosedOnBothSidesWhoeverEndsIt) {
  std::atomic<int> open_on_server = 0;
  std::atomic<int> closed_on_client = 0;
  server_.AddStream("/t.S/Talk", [&](const Caller&, const std::shared_ptr<Stream>&) {
    ++open_on_server;
    return StreamEvents{.on_closed = [&](const Status&) { --open_on_server; }};
  });
  Listen();
  const auto open = [&] {
    return client_.Open(address_, "/t.S/Talk", {},
                        {.on_closed = [&](const Status&) { ++closed_on_client; }});
  };

  const auto first = open();
  const auto second = open();
  ASSERT_TRUE(Eventually([&] { return open_on_server == 2; }));
  first->Cancel();
  ASSERT_TRUE(Eventually([&] { return open_on_server == 1 && closed_on_client == 1; }));
  server_.Stop();
  EXPECT_EQ(open_on_server, 0);
  open();
  EXPECT_TRUE(Eventually([&] { return closed_on_client == 3; }));
}

TEST_F(EndpointTest, TimersFireOnTimeOrAtStop) {
  std::atomic<int> fired = 0;
  client_.After(Millis(1), [&] { ++fired; });
  client_.After(std::chrono::hours(1), [&] { ++fired; });
  ASSERT_TRUE(Eventually([&] { return fired == 1; }));
  client_.Stop();
  EXPECT_EQ(fired, 2);
}

}  // namespace
}  // namespace kelek::rpc
