#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <latch>

#include "base/crc32c.h"
#include "base/file.h"
#include "base/host_port.h"
#include "base/testing.h"
#include "base/text.h"
#include "base/uuid.h"
#include "base/worker_pool.h"

namespace kelek {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Crc32c, GivesTheStandardCheckValueInOnePieceOrTwo) {
  EXPECT_EQ(Crc32c("123456789"), 0xe3069283);
  EXPECT_EQ(Crc32c("6789", Crc32c("12345")), 0xe3069283);
}

TEST(Uuid, IsSpelledAsKafkaSpellsIt) {
  EXPECT_EQ((Uuid{.low = 1}).ToString(), "AAAAAAAAAAAAAAAAAAAAAQ");
  const Uuid id = Uuid::Random();
  EXPECT_EQ(Uuid::Parse(id.ToString()), id);
  EXPECT_EQ(Uuid::Parse("too short"), std::nullopt);
  EXPECT_NE(Uuid::FromRandomBits(uint64_t{62} << 58, 0).ToString().front(), '-');
}

TEST(HostPort, ParsesNamesAndBothKindsOfAddress) {
  for (const char* text : {"a-b.example:1", "127.0.0.1:65535", "[::1]:9092", ":9092"}) {
    EXPECT_EQ(Must(HostPort::Parse(text)).ToString(), text);
  }
  for (const char* text : {"host", "host:", "host:65536", "host:-1", "::1:9092", "a/b:1"}) {
    EXPECT_FALSE(HostPort::Parse(text)) << text;
  }
}

TEST(Text, PrintableEscapesWhatCouldForgeALineOrSteerATerminal) {
  EXPECT_EQ(Printable("é\n\x1b[2J\xff\xc2\x9b"), "é\\x0a\\x1b[2J\\xff\\xc2\\x9b");
}

TEST(Text, NumbersMustBeWholeAndInRange) {
  EXPECT_EQ(ParseNumber<int>("+12"), 12);
  for (const char* text : {"", "1x", "1.0", "+-1", "2147483648"}) {
    EXPECT_EQ(ParseNumber<int>(text), std::nullopt) << text;
  }
}

TEST(Text, NearestSuggestsOnlyWhatIsClose) {
  constexpr std::string_view kKeys[] = {"log.dirs", "listeners"};
  EXPECT_EQ(Nearest("Listners", kKeys), "listeners");
  EXPECT_EQ(Nearest("something", kKeys), std::nullopt);
}

TEST(File, WritesListsAndBoundsWhatItReads) {
  const TempDirectory temp;
  const std::string directory = temp.path() + "/a/b/";
  Must(CreateDirectories(directory));
  Must(WriteFileDurably(directory + "f", "four"));
  EXPECT_THAT(Must(ListDirectory(directory)), ElementsAre("f"));
  EXPECT_EQ(Must(ReadFile(directory + "f", 4)), "four");
  EXPECT_THAT(ErrorOf(ReadFile(directory + "f", 3)), HasSubstr("larger than 3 bytes"));
}

TEST(File, ADirectoryHasOneHolderAtATime) {
  const TempDirectory temp;
  {
    const File lock = Must(LockDirectory(temp.path()));
    EXPECT_THAT(ErrorOf(LockDirectory(temp.path())), HasSubstr("is locked"));
  }
  EXPECT_TRUE(LockDirectory(temp.path()));
}

TEST(WorkerPool, RefusesPastItsLimitAndFinishesWhatItTook) {
  std::latch started(1);
  std::latch release(1);
  bool ran = false;
  WorkerPool pool("test", 1, 1);
  ASSERT_TRUE(pool.Submit([&] {
    started.count_down();
    release.wait();
  }));
  started.wait();
  EXPECT_TRUE(pool.Submit([&] { ran = true; }));
  EXPECT_FALSE(pool.Submit([] {}));
  release.count_down();
  pool.Stop();
  EXPECT_TRUE(ran);
}

}  // namespace
}  // namespace kelek
